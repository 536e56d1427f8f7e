-- One row for each row of `pairs`, in order, with its side: 0 to fit, 1 for validation, 2 for the holdout.
-- The side depends on the text IDs alone, so a pair keeps it from night to night and under any seed.
WITH hashed AS (
    SELECT position, md5('tasteflow:' || length(user_id) || ':' || user_id || ':' || item_id) AS digest
    FROM pairs
)

SELECT
    CASE
        WHEN ('0x' || digest[1:8])::UINTEGER < $holdout * 4294967296 THEN 2
        WHEN ('0x' || digest[9:16])::UINTEGER < $validation * 4294967296 THEN 1
        ELSE 0
    END::UTINYINT AS side
FROM hashed
ORDER BY position
