-- One row for each row of `scaled`, by dense user and item, with every rating filled in. A rating has the count 0,
-- so it comes before any events of the same pair. An event's is kept to what a FLOAT can add up.
-- With no overall rating, overall is the aspects' mean; a missing aspect takes the overall rating.
WITH completed AS (
    SELECT *, coalesce(rating_0, list_avg([*COLUMNS('^rating_')])) AS overall FROM scaled
)

SELECT
    users.dense AS user,
    -- Only a test file can name an item that has no dense ID. All such items share the next number.
    coalesce(items.dense, (SELECT count(*) FROM items))::UINTEGER AS item,
    time,
    CASE WHEN count > 0 THEN least(greatest(count, 1e-9), 1e9) ELSE 0 END::FLOAT AS count,
    coalesce(COLUMNS('^rating_'), overall)::FLOAT
FROM completed
JOIN users ON users.id = completed.user_id
LEFT JOIN items ON items.id = completed.item_id
ORDER BY user, item, CASE WHEN items.dense IS NULL THEN item_id END, count, time
