-- One row for each distinct text in each column of `candidates`, with its reading and its count.
WITH counted AS (
    SELECT source_column, cell, count(*) AS count
    FROM (UNPIVOT candidates ON COLUMNS(*) INTO NAME source_column VALUE cell)
    GROUP BY source_column, cell
)

SELECT source_column, as_rating(cell) AS rating, count
FROM counted
WHERE as_rating(cell) IS NOT NULL
ORDER BY source_column, rating
