-- One row for each distinct `id` in `mentions`, numbered in the order of its bytes.
-- The hash seeds what is random about that user or item, so it does not shift when others arrive.
SELECT
    id,
    (row_number() OVER (ORDER BY id) - 1)::UINTEGER AS dense,
    ('0x' || left(md5(id), 16))::UBIGINT AS hash
FROM (SELECT DISTINCT id FROM mentions)
ORDER BY id
