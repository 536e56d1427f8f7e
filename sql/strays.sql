-- One row for each column or row of the sheet `filled` whose cells are no ratings, which share one scale and one step.
-- Ages, years and totals are far above the lower half of the lines. Means and spreads are between the half points.
-- Each value counts once towards the scale, so that one which fills most cells, such as 0 or 99, does not decide it.
WITH numbers AS (
    SELECT record, cell, number, number * 2 <> round(number * 2) AS between_steps FROM filled WHERE NOT isnan(number)
),

by_column AS (
    SELECT cell, quantile_disc(DISTINCT number, 0.25) AS low, median(DISTINCT number) AS middle FROM numbers GROUP BY cell
),

scale AS (
    SELECT 3 * greatest(median(middle), 4) AS top FROM by_column WHERE low <= (SELECT median(low) FROM by_column)
),

on_scale AS (
    FROM numbers WHERE cell NOT IN (SELECT cell FROM by_column, scale WHERE low > top)
),

lines AS (
    SELECT
        record,
        cell,
        quantile_disc(DISTINCT number, 0.25) > (FROM scale) AS off_scale,
        sum(between_steps::INTEGER) > greatest(count(*) / 2, 1) AS off_step
    FROM on_scale
    GROUP BY GROUPING SETS (record, cell)
),

stepped AS (
    SELECT avg(between_steps::INTEGER) < 0.02 AND 2 * count(*) >= (SELECT count(*) FROM on_scale)
    FROM on_scale
    ANTI JOIN (FROM lines WHERE off_step) AS rows USING (record)
    ANTI JOIN (FROM lines WHERE off_step) AS columns USING (cell)
)

SELECT NULL::BIGINT AS record, cell FROM by_column, scale WHERE low > top
UNION
SELECT record, cell FROM lines WHERE off_scale OR (off_step AND (FROM stepped))
