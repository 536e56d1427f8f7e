"""Every setting, in one typed config.

It is also the flows' parameter schema, so each description shows in the Prefect UI's form, and in `--help`.
"""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import fields
from math import inf, isfinite
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import available_timezones

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from tasteflow.config.inputs import inputs_of, require_not_input
from tasteflow.config.options import FILE_OPTIONS, ExportOptions
from tasteflow.config.secrets import conceal, is_postgres, is_url
from tasteflow.data.feedback import Feedback
from tasteflow.data.times import parse_duration
from tasteflow.data.weights import Blend, parse_weights
from tasteflow.errors import InputError, quoted, unknown
from tasteflow.models.registry import Entry, built_in, installed, load_family
from tasteflow.store.places import place_at
from tasteflow.text import as_number


def _split_commas(value: Any) -> Any:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


def _markers(value: Any) -> Any:
    """Numbers, words, and "" for a blank."""
    listed = value.split(",") if isinstance(value, str) else [value] if isinstance(value, int | float) else value
    if not isinstance(listed, list):
        return value
    texts = [str(each).strip() for each in listed]
    return [as_number(text) if isfinite(as_number(text)) else text for text in texts]


def _known_zone(zone: str) -> str:
    if zone != "UTC" and zone not in available_timezones():
        raise unknown("time zone", zone, available_timezones())
    return zone


def _weights(value: Any) -> Any:
    return parse_weights(value) or None if isinstance(value, str | Mapping) else value


def _absolute(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(path)).absolute()  # noqa: PTH111  (pathlib raises for ~x, if x is no user)


def _location(value: Any, about: ValidationInfo) -> Any:
    if isinstance(value, str) and is_url(value):
        return conceal(value, str(about.field_name))
    return str(_absolute(value)) if isinstance(value, str | os.PathLike) else value


def _store(value: Any) -> Any:
    return place_at(value).address if isinstance(value, str | os.PathLike) else value


def _web_address(address: str) -> str:
    if not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w./~%-]*)?", address, re.ASCII):
        raise InputError("Write an address in full, as in https://shop.example.com.")
    return address.rstrip("/")


_Address = Annotated[str, AfterValidator(_web_address)]
_Location = Annotated[str, BeforeValidator(_location)]
_Weights = Annotated[dict[str, float] | None, BeforeValidator(_weights)]
_Markers = Annotated[list[float | str], BeforeValidator(_markers)]
_Margin = Annotated[float, Field(ge=0)]
_Names = Annotated[list[str], BeforeValidator(_split_commas)]
_Zone = Annotated[str, AfterValidator(_known_zone)]
_Share = Annotated[float, Field(ge=0, le=0.9)]


def setting(default: Any, about: str, **bounds: Any) -> Any:
    return Field(default, description=about, **bounds)


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        defer_build=True,
        hide_input_in_errors=True,  # Prefect logs them, and an address may hold a password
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

    user_col: str | None = setting(
        None, "The user column, if its name is not a usual one. With no header, columns are 1, 2 and so on."
    )
    item_col: str | None = setting(None, "The item column, likewise.")
    rating_col: str | None = setting(None, "The overall rating's column, likewise.")
    feedback: Feedback | None = setting(
        None, "ratings, or events such as purchases and clicks. Unset: as in the store's current version, or as found."
    )
    count_col: str | None = setting(None, "For events, the column that weighs each. Zero or less is a return.")
    aspect_cols: _Names | None = setting(None, "The aspects' columns, as in aroma,taste; '' for none.")
    time_col: str | None = setting(
        None, "The column that says which of two ratings of an item is the later; '' for none."
    )
    name_col: str | None = setting(None, "The column of item names.")
    layout: Literal["long", "wide"] | None = setting(
        None, "long: a row for each review. wide: a row for each user, and a column for each item."
    )
    scale: Annotated[tuple[float, float], BeforeValidator(_split_commas)] | None = setting(
        None, "The lowest and highest rating, as in 0,10. Rows outside them are rejected."
    )
    missing: _Markers | dict[str, _Markers] | None = setting(
        None, "What means unrated, as in 0,99 or 'Not seen'; '' for a blank. A settings file can give them by column."
    )
    ignore_cols: _Names = setting([], "Columns that are neither aspects nor, in a wide sheet, items.")
    date_order: Literal["dmy", "mdy"] | None = setting(None, "dmy or mdy, for dates like 01/02/2024.")
    time_zone: _Zone | None = setting(None, "Of times with no offset, as in Europe/London. Unset: UTC.")
    sheet: str | None = setting(None, "Which sheet of a workbook to read.")
    max_rejected: float = setting(0.05, "The share of rows that may be unusable before the run fails.", ge=0, le=1)

    @model_validator(mode="after")
    def _scale_ascends(self) -> Self:
        if self.scale and self.scale[0] >= self.scale[1]:
            raise InputError("The scale is [lowest, highest], and the lowest must be below the highest.")
        return self


