-- One row: the time of the latest accepted rating in `cleaned`, then each rating column's share of filled cells.
-- A time more than a day after $now is a slip, and must not make dead data look fresh for ever.
SELECT max(time) FILTER (time <= $now + 86400), count(COLUMNS('^rating_|^count$')) / count(*)
FROM cleaned
WHERE reason IS NULL
