"""The rule that no output takes the place of an input, or joins one.

Lists and predictions have user, item and rating columns, so they would be read back as ratings.
"""

import glob
import os
from collections.abc import Iterable, Mapping
from itertools import takewhile
from pathlib import Path
from typing import Any

from tasteflow.config.options import FILE_OPTIONS
from tasteflow.config.secrets import is_url
from tasteflow.errors import InputError
from tasteflow.paths import exists

DATA_INPUTS = ("source", "events", "items", "test")
INPUT_SETTINGS = [("data", key) for key in DATA_INPUTS] + [("publish", key) for key in FILE_OPTIONS]


def inputs_of(*configs: Mapping[str, Any]) -> list[object]:
    """What these configs read. Each is a dictionary, as in a manifest."""
    return [config[section].get(key) for config in configs for section, key in INPUT_SETTINGS]


def require_not_input(path: Path, inputs: Iterable[object]) -> None:
    """Each input is a file, a folder or a pattern. Anything else, such as None or a remote address, is passed over."""
    given = (os.fspath(each).removeprefix("file://") for each in inputs if isinstance(each, str | os.PathLike))
    for location in dict.fromkeys(given):
        if not is_url(location) and _is_part_of(path, Path(location).absolute()):
            raise InputError(f"{path} is an input, or would be read as part of one: {location}. Name another file.")


def _is_part_of(path: Path, location: Path) -> bool:
    # A name that exists is no pattern, whatever marks it holds. A file or a folder stands for all that is under it.
    fixed = location.parts if location.exists() else tuple(takewhile(_is_plain, location.parts))
    base, pattern = Path(*fixed), "/".join(location.parts[len(fixed) :]) or "**"
    spellings = path.absolute(), path.parent.resolve() / path.name, path.resolve()
    for root in (base, base.resolve()):
        names = (each.relative_to(root) for each in spellings if each.is_relative_to(root))
        if any(".." not in name.parts and name.full_match(pattern) for name in names):
            return True
    # One of the input's files may be a link to `path`.
    members = map(base.joinpath, glob.iglob(pattern, root_dir=base, recursive=True))  # noqa: PTH207
    return exists(path) and any(member.exists() and member.samefile(path) for member in members)


def _is_plain(part: str) -> bool:
    return glob.escape(part) == part
