"""How to read a column of IDs, counts or times. That is decided for the whole column, never cell by cell."""

from datetime import datetime
from zoneinfo import ZoneInfo

from duckdb import DuckDBPyConnection

from tasteflow.config.schema import ColumnConfig
from tasteflow.errors import InputError, UnclearInput

_PLAIN_DAYS = (
    "%d.%m.%y", "%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d-%b-%y", "%d-%b-%Y",
    "%d/%b/%Y", "%m %d %Y",
)  # fmt: skip
_ORDERED_DAYS = {
    "dmy": ("%d/%m/%y", "%d/%m/%Y", "%d-%m-%y", "%d-%m-%Y"),
    "mdy": ("%m/%d/%y", "%m/%d/%Y", "%m-%d-%y", "%m-%d-%Y"),
}
_EXCEL_EPOCH = 25_569
_IN_ISO = "Write the times like 2024-01-31 18:00 +01:00."


def id_expression(database: DuckDBPyConnection, relation: str, cell: str, header: str) -> str:
    """A whole column that a spreadsheet saved like 1577.0 loses its decimals. A mixed one is left as it is."""
    query = (
        f"SELECT {cell} FROM {relation} WHERE contains({cell}, 'E+') AND regexp_full_match({cell}, $pattern) LIMIT 1"
    )
    for (rounded,) in database.execute(query, {"pattern": r"\d([.,]\d+)?E\+\d+"}).fetchall():
        raise InputError(
            f"The IDs in {header} were rounded by a spreadsheet, as in {rounded!r}. Export that column again, as text."
        )
    other = rf"NOT regexp_full_match(as_text({cell}), '-?\d+[.,]0+')"
    for rows in (f"(FROM {relation} LIMIT 100)", relation):
        if database.sql(f"SELECT 1 FROM {rows} WHERE {other} LIMIT 1").fetchall():
            return f"as_text({cell})"
    return rf"regexp_replace(as_text({cell}), '[.,]0+$', '')"


def count_expression(database: DuckDBPyConnection, relation: str, cell: str) -> str:
    """1,200 is over a thousand beside whole numbers, and otherwise may be a weight. (2) and 2- are returns."""
    signed = rf"regexp_replace(in_ascii({cell}), '^\((.*)\)$|^(.*)-$', '-\1\2')"
    grouped = r"bool_and(regexp_full_match(cell, '-?(0|[1-9]\d{0,2}([., ]\d{3})*)') OR isnan(as_rating(cell)))"
    cells = f"(SELECT {signed} AS cell FROM (SELECT DISTINCT {cell} FROM {relation}) WHERE NOT is_blank(cell))"
    [(thousands,)] = database.sql(f"SELECT {grouped} AND bool_or(strlen(cell) < 4) FROM {cells}").fetchall()
    return rf"as_rating(regexp_replace({signed}, '[., ](\d{{3}})', '\1', 'g'))" if thousands else f"as_rating({signed})"


def holds_times(database: DuckDBPyConnection, relation: str, cell: str, numbers: bool = True) -> bool:
    """Whether any of its first cells is a date or, with `numbers`, a number."""
    dated = r"regexp_matches(day_of(cell), '\d[-/. ]\w+[-/. ]\d|[a-z]{2} \d+ \d')"
    first = f"(SELECT {cell} AS cell FROM {relation} WHERE cell <> '' LIMIT 1000)"
    numeric = " OR isfinite(as_time(cell))" if numbers else ""
    return bool(database.sql(f"FROM {first} WHERE {dated}{numeric} LIMIT 1").fetchall())


def time_expression(
    database: DuckDBPyConnection, relation: str, cell: str, header: str, given: ColumnConfig
) -> tuple[str, str | None]:
    """Seconds since 1970, with NaN where the cell cannot be read; and the order of day and month, if that counted."""
    database.execute("SET TimeZone = $zone", {"zone": given.time_zone or "UTC"})
    number = f"try_cast({cell} AS DOUBLE)"
    query = f"SELECT count({cell}), count({number}), min({number}), max({number}) FROM {relation}"
    [(filled, numbers, low, high)] = database.sql(query).fetchall()
    for form, day_unit in (("%Y%m%d", 1), ("%Y%m%d%H%M%S", 1_000_000)):
        if numbers and low >= 19_000_101 * day_unit and high <= 21_001_231 * day_unit:
            read = f"epoch(try_strptime(split_part({cell}, '.', 1), '{form}')::TIMESTAMPTZ)"
            return _or_unreadable(cell, read), None
    if numbers and low >= _EXCEL_EPOCH and high < 80_000:
        return _or_unreadable(cell, f"round(({number} - {_EXCEL_EPOCH}) * 86400, 3)"), None
    plain, spelt = f"as_time({cell})", f"(SELECT {cell} AS cell FROM {relation} WHERE isnan(as_time({cell})))"
    if numbers == filled or not database.sql(f"FROM {spelt} LIMIT 1").fetchall():
        return plain, None

    zoned = f"SELECT DISTINCT clock.zone FROM (SELECT clock_of(cell) AS clock FROM {spelt}) WHERE clock.hours = ''"
    own = {datetime(2020, month, 1, tzinfo=ZoneInfo(given.time_zone or "UTC")).tzname() for month in (1, 7)}
    for zone in sorted({zone for (zone,) in database.sql(zoned).fetchall() if zone} - own):
        if given.time_zone:
            raise InputError(f"A time in {header} ends in {zone}, which {given.time_zone} does not use. {_IN_ISO}")
        raise UnclearInput(
            f"A time in {header} ends in {zone}, and such names may stand for several zones.",
            "Give yours, as in --time-zone Europe/London.",
            _IN_ISO,
        )

    def day(order: str, text: str) -> str:
        other = f"try_strptime({text}, {[*_ORDERED_DAYS[order], *_PLAIN_DAYS]!r})"
        year_first = f"try_cast(replace({text}, '.', '-') AS DATE)"
        return rf"CASE WHEN regexp_matches({text}, '^\d{{4}}\D') THEN {year_first} ELSE {other} END"

    order = given.date_order
    if order is None:
        days = f"SELECT day_of(cell) AS day, count(*) AS n FROM {spelt} GROUP BY day"
        [(bad_dmy, bad_mdy, example)] = database.sql(
            "SELECT sum(n * (dmy IS NULL)::INTEGER), sum(n * (mdy IS NULL)::INTEGER), min(day) FILTER (dmy <> mdy) "
            f"FROM (SELECT *, {day('dmy', 'day')} AS dmy, {day('mdy', 'day')} AS mdy FROM ({days}))"
        ).fetchall()
        if example and (bad_dmy == bad_mdy or min(bad_dmy, bad_mdy) > max(bad_dmy, bad_mdy) / 10):
            problem = f"A date like {example!r} in {header} can be read two ways."
            raise UnclearInput(problem, "Give --date-order dmy or mdy.", _IN_ISO)
        order = "dmy" if bad_dmy < bad_mdy else "mdy"
    # As a lambda's argument, the day and the clock are each worked out once.
    parts = f"[{{'day': day_of({cell}), 'clock': clock_of({cell})}}]"
    read = f"list_transform({parts}, lambda part: seconds_at({day(order, 'part.day')}, part.clock))[1]"
    found = order if given.date_order or bad_dmy != bad_mdy else None
    return _or_unreadable(cell, f"coalesce(nullif({plain}, 'nan'), {read})"), found


def _or_unreadable(cell: str, seconds: str) -> str:
    return f"CASE WHEN NOT is_blank({cell}) THEN coalesce({seconds}, 'nan') END"
