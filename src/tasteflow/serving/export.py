"""Every user's list, a block of users at a time."""

import os
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np

from tasteflow import progress
from tasteflow.arrays import Arrays, Ints, Mask, even_blocks
from tasteflow.errors import InputError, unknown
from tasteflow.evaluation import joined
from tasteflow.histories import NEW_USER, Histories, pair_keys
from tasteflow.serving.audience import Audience
from tasteflow.serving.catalogue import UNKNOWN
from tasteflow.serving.filters import Filters, IdSource, listed_ids
from tasteflow.serving.lists import make_lists, require_length
from tasteflow.serving.matrices import score_tables, similarity_tables
from tasteflow.serving.tables import as_table
from tasteflow.serving.version import Choice, Version
from tasteflow.store.inputs import inputs_of, require_not_input
from tasteflow.store.versions import Store
from tasteflow.weights import Blend, Target, Weights

if TYPE_CHECKING:
    import pyarrow as pa

    from tasteflow.config import Config
    from tasteflow.readers.table import TableSource

TableKind = Literal["lists", "similarities", "scores"]

_ROWS_PER_BLOCK = 25_000


@dataclass(frozen=True)
class ExportRequest:
    n: int = 10
    model: str | None = None
    weights: Weights | None = None
    """For the users who have none in `preferences`."""
    blend: Blend | None = None
    preferences: "TableSource | None" = None
    filters: Filters = field(default_factory=Filters)
    leave_out_pairs: "TableSource | None" = None
    leave_out_users: "IdSource | None" = None
    visitors: str | None = None
    """The user ID to put the list for people with no history under."""
    reasons: bool = False

    @property
    def inputs(self) -> list[object]:
        """The files that it reads. Where IDs may be given, a string is an ID."""
        ids = self.leave_out_users, self.filters.only, self.filters.never
        return [self.preferences, self.leave_out_pairs, *(each for each in ids if isinstance(each, os.PathLike))]