class DataConfig(ColumnConfig):
    source: _Location | None = setting(None, "The ratings: a file, a folder, a pattern, a URL or a PostgreSQL address.")
    query: str | None = setting(None, "For a PostgreSQL source, the SELECT that gives the ratings.")
    events: _Location | None = setting(None, "Purchases, clicks or the like, to learn from beside the ratings.")
    events_user_col: str | None = setting(None, "In that file, the user column, if its name is not a usual one.")
    events_item_col: str | None = setting(None, "In that file, the item column, likewise.")
    events_time_col: str | None = setting(None, "In that file, the time column, likewise.")
    events_query: str | None = setting(None, "For PostgreSQL, the SELECT that gives the events.")
    items: _Location | None = setting(None, "A file with a row for each item: its name and its attributes.")
    items_key_col: str | None = setting(None, "In that file, the column of IDs.")
    items_name_col: str | None = setting(None, "In that file, the column of names.")
    items_query: str | None = setting(None, "For PostgreSQL, the SELECT that gives the items.")
    test: _Location | None = setting(None, "Ratings to measure on, in place of the holdout. Their pairs are in no fit.")

    def require_source(self) -> str:
        if self.source is None:
            raise InputError("Name a file of ratings, or set `source` under [data] in tasteflow.toml.")
        return self.source

    def columns(self) -> ColumnConfig:
        own = {name: getattr(self, name) for name in ColumnConfig.model_fields}
        return ColumnConfig(**own | ({"count_col": None} if self.events else {}))

    def events_columns(self) -> ColumnConfig:
        named = {f"{role}_col": getattr(self, f"events_{role}_col") for role in ("user", "item", "time")}
        shared = {name: getattr(self, name) for name in ("count_col", "date_order", "time_zone", "max_rejected")}
        return ColumnConfig(feedback="events", **named, **shared)


class SplitConfig(Section):
    holdout: _Share = setting(0.2, "The share of ratings that models are measured on; by time, at most that.")
    validation: _Share = setting(0.1, "The share of the rest that champions are chosen on; by time, at most that.")
    by: Literal["auto", "time", "hash", "last"] = setting(
        "auto",
        "time holds out the latest period, hash ratings picked by their IDs, and last what each user did last. "
        "auto is time where it can be, and otherwise hash.",
    )
    period: str | None = setting(None, "That period, as in 7d. Unset: a week, or longer if few users return in one.")

    @field_validator("period")
    @classmethod
    def _is_a_duration(cls, period: str | None) -> str | None:
        return period if period and parse_duration(period) else None


class GateConfig(Section):
    """When a new version is held back. Losses count only if they are significant too."""

    rmse_margin: _Margin = setting(
        0.01, "How much worse any model's RMSE may be than in the current version, as a share."
    )
    ndcg_margin: _Margin = 0.05
    anchor_rmse_margin: _Margin = setting(0.02, "The same against the anchor, an older version that shows slow decay.")
    anchor_ndcg_margin: _Margin = 0.10
    anchor_days: _Margin = setting(30, "How often the anchor is renewed.")
    added_rows_factor: _Margin = setting(
        2, "How many times its usual RMSE the current model may have on the added ratings."
    )
    most_shrinkage: _Margin = setting(0.2, "The share of the old ratings, or of the users, that may go missing.")
    most_off_scale: _Margin = setting(0.05, "The share of ratings that may be outside the old scale.")
    max_age_days: _Margin | None = setting(
        None,
        "How old the newest data may be. Unset, a scheduled run is stale after an unusually long pause in the source.",
    )


ENDINGS = (".parquet", ".jsonl", ".jsonl.gz", ".csv", ".csv.gz")
"""Of the files that tables are written to."""


