"""Queries from Python."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from pandas.api.internals import create_dataframe_from_blocks  # type: ignore[import-not-found]

from tasteflow.config.loading import find_store
from tasteflow.config.options import ExportOptions, ListOptions, PredictOptions, RatingOptions, RecommendOptions
from tasteflow.errors import unknown
from tasteflow.kernels.arrays import Arrays, Floats
from tasteflow.serving.export import export_to
from tasteflow.serving.given import listed_ids
from tasteflow.serving.lists import recommend
from tasteflow.serving.matrices import factor_table
from tasteflow.serving.ratings import predict
from tasteflow.serving.similar import similar
from tasteflow.serving.version import Version
from tasteflow.store.forgotten import last_forgetting


class Recommender:
    """Answers from one stored version, with no source file and no retraining. Threads may share it.

    IDs are text, so 42 and "42" are the same, and an item may be given by name. `weights` is like
    {"aroma": 2} or "aroma=2"; an aspect left unnamed has weight 1. With no `model`, the best one that
    can answer does. Each method's `options` are its command's flags, as in `min_ratings=20`.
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
    def open(cls, store: str | Path | None = None, version: str | None = None) -> Recommender:
        """The current version, or the one named. With no `store`, the one that the settings name."""
        return cls(Version.open(find_store(store), version))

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

    @property
    def metrics(self) -> pd.DataFrame:
        """A row for each model, as measured on the holdout."""
        return (
            pd.DataFrame.from_dict(self._version.manifest.metrics, orient="index").drop(columns="columns").astype(float)
        )

    def recommend(
        self, user: object = None, n: int = 10, weights: Any = None, model: str | None = None, **options: Any
    ) -> pd.DataFrame:
        """The best unrated items: rank, item, name, score, rating, each aspect's rating, reason and more.

        `user` is one ID, a list of them (which adds a user column), or None for a visitor.
        `ratings` adds to the stored ones: {item: 4.5}, {item: {"overall": 4, "aroma": 5}}, or a table.
        For events it is a list of items.
        `reason_kind` and `reason_items` hold each reason as data. `reasons=False` is faster, and has no reasons.
        """
        version, reasons = self._version, options.pop("reasons", True)
        many = isinstance(user, Iterable) and not isinstance(user, str)
        users = [] if user is None else listed_ids(user, "user", version) if many else [user]  # type: ignore[arg-type]
        columns = recommend(version, users, RecommendOptions(n=n, weights=weights, model=model, **options), reasons)[1]
        if many and not users:
            columns = {name: values[:0] for name, values in columns.items()}
        if not many and (users or not columns["user"].any()):
            del columns["user"]
        return _frame(columns)

    def predict(
        self, users: Iterable[Any], items: Iterable[Any], weights: Any = None, model: str | None = None, **options: Any
    ) -> Floats:
        """A rating for each pair. An unknown user or item gets a baseline, with an InputWarning."""
        version = self._version
        pairs = listed_ids(users, "user", version), listed_ids(items, "item", version)
        return predict(version, *pairs, PredictOptions(weights=weights, model=model, **options))[1]["rating"]

    def similar(self, item: object, n: int = 10, model: str | None = None, **options: Any) -> pd.DataFrame:
        """The items most like this one: item, name, similarity, co_raters."""
        return _frame(similar(self._version, item, ListOptions(n=n, model=model, **options))[1])

    def factors(self, kind: Literal["user", "item"], **options: Any) -> pd.DataFrame:
        """By ID: a bias, then the factors. A rating is the dot product of two rows' factors, plus their biases."""
        if kind not in ("user", "item"):
            raise unknown("kind of factors", kind, ("user", "item"))
        columns = factor_table(self._version, kind, RatingOptions(**options))[1]
        return _frame(columns).set_index(kind).drop(columns=["model", "version"])

    def export(
        self, path: str | Path, n: int = 10, weights: Any = None, model: str | None = None, **options: Any
    ) -> int:
        """Write every user's list, or another `table`, to a .parquet, .jsonl or .csv file. Returns how many rows."""
        table, wide = options.pop("table", "lists"), options.pop("wide", False)
        wanted = ExportOptions(n=n, weights=weights, model=model, **options)
        return export_to(Path(path), self._version, wanted, table, wide)[1]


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
def _labels(names: tuple[str, ...]) -> pd.Index[str]:
    return pd.Index(names)
