"""Whether a table that is read as events may hold people's verdicts. A dislike must never pass for a purchase."""

from collections.abc import Sequence

from duckdb import DuckDBPyConnection

from tasteflow.io.columns import names
from tasteflow.io.columns.roles import Roles
from tasteflow.io.columns.values import constancy
from tasteflow.io.formats.table import Table

_MOST_VERDICTS = 20
"""Text with more different values than this is no verdict."""
_LEAST_GROUPS = 3


def doubtful_columns(database: DuckDBPyConnection, table: Table, roles: Roles, spare: Sequence[str]) -> list[str]:
    """Those that vary, and hold numbers or a few words, unless they are IDs or describe the item or the user."""
    doubtful = []
    for header in spare:
        counted = f"SELECT as_text({table.column(header)}) AS cell, count(*) AS n FROM {table.name} GROUP BY cell"
        [(distinct, numeric, values)] = database.sql(
            "SELECT count(*), 2 * sum(n) FILTER (NOT isnan(as_rating(cell))) > sum(n) FILTER (NOT is_blank(cell)), "
            f"min(cell, {_MOST_VERDICTS}) FROM ({counted})"
        ).fetchall()
        if names.sounds_like_verdict(header, values or ()):
            may_be = True
        elif names.is_no_verdict(header) or not (numeric or distinct <= _MOST_VERDICTS):
            may_be = False
        else:
            found = (constancy(database, table, key, header, blanks=True) for key in (roles.item, roles.user))
            may_be = not any(share == 1 and groups >= _LEAST_GROUPS for share, groups in found)
        doubtful += [header] * (may_be and distinct > 1)
    return doubtful
