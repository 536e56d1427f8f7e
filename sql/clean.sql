-- One row for each row of `reviews`, with the reason for rejecting it, if there is one.
-- $columns holds the headers of the rating columns. $needs_overall is false when there are aspects alone.
-- `marked` says that a missing overall rating was written as such, and is no accident.
WITH ranked AS (
    -- NaN, for an unreadable rating, is the greatest number; infinity, for one off the scale, is next.
    SELECT *, greatest(*COLUMNS('^rating_')) AS worst FROM reviews
),

blamed AS (
    SELECT
        *,
        CASE WHEN worst >= 'inf'::DOUBLE THEN list_position([*COLUMNS('^rating_')], worst) END AS bad_column
    FROM ranked
)

SELECT
    * EXCLUDE (worst, bad_column, marked),
    CASE
        WHEN user_id IS NULL THEN 'no user'
        WHEN item_id IS NULL THEN 'no item'
        WHEN isnan(worst) THEN $columns[bad_column] || ' is not a number'
        WHEN isinf(worst) THEN $columns[bad_column] || ' is outside the scale'
        WHEN marked AND $needs_overall AND rating_0 IS NULL THEN 'seen but not rated'
        WHEN $needs_overall AND rating_0 IS NULL THEN 'no overall rating'
        WHEN worst IS NULL THEN 'no rating'
        WHEN isnan(time) THEN 'the time cannot be read'
    END AS reason
FROM blamed
