"""Options that several commands share."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from tasteflow.weights import Blend

if TYPE_CHECKING:
    from tasteflow.config import Config
    from tasteflow.serving.filters import Filters
    from tasteflow.serving.version import Version

FAILED, BAD_INPUT, HELD_BACK, INTERRUPTED = 1, 2, 3, 130

Length = Annotated[int, Parameter(name="-n", help="How many items to list.")]
VersionId = Annotated[str | None, Parameter(help="Answer from this version, not the current one.")]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Common:
    store: Path | None = None
    """The folder of artifacts and versions. Default: .tasteflow"""
    config: Path | None = None
    """The settings file. Default: tasteflow.toml, if there is one."""
    json: bool = False
    """Print the result as JSON."""

    def settings(self) -> "Config":
        from tasteflow.settings import load_config

        return load_config(self.config, {"store": self.store})

    def open(self, version: str | None) -> "Version":
        from tasteflow.serving.version import Version
        from tasteflow.store.versions import Store

        return Version.open(Store(self.settings().store), version)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Asking:
    model: str | None = None
    """Default: the best one that can answer."""
    weights: str | None = None
    """Which aspects matter, as in aroma=2,taste=2. An aspect left unnamed has weight 1."""
    blend: Blend | None = None
    """How the weighted aspects mix with the overall rating. Default: half."""
    version: VersionId = None


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Filtering:
    only: list[str] | None = None
    """List no item but this one, by ID or name. Repeat it for more."""
    only_file: Path | None = None
    """A table of the items that may be listed, such as those in stock."""
    never: list[str] | None = None
    """Never list this item. Repeat it for more."""
    never_file: Path | None = None
    """A table of items never to list."""
    min_ratings: int = 0
    """List only items with at least this many ratings."""
    where: list[str] | None = None
    """A condition on an item attribute: 'style=IPA|Stout', 'abv<6', 'name~porter'. Repeat it for more."""

    def filters(self, version: "Version") -> "Filters":
        from tasteflow.serving.filters import Filters, listed_ids

        def both(given: list[str] | None, file: Path | None) -> list[object] | None:
            return [*(given or ()), *(listed_ids(file, "item", version) if file else ())] if given or file else None

        return Filters(both(self.only, self.only_file), both(self.never, self.never_file), self.min_ratings, self.where)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Reading:
    query: str | None = None
    """For a PostgreSQL source, the SELECT that gives the ratings."""
    items: str | None = None
    """A table with each item's name and attributes."""
    items_key_col: str | None = None
    """Its column of IDs, if the name is not a usual one."""
    items_name_col: str | None = None
    """Its column of names, likewise."""
    user_col: str | None = None
    """The user column, if its name is not a usual one. With no header, columns are 1, 2 and so on."""
    item_col: str | None = None
    """The item column, likewise."""
    rating_col: str | None = None
    """The overall rating's column, likewise."""
    aspect_cols: str | None = None
    """The aspects' columns, separated by commas; '' for none."""
    time_col: str | None = None
    """The column that says which of two ratings of an item is the later; '' for none."""
    name_col: str | None = None
    """The column of item names."""
    ignore_cols: str | None = None
    """Columns that hold no ratings, separated by commas."""
    layout: Literal["long", "wide"] | None = None
    """A row for each review, or a row for each user and a column for each item."""
    scale: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    """The lowest and highest rating, as in 0,10."""
    missing: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    """Numbers that mean "unrated", as in 0,99."""
    date_order: Literal["dmy", "mdy"] | None = None
    """For dates like 01/02/2024."""
    sheet: str | None = None
    """Which sheet of a workbook to read."""
    max_rejected: float | None = None
    """The share of rows that may be unusable. Default: 0.05."""

    def settings(self) -> dict[str, Any]:
        return asdict(self)


COMMON, ASKING, FILTERING, READING = Common(), Asking(), Filtering(), Reading()
