"""Options that several commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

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


COMMON, ASKING, FILTERING = Common(), Asking(), Filtering()
