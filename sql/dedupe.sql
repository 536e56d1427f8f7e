-- One row for each (user, item) in `cleaned`: the latest by time, or else the last in the file.
WITH accepted AS NOT MATERIALIZED (
    SELECT * EXCLUDE (reason) FROM cleaned WHERE reason IS NULL
),

-- Few pairs repeat, so only those that may are sorted.
suspects AS (
    SELECT hash(user_id, item_id) AS pair FROM accepted GROUP BY pair HAVING count(*) > 1
),

superseded AS (
    SELECT record, cell
    FROM accepted
    WHERE hash(user_id, item_id) IN (SELECT pair FROM suspects)
    QUALIFY row_number() OVER (
        PARTITION BY user_id, item_id ORDER BY time DESC NULLS LAST, record DESC, cell DESC
    ) > 1
)

SELECT * EXCLUDE (record, cell) FROM accepted ANTI JOIN superseded USING (record, cell)
