-- Macros that read one cell of text. They define no relation. Each tries the usual case first, as that is fastest.

-- An accent may be one character or two, and is made one.
CREATE MACRO as_text(cell) AS nfc_normalize(CASE
    WHEN cell >= '!' AND cell < '~' AND NOT suffix(cell, ' ') AND NOT suffix(cell, chr(9)) AND NOT suffix(cell, chr(160))
        THEN cell
    ELSE nullif(trim(cell, ' ' || chr(9) || chr(160) || chr(12288)), '')
END);

-- Numbers and dates, less full-width digits, typographic signs and odd spaces.
CREATE MACRO in_ascii(cell) AS
    translate(as_text(cell), '０１２３４５６７８９．，／：－−＋' || chr(160) || chr(8239) || chr(12288), '0123456789.,/:--+   ');

CREATE MACRO is_blank(cell) AS
    coalesce(lower(as_text(cell)), '') IN ('', 'na', 'n/a', '#n/a', 'nan', 'nat', 'null', '\n', 'none', '-', '?', '.');

-- Whether it is one of the words that mean "unrated" in this table.
CREATE MACRO is_marker(cell) AS
    coalesce(list_contains(getvariable('unrated')::VARCHAR[], coalesce(lower(as_text(cell)), '')), false);

CREATE MACRO finite_or_nan(number) AS CASE WHEN isfinite(number) THEN number ELSE 'nan'::DOUBLE END;

-- A rating may be written as 4,5 or 7/10 or "4 out of 5 stars", as 80% or 3½, or as "5 - Loved it".
-- Part 1 is the rating, and part 2 what it is out of.
CREATE MACRO part_of(cell, part) AS try_cast(regexp_extract(
    regexp_replace(replace(lower(in_ascii(cell)), ',', '.'), ' ?½| 1/2\b', '.5'),
    '^([-+.\de]+) ?(?:(?:/|out of|of) ?([.\d]+))?(?: ?stars?| ?%)?(?: [-–=(] ?\pL.*)?$',
    part
) AS DOUBLE);

-- NULL for a rating that was not given, NaN for one that cannot be read.
CREATE MACRO as_rating(cell) AS coalesce(
    CASE WHEN cell < ':' AND cell >= '0' AND strlen(cell) <= 3 AND NOT contains(cell, '_') THEN try_cast(cell AS DOUBLE) END,
    CASE WHEN NOT is_blank(cell) AND NOT is_marker(cell) THEN finite_or_nan(part_of(cell, 1)) END
);

-- Infinity for a rating outside the scale.
CREATE MACRO within(rating, low, high) AS CASE
    WHEN rating BETWEEN low AND high OR isnan(rating) OR rating IS NULL THEN rating
    ELSE 'inf'::DOUBLE
END;

-- As seconds, 10^11 is the year 5138, so larger numbers are milliseconds, microseconds or nanoseconds.
CREATE MACRO as_seconds(number) AS
    number / CASE WHEN abs(number) < 1e11 THEN 1 WHEN abs(number) < 1e14 THEN 1e3 WHEN abs(number) < 1e17 THEN 1e6 ELSE 1e9 END;

-- Seconds since 1970, from a number or an ISO time. NULL for a blank, NaN for anything else.
CREATE MACRO as_time(cell) AS coalesce(
    as_seconds(try_cast(cell AS BIGINT)),
    CASE
        WHEN regexp_full_match(cell, '\s*\d{4}[-/]\d[\d\s:./TZ+-]*( \w+/[\w/]+)?')
            THEN coalesce(epoch(try_cast(cell AS TIMESTAMPTZ)), 'nan')
        WHEN NOT is_blank(cell) THEN finite_or_nan(as_seconds(try_cast(replace(in_ascii(cell), ',', '.') AS DOUBLE)))
    END
);

-- Any other time is a day and a clock, in either order. The clock may have an offset, or a zone's abbreviation.
CREATE MACRO clock_pattern() AS
    '(?:T|\bat )?(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?(?:([AaPp])\.?[Mm]\b\.?)? ?(Z\b|UTC|GMT)? ?(?:([+-]\d\d?):?(\d\d)?\b)?'
    ' ?(?:([A-Z]{3,5})\b|\(.*\))?';

CREATE MACRO clock_of(cell) AS regexp_extract(
    in_ascii(cell), clock_pattern(), ['hour', 'minute', 'second', 'half', 'utc', 'hours', 'minutes', 'zone']
);

-- Less any weekday, "th" and commas.
CREATE MACRO day_of(cell) AS trim(regexp_replace(regexp_replace(
    regexp_replace(in_ascii(cell), clock_pattern(), ' '), '(?i)\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(\d)(?:st|nd|rd|th)\b', '\1', 'g'
), '[, ]+', ' ', 'g'));

CREATE MACRO or_zero(digits) AS coalesce(try_cast(replace(digits, ',', '.') AS DOUBLE), 0);

CREATE MACRO wall_time(day, clock) AS CASE WHEN or_zero(clock.hour) <= 24 AND or_zero(clock.minute) < 60 THEN day + to_seconds(
    3600 * CASE lower(clock.half) WHEN '' THEN or_zero(clock.hour) ELSE or_zero(clock.hour) % 12 + 12 * (lower(clock.half) = 'p')::INTEGER END
    + 60 * or_zero(clock.minute) + or_zero(clock.second)
) END;

-- With no offset of its own, it is in the connection's time zone.
CREATE MACRO seconds_at(day, clock) AS CASE
    WHEN clock.utc || clock.hours = '' THEN epoch(wall_time(day, clock)::TIMESTAMPTZ)
    ELSE epoch(wall_time(day, clock)) - 3600 * or_zero(clock.hours) - 60 * or_zero(clock.hours[1] || clock.minutes)
END;
