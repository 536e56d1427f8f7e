"""Whole matrices by real ID: the item × item similarities, the user × item scores, and the factors."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tasteflow.config.options import RatingOptions
from tasteflow.errors import InputError
from tasteflow.kernels.arrays import Arrays, Floats, as_table, even_blocks
from tasteflow.models.base import Model, Rater
from tasteflow.ranking.tiles import all_scores
from tasteflow.serving.lists import provenance
from tasteflow.serving.version import Choice, Version

if TYPE_CHECKING:
    import pyarrow as pa

RATED = -1.0
_MOST_CELLS, _MOST_PAIRS = 200_000_000, 10_000_000
_MOST_WIDE_CELLS, _MOST_WIDE_COLUMNS = 5_000_000, 16_000
_CELLS_PER_BLOCK = 500_000


def factor_table(version: Version, kind: str, options: RatingOptions) -> tuple[Choice, Arrays]:
    """For each user, or each item. The dot product of two rows' factors, plus both biases, is the predicted rating."""
    version.require_ratings("A factor model")
    entries, scale = version.manifest.models, version.manifest.scales[0]
    for name in [options.model] if options.model else version.manifest.raters:
        version.require_model(name)
        if entries[name].kind.model.factors is not Model.factors:
            choice = version.choose_ranker(name, options.weights, options.blend)
            users, items = version.model(name).factors(version.model(name).reads(version.histories), choice.target)
            ids, rows = (version.users, users) if kind == "user" else (version.items, items * scale.unit)
            bias = users[:, -1] * scale.unit if kind == "user" else scale.to_user(items[:, -1])
            factors = {f"factor_{number}": values for number, values in enumerate(rows.T[:-1], 1)}
            return choice, {kind: ids.array, "bias": bias, **factors, **provenance(version, name, len(ids))}
    raise InputError(f"{options.model or 'This version'} has no factors. Factor models, such as mf, have them.")


def similarity_tables(version: Version, name: str, wide: bool) -> Iterator["pa.Table"]:
    """A pair that the model keeps no similarity for is blank, or has no row."""

    def rows(block: slice) -> Floats:
        similarities = np.array([version.model(name).similar(item) for item in range(block.start, block.stop)], float)
        similarities[np.arange(len(similarities)), np.arange(block.start, block.stop)] = 1
        return similarities

    sample = np.arange(0, len(version.items), 1 + len(version.items) // 100)
    pairs = len(version.model(name).neighbours(sample).items) * len(version.items) // len(sample)
    if pairs > _MOST_PAIRS:
        raise InputError(
            f"{name} has about {pairs / 1e6:,.0f} million similarities, and the limit for this table is "
            f"{_MOST_PAIRS // 10**6} million. For each item's nearest, give --table similar, with -n for how many."
        )
    return _tables(version, name, ("item", "other", "similarity"), version.items.array, rows, wide)


def score_tables(version: Version, choice: Choice, wide: bool) -> Iterator["pa.Table"]:
    """The predicted rating, or a ranker's score. A rated cell is −1."""
    model, scale = version.model(choice.model), version.manifest.scales[0]
    scorer = model.rating_scorer(choice.target) if isinstance(model, Rater) else version.scorer(choice)
    if isinstance(model, Rater) and scale.low <= RATED:
        raise InputError(f"{RATED:g} marks a rated cell, but it is a rating on this scale. Use `predict` instead.")

    def rows(block: slice) -> Floats:
        scores = all_scores(scorer, model.reads(version.histories.block(block)), len(version.items)).astype(float)
        if isinstance(model, Rater):
            scores = scale.report(scores, model.clips)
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