class PublishConfig(Section, ExportOptions):
    """Where every user's list goes after each run, promotion and rollback. The other keys are `export`'s options."""

    to: _Location | None = setting(None, "A .parquet, .jsonl or .csv file, or a PostgreSQL address.")
    table: str = setting("recommendations", "In PostgreSQL; it may start with a schema and a dot.")
    similar_to: _Location | None = setting(None, "Where each item's most similar items go, likewise.")
    similar_table: str = setting("similar_items", "Their table in PostgreSQL.")
    n: Annotated[int, Field(ge=1)] | None = setting(None, "Unset: the `n` that was trained with.")  # type: ignore[assignment]
    weights: _Weights = setting(None, "Which aspects matter.")  # type: ignore[assignment]

    @field_validator("*", mode="before")
    @classmethod
    def _as_an_option(cls, value: Any, about: ValidationInfo) -> Any:
        takes_list = cls.model_fields[str(about.field_name)].annotation == list[str] | None
        if takes_list and isinstance(value, str | int | list):
            listed = value if isinstance(value, list) else [value]
            return [str(each) if type(each) is int else each for each in listed]  # an ID may be written as a number
        return _absolute(value) if about.field_name in FILE_OPTIONS and isinstance(value, str | Path) else value

    @field_validator("to", "similar_to")
    @classmethod
    def _can_be_swapped(cls, to: str | None) -> str | None:
        if to and not is_postgres(to) and (is_url(to) or not to.lower().endswith(ENDINGS)):
            raise InputError(f"Lists are published to PostgreSQL, or to a local file ending in {quoted(ENDINGS)}.")
        return to

    @model_validator(mode="after")
    def _places_differ(self) -> Self:
        first, second = (re.sub(r"\$\{\w+\}", "", place or "") for place in (self.to, self.similar_to))
        if self.to and first == second and (self.table == self.similar_table or not is_postgres(self.to)):
            raise InputError("The lists and the similar items need a file, or a table, each.")
        return self

    @property
    def destinations(self) -> list[str]:
        return [place for place in (self.to, self.similar_to) if place]


class ScheduleConfig(Section):
    """For `tasteflow up`."""

    cron: str | None = setting(None, 'When to retrain: "0 3 * * *" is 03:00 each day.')
    timezone: _Zone = "UTC"
    name: str = setting(
        "tasteflow", "Of the deployments. Projects that share a server need different ones.", pattern=r"^[\w.-]+$"
    )
    max_hours: float = setting(
        24,
        "A deployed retrain that takes longer is stopped, so that one which hangs cannot stall the schedule.",
        gt=0,
        le=10_000,
    )

    @field_validator("cron")
    @classmethod
    def _has_five_fields(cls, cron: str | None) -> str | None:
        """Prefect takes a sixth field for seconds, where most tools have seconds first."""
        if cron and len(cron.split()) > 5:
            raise InputError(
                f"{cron!r} has more than five fields: minute, hour, day, month and weekday. "
                '"0 3 * * *" is 03:00 each day.'
            )
        return cron


class ServeConfig(Section):
    """For `tasteflow serve`, which `up` starts too."""

    host: str = setting("127.0.0.1", "The interface to listen on. Put TLS in front of any but loopback.", min_length=1)
    port: int = setting(8400, "0 picks a free one.", ge=0, le=65_535)
    workers: int = setting(1, "Processes that answer. Each uses one core, and they share the arrays.", ge=1, le=256)
    # It is left out of every copy of the settings: manifests, Prefect's parameters and its form.
    token: SkipJsonSchema[str | None] = Field(None, exclude=True, repr=False)
    auth: bool = setting(True, "Whether requests need the token. Without it, anyone who can connect sees any list.")
    origins: Annotated[list[_Address], BeforeValidator(_split_commas)] = setting(
        [], "Other sites whose pages may call the API, as in https://admin.example.com."
    )
    url: _Address | None = setting(None, "Where people reach it, for links, if that is through a proxy.")
    with_up: bool = setting(True, "Whether `tasteflow up` starts it.")

    @field_validator("token", mode="before")
    @classmethod
    def _is_hard_to_guess(cls, token: Any) -> Any:
        if token is not None and not (isinstance(token, str) and re.fullmatch(r"[!-~]{16,}", token)):
            raise InputError("A token is at least 16 ASCII characters, with no spaces.")
        return token


