"""How to read a column of IDs or of times. That is decided for the whole column, never cell by cell."""

from duckdb import DuckDBPyConnection

from tasteflow.errors import InputError

_CLOCKS = (
    "",
    " %H:%M",
    " %H:%M:%S",
    " %H:%M:%S.%f",
    " %I:%M %p",
    " %I:%M:%S %p",
    ", %H:%M:%S",
    ", %I:%M:%S %p",
    ", %I:%M %p",
)
_PLAIN_DAYS = (
    "%d.%m.%y", "%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y",
    "%d-%b-%y", "%d-%b-%Y", "%a, %d %b %Y", "%A, %B %d, %Y", "%m %d, %Y",
)  # fmt: skip
_ORDERED_DAYS = {
    "dmy": ("%d/%m/%y", "%d/%m/%Y", "%d-%m-%y", "%d-%m-%Y"),
    "mdy": ("%m/%d/%y", "%m/%d/%Y", "%m-%d-%y", "%m-%d-%Y"),
}
_WHOLE = ("%a %b %d %H:%M:%S %Y", "%a %b %d %H:%M:%S %z %Y", "%a, %d %b %Y %H:%M:%S %z", "%a, %d %b %Y %H:%M:%S GMT")
_EXCEL_EPOCH = 25_569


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


def time_expression(database: DuckDBPyConnection, relation: str, cell: str, header: str, order: str | None) -> str:
    """Seconds since 1970; NaN where the cell cannot be read."""
    number = f"try_cast({cell} AS DOUBLE)"
    query = f"SELECT count({cell}), count({number}), min({number}), max({number}) FROM {relation}"
    [(filled, numbers, low, high)] = database.sql(query).fetchall()
    if numbers and low >= 19_000_101 and high <= 21_001_231:
        return _or_unreadable(cell, f"epoch(try_strptime(split_part({cell}, '.', 1), '%Y%m%d'))")
    if numbers and low >= _EXCEL_EPOCH and high < 80_000:
        return _or_unreadable(cell, f"(try_cast({cell} AS DOUBLE) - {_EXCEL_EPOCH}) * 86400")
    plain = f"as_time({cell})"
    if numbers == filled or not database.sql(f"SELECT 1 FROM {relation} WHERE isnan({plain}) LIMIT 1").fetchall():
        return plain

    def spelt(days: str) -> str:
        formats = [day + clock for day in (*_ORDERED_DAYS[days], *_PLAIN_DAYS) for clock in _CLOCKS] + list(_WHOLE)
        return _or_unreadable(cell, f"coalesce(nullif({plain}, 'nan'), epoch(try_strptime(trim({cell}), {formats!r})))")

    if order is None:
        readings = f"SELECT {cell} AS cell, {spelt('dmy')} AS dmy, {spelt('mdy')} AS mdy FROM {relation}"
        [(bad_dmy, bad_mdy, example)] = database.sql(
            "SELECT count(*) FILTER (isnan(dmy)), count(*) FILTER (isnan(mdy)), min(cell) FILTER (dmy <> mdy) "
            f"FROM ({readings})"
        ).fetchall()
        if example and (bad_dmy == bad_mdy or min(bad_dmy, bad_mdy) > max(bad_dmy, bad_mdy) / 10):
            raise InputError(f"A date like {example!r} in {header} can be read two ways. Give --date-order dmy or mdy.")
        order = "dmy" if bad_dmy < bad_mdy else "mdy"
    return spelt(order)


def _or_unreadable(cell: str, seconds: str) -> str:
    return f"CASE WHEN NOT is_blank({cell}) THEN coalesce({seconds}, 'nan') END"
