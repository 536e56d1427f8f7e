"""Generated beer-like reviews with planted tastes and long-tailed counts, for demos and benchmarks.

Every user's and beer's name says that it is generated.
"""

from typing import TYPE_CHECKING

import numpy as np

from tasteflow.errors import InputError
from tasteflow.kernels.arrays import Floats, Ints

if TYPE_CHECKING:
    import pandas as pd

FULL_SHAPE = {"reviews": 1_586_614, "users": 33_387, "items": 66_055}
"""That of the public BeerAdvocate data."""

_ASPECTS = ("aroma", "appearance", "palate", "taste")
_SHARES_OF_OVERALL = np.array([0.15, 0.1, 0.25, 0.5], np.float32)
_STYLES = np.array(
    [
        "IPA",
        "Stout",
        "Porter",
        "Pilsner",
        "Saison",
        "Dubbel",
        "Tripel",
        "Gose",
        "Bock",
        "Weizen",
        "Mild",
        "Lambic",
    ]
)
_TASTES = 4
_FIRST_DAY, _SPAN = 1_262_304_000, 10 * 365 * 86_400


def generate(reviews: int = 60_000, users: int = 2_000, items: int = 1_500, seed: int = 0) -> "pd.DataFrame":
    """Exactly that many reviews, users and items, no pair twice, in BeerAdvocate's columns and by time."""
    import pandas as pd

    if not 2 <= min(users, items) <= max(users, items) <= reviews <= users * (items // 2):
        raise InputError(
            f"Cannot generate {reviews:,} reviews by {users:,} users of {items:,} items: everyone needs "
            "one review, and at most half of the pairs can have one."
        )
    random = np.random.default_rng(seed)
    styles = random.integers(len(_STYLES), size=items)
    favourites = random.integers(len(_STYLES), size=(users, 2))
    appeal = np.minimum(random.normal(size=items), 3.3)
    user, item = _who_tried_what(random, reviews, styles, favourites, appeal)
    times = np.sort(random.integers(_FIRST_DAY, _FIRST_DAY + _SPAN, reviews))
    names = [f"Generated {style} {number}" for number, style in enumerate(_STYLES[styles], 1)]
    return pd.DataFrame(
        {
            "review_profilename": pd.Index([f"generated-{number}" for number in range(1, users + 1)])[user],
            "beer_beerid": item + 1,
            "beer_name": pd.Index(names)[item],
            "beer_style": pd.Index(_STYLES)[styles[item]],
            "beer_abv": np.round(4 + styles / 3 + random.gamma(2, 0.5, items), 1)[item],
            "review_time": times,
            **_ratings(random, user, item, styles, favourites, appeal),
        }
    )


def _who_tried_what(
    random: np.random.Generator, reviews: int, styles: Ints, favourites: Ints, appeal: Floats
) -> tuple[Ints, Ints]:
    """Half of a user's beers come from their two favourite styles; all lean to the popular ones."""
    n_users, n_items = len(favourites), len(styles)
    wanted = _long_tail(random, reviews, n_users, most=n_items // 2)
    # Every item gets one review from a random place in someone's quota.
    first = random.choice(np.repeat(np.arange(n_users), wanted), n_items, replace=False)
    pairs = np.sort(first * n_items + np.arange(n_items))
    by_style = np.argsort(styles, kind="stable")
    style_starts = np.searchsorted(styles[by_style], np.arange(len(_STYLES) + 1))
    skew = 2.8
    while len(pairs) < reviews:
        user = np.repeat(np.arange(n_users), wanted - np.bincount(pairs // n_items, minlength=n_users))
        cumulative = np.append(0, np.cumsum(np.exp(skew * appeal[by_style])))
        style = favourites[user, random.integers(2, size=len(user))]
        loyal = random.random(len(user)) < 0.5
        low = np.where(loyal, cumulative[style_starts[style]], 0)
        high = np.where(loyal, cumulative[style_starts[style + 1]], cumulative[-1])
        place = np.searchsorted(cumulative, random.uniform(low, high), side="right").clip(1, n_items) - 1
        drawn = np.unique(user * n_items + by_style[place])
        drawn = drawn[pairs[np.searchsorted(pairs, drawn).clip(max=len(pairs) - 1)] != drawn]
        pairs = np.sort(np.concatenate([pairs, drawn]), kind="stable")
        skew *= 0.95  # heavy users run out of popular beers
    pairs = random.permutation(pairs)
    return pairs // n_items, pairs % n_items


def _long_tail(random: np.random.Generator, total: int, size: int, most: int) -> Ints:
    """`size` counts from 1 to `most` that add up to `total`."""
    weights = np.exp(2.35 * np.minimum(random.normal(size=size), 3.0))
    counts = np.ones(size, np.int64)
    while left := total - counts.sum():
        weights[counts >= most] = 0
        counts = np.minimum(counts + random.multinomial(left, weights / weights.sum()), most)
    return counts


def _ratings(
    random: np.random.Generator, user: Ints, item: Ints, styles: Ints, favourites: Ints, appeal: Floats
) -> dict[str, Floats]:
    def normal(spread: float, *shape: int) -> Floats:
        return spread * random.standard_normal(shape, np.float32)

    style_traits = normal(0.4, len(_STYLES), _TASTES)
    traits = style_traits[styles] + normal(0.25, len(styles), _TASTES)
    tastes = 0.3 * style_traits[favourites].sum(axis=1) + normal(0.25, len(favourites), _TASTES)
    quality = 0.08 * appeal + normal(0.3, len(styles))
    shared = 3.6 + normal(0.2, len(favourites))[user] + quality[item] + normal(0.3, len(user))
    shared += np.einsum("rk,rk->r", tastes[user], traits[item])
    aspects = shared[:, None] + normal(0.2, len(styles), len(_ASPECTS))[item] + normal(0.3, len(user), len(_ASPECTS))
    columns = {"overall": aspects @ _SHARES_OF_OVERALL + normal(0.25, len(user))}
    columns.update(zip(_ASPECTS, aspects.T, strict=True))
    return {f"review_{name}": (np.round(2 * values) / 2).clip(1, 5) for name, values in columns.items()}
