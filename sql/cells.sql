-- Macros that read one cell of text. They define no relation. Each tries the usual case first, as that is fastest.

CREATE MACRO as_text(cell) AS CASE
    WHEN cell >= '!' AND cell < '~' AND NOT suffix(cell, ' ') AND NOT suffix(cell, chr(9)) AND NOT suffix(cell, chr(160))
        THEN cell
    ELSE nullif(trim(cell, ' ' || chr(9) || chr(160)), '')
END;

CREATE MACRO is_blank(cell) AS
    coalesce(lower(as_text(cell)), '') IN ('', 'na', 'n/a', '#n/a', 'nan', 'nat', 'null', '\n', 'none', '-', '?', '.');

CREATE MACRO finite_or_nan(number) AS CASE WHEN isfinite(number) THEN number ELSE 'nan'::DOUBLE END;

-- NULL for a rating that was not given, NaN for one that cannot be read. The decimal mark may be a comma.
CREATE MACRO as_rating(cell) AS coalesce(
    CASE WHEN cell < ':' AND cell >= '0' AND strlen(cell) <= 3 AND NOT contains(cell, '_') THEN try_cast(cell AS DOUBLE) END,
    CASE WHEN NOT is_blank(cell) THEN finite_or_nan(try_cast(translate(as_text(cell), ',−_', '.-x') AS DOUBLE)) END
);

-- Infinity for a rating outside the scale.
CREATE MACRO within(rating, low, high) AS CASE
    WHEN rating BETWEEN low AND high OR isnan(rating) OR rating IS NULL THEN rating
    ELSE 'inf'::DOUBLE
END;

-- As seconds, 10^11 is the year 5138, so larger numbers are milliseconds, microseconds or nanoseconds.
CREATE MACRO as_seconds(number) AS
    number / CASE WHEN abs(number) < 1e11 THEN 1 WHEN abs(number) < 1e14 THEN 1e3 WHEN abs(number) < 1e17 THEN 1e6 ELSE 1e9 END;

-- Seconds since 1970, from a number or a date that starts with its year. NULL for a blank, NaN for anything else.
CREATE MACRO as_time(cell) AS coalesce(
    as_seconds(try_cast(cell AS BIGINT)),
    CASE
        WHEN is_blank(cell) THEN NULL
        WHEN regexp_matches(cell, '^\s*\d{4}[-/]\d') THEN coalesce(epoch(try_cast(cell AS TIMESTAMPTZ)), 'nan')
        ELSE finite_or_nan(as_seconds(try_cast(replace(cell, ',', '.') AS DOUBLE)))
    END
);
