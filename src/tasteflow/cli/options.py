"""What several commands share. Their other flags come from the settings' schema and the options of a query."""

from dataclasses import dataclass, make_dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from tasteflow.config.loading import load_config, query_config
from tasteflow.config.schema import Config, DataConfig, SplitConfig
from tasteflow.serving.version import Version
from tasteflow.store.versions import Store

FAILED, BAD_INPUT, HELD_BACK, INTERRUPTED = 1, 2, 3, 130

FLAGS = Parameter(name="*")
"""Makes a flag of each field of a dataclass."""

VersionId = Annotated[str | None, Parameter(help="Answer from this version, not the current one.")]


@FLAGS
@dataclass(frozen=True, kw_only=True)
class Common:
    store: str | None = None
    """The folder of artifacts and versions, or s3://bucket/prefix. Default: .tasteflow"""
    config: Path | None = None
    """The settings file. Default: tasteflow.toml, if there is one."""
    json: bool = False
    """Print the result as JSON."""

    def settings(self) -> Config:
        return load_config(self.config, {"store": self.store})

    def query_settings(self) -> Config:
        return query_config(self.config, self.store)

    def open(self, version: str | None) -> Version:
        return Version.open(Store(self.query_settings().store), version)


COMMON = Common()


def _flags_for(settings: dict[str, Any]) -> Any:
    """A dataclass of text flags. The config reads and checks their values, as it does a variable's."""
    about = {
        name: Parameter(help=each.description, allow_leading_hyphen=name in ("scale", "missing"))
        for name, each in settings.items()
    }
    flags = make_dataclass("Flags", [(name, Annotated[str | None, about[name]], None) for name in settings])
    flags.__module__ = __name__  # cyclopts would take it for a type of the standard library, and not unpack it
    return flags


_READING = {name: each for name, each in DataConfig.model_fields.items() if name not in ("source", "test")}
_TRAINING = {name: Config.model_fields[name] for name in ("models", "weights", "blend", "seed", "workers", "scheduler")}
_TRAINING |= {"test": DataConfig.model_fields["test"], "split_by": SplitConfig.model_fields["by"]}
Reading: Any = Annotated[_flags_for(_READING) | None, FLAGS]
Training: Any = Annotated[_flags_for(_READING | _TRAINING) | None, FLAGS]


def settings_in(flags: Any) -> dict[str, Any]:
    given = dict(vars(flags)) if flags else {}
    return {"split": {"by": given.pop("split_by")}, **given} if "split_by" in given else given
