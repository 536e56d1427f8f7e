"""Settings: tasteflow.toml, then TASTEFLOW_* variables, then flags, in one typed config.

It is also the flows' parameter schema, so each description shows in the Prefect UI's form.
"""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from tasteflow.errors import InputError, unknown
from tasteflow.models.families import FAMILIES, Entry
from tasteflow.store.versions import DEFAULT_STORE
from tasteflow.weights import Blend, parse_weights

CONFIG_FILE = Path("tasteflow.toml")
_ENVIRONMENT_PREFIX = "TASTEFLOW_"
_PATH_SETTINGS = [("store",), ("data", "source"), ("data", "items"), ("data", "test")]


def _split_commas(value: Any) -> Any:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


def _weights(value: Any) -> Any:
    return parse_weights(value) or None if isinstance(value, str | Mapping) else value


_Names = Annotated[list[str], BeforeValidator(_split_commas)]
_Path = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]
_Share = Annotated[float, Field(ge=0, le=0.9)]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _suggest_nearest(cls, values: Any) -> Any:
        for key in values if isinstance(values, Mapping) else ():
            if key not in cls.model_fields:
                raise unknown("setting", key, list(_setting_names(cls)))
        return values


def _setting_names(section: type[Section]) -> Iterator[str]:
    for name, field in section.model_fields.items():
        yield name
        if isinstance(field.annotation, type) and issubclass(field.annotation, Section):
            yield from (f"{name}.{inner}" for inner in _setting_names(field.annotation))


class ColumnConfig(Section):
    """How to read a table of ratings. What is left unset is recognised from the usual names."""

    user_col: str | None = None
    item_col: str | None = None
    rating_col: str | None = None
    """The overall rating."""
    aspect_cols: _Names | None = None
    time_col: str | None = None
    name_col: str | None = None
    """The item's name."""
    layout: Literal["long", "wide"] | None = None
    """A row for each review, or a row for each user and a column for each item."""
    scale: Annotated[tuple[float, float], BeforeValidator(_split_commas)] | None = None
    """The lowest and highest rating. Rows outside them are rejected."""

    @model_validator(mode="after")
    def _scale_ascends(self) -> Self:
        if self.scale and self.scale[0] >= self.scale[1]:
            raise InputError("The scale is [lowest, highest], and the lowest must be below the highest.")
        return self


class DataConfig(ColumnConfig):
    source: _Path | None = None
    """The file of ratings."""
    items: _Path | None = None
    """A file with a row for each item: its name, and attributes to filter by."""
    test: _Path | None = None
    """Ratings to measure on, in place of the holdout. Their pairs are in no fit."""

    def require_source(self) -> Path:
        if self.source is None:
            raise InputError("Name a file of ratings, or set `source` under [data] in tasteflow.toml.")
        return self.source

    def columns(self) -> ColumnConfig:
        return ColumnConfig(**{name: getattr(self, name) for name in ColumnConfig.model_fields})


class SplitConfig(Section):
    holdout: _Share = 0.2
    """The share of ratings that models are measured on."""
    validation: _Share = 0.1
    """The share of the rest that champions are chosen on."""
    by: Literal["hash", "time"] = "hash"
    """Hold out ratings picked by a hash of their IDs, or the latest ones."""


class Config(Section):
    store: _Path = Field(DEFAULT_STORE, validate_default=True)
    """The folder that holds artifacts and versions."""
    data: DataConfig = Field(default_factory=DataConfig)
    split: SplitConfig = Field(default_factory=SplitConfig)
    models: Annotated[_Names, Field(min_length=1)] | None = None
    """The models to train. Unset: all but the textbook forms, and every entry in `model`."""
    model: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """Settings by model name. A name of your own also needs a `family`."""
    weights: Annotated[dict[str, float] | None, BeforeValidator(_weights)] = None
    """The aspect weights to train and measure under. Unset: the overall rating."""
    blend: Blend = "half"
    n: int = Field(10, ge=1, le=1000)
    """The length of the lists that are measured and stored."""
    seed: int = Field(0, ge=0, lt=2**32)
    workers: Annotated[int, Field(ge=1, le=1024)] | None = None
    """Threads to compute on. Unset: one for each core."""

    @model_validator(mode="after")
    def _models_exist(self) -> Self:
        self.entries()
        return self

    def entries(self) -> dict[str, Entry]:
        """The models to train, in order of preference."""
        known = {name: _entry(name, self.model.get(name, {})) for name in [*FAMILIES, *self.model]}
        for name in self.models or ():
            if name not in known:
                raise unknown("model", name, known)
        usual = [name for name, entry in known.items() if not entry.kind.textbook or name in self.model]
        wanted = set(self.models or usual)
        for name in list(wanted):
            wanted.update(_checked_parts(name, known))
        return {name: entry for name, entry in known.items() if name in wanted}


