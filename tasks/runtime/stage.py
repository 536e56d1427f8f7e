"""Turns a function that fills a folder into a cached Prefect task.

Prefect's own cache is not used: it stays valid after a helper or a SQL file changes, or the output
is deleted. Heavy imports belong inside the stage's function, so that a cache hit never pays for them.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from dataclasses import dataclass, field, fields, is_dataclass, replace
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from threading import Event, RLock
from typing import Any, Concatenate

from prefect import State, Task
from prefect.cache_policies import NO_CACHE
from prefect.futures import PrefectConcurrentFuture
from prefect.logging import get_run_logger
from prefect.runtime import flow_run
from prefect.states import Completed
from pydantic import BaseModel

from tasteflow.config.schema import Config
from tasteflow.kernels.fingerprint import fingerprint
from tasteflow.store import artifacts
from tasteflow.store.artifacts import Artifact, Facts, digest_of
from tasteflow.store.compaction import is_trial
from tasteflow.store.forgotten import last_forgetting
from tasteflow.store.versions import Store
from tasteflow.tasks.runtime.compute import TURN, Compute, DataSize, HeadStart, library_versions
from tasteflow.text import progress

_MOST_AT_ONCE = 16

TASKS_STARTED: Counter[str] = Counter()
"""By flow run, so that a server is not stopped before it has recorded them all."""
_JUST_BUILT: set[tuple[str, str]] = set()
"""Stores and artifacts, until a flow reports them. What a head start built is no cache hit."""


@dataclass(frozen=True)
class Run:
    """One flow run's stages."""

    store: Store
    compute: Compute
    _threads: ThreadPoolExecutor
    suffix: str = ""
    stages: list[dict[str, Any]] = field(default_factory=list)
    artifacts: dict[str, Artifact] = field(default_factory=dict)
    _done: dict[str, PrefectConcurrentFuture[Any]] = field(default_factory=dict)
    _reported: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Each artifact's entry in `stages`."""
    _rebuilders: dict[str, Callable[[], Artifact]] = field(default_factory=dict)
    """By artifact, for one that was dropped and turns out to be needed."""
    _rebuilding: RLock = field(default_factory=RLock)

    @classmethod
    @contextmanager
    def start(cls, config: Config, head_start: HeadStart | None = None) -> Iterator[Run]:
        """While it lasts, `gc` removes nothing."""
        store = Store(config.store)
        store.create()
        with store.locked("running", shared=True), ExitStack() as stack:
            store.place.trim_copies(last_forgetting(store))  # now, or it would take this run's copy of its report
            cluster, ended = None, Event()
            if config.scheduler:
                from tasteflow.tasks.runtime.checks import check_cluster
                from tasteflow.tasks.runtime.cluster import Cluster, connect
                from tasteflow.tasks.runtime.display import announce

                cluster = Cluster(stack.enter_context(connect(config.scheduler)), ended.is_set, announce=announce)
                check_cluster(cluster.client, store, config.entries().values())
            compute = Compute(config.workers, config.sql_memory, cluster, head_start)
            # Stages side by side must stop before the client closes: a call to it then may never return.
            threads = stack.enter_context(ThreadPoolExecutor(_MOST_AT_ONCE))
            stack.callback(ended.set)
            yield cls(store, compute, threads)

    def each[Subject, Result](self, work: Callable[[Subject], Result], subjects: Sequence[Subject]) -> list[Result]:
        """Side by side on a cluster, where earlier subjects go first. On threads one stage has every core already."""
        if self.compute.cluster is None:
            return [work(subject) for subject in subjects]

        def in_turn(turn: int, subject: Subject) -> Result:
            TURN.set(turn)
            return work(subject)

        futures = [self._threads.submit(copy_context().run, partial(in_turn, *each)) for each in enumerate(subjects)]
        try:
            return [future.result() for future in futures]
        finally:
            for future in futures:
                future.cancel()

    def require_room(self, size: DataSize, holders: Sequence[str]) -> None:
        if self.compute.cluster:
            from tasteflow.tasks.runtime.checks import check_memory

            check_memory(self.compute.cluster.client, size, holders)

    def folders(self) -> dict[str, str]:
        return {label: artifact.name for label, artifact in self.artifacts.items()}

    def about(self, *subjects: str) -> Run:
        """The same run, with the next stage named like `fit:mf`."""
        return replace(self, suffix=self.suffix + "".join(f":{subject}" for subject in subjects))

    def task[Result](self, name: str, work: Callable[[], Result], after: Any = ()) -> State[Result]:
        """Run `work` as a Prefect task that is drawn after the stages that made the artifacts in `after`,
        or after the task of that name.

        It runs on this thread, where Ctrl-C and a cancellation reach it.
        """
        task = Task(work, name=name, task_run_name=name, cache_policy=NO_CACHE, persist_result=False)
        sources = [after] if isinstance(after, str) else [artifact.name for artifact in _artifacts_in(after)]
        upstream = [self._done[source] for source in dict.fromkeys(sources) if source in self._done]
        TASKS_STARTED[str(flow_run.id)] += 1
        with progress.step(name):
            state: State[Result] = task(return_state=True, wait_for=upstream)
        if state.is_completed() and state.state_details.task_run_id:
            # As a future, because Prefect walks through every field of a state that a task waits for.
            finished: Future[Any] = Future()
            finished.set_result(state)
            self._done[name] = PrefectConcurrentFuture(state.state_details.task_run_id, finished)
        return state

    def cached(self, stage: Stage[...], key: str, build: Callable[[Path], Facts], inputs: Any) -> Artifact:
        label, name, place = stage.name + self.suffix, f"{stage.name}-{key[:20]}", self.store.place

        def make() -> Artifact:
            self._rebuild_dropped(inputs)
            create = partial(_create, self.store, name, build)
            (self.compute.anywhere if stage.is_portable else self.compute.here)(create)
            built = Artifact(place, name)
            if earlier := self._reported.get(name):  # it had been dropped
                earlier |= {"cached": False, "seconds": round(built.seconds, 3)}
            else:
                _JUST_BUILT.add((place.address, name))
            return built

        def find_or_make() -> Artifact:
            self._rebuilders[name] = make
            return artifacts.find(place, name, dropped_too=is_trial(label)) or make()

        if head_start := self.compute.head_start:
            head_start.require_not_over()
            return find_or_make()
        return self._as_task(label, find_or_make, inputs)

    def _as_task(self, label: str, find_or_make: Callable[[], Artifact], inputs: Any) -> Artifact:
        made: list[Artifact] = []  # asking Prefect for a result takes longer than finding the artifact did

        def work() -> Any:
            started = time.perf_counter()
            made.append(artifact := find_or_make())
            cached = (mark := (self.store.address, artifact.name)) not in _JUST_BUILT
            _JUST_BUILT.discard(mark)
            seconds = time.perf_counter() - started if cached else artifact.seconds
            self.stages.append(entry := {"name": label, "cached": cached, "seconds": round(seconds, 3)})
            self._reported[artifact.name] = entry
            if cached:
                return Completed(name="Cached")
            get_run_logger().info("Built %s in %.2f s.", artifact.name, artifact.seconds)
            return None

        state = self.task(label, work, inputs)
        if not state.is_completed():
            state.result()  # raises what went wrong
        self._done[made[0].name], self.artifacts[label] = self._done[label], made[0]
        return made[0]

    def _rebuild_dropped(self, inputs: Any) -> None:
        for artifact in (each for each in _artifacts_in(inputs) if each.is_dropped):
            with self._rebuilding:
                if artifact.is_dropped:
                    self._rebuilders[artifact.name]()
                    artifact.reload()


