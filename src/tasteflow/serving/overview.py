"""What a page needs to know of a version, and of a person, to offer the right controls."""

from collections import Counter
from dataclasses import asdict
from typing import Any

import numpy as np

from tasteflow.serving.catalogue import UNKNOWN
from tasteflow.serving.drivers import drivers
from tasteflow.serving.filters import values_of
from tasteflow.serving.search import describe_items
from tasteflow.serving.site import Site
from tasteflow.serving.version import Version
from tasteflow.text import as_number

_COMMON_VALUES = 300
_FAVOURITES = 5


def overview(site: Site) -> dict[str, Any]:
    version, manifest = site.version, site.version.manifest
    usable = {name: manifest.models[name] for name in manifest.rankers if manifest.models[name].usable}
    return {
        "version": manifest.version,
        "created": manifest.created,
        "feedback": manifest.feedback,
        "users": len(version.users),
        "items": len(version.items),
        "aspects": manifest.aspects,
        "scale": asdict(manifest.scales[0]),
        "model": site.rules.choice.model,
        "models": {
            name: {"takes_weights": entry.settings.takes_weights, "by_rating": version.lists_by_rating(name)}
            for name, entry in usable.items()
        },
        "attributes": version.cached(_attributes),
    }


def profile(site: Site, user: str | None) -> dict[str, Any]:
    """Someone who is unknown, or whom the rules leave out, has no history here."""
    version = site.version
    dense = UNKNOWN if user is None else version.users.get(user)
    known = dense != UNKNOWN and not site.rules.hidden[dense]
    own = version.rated.take(np.array([dense if known else UNKNOWN]))
    best = np.lexsort((-np.nan_to_num(own.known_times), -own.ratings[:, 0]))[:_FAVOURITES]
    ratings = np.where(own.is_event[best], None, version.manifest.scales[0].report(own.ratings[best, 0]).round(2))  # type: ignore[call-overload]
    favourites = zip(describe_items(version, own.items[best]), ratings.tolist(), strict=True)
    has_aspects = bool(version.manifest.aspects)
    return {
        "version": version.manifest.version,
        "known": bool(known),
        "count": len(own.items),
        "favourites": [item | {"rating": rating} for item, rating in favourites],
        "drivers": drivers(version, dense) if known and has_aspects else None,
        "usual_drivers": drivers(version) if has_aspects else None,
    }


def _attributes(version: Version) -> dict[str, dict[str, Any]]:
    described = {}
    for name in version.items.attributes:
        cells, parts = values_of(version.items, name)
        counts = Counter(part for cell in cells if cell is not None for part in parts[cell] if part)
        numeric = bool(counts) and not any(np.isnan(as_number(value)) for value in counts)
        common = [] if numeric else sorted(value for value, _ in counts.most_common(_COMMON_VALUES))
        described[name] = {"numeric": numeric, "values": common}
    return described
