"""The `tasteflow` command."""

import gc
import os
import sys
import warnings
from collections.abc import Sequence
from importlib.metadata import version
from pkgutil import resolve_name

from cyclopts import App, CycloptsError, Parameter

from tasteflow.cli.options import BAD_INPUT, FAILED, INTERRUPTED
from tasteflow.cli.output import warn
from tasteflow.config.secrets import is_url
from tasteflow.errors import InputError, InputWarning
from tasteflow.text import printable

_COMMANDS = {
    "setup": ("init",),
    "training": ("demo", "train", "backtest", "tune"),
    "queries": ("recommend", "similar"),
    "exports": ("predict", "export"),
    "history": ("compare", "versions"),
    "releasing": ("promote", "rollback", "publish"),
    "upkeep": ("gc", "forget"),
    "serving": ("serve", "token"),
    "operating": ("up", "trigger", "password"),
}


def _app(first: str) -> App:
    """Only the command that is run is imported, so that it pays for no other's libraries. The help needs them all."""
    app = App(
        name="tasteflow",
        help="Turns a table of ratings into recommendations, and keeps them fresh.",
        version=lambda: version("tasteflow"),
        version_flags=["--version"],
        default_parameter=Parameter(negative=(), short_alias=lambda field, _: "-n" if field.name == "n" else None),
        suppress_keyboard_interrupt=False,
        result_action="return_value",
    )
    every = {name: module for module, names in _COMMANDS.items() for name in names}
    for order, name in enumerate([first] if first in every else every):
        app.command(resolve_name(f"{__name__}.{every[name]}:{name}"), version_flags=[], sort_key=order)
    return app


def run(arguments: Sequence[str]) -> int:
    """Returns the exit status."""
    try:
        with warnings.catch_warnings(action="default", category=InputWarning):
            warnings.showwarning = lambda message, *_: warn(str(message))
            return int(_app("".join(arguments[:1]))(arguments, exit_on_error=False, print_error=False) or 0)
    except InputError as error:
        return _fail(str(error), BAD_INPUT)
    except CycloptsError as error:
        return _fail(_without_addresses(str(error), arguments), BAD_INPUT)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILED
    except OSError as error:
        return _fail(str(error), FAILED)
    except KeyboardInterrupt:
        return _fail("Interrupted.", INTERRUPTED)


def _without_addresses(message: str, arguments: Sequence[str]) -> str:
    """The parser quotes what it cannot place, such as the rest of a connection string that was left unquoted."""
    for argument in arguments:
        value = argument.partition("=")[2] if argument.startswith("--") else argument
        if is_url(value):
            message = message.replace(value, "…").replace(repr(value)[1:-1], "…")
    return message


def _fail(message: str, status: int) -> int:
    print("tasteflow:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)
    return status


def main() -> None:
    # Imports make millions of objects that live on. Collecting among them, and again at exit, only costs time.
    gc.set_threshold(100_000, 50, 100)
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)
