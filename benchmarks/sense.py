"""Whether the default lists make sense to their reader. `make accuracy` prints this with its other tables."""

from pathlib import Path

import numpy as np
import pandas as pd

import tasteflow
from benchmarks.common import print_markdown
from benchmarks.next_period import DAY, movielens, movietweetings

_ACCOUNTS = 200
_PUSHED_RANKS = (15, 30, 100, 1000)
"""Among the last week's most rated items."""


def shared_by_opposite_ratings(recommender: tasteflow.Recommender, ratings: pd.DataFrame) -> float:
    def listed(item: str, rating: float) -> set[str]:
        return set(recommender.recommend(ratings={item: rating}, reasons=False)["item"])

    low, high, items = ratings["rating"].min(), ratings["rating"].max(), ratings["item"].value_counts().index[:200]
    return float(np.mean([len(listed(item, low) & listed(item, high)) for item in items]))


def citing_a_dislike(recommender: tasteflow.Recommender, ratings: pd.DataFrame) -> float:
    middle = (ratings["rating"].min() + ratings["rating"].max()) / 2
    cited = recommender.recommend(ratings["user"].unique())["reason_items"]
    return float(np.mean([any(each["rating"] <= middle for each in items) for items in cited]))


def most_pushed(recommender: tasteflow.Recommender, ratings: pd.DataFrame, folder: Path) -> float:
    """The largest share of lists that an item enters when new accounts each give it the top rating, just now."""
    now, users = ratings["time"].max(), ratings["user"].unique()
    order = ratings[ratings["time"] > now - 7 * DAY]["item"].value_counts().index
    before, shares = recommender.recommend(users, reasons=False), []
    for item in order[[min(rank, len(order) - 1) for rank in _PUSHED_RANKS]].unique():
        accounts = [f"new-{number}" for number in range(_ACCOUNTS)]
        fakes = pd.DataFrame({"user": accounts, "item": item, "rating": ratings["rating"].max(), "time": now})
        tasteflow.train(pd.concat([ratings, fakes]), folder / item, models="hybrid", quiet=True)
        after = tasteflow.Recommender.open(folder / item).recommend(users, reasons=False)
        had, has = (set(lists["user"][lists["item"] == item]) for lists in (before, after))
        shares.append(len(has - had) / len(users))
    return max(shares)


def check(folder: Path) -> None:
    rows = []
    for name, ratings in {"ml-latest-small": movielens(), "MovieTweetings": movietweetings()}.items():
        tasteflow.train(ratings, folder / name / "store", quiet=True)
        recommender = tasteflow.Recommender.open(folder / name / "store")
        rows.append(
            {
                "Data": name,
                "Items shared by opposite ratings": f"{shared_by_opposite_ratings(recommender, ratings):.1f}",
                "Reasons that cite a dislike": f"{citing_a_dislike(recommender, ratings):.1%}",
                "Lists that new accounts got an item into": f"{most_pushed(recommender, ratings, folder / name):.1%}",
            }
        )
    print_markdown("Dislikes and fake accounts", rows)
