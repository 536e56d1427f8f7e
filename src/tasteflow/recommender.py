"""Queries from Python."""

import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from tasteflow.arrays import Floats
from tasteflow.serving.export import Export
from tasteflow.serving.lists import make_lists
from tasteflow.serving.ratings import predict
from tasteflow.serving.similar import similar
from tasteflow.serving.tables import write_tables
from tasteflow.serving.version import Version
from tasteflow.store.versions import DEFAULT_STORE, Store
from tasteflow.weights import Blend, Weights


class Recommender:
    """Answers from one stored version, with no source file and no retraining. Threads may share it.

    IDs are text, so 42 and "42" are the same. `weights` is like {"aroma": 2} or "aroma=2"; an aspect
    left unnamed has weight 1. With no `model`, the best one that can answer does.
    """

    def __init__(self, version: Version) -> None:
        self._version = version

    @classmethod
    def open(cls, store: str | Path = DEFAULT_STORE, version: str | None = None) -> "Recommender":
        """The current version, or the one named."""
        return cls(Version.open(Store(store), version))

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
        user: object,
        n: int = 10,
        weights: Weights | None = None,
        model: str | None = None,
        *,
        blend: Blend | None = None,
    ) -> pd.DataFrame:
        """The user's best unrated items: rank, item, name, score, rating, each aspect's rating, and more."""
        version = self._version
        columns = make_lists(
            version, version.choose_ranker(model, weights, blend), np.array([version.users.find(user)]), n
        )
        del columns["user"]
        return pd.DataFrame(columns, copy=False)

    def predict(
        self,
        users: Iterable[object],
        items: Iterable[object],
        weights: Weights | None = None,
        model: str | None = None,
        *,
        blend: Blend | None = None,
    ) -> Floats:
        """A rating for each pair. An unknown user or item gets a baseline, with a warning."""
        version = self._version
        predictions = predict(
            version, version.choose_rater(model, weights, blend), _listed(users), _listed(items)
        )
        for warning in predictions.warnings:
            warnings.warn(warning, stacklevel=2)
        return predictions.columns["rating"]

    def similar(self, item: object, n: int = 10, model: str | None = None) -> pd.DataFrame:
        """The items most like this one: item, name, similarity, co_raters."""
        return pd.DataFrame(similar(self._version, item, n, model)[1], copy=False)

    def export(
        self,
        path: str | Path,
        n: int = 10,
        weights: Weights | None = None,
        model: str | None = None,
        *,
        blend: Blend | None = None,
    ) -> int:
        """Write every user's list to a .parquet, .csv or .csv.gz file. Returns the number of rows."""
        version = self._version
        return write_tables(
            Path(path), Export(version, version.choose_ranker(model, weights, blend), n).tables()
        )


def _listed(ids: Iterable[object]) -> list[object]:
    """One ID alone is a list of one, not a list of its letters."""
    if isinstance(ids, str) or not isinstance(ids, Iterable):
        return [ids]
    return ids.tolist() if isinstance(ids, pd.Series | pd.Index | np.ndarray) else list(ids)
