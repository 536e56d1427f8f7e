"""Errors that are the user's to fix, and how their messages are worded."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from itertools import islice


class InputError(ValueError):
    """Bad input or settings. The message names the cause; the command line exits with status 2."""


class TransientError(OSError):
    """A source or destination failed in a way that may pass. The command line exits with status 1."""


class InputWarning(UserWarning):
    """Part of the input was not known to the version, and the answer makes do without it."""


def quoted(names: Iterable[str], most: int = 12) -> str:
    shown = [repr(name[:80]) for name in islice(names, most + 1)]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "")


def nearest(name: str, known: Collection[str]) -> list[str]:
    """The few known names most like `name`: those that contain it, then near spellings."""
    wanted = name.casefold()
    by_folded = {candidate.casefold(): candidate for candidate in known}
    containing = sorted((folded for folded in by_folded if wanted in folded), key=len)[:3]
    # Spelling comparison is slow, so in a large catalogue it sees only names that start or end alike.
    pool = [
        folded
        for folded in by_folded
        if len(by_folded) < 5_000 or folded[:2] == wanted[:2] or folded[-2:] == wanted[-2:]
    ]
    matches = containing + get_close_matches(wanted[:200], pool[:20_000], n=3)
    return [by_folded[folded] for folded in dict.fromkeys(matches)][:3]


def unknown(kind: str, name: str, known: Collection[str], advice: str = "") -> InputError:
    """The error for a name that is not among `known`."""
    sentences = [f"Unknown {kind} {name[:200]!r}."]
    if matches := nearest(name, known):
        sentences.append(f"Nearest: {quoted(matches)}.")
    elif 0 < len(known) <= 30:
        sentences.append(f"Known: {quoted(known, 30)}.")
    return InputError(" ".join([*sentences, advice]).strip())
