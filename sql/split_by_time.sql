-- One row for each row of `pairs`, in order, with its side: 2 for the latest ratings, the holdout;
-- 1 for validation, those just before; 0 for the rest, and for any whose time is NaN.
SELECT
    CASE
        WHEN isnan(time) THEN 0
        WHEN time > $holdout_after THEN 2
        WHEN time > $validation_after THEN 1
        ELSE 0
    END::UTINYINT AS side
FROM pairs
ORDER BY position
