"""The item × item similarities and the user × item scores, for people who work in sheets."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tasteflow.arrays import Floats, even_blocks
from tasteflow.errors import InputError
from tasteflow.models.base import all_scores
from tasteflow.serving.lists import provenance
from tasteflow.serving.similar import similarity_model
from tasteflow.serving.tables import as_table
from tasteflow.serving.version import Choice, Version

if TYPE_CHECKING:
    import pyarrow as pa

RATED = -1.0
_MOST_CELLS = 200_000_000
_MOST_WIDE_CELLS, _MOST_WIDE_COLUMNS = 5_000_000, 16_000
_CELLS_PER_BLOCK = 500_000


def similarity_tables(version: Version, model: str | None, wide: bool) -> tuple[str, Iterator["pa.Table"]]:
    """Returns the model too. A pair that it keeps no similarity for is blank, or has no row."""
    name = similarity_model(version, model)

    def rows(block: slice) -> Floats:
        similarities = np.array([version.model(name).similar(item) for item in range(block.start, block.stop)], float)
        similarities[np.arange(len(similarities)), np.arange(block.start, block.stop)] = 1
        return similarities

    return name, _tables(version, name, ("item", "other", "similarity"), version.items.array, rows, wide)


def score_tables(version: Version, choice: Choice, wide: bool) -> Iterator["pa.Table"]:
    """The predicted rating, or a ranker's score. A rated cell is −1."""
    model, scorer, scale = version.model(choice.model), version.scorer(choice), version.manifest.scales[0]
    if model.scores_are_ratings and scale.low <= RATED:
        raise InputError(f"{RATED:g} marks a rated cell, but it is a rating on this scale. Use `predict` instead.")

    def rows(block: slice) -> Floats:
        scores = all_scores(scorer, version.histories.block(block), len(version.items)).astype(float)
        if model.scores_are_ratings:
            scores = scale.report(scores, version.rater(choice.model).clips)
        rated = version.rated.block(block)
        scores[rated.rows, rated.items] = RATED
        return scores

    return _tables(version, choice.model, ("user", "item", "score"), version.users.array, rows, wide)


def _tables(
    version: Version,
    model: str,
    names: tuple[str, str, str],
    ids: NDArray[Any],
    rows: Callable[[slice], Floats],
    wide: bool,
) -> Iterator["pa.Table"]:
    import pyarrow as pa

    items, cells = version.items.array, len(ids) * len(version.items)
    if wide and (cells > _MOST_WIDE_CELLS or len(items) > _MOST_WIDE_COLUMNS):
        raise InputError(
            f"{len(ids):,} rows by {len(items):,} columns is too large for a sheet: the limits are "
            f"{_MOST_WIDE_CELLS:,} cells and {_MOST_WIDE_COLUMNS:,} columns. Leave out --wide."
        )
    if cells > _MOST_CELLS:
        raise InputError(f"That table has {cells:,} cells, and the limit is {_MOST_CELLS:,}. Export lists instead.")
    for block in even_blocks(len(ids), len(ids) if wide else max(1, _CELLS_PER_BLOCK // len(items))):
        values = rows(block)
        if wide:
            columns = [pa.array(column, from_pandas=True) for column in values.T]
            yield pa.table([pa.array(ids[block], pa.string()), *columns], names=[names[0], *items])
        else:
            row, column = np.nonzero(np.isfinite(values))
            long = dict(zip(names, (ids[block][row], items[column], values[row, column]), strict=True))
            yield as_table(long | provenance(version, model, len(row)))
