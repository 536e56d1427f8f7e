-- One row for each item and each column of `described` but item_id: the value given most often.
WITH counted AS (
    SELECT item_id, source_column, value, count(*) AS count
    FROM (UNPIVOT described ON COLUMNS(* EXCLUDE (item_id)) INTO NAME source_column VALUE value)
    WHERE item_id IS NOT NULL
    GROUP BY item_id, source_column, value
)

SELECT item_id, source_column, first(as_text(value) ORDER BY count DESC, value) AS value
FROM counted
WHERE as_text(value) IS NOT NULL
GROUP BY item_id, source_column
ORDER BY source_column, item_id
