-- One row for each item and each column a0, a1... of `described`: the value given most often. Its rows have counts.
WITH counted AS (
    SELECT item_id, source_column, replace(as_text(value), chr(13) || chr(10), chr(10)) AS text, sum(count) AS count
    FROM (UNPIVOT described ON COLUMNS('^a[0-9]') INTO NAME source_column VALUE value)
    WHERE text IS NOT NULL AND item_id IS NOT NULL
    GROUP BY ALL
)

SELECT item_id, source_column, arg_min(text, (-count, text)) AS value
FROM counted
GROUP BY item_id, source_column
ORDER BY source_column, item_id
