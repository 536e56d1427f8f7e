"""A hash of the code behind a result: some modules, every helper that they import, and their SQL and templates.

Docstrings and whole-line comments do not count, so editing one refits and recompiles nothing.
"""

import ast
import hashlib
import re
import sys
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec, resolve_name
from pathlib import Path

# These decide what runs, not what it gives. Following them would tie every stage to every other.
_NOT_FOLLOWED = {"tasteflow", "tasteflow.config.schema", "tasteflow.tasks.runtime.stage"}
_DATA_FILE = re.compile(r"""["'](\w+\.(?:sql|jinja))["']""")


@cache
def fingerprint(*modules: str) -> str:
    return hashlib.sha256(repr(sorted(sources_of(*modules).items())).encode()).hexdigest()


def sources_of(*modules: str) -> dict[str, str]:
    """By module or file name. Imports are followed within tasteflow and the given modules' own packages."""
    sources, waiting = dict[str, str](), list(modules)
    for module in waiting:
        if module not in sources and module not in _NOT_FOLLOWED:
            own, imported = _read(module)
            sources |= own
            waiting += imported
    return sources


@cache
def _read(module: str) -> tuple[dict[str, str], list[str]]:
    """Its code and its data files; and what it imports, even within a function. Only packages get imported."""
    path, imported = _path(module), list[str]()
    if path.suffix != ".py":  # compiled code, or a namespace package
        return {module: hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else ""}, []
    lines = path.read_text(encoding="utf-8").split("\n")
    kept = [line if line.strip()[:1] not in ("", "#") else None for line in lines]
    package, roots = (
        module if path.stem == "__init__" else module.rpartition(".")[0],
        ("tasteflow", module.split(".")[0]),
    )
    for node in _simple_statements(ast.parse("\n".join(lines))):
        span = slice(node.lineno - 1, node.end_lineno)
        is_docstring = isinstance(node, ast.Expr) and re.fullmatch(r'\s*"""((?!""").)*"""', " ".join(lines[span]))
        kept[span] = [None if is_docstring else line for line in lines[span]]
        if isinstance(node, ast.Import):
            imported += [alias.name for alias in node.names if alias.name.split(".")[0] in roots]
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            if source.split(".")[0] in roots:
                within = [f"{source}.{alias.name}" for alias in node.names if _path(source).stem == "__init__"]
                imported += [source, *filter(find_spec, within)]
    code = "\n".join(line for line in kept if line is not None)
    beside = {name: _path("tasteflow.sql") if name.endswith(".sql") else path for name in _DATA_FILE.findall(code)}
    files = [anchor.with_name(name) for name, anchor in beside.items()]
    return {module: code} | {file.name: file.read_text(encoding="utf-8") for file in files if file.exists()}, imported


def _simple_statements(node: ast.AST) -> Iterator[ast.stmt]:
    """ast.walk would visit every expression too, and double the time of this."""
    parts = [part for name in ("body", "handlers", "orelse", "finalbody", "cases") for part in getattr(node, name, ())]
    if not parts and isinstance(node, ast.stmt):
        yield node
    for part in parts:
        yield from _simple_statements(part)


@cache
def _path(module: str) -> Path:
    if module in sys.modules:
        return Path(getattr(sys.modules[module], "__file__", None) or "")
    return Path(((spec := find_spec(module)) and spec.origin) or "")
