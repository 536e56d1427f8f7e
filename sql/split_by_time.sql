-- One row for each row of `pairs`, in order, with its side: 2 for the latest ratings, the holdout;
-- 1 for validation, those just before; 0 for the rest. Ratings made at one time stay together.
WITH placed AS (
    SELECT position, (rank() OVER (ORDER BY time) - 1) / count(*) OVER () AS earlier FROM pairs
)

SELECT
    CASE
        WHEN earlier >= 1 - $holdout THEN 2
        WHEN earlier >= (1 - $holdout) * (1 - $validation) THEN 1
        ELSE 0
    END::UTINYINT AS side
FROM placed
ORDER BY position
