"""One user's lists from every model, side by side."""

from collections import Counter
from typing import Any

from tasteflow.serving.query import Query
from tasteflow.serving.version import Version
from tasteflow.weights import Blend, Weights


def compare_lists(
    version: Version, user: object, n: int = 10, weights: Weights | None = None, blend: Blend | None = None
) -> dict[str, Any]:
    """With weights, only the models that can use them. `also_in` counts the other lists that hold an item."""
    version.users.find(user)
    target = version.choose_ranker(None, weights, blend).target
    lists = {
        name: Query([user], n, reasons=False).answer(version, version.choose_ranker(name, weights, blend))
        for name in version.manifest.rankers
        if not weights or version.can_answer(name, target)
    }
    listings = Counter(item for columns in lists.values() for item in columns["item"])
    return {
        "user": str(user),
        "version": version.manifest.version,
        "weights": target.named(version.manifest.aspects),
        "blend": target.blend,
        "lists": {
            name: [
                {"item": item, "name": label, "also_in": listings[item] - 1}
                for item, label in zip(columns["item"], columns["name"], strict=True)
            ]
            for name, columns in lists.items()
        },
    }
