"""The commands that read a version. None of them loads Prefect or Dask."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from cyclopts import Parameter

from tasteflow import progress
from tasteflow.cli.options import ASKING, COMMON, FILTERING, Asking, Common, Filtering, Length, VersionId
from tasteflow.cli.output import print_json, print_table, say
from tasteflow.errors import InputError
from tasteflow.serving.tables import as_table, rows_of
from tasteflow.weights import describe_weights, named_values

if TYPE_CHECKING:
    from tasteflow.serving.version import Choice, Version

_SAID_IN_TITLE = ("model", "version")

RatingsFile = Annotated[Path | None, Parameter(help="A table of ratings given since the version was trained.")]


def recommend(
    *users: str,
    n: Length = 10,
    asking: Asking = ASKING,
    rated: list[str] | None = None,
    ratings: RatingsFile = None,
    new: bool = False,
    filtering: Filtering = FILTERING,
    common: Common = COMMON,
) -> None:
    """List the items that users have not rated and should like most.

    Parameters
    ----------
    users
        With none: everyone in --ratings, or else a visitor.
    rated
        A rating given since the version was trained, as ITEM=4.5. Repeat it for more.
    new
        Give an unknown user the fallback list, rather than an error.
    """
    from tasteflow.serving.query import Query

    if rated and ratings:
        raise InputError("Give --rated or --ratings, not both.")
    passed = dict(named_values(rated, "Pliny=4.5")) if rated else ratings
    version = common.open(asking.version)
    choice = version.choose_ranker(asking.model, asking.weights, asking.blend)
    rows = rows_of(Query(users, n, passed, new, filtering.filters(version)).answer(version, choice))
    answer, everyone = _answered_by(version, choice), {*users, *(row["user"] for row in rows)}
    if common.json:
        print_json({**answer, "items": rows})
        return
    who = f"{len(everyone)} users" if len(everyone) > 1 else next(iter(everyone), "") or "a visitor"
    say(f"For {who}, {_in_words(answer)}")
    print_table(rows, hide=(*_SAID_IN_TITLE, "fallback", *(() if len(everyone) > 1 else ("user",))))
    if not rows:
        say("No item is left to recommend.")


def predict(
    pairs: Path,
    /,
    *,
    out: Path | None = None,
    user_col: str | None = None,
    item_col: str | None = None,
    asking: Asking = ASKING,
    ratings: RatingsFile = None,
    common: Common = COMMON,
) -> None:
    """Predict the rating for each (user, item) in a file.

    Parameters
    ----------
    pairs
        A table with a user column and an item column.
    out
        A .parquet, .jsonl, .jsonl.gz, .csv or .csv.gz file to write. Default: print the ratings.
    user_col
        The user column, if its name is not a usual one.
    item_col
        The item column, likewise.
    """
    from tasteflow.readers.queries import read_pairs
    from tasteflow.serving.audience import NewRatings
    from tasteflow.serving.export import known_inputs
    from tasteflow.serving.formats import write_tables
    from tasteflow.serving.lists import provenance
    from tasteflow.serving.ratings import predict as predict_pairs
    from tasteflow.store.inputs import require_not_input

    version = common.open(asking.version)
    choice = version.choose_rater(asking.model, asking.weights, asking.blend)
    if out:
        require_not_input(out, [pairs, ratings, *known_inputs(version.store, common.settings())])
    users, items = read_pairs(pairs, version.manifest.data, user_col, item_col)
    columns = {
        "user": np.array(users, object),
        "item": np.array(items, object),
        **predict_pairs(version, choice, users, items, NewRatings.read(version, ratings, users) if ratings else None),
        **provenance(version, choice.model, len(users)),
    }
    answer = _answered_by(version, choice)
    if out:
        _report_file(out, write_tables(out, [as_table(columns)]), answer, common)
    elif common.json:
        print_json({**answer, "ratings": rows_of(columns)})
    else:
        say(f"Predicted {_in_words(answer)}")
        print_table(rows_of(columns), digits=5, hide=_SAID_IN_TITLE)


def similar(
    item: str, /, *, n: Length = 10, model: str | None = None, version: VersionId = None, common: Common = COMMON
) -> None:
    """List the items most like a given one.

    Parameters
    ----------
    item
        Its ID or its name.
    model
        Default: item-adjusted, or else the best one that has similarities.
    """
    from tasteflow.serving.similar import similar as find_similar

    opened = common.open(version)
    answering, columns = find_similar(opened, item, n, model)
    if common.json:
        print_json({"item": item, "model": answering, "version": opened.manifest.version, "items": rows_of(columns)})
        return
    say(f"Like {item}, by {answering}, version {opened.manifest.version}")
    print_table(rows_of(columns), digits=5, hide=_SAID_IN_TITLE)
    if not len(columns["item"]):
        say("No item is similar to it.")


def export(
    file: Path,
    /,
    *,
    n: Length = 10,
    asking: Asking = ASKING,
    table: Literal["lists", "similarities", "scores"] = "lists",
    wide: bool = False,
    preferences: Path | None = None,
    filtering: Filtering = FILTERING,
    leave_out_pairs: Path | None = None,
    leave_out_users: Path | None = None,
    visitors: str | None = None,
    reasons: bool = False,
    common: Common = COMMON,
) -> None:
    """Write every user's list to a .parquet, .jsonl, .jsonl.gz, .csv or .csv.gz file.

    Parameters
    ----------
    table
        Every user's list; the item × item similarities; or the user × item scores, with −1 for rated.
    wide
        For the last two, a column for each item.
    preferences
        A table with a user column and a column of weights for each aspect. Other users get --weights.
    leave_out_pairs
        A table of users and items that must not be paired, such as past purchases.
    leave_out_users
        A table of users who get no list.
    visitors
        Add the list for people with no history, under this user ID.
    reasons
        Add a reason to each row.
    """
    from tasteflow.serving.export import ExportRequest, export_to
    from tasteflow.store.inputs import require_not_input

    version = common.open(asking.version)
    require_not_input(file, [filtering.only_file, filtering.never_file])
    request = ExportRequest(
        n, asking.model, asking.weights, asking.blend, preferences, filtering.filters(version),
        leave_out_pairs, leave_out_users, visitors, reasons,
    )  # fmt: skip
    with progress.showing(), progress.step("export"):
        choice, rows = export_to(file, version, request, table, wide, common.settings())
    _report_file(file, rows, _answered_by(version, choice), common)


def _answered_by(version: "Version", choice: "Choice") -> dict[str, Any]:
    return {
        "model": choice.model,
        "rated_by": version.rater_for(choice),
        "version": version.manifest.version,
        "weights": choice.target.named(version.manifest.aspects),
        "blend": choice.target.blend,
    }


def _in_words(answer: dict[str, Any]) -> str:
    ratings = f" (ratings by {answer['rated_by']})" if answer["rated_by"] not in (None, answer["model"]) else ""
    weights = describe_weights(answer["weights"], answer["blend"])
    return f"by {answer['model']}{ratings}, version {answer['version']}, {weights}"


def _report_file(path: Path, rows: int, answer: dict[str, Any], common: Common) -> None:
    if common.json:
        print_json({"file": str(path), "rows": rows, **answer})
    else:
        say(f"Wrote {rows:,} rows to {path}, {_in_words(answer)}")
