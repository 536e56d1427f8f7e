"""The commands that answer for a whole table. They load neither Prefect nor Dask."""

from pathlib import Path
from typing import Annotated

from tasteflow.cli.options import COMMON, FLAGS, Common, VersionId
from tasteflow.cli.output import print_json, print_table, say
from tasteflow.cli.queries import SAID_IN_TITLE, in_words
from tasteflow.config.inputs import require_not_input
from tasteflow.config.options import ExportOptions, PredictOptions
from tasteflow.io.sinks.files import write_tables
from tasteflow.kernels.arrays import as_table, rows_of
from tasteflow.serving import ratings
from tasteflow.serving.answers import AnsweredBy, Predictions, answered_by
from tasteflow.serving.export import TableKind, export_to, known_inputs
from tasteflow.serving.lists import labelled_pairs
from tasteflow.text import progress


def predict(
    pairs: str,
    item: str | None = None,
    /,
    *,
    out: Path | None = None,
    user_col: str | None = None,
    item_col: str | None = None,
    options: Annotated[PredictOptions, FLAGS] = PredictOptions(),
    version: VersionId = None,
    common: Common = COMMON,
) -> None:
    """Predict the rating for each row of a table of users and items, or for one user and item.

    Args:
        pairs: The table, or the user.
        item: That user's item.
        out: A .parquet, .jsonl or .csv file to write. Default: print the ratings.
        user_col: The user column, if its name is not a usual one.
        item_col: The item column, likewise.
    """
    from tasteflow.io.queries import read_pairs

    opened = common.open(version)
    if out:
        require_not_input(
            out, [None if item else pairs, options.ratings, *known_inputs(opened.store, common.query_settings())]
        )
    flags = {"user_col": user_col, "item_col": item_col}
    users, items = ([pairs], [item]) if item else read_pairs(Path(pairs), opened.manifest.data, flags)
    choice, columns = ratings.predict(opened, users, items, options)
    columns, answer = labelled_pairs(opened, choice, users, items, columns), answered_by(opened, choice)
    if out:
        _report_file(out, write_tables(out, [as_table(columns)]), answer, common)
    elif common.json:
        print_json(Predictions(**answer, ratings=rows_of(columns)))
    else:
        say(f"Predicted {in_words(answer)}")
        print_table(rows_of(columns), digits=5, hide=SAID_IN_TITLE)


def export(
    file: Path,
    /,
    *,
    table: TableKind = "lists",
    wide: bool = False,
    options: Annotated[ExportOptions, FLAGS] = ExportOptions(),
    version: VersionId = None,
    common: Common = COMMON,
) -> None:
    """Write every user's list to a .parquet, .jsonl, .jsonl.gz, .csv or .csv.gz file.

    Args:
        table: The lists; each item's most similar ones; all the similarities; the user × item scores, with −1 for
            rated; or the factors.
        wide: For the similarities and the scores, a column for each item.
    """
    opened = common.open(version)
    with progress.showing(), progress.step("export"):
        choice, rows = export_to(file, opened, options, table, wide, common.query_settings())
    _report_file(file, rows, answered_by(opened, choice), common)


def _report_file(path: Path, rows: int, answer: AnsweredBy, common: Common) -> None:
    if common.json:
        print_json({"file": str(path), "rows": rows, **answer})
    else:
        say(f"Wrote {rows:,} rows to {path}, {in_words(answer)}")
