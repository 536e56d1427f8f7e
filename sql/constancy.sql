-- One row: among the keys of `keyed` that have several values, the share that keep to one; and their number.
-- One key in $every is looked at, picked by hash, so that the rows' order plays no part.
WITH by_key AS (
    SELECT min(value) = max(value) AS constant
    FROM keyed
    WHERE hash(key) % $every::UBIGINT = 0
    GROUP BY key
    HAVING count(value) > 1
)

SELECT avg(constant::INTEGER), count(*) FROM by_key
