"""The commands that read a version. None of them loads Prefect or Dask."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tasteflow import progress
from tasteflow.cli.options import ASKING, COMMON, Asking, Common, Length, VersionId
from tasteflow.cli.output import describe_weights, print_json, print_table, rows_of, say, warn

if TYPE_CHECKING:
    from tasteflow.serving.version import Choice, Version

_SAID_IN_TITLE = ("user", "model", "version")


def recommend(user: str, /, *, n: Length = 10, asking: Asking = ASKING, common: Common = COMMON) -> None:
    """List the items that a user has not rated and should like most."""
    from tasteflow.serving.lists import make_lists

    version = common.open(asking.version)
    choice = version.choose_ranker(asking.model, asking.weights, asking.blend)
    rows = rows_of(make_lists(version, choice, np.array([version.users.find(user)]), n))
    answer = _answered_by(version, choice)
    if common.json:
        print_json({"user": user, **answer, "items": rows})
        return
    say(f"For {user}, {_in_words(answer)}")
    print_table(rows, hide=_SAID_IN_TITLE)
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
    common: Common = COMMON,
) -> None:
    """Predict the rating for each (user, item) in a file.

    Parameters
    ----------
    pairs
        A table with a user column and an item column.
    out
        A .csv, .csv.gz or .parquet file to write. Default: print the ratings.
    user_col
        The user column, if its name is not a usual one.
    item_col
        The item column, likewise.
    """
    from tasteflow.readers.pairs import read_pairs
    from tasteflow.serving import ratings
    from tasteflow.serving.lists import provenance
    from tasteflow.serving.tables import as_table, write_tables

    version = common.open(asking.version)
    choice = version.choose_rater(asking.model, asking.weights, asking.blend)
    users, items = read_pairs(pairs, user_col, item_col, version.manifest.data["columns"])
    predictions = ratings.predict(version, choice, users, items)
    columns = {"user": np.array(users, object), "item": np.array(items, object), **predictions.columns}
    columns |= provenance(version, choice.model, len(users))
    for warning in predictions.warnings:
        warn(warning)
    answer = _answered_by(version, choice)
    if out:
        _report_file(out, write_tables(out, [as_table(columns)]), answer, common)
    elif common.json:
        print_json({**answer, "ratings": rows_of(columns)})
    else:
        say(f"Predicted {_in_words(answer)}")
        print_table(rows_of(columns), digits=5, hide=("model", "version"))


def similar(
    item: str,
    /,
    *,
    n: Length = 10,
    model: str | None = None,
    version: VersionId = None,
    common: Common = COMMON,
) -> None:
    """List the items most like a given one.

    Parameters
    ----------
    model
        Default: the best one that has similarities.
    """
    from tasteflow.serving.similar import similar as find_similar

    opened = common.open(version)
    answering, columns = find_similar(opened, item, n, model)
    if common.json:
        print_json(
            {"item": item, "model": answering, "version": opened.manifest.version, "items": rows_of(columns)}
        )
        return
    say(f"Like {item}, by {answering}, version {opened.manifest.version}")
    print_table(rows_of(columns), digits=5, hide=_SAID_IN_TITLE)
    if not len(columns["item"]):
        say("No item is similar to it.")


def export(file: Path, /, *, n: Length = 10, asking: Asking = ASKING, common: Common = COMMON) -> None:
    """Write every user's list to a .parquet, .csv or .csv.gz file."""
    from tasteflow.serving.export import Export
    from tasteflow.serving.tables import write_tables

    version = common.open(asking.version)
    choice = version.choose_ranker(asking.model, asking.weights, asking.blend)
    with progress.showing(), progress.step("export"):
        rows = write_tables(file, Export(version, choice, n).tables(common.settings().workers))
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
    ratings = (
        f" (ratings by {answer['rated_by']})" if answer["rated_by"] not in (None, answer["model"]) else ""
    )
    weights = describe_weights(answer["weights"], answer["blend"])
    return f"by {answer['model']}{ratings}, version {answer['version']}, {weights}"


def _report_file(path: Path, rows: int, answer: dict[str, Any], common: Common) -> None:
    if common.json:
        print_json({"file": str(path), "rows": rows, **answer})
    else:
        say(f"Wrote {rows:,} rows to {path}, {_in_words(answer)}")
