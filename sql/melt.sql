-- One row for each filled cell of `sheet`, whose rows each have a key and a list of cells. Cells count from 1.
WITH unnested AS (
    SELECT record, generate_subscripts(cells, 1) AS cell, key, unnest(cells) AS rating FROM sheet
)

SELECT *, as_rating(rating) AS number FROM unnested WHERE rating <> '' AND number IS NOT NULL
