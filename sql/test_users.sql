-- One row for each user in `known_users` or in the test file's `ratings`. New ones are numbered last.
WITH strangers AS (
    SELECT DISTINCT user_id AS id FROM ratings ANTI JOIN known_users ON known_users.id = ratings.user_id
)

SELECT id, dense FROM known_users
UNION ALL
SELECT id, (SELECT count(*) FROM known_users) + row_number() OVER (ORDER BY id) - 1 AS dense FROM strangers