class Export:
    def __init__(self, version: Version, request: ExportRequest) -> None:
        require_length(request.n)
        self.version, self.request = version, request
        self._allowed = request.filters.allowed(version)
        self._left_out = _left_out_pairs(version, request.leave_out_pairs)
        self._targets, self._target_of = self._read_preferences()
        self.choice = Choice(self._model(), self._targets[0])
        self._users = np.arange(len(version.users))
        if request.leave_out_users is not None:
            given = listed_ids(request.leave_out_users, "user", version)
            dense = version.users.get_all(given)
            version.users.warn_unknown(given, dense, "have no list to leave out")
            self._users = np.setdiff1d(self._users, dense)
        if request.visitors is not None and version.users.get(request.visitors) != UNKNOWN:
            raise InputError(f"{request.visitors!r} is a real user. Choose another ID for the visitors' list.")

    def _read_preferences(self) -> tuple[list[Target], Ints]:
        """The distinct targets, the default first, and each user's place among them."""
        version, request, aspects = self.version, self.request, self.version.manifest.aspects
        default = version.choose_ranker(request.model, request.weights, request.blend).target
        targets, target_of = {default: 0}, np.zeros(len(version.users), np.int64)
        if request.preferences is not None:
            from tasteflow.readers.queries import read_preferences

            preferences = read_preferences(request.preferences, version.manifest.data)
            dense = version.users.get_all(preferences)
            version.users.warn_unknown(list(preferences), dense, "their preferences were left out")
            for user, (name, weights) in zip(dense, preferences.items(), strict=True):
                try:
                    target = Target.of(weights, default.blend, aspects) if weights else default
                except InputError as error:
                    raise InputError(f"In the preferences of {name!r}: {error}") from None
                if user != UNKNOWN:
                    target_of[user] = targets.setdefault(target, len(targets))
        return list(targets), target_of

    def _model(self) -> str:
        """One model answers for everyone, so it must take weights if anyone has them."""
        request, personal = self.request, self._targets[-1].named(self.version.manifest.aspects)
        weights = personal if len(self._targets) > 1 else request.weights
        return self.version.choose_ranker(request.model, weights, request.blend).model

    def leave_out(self, users: Mask, items: Mask) -> tuple[int, int]:
        """Before ranking, so that lists stay full. Returns how many users and items were not left out already."""
        allowed = np.ones_like(items) if self._allowed is None else self._allowed
        dropped = users[self._users]
        self._users = self._users[~dropped]
        if items.any():
            self._allowed = allowed & ~items
        return int(dropped.sum()), int((allowed & items).sum())

    @property
    def has_users(self) -> bool:
        return bool(len(self._users))

    @property
    def has_items(self) -> bool:
        return self._allowed is None or bool(self._allowed.any())

    def blocks(self) -> list[slice]:
        size = max(1, _ROWS_PER_BLOCK // min(self.request.n, len(self.version.items)))
        return even_blocks(max(len(self._users), 1), size)

    def table(self, block: slice) -> "pa.Table":
        """In the users' order. The visitors' list leads the first block."""
        users = self._users[block]
        targets = self._target_of[users]
        groups = [self._lists(users[targets == target], target) for target in np.unique(targets) if len(users)]
        columns = joined(groups or [self._lists(users, 0)])
        if len(groups) > 1:
            order = np.argsort(self.version.users.get_all(columns["user"]), kind="stable")
            columns = {name: values[order] for name, values in columns.items()}
        if self.request.visitors is not None and block.start == 0 < block.stop:
            visitor = Audience.stored(self.version, np.array([NEW_USER]), np.array([self.request.visitors], object))
            columns = joined([self._answer(visitor, 0), columns])
        return as_table(columns)

    def _lists(self, users: Ints, target: int) -> Arrays:
        audience = Audience.stored(self.version, users)
        if self._left_out is not None:
            left_out = self._left_out.take(users)
            audience = audience.without(left_out.rows, left_out.items)
        return self._answer(audience, target)

    def _answer(self, audience: Audience, target: int) -> Arrays:
        choice = Choice(self.choice.model, self._targets[target])
        return make_lists(self.version, choice, audience, self.request.n, self._allowed, self.request.reasons)

    def tables(self, workers: int | None = None) -> Iterator["pa.Table"]:
        """In order, on threads, with only a few blocks in memory at once."""
        from threadpoolctl import threadpool_limits

        blocks, workers = self.blocks(), workers or os.cpu_count() or 1
        self.table(slice(0, 0))  # prepares the model once, rather than in each thread
        with threadpool_limits(1), ThreadPoolExecutor(workers) as pool:
            running: deque[Future[pa.Table]] = deque()
            for done in range(-workers, len(blocks)):
                if done + workers < len(blocks):
                    running.append(pool.submit(self.table, blocks[done + workers]))
                if done >= 0:
                    progress.advance(done + 1, len(blocks))
                    yield running.popleft().result()


def export_to(
    path: Path,
    version: Version,
    request: ExportRequest,
    kind: TableKind = "lists",
    wide: bool = False,
    config: "Config | None" = None,
) -> tuple[Choice, int]:
    """Returns who answered, and the number of rows."""
    from tasteflow.serving.formats import write_tables

    if kind not in get_args(TableKind):
        raise unknown("table", kind, get_args(TableKind))
    require_not_input(path, [*request.inputs, *known_inputs(version.store, config)])
    if kind == "lists":
        if wide:
            raise InputError("Only the similarities and the scores can be wide. Choose one with --table.")
        lists = Export(version, request)
        return lists.choice, write_tables(path, lists.tables(config.workers if config else None))
    weights = request.weights if kind == "scores" else None
    if request != ExportRequest(model=request.model, weights=weights, blend=request.blend):
        raise InputError(
            f"The {kind} table is whole: it takes a model{' and weights' * (kind == 'scores')}, and no more."
        )
    if kind == "similarities":
        model, tables = similarity_tables(version, request.model, wide)
        return Choice(model, version.manifest.target), write_tables(path, tables)
    choose = version.choose_ranker if request.model or not version.manifest.raters else version.choose_rater
    choice = choose(request.model, weights, request.blend)
    return choice, write_tables(path, score_tables(version, choice, wide))


def known_inputs(store: Store, config: "Config | None" = None) -> list[object]:
    """What the stored versions were trained on, and what the next will be: by default, as tasteflow.toml says."""
    from tasteflow.settings import load_config

    with suppress(InputError):  # a query from Python needs no settings, so broken ones must not stop it
        config = config or load_config()
    return inputs_of(*([config.model_dump()] if config else []), *(each.config for each in store.manifests()))


def _left_out_pairs(version: Version, source: "TableSource | None") -> Histories | None:
    if source is None:
        return None
    from tasteflow.readers.queries import read_pairs

    users, items = read_pairs(source, version.manifest.data)
    user_ids, item_ids = version.users.get_all(users), version.items.get_all(items)
    version.users.warn_unknown(users, user_ids, "have no list to leave pairs out of")
    version.items.warn_unknown(items, item_ids, "cannot be listed")
    keys = np.unique(pair_keys(user_ids, item_ids))
    return Histories.from_keys(keys[keys >= 0], None, len(version.users))
