-- One row for each row of `scaled`, by dense user and item, with every rating filled in.
-- With no overall rating, overall is the aspects' mean; a missing aspect takes the overall rating.
WITH completed AS (
    SELECT *, coalesce(rating_0, list_avg([*COLUMNS('^rating_')])) AS overall FROM scaled
)

SELECT
    users.dense AS user,
    -- Only a test file can name an item that has no dense ID. All such items share the next number.
    coalesce(items.dense, (SELECT count(*) FROM items))::UINTEGER AS item,
    time,
    coalesce(COLUMNS('^rating_'), overall)::FLOAT
FROM completed
JOIN users ON users.id = completed.user_id
LEFT JOIN items ON items.id = completed.item_id
ORDER BY user, item, CASE WHEN items.dense IS NULL THEN item_id END