def _checked_parts(name: str, known: Mapping[str, Entry]) -> tuple[str, ...]:
    parts = known[name].settings.parts
    for part in parts:
        if part not in known:
            raise unknown(f"part of {name}:", part, known)
    if parts:
        ranker, rater = (known[part] for part in parts)
        if ranker.family != "ease" or not rater.rates or not rater.settings.takes_weights or rater.kind.textbook:
            raise InputError(f"{name} needs a ranker of the ease family, and a rater that can use weights.")
    return parts


def _entry(name: str, written: Mapping[str, Any]) -> Entry:
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,59}", name, re.ASCII):
        raise InputError(f"A model's name is up to 60 letters, digits, dashes and dots; {name!r} is not.")
    values = dict(written)
    family = str(values.pop("family", name))
    if family not in FAMILIES:
        advice = (
            "" if "family" in written else f'For a model of your own, add family = "mf" or another to [model.{name}].'
        )
        raise unknown("model family", family, FAMILIES, advice)
    settings = FAMILIES[family].settings
    names = [field.name for field in fields(settings)]
    for key in values:
        if key not in names:
            raise unknown(f"{family} setting", key, names)
    try:
        return Entry(family, TypeAdapter(settings).validate_python(values) if values else settings())
    except ValidationError as error:
        raise _explain(error, "model", name) from None


def load_config(file: Path | str | None = None, overrides: Mapping[str, Any] | None = None) -> Config:
    """`overrides` has the shape of the file; a None in it leaves that setting as it is."""
    layers = _from_file(Path(file) if file else CONFIG_FILE if CONFIG_FILE.is_file() else None)
    try:
        return Config.model_validate(_merge(_merge(layers, _from_environment()), overrides or {}))
    except ValidationError as error:
        raise _explain(error) from None


def _from_file(path: Path | None) -> dict[str, Any]:
    if path is None:
        return {}
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the config {path}: {getattr(error, 'strerror', error)}.") from None
    # A scheduler may start the run in any folder, so a path in the file is relative to the file.
    for *sections, key in _PATH_SETTINGS:
        section = values.get(sections[0]) if sections else values
        if isinstance(section, dict) and isinstance(section.get(key), str):
            section[key] = path.parent / Path(section[key]).expanduser()
    return values


def _from_environment() -> dict[str, Any]:
    """TASTEFLOW_SPLIT__HOLDOUT sets `holdout` in [split]."""
    values: dict[str, Any] = {}
    for variable, text in os.environ.items():
        if variable.startswith(_ENVIRONMENT_PREFIX) and text:
            nested: Any = text
            for key in reversed(variable.removeprefix(_ENVIRONMENT_PREFIX).lower().split("__")):
                nested = {key: nested}
            values = _merge(values, nested)
    return values


def _merge(base: Mapping[str, Any], top: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in top.items():
        # Weights are one setting: a later layer's replace an earlier one's whole.
        if isinstance(value, Mapping) and key != "weights" and isinstance(merged.get(key, {}), Mapping):
            merged[key] = _merge(merged.get(key, {}), value)
        elif value is not None:
            merged[key] = value
    return merged


def _explain(error: ValidationError, *within: str) -> InputError:
    first = error.errors()[0]
    where = ".".join(map(str, (*within, *first["loc"])))
    if isinstance(cause := first.get("ctx", {}).get("error"), InputError):
        return InputError(f"In {where}: {cause}" if where else str(cause))
    return InputError(f"The setting {where} cannot be {first['input']!r}. {first['msg']}.")
