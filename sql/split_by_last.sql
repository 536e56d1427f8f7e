-- One row for each row of `pairs`, in order, with its side: 2 for what its user did last, the holdout;
-- 1 for validation, what they did before that; 0 for the rest. Rows of the same time stay together, and a user's
-- first are always fitted on. $holdout and $validation are 1, or 0 for a side that is not wanted.
WITH steps AS (
    SELECT
        position,
        dense_rank() OVER (PARTITION BY user ORDER BY nullif(time, 'nan') DESC NULLS LAST) AS from_end,
        dense_rank() OVER (PARTITION BY user ORDER BY nullif(time, 'nan') NULLS FIRST) AS from_start
    FROM pairs
)

SELECT
    CASE
        WHEN from_start = 1 THEN 0
        WHEN from_end <= $holdout THEN 2
        WHEN from_end <= $holdout + $validation THEN 1
        ELSE 0
    END::UTINYINT AS side
FROM steps
ORDER BY position
