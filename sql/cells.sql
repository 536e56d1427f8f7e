-- Macros that read one cell of text. They define no relation.

CREATE MACRO as_text(cell) AS nullif(trim(cell), '');

-- NULL for a rating that was not given, NaN for one that cannot be read.
CREATE MACRO as_rating(cell) AS CASE
    WHEN isfinite(try_cast(cell AS DOUBLE)) AND NOT contains(cell, '_') THEN try_cast(cell AS DOUBLE)
    WHEN cell IS NULL OR lower(trim(cell)) IN ('', 'na', 'n/a', 'nan', 'null', 'none', '-') THEN NULL
    ELSE 'nan'::DOUBLE
END;

-- Infinity for a rating outside the scale.
CREATE MACRO within(rating, low, high) AS CASE
    WHEN isfinite(rating) AND rating NOT BETWEEN low AND high THEN 'inf'::DOUBLE
    ELSE rating
END;

-- Seconds since 1970. As seconds, 10^11 is the year 5138, so larger numbers are milliseconds.
CREATE MACRO as_time(cell) AS CASE
    WHEN abs(try_cast(cell AS DOUBLE)) < 1e11 THEN try_cast(cell AS DOUBLE)
    WHEN isfinite(try_cast(cell AS DOUBLE)) THEN try_cast(cell AS DOUBLE) / 1000
    WHEN as_text(cell) IS NULL THEN NULL
    ELSE coalesce(epoch(try_cast(cell AS TIMESTAMPTZ)), 'nan'::DOUBLE)
END;
