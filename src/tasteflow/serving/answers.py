"""Answers as JSON. The command line's --json and the HTTP API give the same ones."""

from typing import Any, TypedDict

from tasteflow.data.feedback import Feedback
from tasteflow.data.weights import Blend
from tasteflow.serving.version import Choice, Version

Rows = list[dict[str, Any]]


class AnsweredBy(TypedDict):
    model: str
    rated_by: str | None
    version: str
    feedback: Feedback
    weights: dict[str, float] | None
    blend: Blend


class Recommendations(AnsweredBy):
    items: Rows


class LiveRecommendations(Recommendations):
    visitor: bool
    unknown_users: list[str]


class Predictions(AnsweredBy):
    ratings: Rows


class Similar(TypedDict):
    item: str
    model: str
    version: str
    items: Rows


def answered_by(version: Version, choice: Choice) -> AnsweredBy:
    return {
        "model": choice.model,
        "rated_by": version.rater_for(choice),
        "version": version.manifest.version,
        "feedback": version.manifest.feedback,
        "weights": choice.target.named(version.manifest.aspects),
        "blend": choice.target.blend,
    }
