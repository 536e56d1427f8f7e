"""Flows' parameters, as the UI's forms and `prefect deployment run -p` fill them in."""

from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, WithJsonSchema

# `-p user=1077` sends a number. A whole one gives its text back; 1.50 or 12e3 would not.
Text = Annotated[
    str,
    BeforeValidator(lambda value: str(value) if type(value) is int else value),
    WithJsonSchema({"anyOf": [{"type": "string"}, {"type": "integer"}]}),
]

_BLANKS: dict[Any, tuple[Any, Any]] = {list[str] | None: (list[Text], [])}
_BLANKS |= {number: (number, None) for number in (float | None, int | None)}
"""By an option's type: its type in the form, and what stands for unset there."""


def takes_options(kind: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Gives a flow a parameter for each field of a dataclass, in place of its first. One left blank is unset."""
    declared = {each.name: each for each in fields(kind)}

    def decorate(function: Callable[..., Any]) -> Any:
        @wraps(function)
        def spread(*given: Any, **named: Any) -> Any:
            values = {name: value for name in declared if (value := named.pop(name, "")) not in ("", [])}
            values |= {name: Path(values[name]) for name in values if declared[name].type == Path | None}
            return function(kind(**values), *given, **named)

        parameters, flow = list(signature(function).parameters.values())[1:], spread
        for name, each in declared.items():
            blank = _BLANKS.get(each.type, (str, ""))
            shown, default = blank if each.default is None else (each.type, each.default)
            parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=shown))
            flow.__doc__ = f"{str(flow.__doc__).rstrip()}\n    {name}: {each.metadata['help']}"
        flow.__dict__["__signature__"] = Signature(parameters)
        flow.__annotations__ = {each.name: each.annotation for each in parameters}
        return flow

    return decorate
