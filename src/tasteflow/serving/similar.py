"""The items most like given ones: by who likes both and, unless a model is named, by their attributes too."""

from collections.abc import Iterator

import numpy as np

from tasteflow.config.options import ListOptions
from tasteflow.data.histories import NEW_USER, Histories
from tasteflow.data.training import MOST_RATINGS_PER_USER
from tasteflow.errors import InputError
from tasteflow.kernels.arrays import Arrays, Floats, Ints, Mask, entry_rows, even_blocks, frozen
from tasteflow.kernels.graph import Graph
from tasteflow.kernels.jit import kernel
from tasteflow.models.base import Model
from tasteflow.ranking.limits import rank_within
from tasteflow.ranking.tiles import TILE_SCORES, Tile
from tasteflow.ranking.top_n import NO_ITEM, Lists, rank
from tasteflow.serving.filters import Filters
from tasteflow.serving.lists import provenance
from tasteflow.serving.version import Version

_LIKENESS = 0.25
"""The similarity of two items that have the same attributes and no rater in common."""
_BY_COUNT = 0.3
"""The share of that which depends on the other item's number of ratings, so that ties go to the better known."""
_LOOKALIKES, _ITEMS_PER_FEATURE = 100, 500
_ROWS_PER_BLOCK = 5_000


def similar(version: Version, item: object, options: ListOptions) -> tuple[str, Arrays]:
    """Returns the model that answered, and its rows."""
    finder = SimilarItems(version, options, Filters.of(version, options))
    return finder.model, finder.like(item)


