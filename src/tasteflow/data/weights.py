"""Preference weights, and the linear mix of the rating columns that they stand for."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from tasteflow.errors import InputError, unknown
from tasteflow.kernels.arrays import Floats

Blend = Literal["half", "pooled", "aspects"]
Weights = Mapping[str, Any] | str

Mix = tuple[float, ...]
"""One coefficient for the overall rating, then one for each aspect. They sum to 1."""


@dataclass(frozen=True)
class Target:
    """The rating that is asked for: the overall one, or a blend under someone's weights."""

    weights: tuple[float, ...] | None
    """One for each aspect; None asks for the overall rating."""
    blend: Blend
    mix: Mix

    @classmethod
    def of(cls, weights: Weights | None, blend: Blend, aspects: Sequence[str]) -> Target:
        if blend not in get_args(Blend):
            raise unknown("blend", blend, get_args(Blend))
        named = parse_weights(weights) if weights is not None else {}
        if not named:
            return cls(None, blend, (1.0,) + (0.0,) * len(aspects))
        if not aspects:
            raise InputError("Weights need aspect ratings, and this data has none.")
        for name in named:
            if name not in aspects:
                raise unknown("aspect", name, aspects)
        in_order = tuple(named.get(aspect, 1.0) for aspect in aspects)
        if not any(in_order):
            raise InputError("The weights are all zero: give at least one aspect a positive weight.")
        return cls(in_order, blend, coefficients(in_order, blend))

    def named(self, aspects: Sequence[str]) -> dict[str, float] | None:
        return dict(zip(aspects, self.weights, strict=True)) if self.weights else None


def coefficients(weights: Sequence[float], blend: Blend) -> Mix:
    """The one definition of the three blends, used by the SQL and the models alike."""
    total = sum(weights)
    overall = {"half": 0.5, "pooled": 2 / (2 + total), "aspects": 0.0}[blend]
    return (overall, *((1 - overall) * (weight / total) for weight in weights))


def parse_weights(weights: Weights) -> dict[str, float]:
    """Checked weights by lower-case aspect name, from a mapping or from "aroma=2,taste=2"."""
    parsed: dict[str, float] = {}
    for written, value in named_values(weights, "aroma=2,taste=2"):
        name = written.lower()
        if name in parsed:
            raise InputError(f"The weight for {name!r} is given twice.")
        if not 0 <= value <= 1e12:
            raise InputError(f"The weight for {name!r} is {value:g}; it must be from 0 to 1e12.")
        parsed[name] = value
    return parsed


def named_values(values: Mapping[str, Any] | str | list[str], example: str) -> list[tuple[str, float]]:
    """From a mapping, from "a=1,b=2", or from ["a=1", "b=2"], whose names may hold commas."""
    pairs: Sequence[tuple[object, str | float]]
    if isinstance(values, Mapping):
        pairs = list(values.items())
    else:
        entries = values.split(",") if isinstance(values, str) else values
        pairs = [entry.rpartition("=")[::2] for entry in map(str, entries) if entry.strip()]
    named = []
    for name, written in pairs:
        try:
            value = float(written)
        except TypeError, ValueError:
            value = math.nan
        if name == "" or not math.isfinite(value):
            entry = f"{name}={written}" if name != "" else str(written)
            raise InputError(f"Cannot read {entry!r}: write name=number, as in {example}.")
        named.append((str(name).strip(), value))
    return named


def describe_weights(weights: Mapping[str, float] | None, blend: str) -> str:
    if not weights:
        return "overall rating"
    return ",".join(f"{aspect}={weight:g}" for aspect, weight in weights.items()) + f" ({blend} blend)"


def mixed(columns: Floats, target: Target) -> Floats:
    """The weighted rating from rating columns on the last axis."""
    return columns @ np.asarray(target.mix, columns.dtype)
