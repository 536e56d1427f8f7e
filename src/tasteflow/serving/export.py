"""Every user's list, or every item's similar ones, a block at a time."""

import json
import os
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np

from tasteflow.config.inputs import inputs_of, require_not_input
from tasteflow.config.loading import query_config
from tasteflow.config.options import FILE_OPTIONS, ExportOptions, ListOptions, given_options
from tasteflow.config.schema import Config
from tasteflow.data.histories import NEW_USER, Histories, pair_keys
from tasteflow.data.weights import Target
from tasteflow.errors import InputError, unknown
from tasteflow.kernels.arrays import Arrays, Ints, Mask, as_table, even_blocks, joined
from tasteflow.serving.catalogue import UNKNOWN
from tasteflow.serving.filters import Filters
from tasteflow.serving.given import listed_ids
from tasteflow.serving.lists import make_lists
from tasteflow.serving.matrices import factor_table, score_tables, similarity_tables
from tasteflow.serving.similar import SimilarItems, similarity_model
from tasteflow.serving.users import UserBatch
from tasteflow.serving.version import Choice, Version
from tasteflow.store.versions import Store
from tasteflow.text import progress

if TYPE_CHECKING:
    import pyarrow as pa

    from tasteflow.io.formats.table import TableSource

TableKind = Literal["lists", "similar", "similarities", "scores", "user-factors", "item-factors"]

_ROWS_PER_BLOCK = 25_000


