"""Errors that are the user's to fix, and how their messages are worded."""

import re
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from difflib import get_close_matches
from itertools import islice

from tasteflow.text import name_key

_FLAG = re.compile(r"(?<= --)[a-z-]+")
_collected: ContextVar[list[str] | None] = ContextVar("warnings", default=None)


class InputError(ValueError):
    """Bad input or settings. The message names the cause; the command line exits with status 2."""


class UnclearInput(InputError):
    """A table that a flag would settle. Where there is no such flag, the table itself must be changed."""

    def __init__(self, problem: str, by_flag: str = "", by_editing: str = "") -> None:
        super().__init__(f"{problem} {by_flag}".strip())
        self.problem, self.by_flag, self.by_editing = problem, by_flag, by_editing


@contextmanager
def advising(*shared: str, **renamed: str) -> Iterator[None]:
    """For a table that has only these flags. `user_col="events-user-col"` says what one is called there."""
    flags = {name: name for name in shared} | {name.replace("_", "-"): flag for name, flag in renamed.items()}
    try:
        yield
    except UnclearInput as error:
        usable = set(_FLAG.findall(error.by_flag)) <= flags.keys()
        advice = _FLAG.sub(lambda flag: flags[flag[0]], error.by_flag) if usable else error.by_editing
        raise InputError(f"{error.problem} {advice}") from None


class TransientError(OSError):
    """A source or destination failed in a way that may pass. The command line exits with status 1."""


class InputWarning(UserWarning):
    """Part of the input was not known to the version, and the answer makes do without it."""


def warn(message: str) -> None:
    if (collected := _collected.get()) is None:
        warnings.warn(message, InputWarning, 3)
    else:
        collected.append(message)


@contextmanager
def warnings_collected() -> Iterator[list[str]]:
    """This thread's alone, which `warnings.catch_warnings` cannot do."""
    collected: list[str] = []
    token = _collected.set(collected)
    try:
        yield collected
    finally:
        _collected.reset(token)


def quoted(names: Iterable[str], most: int = 12) -> str:
    shown = [repr(name[:80]) for name in islice(names, most + 1)]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "")


def nearest(name: str, known: Collection[str]) -> list[str]:
    """The few known names most like `name`: those that contain it, then near spellings."""
    wanted = name_key(name)
    by_folded = {name_key(candidate): candidate for candidate in known}
    containing = sorted((folded for folded in by_folded if wanted in folded), key=len)[:3]
    # Spelling comparison is slow, so in a large catalogue it sees only names that start or end alike.
    pool = [
        folded
        for folded in by_folded
        if len(by_folded) < 5_000 or folded[:2] == wanted[:2] or folded[-2:] == wanted[-2:]
    ]
    less_year = {folded.partition(" (")[0]: folded for folded in pool[:20_000]}
    matches = containing + [less_year[each] for each in get_close_matches(wanted[:200].partition(" (")[0], less_year)]
    return [by_folded[folded] for folded in dict.fromkeys(matches)][:3]


def unknown(kind: str, name: str, known: Collection[str], advice: str = "") -> InputError:
    """The error for a name that is not among `known`."""
    sentences = [f"Unknown {kind} {name[:200]!r}."]
    if matches := nearest(name, known):
        sentences.append(f"Nearest: {quoted(matches)}.")
    elif 0 < len(known) <= 30:
        sentences.append(f"Known: {quoted(known, 30)}.")
    return InputError(" ".join([*sentences, advice]).strip())