class SimilarItems:
    """similarity = s + (1 − s) · 0.25 · the cosine of the attributes, where s is the model's, or 0 if it has none."""

    def __init__(self, version: Version, options: ListOptions, filters: Filters, items: Ints | None = None) -> None:
        """`items` are those that `blocks` covers: by default, all."""
        self._items = np.arange(len(version.items)) if items is None else items
        self.version, self._n, self._filters = version, options.n, filters
        self.model = similarity_model(version, options.model)
        self._least = least_co_raters(version, self.model)
        self._features = version.features if options.model is None else None
        self._lookalikes = min(max(_LOOKALIKES, self._n), len(version.items))
        if self._features:
            self._weights, usual = version.cached(_likeness_weights), filters.allowed is None and self._n <= _LOOKALIKES
            most = max(_ITEMS_PER_FEATURE, self._lookalikes + 1)
            self._index = version.cached(_index_of) if usual else _index_of(version, filters.allowed, most)

    def blocks(self) -> list[slice]:
        return even_blocks(max(len(self._items), 1), max(1, _ROWS_PER_BLOCK // self._n))

    def columns(self, block: slice) -> Arrays:
        return self.rows(self._items[block])

    def like(self, item: object) -> Arrays:
        columns = self.rows(np.array([self.version.items.find(item)]))
        del columns["item"], columns["rank"]
        return {"item": columns.pop("other"), **columns}

    def rows(self, items: Ints) -> Arrays:
        version, filters = self.version, self._filters
        # Each item stands as a history of itself alone, which keeps it out of its own list.
        given = Histories(np.arange(len(items) + 1), items, np.empty((len(items), 0)), np.full(len(items), NEW_USER))

        def ranked(rows: Ints, depth: int) -> Lists:
            lists = rank(self, given.take(rows), depth, version.fallback, allowed=filters.allowed)
            return Lists(np.where(np.isnan(lists.scores), NO_ITEM, lists.items), lists.scores)

        if not filters.are_limits:
            lists = ranked(np.arange(len(items)), self._n)
        else:
            # With no user to predict for, the ratings are those that a visitor would give.
            choice = version.choose_ranker() if filters.min_predicted is None else version.choose_rater()
            visitors = version.histories.take(np.full(len(items), NEW_USER))
            lists = rank_within(
                ranked,
                lambda rows, found: filters.passing(version, choice, visitors.take(rows), found),
                len(items),
                self._n,
                len(version.items),
            )
        rows, places = np.nonzero(lists.filled)
        others = lists.items[rows, places]
        return {
            "item": version.items.array[items[rows]],
            "rank": places + 1,
            "other": version.items.array[others],
            "name": version.items.names[others],
            "similarity": lists.scores[rows, places].astype(float),
            "co_raters": self._co_raters(given.items, lists.items)[rows, places].astype(np.int64),
            **provenance(version, self.model, len(rows)),
        }

    def tiles(self, users: Histories, floors: Floats) -> Iterator[Tile]:
        model, n_items = self.version.model(self.model), len(self.version.items)
        is_dense = type(model).neighbours is Model.neighbours
        for block in even_blocks(len(users), 1 + TILE_SCORES // (n_items if is_dense else 1_000)):
            given = users.block(block)
            others, similarities = _padded(model.neighbours(given.items))
            if self._least:
                similarities[self._co_raters(given.items, others) < self._least] = np.nan
            if self._features:
                ones, own = np.ones(len(given), np.float32), (given.starts, given.items)
                profiles = self._features.by_item.take(given.items)
                alike, _ = self._index.strongest(profiles, n_items, self._lookalikes, own, others)
                others = np.hstack([others, alike])
                known = np.nan_to_num(np.pad(similarities, [(0, 0), (0, self._lookalikes)]))
                likeness = self._features.likeness(given.pairs, ones, others.clip(min=0).astype(np.uint32))
                similarities = known + (1 - known) * likeness * self._weights[others]
                similarities[(others == NO_ITEM) | (similarities == 0)] = np.nan
            yield Tile(np.arange(block.start, block.stop), others.clip(min=0).astype(np.uint32), similarities)

    def _co_raters(self, items: Ints, others: Ints) -> Ints:
        raters, users = self.version.cached(_raters_of), self.version.histories
        return _count_co_raters(raters.starts, raters.items, users.starts, users.items, items, frozen(others))


def least_co_raters(version: Version, model: str) -> int:
    """It is lower in data so small that hardly any pair could have enough."""
    return min(version.model(model).least_co_raters, int(version.counts.max()) // 3)


def similarity_model(version: Version, model: str | None) -> str:
    if model is not None:
        version.require_model(model)
    entries, ordered = version.manifest.models, [*version.manifest.raters, *version.manifest.rankers]
    usable = [model] if model else [name for name in ordered if entries[name].usable]
    for name in sorted(usable, key=lambda name: -entries[name].kind.answers_similar):
        if entries[name].kind.has_similarities:
            return name
    raise InputError(f"{model or 'This version'} has no similarities between items. Neighbour and factor models do.")


def _raters_of(version: Version) -> Graph:
    """Less any bot, whose pairs would grow with the square of its items."""
    users = version.histories
    if not (counted := users.lengths <= MOST_RATINGS_PER_USER).all():
        users = users.where(counted.repeat(users.lengths))
    return Graph.of_links(users.items, users.rows, np.ones(len(users.items), np.float32), len(version.items))


def _likeness_weights(version: Version) -> Floats:
    known = np.log1p(version.counts) / np.log1p(version.counts.max())
    weights: Floats = (_LIKENESS * (1 - _BY_COUNT + _BY_COUNT * known)).astype(np.float32)
    return weights


def _index_of(version: Version, allowed: Mask | None = None, most: int = _ITEMS_PER_FEATURE) -> Graph:
    assert version.features
    features = version.features if allowed is None else version.features.only(allowed)
    return features.index(version.cached(_likeness_weights), most)


def _padded(links: Graph) -> tuple[Ints, Floats]:
    """A row for each row of links, filled up with NO_ITEM and NaN."""
    rows, shape = entry_rows(links.starts), (len(links.starts) - 1, np.diff(links.starts).max(initial=1))
    items, similarities = np.full(shape, NO_ITEM, np.int32), np.full(shape, np.nan, np.float32)
    places = rows, np.arange(len(rows)) - links.starts[rows]
    items[places], similarities[places] = links.items, links.similarities
    return items, similarities


@kernel
def _count_co_raters(starts: Ints, raters: Ints, user_starts: Ints, rated: Ints, items: Ints, others: Ints) -> Ints:
    # The counts only grow, so a row's are what they grew by, and nothing needs clearing.
    found, counts = np.empty(others.shape, np.int64), np.zeros(len(starts), np.int64)
    for row in range(len(items)):
        for place in range(others.shape[1]):
            found[row, place] = -counts[others[row, place]]
        for user in raters[starts[items[row]] : starts[items[row] + 1]]:
            for item in rated[user_starts[user] : user_starts[user + 1]]:
                counts[item] += 1
        for place in range(others.shape[1]):
            found[row, place] += counts[others[row, place]]
    return found
