"""Whether a source is ratings or events. That is inferred on a store's first run only, and kept from then on."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

from tasteflow.config.schema import ColumnConfig
from tasteflow.errors import InputError, quoted
from tasteflow.store.manifest import Manifest

SHARED_FLAGS = ("date-order", "time-zone")
"""They apply to the events and the test file too."""
EVENTS_FLAGS = {f"{role}_col": f"events-{role}-col" for role in ("user", "item", "time")} | {"count_col": "count-col"}

_REMEDY = (
    "If one is the rating, name it with --rating-col; ratings are numbers, so write thumbs as 1 and 0. "
    "If every row is a purchase or a click, give --feedback events, and name any count with --count-col."
)
_OTHER_KIND = (
    "This store has learnt from events until now. To go on so, give --feedback events. "
    "To learn from ratings instead, give --feedback ratings and any --rating-col."
)


class _Ingested(Protocol):
    @property
    def facts(self) -> Mapping[str, Any]: ...


def ingest_as_before[Read: _Ingested](
    ingest: Callable[[ColumnConfig], Read], given: ColumnConfig, earlier: Manifest | None
) -> Read:
    """The `earlier` version's kind is passed on only where it makes a difference, so that its cache still serves."""
    before = earlier.data if earlier else {"columns": None}
    counted = given.count_col is None and (before["columns"] or {}).get("count")
    kept = given.model_copy(update={"feedback": given.feedback or (earlier and earlier.feedback)})

    read = ingest(kept if before.get("doubtful") and not given.rating_col else given)
    if kept.feedback not in (None, read.facts["feedback"]) and not (given.rating_col and kept.feedback == "events"):
        read = ingest(kept)
    if counted in read.facts.get("doubtful", ()) and counted != read.facts["columns"].get("count"):
        read = ingest(kept.model_copy(update={"count_col": counted}))
    # What a column is taken for depends on its values, and saved weights must outlast a change in those.
    had = (before["columns"] or {}).get("aspects", ())
    lost = [header for header in had if header in read.facts["unused"]]
    if lost and read.facts["feedback"] == "ratings" and given.aspect_cols is None and not given.ignore_cols:
        found = [*lost, *read.facts["columns"]["aspects"]]
        in_order = [header for header in dict.fromkeys([*had, *found]) if header in found]
        read = ingest(given.model_copy(update={"aspect_cols": in_order}))
    if read.facts["feedback"] == "events":
        require_counts(read.facts, given, counted)
    if given.feedback is None:
        require_no_verdicts(read.facts, earlier.data if earlier else None, _OTHER_KIND if kept.feedback else _REMEDY)
    if given.count_col and read.facts["feedback"] == "ratings":
        raise InputError("--count-col is for events, and these are ratings. Give --feedback events, or --events FILE.")
    return read


def require_counts(read: Mapping[str, Any], given: ColumnConfig, counted: object) -> None:
    """`counted` is the earlier version's count column. Without it, returns would pass for purchases."""
    if counted and given.count_col is None and not (read["columns"] or {}).get("count"):
        raise InputError(
            f"The events had their counts in {counted!r} until now. Name that column with --count-col, "
            "or give --count-col '' to do without."
        )


def require_no_verdicts(read: Mapping[str, Any], earlier: Mapping[str, Any] | None, remedy: str) -> None:
    """Both are what ingesting a table reported. Columns that the `earlier` events had too are settled."""
    settled = [*earlier.get("doubtful", ()), (earlier["columns"] or {}).get("count")] if earlier else []
    if doubtful := [header for header in read.get("doubtful", ()) if header not in settled]:
        raise InputError(f"Cannot tell whether the rows are events: {quoted(doubtful)} may hold ratings. {remedy}")
