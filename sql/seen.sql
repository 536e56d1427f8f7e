-- One row for each (user, item) that `cleaned` has with no rating. Such an item stays out of that user's lists.
SELECT DISTINCT user_id, item_id
FROM cleaned
WHERE reason IN ('seen but not rated', 'no overall rating', 'no rating')
ORDER BY user_id, item_id
