-- One row for each distinct reading of `cells`, with its count, its commonest spelling, and what a fraction is out of.
-- Blanks have none; text that is no number is NaN. `plain` says that a cast gives the same.
WITH counted AS (
    SELECT cell, count(*) AS count FROM cells GROUP BY cell
),

read AS (
    SELECT *, as_rating(cell) AS rating, CASE WHEN strlen(cell) > 2 THEN part_of(cell, 2) END AS out_of FROM counted
)

SELECT
    rating,
    sum(count)::BIGINT AS count,
    first(cell ORDER BY count DESC, cell) AS spelling,
    out_of,
    bool_and(try_cast(cell AS DOUBLE) IS NOT DISTINCT FROM rating) AS plain
FROM read
WHERE rating IS NOT NULL OR try_cast(cell AS DOUBLE) IS NOT NULL
GROUP BY rating, out_of
ORDER BY rating, out_of
