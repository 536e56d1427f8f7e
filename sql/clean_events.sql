-- One row for each row of `actions`, with the reason for leaving it out, if there is one.
-- A guest's row and a return are no faults. $count_column is the header of the counts.
SELECT
    *,
    CASE
        WHEN user_id IS NULL THEN 'guest'
        WHEN item_id IS NULL THEN 'no item'
        WHEN isnan(count) OR count IS NULL THEN $count_column || ' is not a number'
        WHEN count <= 0 THEN 'return'
        WHEN isnan(time) THEN 'the time cannot be read'
    END AS reason
FROM actions