def _create(store: Store, name: str, build: Callable[[Path], Facts]) -> None:
    """A worker may outlast the run and its lock. So it holds one too, and starts no upload once the run has ended."""
    from tasteflow.tasks.runtime.graphs import current

    cluster = current().cluster
    if not cluster or not cluster.driver:
        artifacts.create(store.place, name, build)
        return

    def build_unless_ended(folder: Path) -> Facts:
        facts = build(folder)
        cluster.require_not_ended()
        return facts

    with store.locked("running", shared=True):
        artifacts.create(store.place, name, build_unless_ended)


class Stage[**Inputs]:
    """Decorates `build(folder, ...)`. Called as `build(run, ...)`, it gives the artifact."""

    is_portable = True
    """Whether it reads only the store, so that a cluster's worker can run it."""

    def __init__(self, build: Callable[Concatenate[Path, Inputs], Facts]) -> None:
        self.build, self.name = build, build.__name__

    def __reduce__(self) -> tuple[Any, ...]:
        return resolve_name, (f"{self.build.__module__}:{self.name}",)

    def __call__(self, run: Run, *arguments: Inputs.args, **named: Inputs.kwargs) -> Artifact:
        inputs = [arguments, named]
        key = digest_of([fingerprint(self.build.__module__), library_versions(), self.name, inputs], default=identity)
        return run.cached(self, key, partial(self._build, arguments, named), inputs)

    def _build(self, arguments: Any, named: Any, folder: Path) -> Facts:
        return self.build(folder, *arguments, **named)


class SourceStage[**Inputs](Stage[Inputs]):
    """It reads the user's own files, so it runs in the flow's process."""

    is_portable = False


def identity(value: Any) -> Any:
    """What stands for an input in a key: for anything with contents, their digest."""
    if hasattr(value, "digest"):
        return value.digest
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if is_dataclass(value):
        return {part.name: getattr(value, part.name) for part in fields(value)}
    raise TypeError(f"A {type(value).__name__} cannot be part of a key.")


def _artifacts_in(value: Any) -> Iterator[Artifact]:
    if isinstance(value, Artifact):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for inner in value.values() if isinstance(value, Mapping) else value:
            yield from _artifacts_in(inner)
    elif is_dataclass(value):
        yield from _artifacts_in([getattr(value, part.name) for part in fields(value)])