class Export:
    def __init__(self, version: Version, options: ExportOptions) -> None:
        self.version, self.options = version, options
        self.filters = Filters.of(version, options)
        self._left_out = _left_out_pairs(version, options.leave_out_pairs)
        self._targets, self._target_of = self._read_preferences()
        self.choice = Choice(self._model(), self._targets[0], options.repeats)
        self._users = np.arange(len(version.users))
        if options.leave_out_users is not None:
            given = listed_ids(options.leave_out_users, "user", version)
            dense = version.users.get_all(given)
            version.users.warn_unknown(given, dense, "have no list to leave out")
            self._users = np.setdiff1d(self._users, dense)
        if options.visitors is not None and version.users.get(options.visitors) != UNKNOWN:
            raise InputError(f"{options.visitors!r} is a real user. Choose another ID for the visitors' list.")

    def _read_preferences(self) -> tuple[list[Target], Ints]:
        """The distinct targets, the default first, and each user's place among them."""
        version, options, aspects = self.version, self.options, self.version.manifest.aspects
        default = version.choose_ranker(options.model, options.weights, options.blend).target
        targets, target_of = {default: 0}, np.zeros(len(version.users), np.int64)
        if options.preferences is not None:
            from tasteflow.io.queries import read_preferences

            preferences = read_preferences(options.preferences, version.manifest.data)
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
        options, personal = self.options, self._targets[-1].named(self.version.manifest.aspects)
        weights = personal if len(self._targets) > 1 else options.weights
        return self.version.choose_ranker(options.model, weights, options.blend).model

    def leave_out(self, users: Mask, items: Mask) -> tuple[int, int]:
        """Before ranking, so that lists stay full. Returns how many users and items were not left out already."""
        allowed = np.ones_like(items) if self.filters.allowed is None else self.filters.allowed
        dropped = users[self._users]
        self._users = self._users[~dropped]
        if items.any():
            self.filters = replace(self.filters, allowed=allowed & ~items)
        return int(dropped.sum()), int((allowed & items).sum())

    @property
    def has_users(self) -> bool:
        return bool(len(self._users))

    @property
    def has_items(self) -> bool:
        return self.filters.allowed is None or bool(self.filters.allowed.any())

    def blocks(self) -> list[slice]:
        size = max(1, _ROWS_PER_BLOCK // min(self.options.n, len(self.version.items)))
        return even_blocks(max(len(self._users), 1), size)

    def columns(self, block: slice) -> Arrays:
        """In the users' order. The visitors' list leads the first block."""
        users = self._users[block]
        targets = self._target_of[users]
        groups = [self._lists(users[targets == target], target) for target in np.unique(targets) if len(users)]
        columns = joined(groups or [self._lists(users, 0)])
        if len(groups) > 1:
            order = np.argsort(self.version.users.get_all(columns["user"]), kind="stable")
            columns = {name: values[order] for name, values in columns.items()}
        if self.options.visitors is not None and block.start == 0 < block.stop:
            visitor = UserBatch.stored(self.version, np.array([NEW_USER]), np.array([self.options.visitors], object))
            columns = joined([self._answer(visitor, 0), columns])
        return columns

    def _lists(self, users: Ints, target: int) -> Arrays:
        batch = UserBatch.stored(self.version, users)
        batch = batch.with_repeats() if self.options.repeats else batch
        if self._left_out is not None:
            left_out = self._left_out.take(users)
            batch = batch.without(left_out.rows, left_out.items)
        return self._answer(batch, target)

    def _answer(self, batch: UserBatch, target: int) -> Arrays:
        choice = replace(self.choice, target=self._targets[target])
        columns = make_lists(self.version, choice, batch, self.options.n, self.filters, self.options.reasons)
        if self.options.reasons:  # as text, which every kind of file and table can hold
            cited = [json.dumps(items, ensure_ascii=False) for items in columns["reason_items"]]
            columns["reason_items"] = np.array(cited, object)
        return columns


def in_tables(source: Export | SimilarItems, workers: int | None = None) -> Iterator["pa.Table"]:
    """In order, on threads, with only a few blocks in memory at once."""
    from threadpoolctl import threadpool_limits

    blocks, workers = source.blocks(), workers or os.cpu_count() or 1
    source.columns(slice(0, 0))  # prepares the model once, rather than in each thread
    with threadpool_limits(1), ThreadPoolExecutor(workers) as pool:
        running: deque[Future[pa.Table]] = deque()
        for done in range(-workers, len(blocks)):
            if done + workers < len(blocks):
                running.append(pool.submit(lambda block: as_table(source.columns(block)), blocks[done + workers]))
            if done >= 0:
                progress.advance(done + 1, len(blocks))
                yield running.popleft().result()


def export_to(
    path: Path, version: Version, options: ExportOptions, kind: TableKind, wide: bool, config: Config | None = None
) -> tuple[Choice, int]:
    """Returns who answered, and the number of rows."""
    from tasteflow.io.sinks.files import write_tables

    if kind not in get_args(TableKind):
        raise unknown("table", kind, get_args(TableKind))
    given = given_options(options)
    read = [value for name, value in given.items() if name in FILE_OPTIONS or isinstance(value, os.PathLike)]
    require_not_input(path, [*read, *known_inputs(version.store, config)])
    if wide and kind not in ("similarities", "scores"):
        raise InputError("Only the similarities and the scores can be wide. Choose one with --table.")
    if kind == "lists":
        lists = Export(version, options)
        return lists.choice, write_tables(path, in_tables(lists, config.workers if config else None))
    if kind == "similar":
        for name in sorted(given.keys() - {each.name for each in fields(ListOptions)}):
            raise InputError(f"--{name.replace('_', '-')} is about users, so it does not apply to similar items.")
        finder = SimilarItems(version, options, Filters.of(version, options))
        rows = write_tables(path, in_tables(finder, config.workers if config else None))
        return Choice(finder.model, version.manifest.target), rows
    weighted = kind != "similarities"
    if given.keys() - {"model", "blend", *["weights"] * weighted}:
        raise InputError(
            f"The {kind} table is whole: it takes a model{' and weights' * weighted}, and no more."
            + " For -n and the filters, give --table similar." * (not weighted)
        )
    if kind == "similarities":
        choice = Choice(similarity_model(version, options.model), version.manifest.target)
        return choice, write_tables(path, similarity_tables(version, choice.model, wide))
    if kind == "scores":
        choose = version.choose_ranker if options.model or not version.manifest.raters else version.choose_rater
        choice = choose(options.model, options.weights, options.blend)
        return choice, write_tables(path, score_tables(version, choice, wide))
    choice, columns = factor_table(version, kind.removesuffix("-factors"), options)
    return choice, write_tables(path, [as_table(columns)])


def known_inputs(store: Store, config: Config | None = None) -> list[object]:
    """What the stored versions were trained on, and what the next will be: by default, as tasteflow.toml says."""
    with suppress(InputError):  # a query from Python needs no settings, so broken ones must not stop it
        config = config or query_config()
    return inputs_of(*([config.model_dump()] if config else []), *(each.config for each in store.manifests()))


def _left_out_pairs(version: Version, source: "TableSource | None") -> Histories | None:
    if source is None:
        return None
    from tasteflow.io.queries import read_pairs

    users, items = read_pairs(source, version.manifest.data)
    user_ids, item_ids = version.users.get_all(users), version.items.get_all(items)
    version.users.warn_unknown(users, user_ids, "have no list to leave pairs out of")
    version.items.warn_unknown(items, item_ids, "cannot be listed")
    keys = np.unique(pair_keys(user_ids, item_ids))
    return Histories.from_keys(keys[keys >= 0], None, len(version.users))
