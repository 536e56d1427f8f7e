"""A hash of the code behind a stage: its module, every helper that it imports, and their SQL and templates."""

import re
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from tasteflow import sql
from tasteflow.store.artifacts import digest_of

_LIBRARIES = ("duckdb", "numba", "numpy", "pyarrow", "scipy")

# These decide what runs, not what it gives. Following them would tie every stage to every model.
_NOT_FOLLOWED = {"tasteflow", "tasteflow.config", "tasteflow.models.families", "tasteflow.tasks.stage"}

_IMPORT = re.compile(r"^\s*from (tasteflow[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_SQL_FILE = re.compile(r"""["'](\w+\.sql)["']""")
_TEMPLATE_FILE = re.compile(r'"(\w+\.jinja)"')


@cache
def fingerprint(*modules: str) -> str:
    sources = sources_of(*modules)
    return digest_of({"sources": sources, "libraries": _library_versions()})


def sources_of(*modules: str) -> dict[str, str]:
    """The text of each file, by module or SQL file name. Nothing is imported but packages."""
    sources: dict[str, str] = {}
    waiting = list(modules)
    while waiting:
        module = waiting.pop()
        if module not in sources and module not in _NOT_FOLLOWED:
            sources[module], imported = _read(module)
            waiting += imported
            sources.update({name: sql.text(name) for name in _SQL_FILE.findall(sources[module])})
            for name in _TEMPLATE_FILE.findall(sources[module]):
                sources[name] = _path(module).with_name(name).read_text(encoding="utf-8")
    return sources


@cache
def _read(module: str) -> tuple[str, list[str]]:
    text, imported = _path(module).read_text(encoding="utf-8"), []
    for source, names in _IMPORT.findall(text):
        imported.append(source)
        if _path(source).name == "__init__.py":
            imported += [f"{source}.{name}" for name in re.findall(r"\w+", names) if find_spec(f"{source}.{name}")]
    return text, imported


@cache
def _path(module: str) -> Path:
    spec = find_spec(module)
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(module)
    return Path(spec.origin)


@cache
def _library_versions() -> dict[str, str]:
    return {library: version(library) for library in _LIBRARIES}


@cache
def installation() -> dict[str, str]:
    """What a cluster's workers must have the same of, for their results to be ours."""
    folders = [_path(f"tasteflow{package}").parent for package in ("", ".tasks")]
    code = digest_of(
        [file.read_text(encoding="utf-8") for folder in folders for file in sorted(_sources_under(folder))]
    )
    return {"tasteflow": version("tasteflow"), **_library_versions(), "tasteflow's code": code[:12]}


def _sources_under(folder: Path) -> list[Path]:
    # Installed, these folders are inside the package; in a checkout they are beside it.
    apart = ("deployments", "flows", "sql", "tasks")
    return [file for file in folder.rglob("*.py") if file.relative_to(folder).parts[0] not in apart]
