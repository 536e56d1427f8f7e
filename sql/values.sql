-- One row for each distinct reading of `cells`, with its count. Blanks have none; text that is no number is NaN.
WITH counted AS (
    SELECT cell, count(*) AS count FROM cells GROUP BY cell
)

SELECT as_rating(cell) AS rating, sum(count)::BIGINT AS count
FROM counted
WHERE rating IS NOT NULL
GROUP BY rating
ORDER BY rating
