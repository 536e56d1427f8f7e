-- One row for each filled cell of `sheet`, which has a row for each user and a column for each item.
-- Those columns are named cell_1, cell_2 and so on, by their place in $headers.
WITH cells AS (
    UNPIVOT sheet ON COLUMNS('^cell_') INTO NAME source_column VALUE rating
)

SELECT
    record,
    source_column[6:]::INTEGER AS cell,
    user_id,
    $headers[source_column[6:]::INTEGER] AS item_id,
    rating
FROM cells
WHERE as_rating(rating) IS NOT NULL
