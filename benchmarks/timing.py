"""Timing rivals fairly: in turn, several times, after one run each to warm up."""

import statistics
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import psutil

_LONG_SECONDS = 20
"""A first turn that takes this long is the only one."""


@dataclass
class Timing:
    seconds: list[float] = field(default_factory=list)
    peak_bytes: int = 0
    """The most that the process grew by, with any children."""
    result: Any = None

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)

    def __str__(self) -> str:
        unit, scale = ("ms", 1e3) if self.median < 0.1 else ("s", 1)
        spread = (max(self.seconds) - min(self.seconds)) / 2 / self.median
        return f"{self.median * scale:.3g} {unit}" + (f" ±{spread:.0%}" if len(self.seconds) > 1 else "")


def run_once(work: Callable[[], Any], timing: Timing, watch_memory: bool) -> None:
    process, done = psutil.Process(), threading.Event()
    earlier, before = set(process.children()), process.memory_info().rss

    def watch() -> None:
        while watch_memory and not done.wait(0.02):
            try:
                new = [child for child in process.children() if child not in earlier]
                size = sum(each.memory_info().rss for each in [process, *new])
                timing.peak_bytes = max(timing.peak_bytes, size - before)
            except psutil.NoSuchProcess:
                pass

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    started = time.perf_counter()
    timing.result = work()
    timing.seconds.append(time.perf_counter() - started)
    done.set()
    watcher.join()


def race(rivals: Mapping[str, Callable[[], Any]], repeats: int = 5, warm_up: bool = True) -> dict[str, Timing]:
    timings = {name: Timing() for name in rivals}
    for turn in range(repeats + warm_up):
        for name, work in rivals.items():
            # Watching memory disturbs short work, so only the first turn is watched.
            run_once(work, timings[name], watch_memory=turn == 0)
        if turn == 0 and sum(each.median for each in timings.values()) > _LONG_SECONDS:
            break
        if turn == 0 and warm_up:
            for timing in timings.values():
                timing.seconds.clear()
    return timings