class Config(Section):
    store: Annotated[str, BeforeValidator(_store)] = setting(
        ".tasteflow", "The folder, or s3://bucket/prefix, that holds artifacts and versions.", validate_default=True
    )
    data: DataConfig = Field(default_factory=DataConfig)
    split: SplitConfig = Field(default_factory=SplitConfig)
    models: Annotated[_Names, Field(min_length=1)] | None = setting(
        None, "The models to train, as in mf,ease. Unset: the usual ones, and those under [model]."
    )
    model: dict[str, dict[str, Any]] = Field(
        default_factory=dict, description="Settings by model name. A name of your own also needs a `family`."
    )
    weights: _Weights = setting(None, "The aspect weights to train and measure under. Unset: the overall rating.")
    blend: Blend = setting("half", "How the weighted aspects mix with the overall rating: half, pooled or aspects.")
    n: int = setting(10, "The length of the lists that are measured and stored.", ge=1, le=1000)
    seed: int = setting(0, "For the models that use random numbers. The holdout does not depend on it.", ge=0, lt=2**32)
    workers: Annotated[int, Field(ge=1, le=1024)] | None = setting(
        None, "Threads to compute on. Unset: one for each core."
    )
    scheduler: str | None = setting(
        None, "The address of a Dask scheduler, to compute on its cluster. Its workers must share the store."
    )
    sql_memory: str = setting(
        "2GB", "What a SQL stage may hold before it spills to disk.", pattern=r"^\d+(\.\d+)? ?[MGT]i?B$"
    )
    retries: int = setting(3, "How often a source or destination is tried again after a transient error.", ge=0, le=100)
    keep_last: int = setting(
        10, "The newest versions to keep. The current one, the rollback target and the anchor always stay.", ge=0
    )
    gate: GateConfig = Field(default_factory=GateConfig)
    publish: PublishConfig = Field(default_factory=PublishConfig)
    schedule: ScheduleConfig = Field(default_factory=ScheduleConfig)
    serve: ServeConfig = Field(default_factory=ServeConfig)

    @property
    def list_rules(self) -> PublishConfig:
        return self.publish.model_copy(update={"n": self.publish.n or self.n})

    @model_validator(mode="after")
    def _lists_spare_the_input(self) -> Self:
        for place in self.publish.destinations:
            if not is_url(place):
                require_not_input(Path(place), inputs_of(self.model_dump()))
        return self

    @model_validator(mode="after")
    def _models_exist(self) -> Self:
        for name, written in self.model.items():
            _entry(name, written)
        kinds = [entry.kind for entry in self.entries().values()]
        if self.publish.similar_to and not any(kind.has_similarities for kind in kinds):
            raise InputError(
                "`similar_to` under [publish] needs a model with similarities among `models`, such as ease."
            )
        return self

    def entries(self) -> dict[str, Entry]:
        """The models to train, in order of preference."""
        usual = [name for name in built_in() if not load_family(name).textbook] if not self.models else []
        known, entries = list(dict.fromkeys([*installed(), *self.model])), dict[str, Entry]()
        for name in (wanted := list(self.models or [*usual, *self.model])):
            if name not in known:
                raise unknown("model", name, known)
            entries[name] = _entry(name, self.model.get(name, {}))
            wanted += [part for part in entries[name].settings.parts if part not in wanted]
        for name, entry in entries.items():
            if need := entry.settings.check_parts(
                [(entries[part].kind, entries[part].settings) for part in entry.settings.parts]
            ):
                raise InputError(f"{name} needs {need}.")
        # Entries with names of the user's own come last, as they were written.
        order = {name: entry.kind.preference for name, entry in entries.items() if name in installed()}
        return {
            name: entries[name] for name in sorted(entries, key=lambda name: (order.get(name, inf), known.index(name)))
        }


def _entry(name: str, written: Mapping[str, Any]) -> Entry:
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,59}", name, re.ASCII):
        raise InputError(f"A model's name is up to 60 letters, digits, dashes and dots; {name!r} is not.")
    values = dict(written)
    family = str(values.pop("family", name))
    if family not in installed():
        advice = (
            "" if "family" in written else f'For a model of your own, add family = "mf" or another to [model.{name}].'
        )
        raise unknown("model family", family, installed(), advice)
    settings = load_family(family).settings
    names = [field.name for field in fields(settings)]
    for key in values:
        if key in settings.REPLACED:
            raise InputError(
                f"{family} no longer has the setting {key!r}. Use {settings.REPLACED[key]!r} in its place."
            )
        if key not in names:
            raise unknown(f"{family} setting", key, names)
    try:
        return Entry(family, TypeAdapter(settings).validate_python(values) if values else settings())
    except ValidationError as error:
        raise explain(error, "model", name) from None


def explain(error: ValidationError, *within: str) -> InputError:
    first = error.errors()[0]
    where = ".".join(map(str, (*within, *first["loc"])))
    if isinstance(cause := first.get("ctx", {}).get("error"), InputError):
        return InputError(f"In {where}: {cause}" if where else str(cause))
    shown = "that" if is_url(str(first["input"])) else repr(first["input"])  # an address may hold a password
    return InputError(f"The setting {where} cannot be {shown}. {first['msg']}.")
