"""One user's lists from every model, side by side."""

from collections import Counter
from dataclasses import replace
from typing import Any

from tasteflow.config.options import RecommendOptions
from tasteflow.serving.lists import recommend
from tasteflow.serving.version import Version


def compare_lists(version: Version, user: object, options: RecommendOptions) -> dict[str, Any]:
    """With weights, only the models that can use them. `also_in` counts the other lists that hold an item."""
    target = version.choose_ranker(options.model, options.weights, options.blend).target
    lists = {
        name: recommend(version, [user], replace(options, model=name), reasons=False)[1]
        for name in version.manifest.rankers
        if (not options.weights or version.can_answer(name, target)) and options.model in (None, name)
    }
    listings = Counter(item for columns in lists.values() for item in columns["item"])
    return {
        "user": str(user),
        "version": version.manifest.version,
        "weights": target.named(version.manifest.aspects),
        "blend": target.blend,
        "of": version.manifest.data["split"].get("of", "ratings"),
        "by_rating": [name for name in lists if version.lists_by_rating(name)],
        "lists": {
            name: [
                {"item": item, "name": label, "also_in": listings[item] - 1}
                for item, label in zip(columns["item"], columns["name"], strict=True)
            ]
            for name, columns in lists.items()
        },
    }
