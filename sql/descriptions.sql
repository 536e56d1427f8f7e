-- One row for each item and each column of `described` but item_id: the value given most often.
WITH combinations AS (
    SELECT *, count(*) AS count FROM described WHERE item_id IS NOT NULL GROUP BY ALL
),

counted AS (
    SELECT item_id, source_column, replace(as_text(value), chr(13) || chr(10), chr(10)) AS text, sum(count) AS count
    FROM (UNPIVOT combinations ON COLUMNS('^a[0-9]') INTO NAME source_column VALUE value)
    WHERE text IS NOT NULL
    GROUP BY ALL
)

SELECT item_id, source_column, first(text ORDER BY count DESC, text) AS value
FROM counted
GROUP BY item_id, source_column
ORDER BY source_column, item_id
