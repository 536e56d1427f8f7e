"""Progress on standard error: in a terminal, one live display of the steps under way."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

from tasteflow.text import printable

if TYPE_CHECKING:
    from rich.progress import Progress

_display: ContextVar["Progress | None"] = ContextVar("progress", default=None)


@contextmanager
def showing(enabled: bool = True) -> Iterator[None]:
    """Outside this block the other functions do nothing."""
    if not enabled:
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as display:
        token = _display.set(display)
        try:
            yield
        finally:
            _display.reset(token)


@contextmanager
def step(label: str) -> Iterator[None]:
    display = _display.get()
    if display is None:
        yield
        return
    task = display.add_task(printable(label), total=None)
    try:
        yield
    finally:
        display.remove_task(task)


def advance(done: int, total: int) -> None:
    if (display := _display.get()) and display.task_ids:
        display.update(display.task_ids[-1], completed=done, total=total)


def note(line: str) -> None:
    if display := _display.get():
        display.console.print(printable(line))
