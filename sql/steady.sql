-- One row. For each column of `described` but item_id: among the items with several rows, the share
-- that keep one value throughout. NULL if no item has several.
WITH by_item AS (
    SELECT min(COLUMNS('^a')) IS NOT DISTINCT FROM max(COLUMNS('^a'))
    FROM described
    GROUP BY item_id
    HAVING count(*) > 1
)

SELECT avg(COLUMNS(*)::INTEGER) FROM by_item
