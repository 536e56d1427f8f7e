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
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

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
from tasteflow.store.versions import Store
from tasteflow.tasks.runtime.compute import Compute, library_versions
from tasteflow.text import progress

_Inputs = ParamSpec("_Inputs")
_Result = TypeVar("_Result")
_Subject = TypeVar("_Subject")

_MOST_AT_ONCE = 8

TASKS_STARTED: Counter[str] = Counter()
"""By flow run, so that a server is not stopped before it has recorded them all."""


@dataclass(frozen=True)
class Run:
    """One flow run's stages."""

    store: Store
    compute: Compute
    _threads: ThreadPoolExecutor
    suffix: str = ""
    stages: list[dict[str, Any]] = field(default_factory=list)
    artifacts: dict[str, Artifact] = field(default_factory=dict)
    _done: dict[Path | str, PrefectConcurrentFuture[Any]] = field(default_factory=dict)

    @classmethod
    @contextmanager
    def start(cls, config: Config) -> Iterator["Run"]:
        """While it lasts, `gc` removes nothing."""
        store = Store(config.store)
        store.create()
        with store.locked("running", shared=True), ExitStack() as stack:
            client = None
            if config.scheduler:
                from tasteflow.tasks.runtime.cluster import connect

                client = stack.enter_context(connect(config.scheduler, store.scratch, config.entries().values()))
            compute = Compute(config.workers, config.sql_memory, client)
            # Stages side by side must stop before the client closes: a call to it then may never return.
            threads = stack.enter_context(ThreadPoolExecutor(_MOST_AT_ONCE))
            stack.callback(compute.ended.set)
            yield cls(store, compute, threads)

    def each(self, work: Callable[[_Subject], _Result], subjects: Sequence[_Subject]) -> list[_Result]:
        """Side by side on a cluster. On threads one stage already has every core, so they take turns."""
        if self.compute.client is None:
            return [work(subject) for subject in subjects]
        futures = [self._threads.submit(copy_context().run, partial(work, subject)) for subject in subjects]
        try:
            return [future.result() for future in futures]
        finally:
            for future in futures:
                future.cancel()

    def folders(self) -> dict[str, str]:
        return {label: artifact.root.name for label, artifact in self.artifacts.items()}

    def about(self, *subjects: str) -> "Run":
        """The same run, with the next stage named like `fit:mf`."""
        return replace(self, suffix=self.suffix + "".join(f":{subject}" for subject in subjects))

    def task(self, name: str, work: Callable[[], _Result], after: Any = ()) -> State[_Result]:
        """Run `work` as a Prefect task that is drawn after the stages that made the artifacts in `after`,
        or after the task of that name.

        It runs on this thread, where Ctrl-C and a cancellation reach it.
        """
        task = Task(work, name=name, task_run_name=name, cache_policy=NO_CACHE, persist_result=False)
        sources = [after] if isinstance(after, str) else [artifact.root for artifact in _artifacts_in(after)]
        upstream = [self._done[source] for source in dict.fromkeys(sources) if source in self._done]
        TASKS_STARTED[str(flow_run.id)] += 1
        with progress.step(name):
            state: State[_Result] = task(return_state=True, wait_for=upstream)
        if state.is_completed() and state.state_details.task_run_id:
            # As a future, because Prefect walks through every field of a state that a task waits for.
            finished: Future[Any] = Future()
            finished.set_result(state)
            self._done[name] = PrefectConcurrentFuture(state.state_details.task_run_id, finished)
        return state

    def cached(self, name: str, key: str, build: Callable[[Path], Facts], inputs: Any) -> Artifact:
        label, path = name + self.suffix, self.store.artifacts / f"{name}-{key[:20]}"

        hit: list[Artifact] = []  # asking Prefect for a result takes longer than finding the artifact did

        def find_or_build() -> Any:
            if found := artifacts.find(path):
                hit.append(found)
                return Completed(name="Cached")
            from tasteflow.tasks.runtime.graphs import computing

            with computing(self.compute):
                built = artifacts.create(path, self.store.scratch, build)
            get_run_logger().info("Built %s in %.2f s.", path.name, built.seconds)
            return built

        started = time.perf_counter()
        state = self.task(label, find_or_build, inputs)
        artifact: Artifact = hit[0] if hit else state.result()
        self._done[path], self.artifacts[label] = self._done[label], artifact
        self.stages.append({"name": label, "cached": bool(hit), "seconds": round(time.perf_counter() - started, 3)})
        return artifact


class Stage(Generic[_Inputs]):
    """Decorates `build(folder, ...)`. Called as `build(run, ...)`, it gives the artifact."""

    def __init__(self, build: Callable[Concatenate[Path, _Inputs], Facts]) -> None:
        self.build, self.name = build, build.__name__

    def __call__(self, run: Run, *arguments: _Inputs.args, **named: _Inputs.kwargs) -> Artifact:
        inputs = [arguments, named]
        key = digest_of([fingerprint(self.build.__module__), library_versions(), self.name, inputs], default=identity)
        return run.cached(self.name, key, lambda folder: self.build(folder, *arguments, **named), inputs)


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
