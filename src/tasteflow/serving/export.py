"""Every user's list, or every item's similar ones, a block at a time."""

import json
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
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
from tasteflow.data.histories import NEW_USER
from tasteflow.errors import InputError, unknown
from tasteflow.kernels.arrays import Arrays, Mask, as_table, even_blocks
from tasteflow.kernels.partitions import joined
from tasteflow.serving.catalogue import UNKNOWN
from tasteflow.serving.filters import Filters
from tasteflow.serving.matrices import factor_table, score_tables, similarity_tables
from tasteflow.serving.rules import Rules
from tasteflow.serving.similar import SimilarItems, similarity_model
from tasteflow.serving.users import UserBatch
from tasteflow.serving.version import Choice, Version
from tasteflow.store.contents import DamagedArtifact
from tasteflow.store.frames import read_tables
from tasteflow.store.versions import Store
from tasteflow.text import progress

if TYPE_CHECKING:
    import pyarrow as pa

TableKind = Literal["lists", "similar", "similarities", "scores", "user-factors", "item-factors"]

Spread = Callable[[Callable[[slice], Arrays], Sequence[slice]], Iterator[Arrays]]

_ROWS_PER_BLOCK = 25_000


class Export:
    def __init__(self, rules: Rules) -> None:
        self._rules, self.version, self.options, self.filters = rules, rules.version, rules.options, rules.filters
        self._users, visitors = np.flatnonzero(~rules.hidden), rules.options.visitors
        if visitors is not None and self.version.users.get(visitors) != UNKNOWN:
            raise InputError(f"{visitors!r} is a real user. Choose another ID for the visitors' list.")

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

    def stored(self) -> Iterator["pa.Table"] | None:
        """The lists that the version's run made, if those are the ones that are wanted."""
        version, narrowed = self.version, self.filters.allowed is not None or len(self._users) < len(self.version.users)
        if narrowed or given_options(self.options).keys() - {"n"}:
            return None
        with suppress(DamagedArtifact):
            scored = version.store.artifact(version.manifest, "score")
            if scored.facts.get("n") == self.options.n:
                return read_tables(scored.part("lists"))
        return None

    def blocks(self) -> list[slice]:
        size = max(1, _ROWS_PER_BLOCK // min(self.options.n, len(self.version.items)))
        return even_blocks(max(len(self._users), 1), size)

    def columns(self, block: slice) -> Arrays:
        """In the users' order. The visitors' list leads the first block."""
        columns = self._answer(UserBatch.stored(self.version, self._users[block]))
        if self.options.visitors is not None and block.start == 0 < block.stop:
            visitor = UserBatch.stored(self.version, np.array([NEW_USER]), np.array([self.options.visitors], object))
            columns = joined([self._answer(visitor), columns])
        return columns

    def _answer(self, batch: UserBatch) -> Arrays:
        columns = self._rules.lists(batch, self._rules.choice, self.options.n, self.filters, self.options.reasons)
        if self.options.reasons:  # as text, which every kind of file and table can hold
            cited = [json.dumps(items, ensure_ascii=False) for items in columns["reason_items"]]
            columns["reason_items"] = np.array(cited, object)
        return columns


def in_tables(
    source: Export | SimilarItems, workers: int | None = None, spread: Spread | None = None
) -> Iterator["pa.Table"]:
    """In order, with only a few blocks in memory at once. Without `spread`, they are made on threads."""
    if isinstance(source, Export) and (stored := source.stored()):
        return stored
    return map(as_table, spread(source.columns, source.blocks())) if spread else _on_threads(source, workers)


def _on_threads(source: Export | SimilarItems, workers: int | None) -> Iterator["pa.Table"]:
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
        rules = Rules(version, options)
        return rules.choice, write_tables(path, in_tables(Export(rules), config.workers if config else None))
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
