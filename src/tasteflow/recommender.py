"""Queries from Python."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.api.internals import create_dataframe_from_blocks  # type: ignore[import-not-found]

from tasteflow.arrays import Arrays, Floats
from tasteflow.readers.table import TableSource
from tasteflow.serving.audience import NewRatings, RatingsSource
from tasteflow.serving.export import ExportRequest, TableKind, export_to
from tasteflow.serving.filters import Conditions, Filters, IdSource, listed_ids
from tasteflow.serving.query import Query
from tasteflow.serving.ratings import predict
from tasteflow.serving.similar import similar
from tasteflow.serving.version import Version
from tasteflow.store.forgotten import last_forgetting
from tasteflow.store.versions import DEFAULT_STORE, Store
from tasteflow.weights import Blend, Weights


class Recommender:
    """Answers from one stored version, with no source file and no retraining. Threads may share it.

    IDs are text, so 42 and "42" are the same, and an item may be given by name. `weights` is like
    {"aroma": 2} or "aroma=2"; an aspect left unnamed has weight 1. With no `model`, the best one that
    can answer does.
    """

    def __init__(self, version: Version) -> None:
        self._opened = version

    @property
    def _version(self) -> Version:
        """Opened again once someone has been forgotten, as the files that it has mapped still hold them."""
        opened = self._opened
        if last_forgetting(opened.store) != opened.last_forgetting:
            version = opened.manifest.version
            self._opened = opened = Version.open(opened.store, version if opened.store.intact(version) else None)
        return opened

    @classmethod
    def open(cls, store: str | Path = DEFAULT_STORE, version: str | None = None) -> "Recommender":
        """The current version, or the one named."""
        return cls(Version.open(Store(store), version))

    def refresh(self) -> bool:
        """Switch to the store's current version. Returns whether that is another; if not, it costs one small read.

        Queries under way on other threads finish on the version that they began with.
        """
        store = self._version.store
        if store.current() == self.version:
            return False
        self._opened = Version.open(store)
        return True

    @property
    def version(self) -> str:
        return self._version.manifest.version

    @property
    def models(self) -> list[str]:
        return list(self._version.manifest.models)

    @property
    def aspects(self) -> list[str]:
        return list(self._version.manifest.aspects)

    def recommend(
        self,
        user: object = None,
        n: int = 10,
        weights: Weights | None = None,
        model: str | None = None,
        *,
        blend: Blend | None = None,
        ratings: "RatingsSource | None" = None,
        new: bool = False,
        only: "IdSource | None" = None,
        never: "IdSource | None" = None,
        min_ratings: int = 0,
        where: Conditions | None = None,
        reasons: bool = True,
    ) -> pd.DataFrame:
        """The best unrated items: rank, item, name, score, rating, each aspect's rating, reason and more.

        `user` is one ID, a list of them (which adds a user column), or None for a visitor.
        `ratings` adds to the stored ones: {item: 4.5}, {item: {"overall": 4, "aroma": 5}}, or a table.
        With `new`, an unknown user gets the fallback list rather than an error.
        `where` is like "abv<6", ["style=IPA|Stout", "abv<6"] or {"style": "IPA"}.
        """
        version = self._version
        many = isinstance(user, Iterable) and not isinstance(user, str)
        users = [] if user is None else listed_ids(user, "user", version) if many else [user]  # type: ignore[arg-type]
        query = Query(users, n, ratings, new, Filters(only, never, min_ratings, where), reasons)
        columns = query.answer(version, version.choose_ranker(model, weights, blend))
        if many and not users:
            columns = {name: values[:0] for name, values in columns.items()}
        if not many and (users or not columns["user"].any()):
            del columns["user"]
        return _frame(columns)

    def predict(
        self,
        users: Iterable[object],
        items: Iterable[object],
        weights: Weights | None = None,
        model: str | None = None,
        *,
        blend: Blend | None = None,
        ratings: "RatingsSource | None" = None,
    ) -> Floats:
        """A rating for each pair. An unknown user or item gets a baseline, with an InputWarning."""
        version = self._version
        user_ids, item_ids = listed_ids(users, "user", version), listed_ids(items, "item", version)
        passed = None if ratings is None else NewRatings.read(version, ratings, user_ids)
        return predict(version, version.choose_rater(model, weights, blend), user_ids, item_ids, passed)["rating"]

    def similar(self, item: object, n: int = 10, model: str | None = None) -> pd.DataFrame:
        """The items most like this one: item, name, similarity, co_raters."""
        return _frame(similar(self._version, item, n, model)[1])

    def export(
        self,
        path: str | Path,
        n: int = 10,
        weights: Weights | None = None,
        model: str | None = None,
        *,
        blend: Blend | None = None,
        table: TableKind = "lists",
        wide: bool = False,
        preferences: "TableSource | None" = None,
        only: "IdSource | None" = None,
        never: "IdSource | None" = None,
        min_ratings: int = 0,
        where: Conditions | None = None,
        leave_out_pairs: "TableSource | None" = None,
        leave_out_users: "IdSource | None" = None,
        visitors: str | None = None,
        reasons: bool = False,
    ) -> int:
        """Write every user's list to a .parquet, .jsonl or .csv file. Returns the number of rows.

        `preferences` has a row for a user and a column for each aspect's weight. `visitors` is the
        user ID to add the fallback list under. `table` may instead ask for the item × item "similarities"
        or the user × item "scores", which can be `wide`.
        """
        filters = Filters(only, never, min_ratings, where)
        request = ExportRequest(
            n, model, weights, blend, preferences, filters, leave_out_pairs, leave_out_users, visitors, reasons
        )
        return export_to(Path(path), self._version, request, table, wide)[1]


def _frame(columns: Arrays) -> pd.DataFrame:
    """DataFrame's own constructor, which inspects every column, would take as long as the query."""
    arrays = list(columns.values())
    by_type: dict[np.dtype[np.generic], list[int]] = {}
    for place, values in enumerate(arrays):
        by_type.setdefault(values.dtype, []).append(place)
    blocks = [(np.array([arrays[at] for at in places], kind), np.array(places)) for kind, places in by_type.items()]
    frame: pd.DataFrame = create_dataframe_from_blocks(
        blocks, pd.RangeIndex(len(arrays[0])), _labels(tuple(columns)).view()
    )
    return frame


@lru_cache(maxsize=32)
def _labels(names: tuple[str, ...]) -> "pd.Index[str]":
    return pd.Index(names)
