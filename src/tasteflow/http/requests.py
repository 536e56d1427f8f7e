"""What a request may hold: the options of config/options.py as JSON has them, and the limits on each."""

from collections.abc import Iterable
from dataclasses import fields
from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, create_model, model_validator

from tasteflow.config.options import FILE_OPTIONS, ListOptions, PredictOptions, RecommendOptions
from tasteflow.errors import InputError, unknown
from tasteflow.serving.filters import conditions_in

MOST_BYTES = 2_000_000
MOST_N = 1_000
MOST_USERS = 1_000
MOST_ROWS = 10_000
"""In an answer; and the most ratings that may come with a request."""
MOST_VALUES = 100
"""In `where`, as each is looked for in the whole catalogue."""
_MOST_CHARACTERS = 1_000


def _one_or_more(kind: Any, most: int | None = None) -> Any:
    listed = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
    return Annotated[list[kind], Field(max_length=most, fail_fast=True), listed]


_Text = Annotated[str, Field(max_length=_MOST_CHARACTERS)]
_Id = Annotated[_Text, BeforeValidator(lambda value: str(value) if type(value) is int else value)]
_Number = Annotated[float, Field(strict=True)]
_Review = _Number | dict[str, _Number] | None
_N = Annotated[int, Field(ge=1, le=MOST_N)]
_AS_JSON: dict[str, Any] = {
    "n": _N,
    "weights": _Text | dict[str, _Number],
    "only": _one_or_more(_Id),
    "never": _one_or_more(_Id),
    "where": _one_or_more(_Text, MOST_VALUES) | dict[str, _Text | _Number | list[_Text | _Number]],
    "most_per": _one_or_more(_Text, 10) | Annotated[dict[str, int], Field(max_length=10)],
    "rated": _one_or_more(_Id, MOST_ROWS),
    # Never a text, which would name a file on the server.
    "ratings": Annotated[dict[_Text, _Review] | list[_Id], Field(max_length=MOST_ROWS)],
}


class Query(BaseModel):
    """An option that is left out, or null, is None."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
    OPTIONS: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def from_query(cls, pairs: Iterable[tuple[str, str]]) -> Self:
        """A name that is repeated gives a list. A blank is left out, as a form sends one for an empty field."""
        values: dict[str, list[str]] = {}
        for name, value in pairs:
            values.setdefault(name, []).extend([value] if value or name == "only" else [])
        if values.get("ratings"):
            raise InputError("The option ratings needs a POST. In an address, write each as rated=ITEM=4.5.")
        try:
            return cls.model_validate({name: each if each[1:] else each[0] for name, each in values.items() if each})
        except ValidationError as error:
            raise cls._explain(error) from None

    @classmethod
    def from_json(cls, body: bytes) -> Self:
        try:
            return cls.model_validate_json(body)
        except ValidationError as error:
            raise cls._explain(error) from None

    @property
    def given(self) -> dict[str, Any]:
        return {name: value for name in self.OPTIONS if (value := getattr(self, name)) is not None}

    @classmethod
    def _explain(cls, error: ValidationError) -> InputError:
        # Of a union's forms, the one that got furthest into the value is the one that was meant.
        first = max(error.errors(include_url=False), key=lambda each: (each["type"] == "too_long", len(each["loc"])))
        if isinstance(cause := first.get("ctx", {}).get("error"), InputError):
            return cause
        if not first["loc"]:
            return InputError(f"The body must be one JSON object. {first['msg']}.")
        name = str(first["loc"][0])
        if first["type"] == "extra_forbidden":
            return unknown("option", name, cls.model_fields)
        if first["type"] == "missing":
            return InputError(f"The option {name} is required.")
        if first["type"] == "too_long":
            return InputError(f"The option {name} takes at most {first['ctx']['max_length']:,} values.")
        return InputError(f"The option {name} cannot be {repr(first['input'])[:100]}. {first['msg']}.")


def _taking(options: type) -> Any:
    """A query with these options, less those that name a file and `new`, which always holds here."""
    left_out = {*FILE_OPTIONS, "new"}
    declared: dict[str, Any] = {
        each.name: (_AS_JSON.get(each.name, each.type) | None, Field(None, description=each.metadata["help"]))
        for each in fields(options)
        if each.name not in left_out
    }
    model = create_model(options.__name__, __base__=Query, **declared)
    model.OPTIONS = tuple(declared)
    return model


class _Filtering(Query):
    @model_validator(mode="after")
    def _few_values(self) -> Self:
        if sum(len(values) for *_, values in conditions_in(getattr(self, "where", None) or ())) > MOST_VALUES:
            raise InputError(f"The option where takes at most {MOST_VALUES} values.")
        return self


class RecommendQuery(_taking(RecommendOptions), _Filtering):  # type: ignore[misc]
    user: _one_or_more(_Id, MOST_USERS) | None = Field(None, description="One user or several. None means a visitor.")  # type: ignore[valid-type]
    reasons: bool = Field(True, description="Whether to give a reason for each item. Without, it is faster.")


class SimilarQuery(_taking(ListOptions), _Filtering):  # type: ignore[misc]
    item: _Id = Field(description="Its ID or its name.")


class PredictQuery(_taking(PredictOptions)):  # type: ignore[misc]
    users: _one_or_more(_Id, MOST_ROWS) = Field(description="A user for each item, or one for them all.")  # type: ignore[valid-type]
    items: _one_or_more(_Id, MOST_ROWS) = Field(description="By ID or name.")  # type: ignore[valid-type]


class SearchQuery(Query):
    q: Annotated[str, Field(max_length=200)] = Field("", description="Words of the name. None gives the most rated.")
    n: _N = Field(10, description="How many to give.")


class ItemsQuery(SearchQuery):
    item: _one_or_more(_Id, MOST_N) | None = Field(None, description="Give these items, and do not search.")  # type: ignore[valid-type]


class ProfileQuery(Query):
    user: _Id | None = Field(None, description="None means everyone.")
