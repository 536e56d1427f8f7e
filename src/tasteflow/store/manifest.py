"""A version is a manifest: what it is made of, and what was measured."""

from dataclasses import asdict, dataclass, fields
from typing import Any

from tasteflow.data.feedback import Feedback
from tasteflow.data.scale import Scale
from tasteflow.data.weights import Blend, Target
from tasteflow.errors import InputError
from tasteflow.models.registry import Entry, MissingFamily

FORMAT = 5
"""Earlier formats are read as they are. 1 to 3 pack nothing; 1 and 2 hold ratings alone, and earlier revisions."""

Metrics = dict[str, Any]


@dataclass(frozen=True)
class Manifest:
    version: str
    created: str
    flow_run: str | None
    config: dict[str, Any]
    data: dict[str, Any]
    """Counts of the rows, and what was understood of the source."""
    aspects: list[str]
    scales: list[Scale]
    """Of the overall rating, then of each aspect."""
    weights: dict[str, float] | None
    blend: Blend
    models: dict[str, Entry]
    artifacts: dict[str, str]
    """Each stage's folder under artifacts/."""
    metrics: dict[str, Metrics]
    """On the holdout."""
    validation: dict[str, Metrics]
    raters: list[str]
    """The models that predict ratings, best first."""
    rankers: list[str]
    """All the models, best first at making lists."""

    @property
    def columns(self) -> list[str]:
        return ["overall", *self.aspects]

    @property
    def feedback(self) -> Feedback:
        """What the source holds. Ratings may have events beside them."""
        feedback: Feedback = self.data.get("feedback", "ratings")
        return feedback

    @property
    def has_events(self) -> bool:
        return self.feedback == "events" or bool(self.data.get("events_file"))

    @property
    def holds_out_latest(self) -> bool:
        return self.split_by == "time" and not self.data["test"]

    @property
    def split_by(self) -> str:
        return str(self.data["split"].get("by", self.config["split"]["by"]))

    @property
    def baseline(self) -> str | None:
        """The simple list to set the others against. One that follows time is only a fair rival under such a split."""
        kinds = {name: entry.kind for name, entry in self.models.items() if entry.usable and entry.kind.baseline}
        return min(kinds, key=lambda name: kinds[name].needs_times != (self.split_by == "time"), default=None)

    @property
    def target(self) -> Target:
        return Target.of(self.weights, self.blend, self.aspects)

    @property
    def champions(self) -> dict[str, str | None]:
        return {"rater": next(iter(self.raters), None), "ranker": self.rankers[0]}

    @property
    def digest(self) -> str:
        """What decides this version's answers, for the keys of stages that query it."""
        return " ".join([self.version, *self.raters, *self.rankers])

    def require_families(self) -> None:
        for entry in self.models.values():
            if not entry.usable:
                raise MissingFamily(entry.family)

    def to_json(self) -> dict[str, Any]:
        models = {name: entry.to_json() for name, entry in self.models.items()}
        return {"format": FORMAT, **asdict(self), "models": models, "champions": self.champions}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Manifest:
        require_known_format(stored)
        values = {field.name: stored[field.name] for field in fields(cls)}
        values["scales"] = [Scale(**scale) for scale in stored["scales"]]
        values["models"] = {name: Entry.from_json(entry) for name, entry in stored["models"].items()}
        return cls(**values)


def require_known_format(stored: dict[str, Any]) -> None:
    if stored["format"] > FORMAT:
        raise InputError(
            f"This store has format {stored['format']}, and this tasteflow reads formats up to {FORMAT}. "
            "Upgrade tasteflow to use it."
        )
