"""The options of a query, each declared once. Python, the command line, the flow's form and [publish] read them here.

The types are those that can be typed or written in a file. Python also takes a DataFrame wherever a table is named,
a mapping for `weights`, `where`, `most_per` and `ratings`, and a Path or a DataFrame for `only` and `never`.
Where there are events, `ratings` may be a list of items.
"""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from tasteflow.data.weights import Blend


def option(default: Any, about: str) -> Any:
    return field(default=default, metadata={"help": about, "description": about})  # for cyclopts, and for pydantic


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    model: str | None = option(None, "The model that answers. Default: the best one that can.")


@dataclass(frozen=True, kw_only=True)
class RatingOptions(ModelOptions):
    weights: str | None = option(None, "Which aspects matter, as in aroma=2,taste=2. One left unnamed has weight 1.")
    blend: Blend | None = option(None, "How the weighted aspects mix with the overall rating. Default: half.")


@dataclass(frozen=True, kw_only=True)
class PredictOptions(RatingOptions):
    ratings: Path | None = option(None, "A table of ratings, or of events, given since the version was trained.")


@dataclass(frozen=True, kw_only=True)
class ListOptions(ModelOptions):
    n: int = option(10, "How many items to list.")
    only: list[str] | None = option(None, "List only these items, by ID or name.")
    only_file: Path | None = option(None, "A table of the items that may be listed, such as those in stock.")
    never: list[str] | None = option(None, "Never list these items.")
    never_file: Path | None = option(None, "A table of items never to list.")
    min_ratings: int = option(0, "List only items with at least this many ratings.")
    max_ratings: int | None = option(None, "List only items with at most this many. 0 leaves the new items.")
    where: list[str] | None = option(None, "Conditions on the items' attributes: 'style=IPA|Stout', 'abv<6'.")
    most_per: list[str] | None = option(None, "At most so many items with one value of an attribute: brewery=2.")
    min_predicted: float | None = option(None, "List only items whose predicted rating is at least this.")


@dataclass(frozen=True, kw_only=True)
class UserListOptions(ListOptions):
    repeats: bool = option(False, "Let a list hold what its user already has, to buy again.")


@dataclass(frozen=True, kw_only=True)
class RecommendOptions(UserListOptions, PredictOptions):
    rated: list[str] | None = option(
        None, "Ratings given since the version was trained, each as ITEM=4.5; or events, each as ITEM."
    )
    new: bool = option(False, "Give an unknown user the fallback list, rather than an error.")


@dataclass(frozen=True, kw_only=True)
class ExportOptions(UserListOptions, RatingOptions):
    preferences: Path | None = option(None, "A table of users' own weights, with a column for each aspect.")
    leave_out_pairs: Path | None = option(None, "A table of users and items not to pair, such as past purchases.")
    leave_out_users: Path | None = option(None, "A table of users who get no list.")
    visitors: str | None = option(None, "Add the list for people with no history, under this user ID.")
    reasons: bool = option(False, "Add a reason to each row.")


FILE_OPTIONS = [each.name for each in fields(ExportOptions) if each.type == Path | None]
LIMITING_OPTIONS = {each.name for each in fields(ListOptions)} - {"model", "n"}


def given_options(options: ModelOptions) -> dict[str, Any]:
    """Those that were not left at their defaults."""
    return {each.name: value for each in fields(options) if (value := getattr(options, each.name)) is not each.default}
