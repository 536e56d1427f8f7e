-- One row for each column or row of the sheet `filled` whose cells are no ratings, which share one scale and one step.
-- Ages, years and totals are far above the lower half of the columns. For that, each value counts once, so that one
-- which fills most cells, such as 0 or 99, does not decide it. A column or a closing row is also stray if it often
-- breaks a rule that the rest of the sheet keeps, as a mean or a count does.
WITH numbers AS (
    SELECT record, cell, number FROM filled WHERE NOT isnan(number)
),

by_column AS (
    SELECT cell, quantile_disc(DISTINCT number, 0.25) AS low, median(DISTINCT number) AS middle FROM numbers GROUP BY cell
),

scale AS (
    SELECT greatest(3 * median(middle), CASE WHEN median(middle) > 10 THEN 100 ELSE 12 END) AS top
    FROM by_column WHERE low <= (SELECT median(low) FROM by_column)
),

far_columns AS (
    SELECT cell FROM by_column, scale WHERE low > top
),

on_scale AS (
    FROM numbers ANTI JOIN far_columns USING (cell)
),

-- The rules are half points, and a top of 5 or 10. A line may break one in a share of its cells. A top is believed only
-- from enough cells.
rules (top, share, least_cells) AS (
    VALUES (NULL, 0.5, 0), (5, 0.25, 20), (10, 0.25, 20)
),

judged AS NOT MATERIALIZED (
    SELECT *, coalesce(top, 0) AS rule, coalesce(number > top, number * 2 <> round(number * 2))::INTEGER AS breaks
    FROM on_scale, rules
),

lines AS (
    SELECT rule, record, cell, sum(breaks) > greatest(count(*) * any_value(share), 1) AS is_odd
    FROM judged GROUP BY GROUPING SETS ((rule, record), (rule, cell))
),

odd AS (
    FROM lines QUALIFY is_odd AND (cell IS NOT NULL OR record > max(record) FILTER (NOT is_odd) OVER (PARTITION BY rule))
),

kept AS (
    SELECT rule FROM judged ANTI JOIN odd AS rows USING (rule, record) ANTI JOIN odd AS columns USING (rule, cell)
    GROUP BY rule
    HAVING avg(breaks) < 0.02 AND count(*) >= greatest(any_value(least_cells), (SELECT count(*) FROM on_scale) / 2)
)

SELECT NULL::BIGINT AS record, cell FROM far_columns
UNION
SELECT record, NULL FROM on_scale GROUP BY record HAVING quantile_disc(DISTINCT number, 0.25) > (FROM scale)
UNION
SELECT record, cell FROM odd SEMI JOIN kept USING (rule)
