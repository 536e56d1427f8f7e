"""What people liked next: past retrains, replayed. `make accuracy` prints this with its other tables.

It trains and queries as a user would, and has an nDCG of its own, so that it checks `tasteflow backtest` too.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

import tasteflow
from benchmarks import accuracy_peers as peers
from benchmarks.common import print_markdown, real_data

DAY, PERIODS = 86_400, 4
COLUMNS = ["user", "item", "rating", "time"]
_DISCOUNTS = 1 / np.log2(np.arange(2, 12))

Lists = Mapping[str, list[str]]


def movietweetings() -> pd.DataFrame:
    file = real_data() / "movietweetings/ratings.dat"
    return pd.read_csv(file, sep="::", engine="python", names=COLUMNS, dtype={"user": str, "item": str})


def movielens() -> pd.DataFrame:
    file = real_data() / "ml-latest-small/ratings.csv"
    return pd.read_csv(file, header=0, names=COLUMNS, dtype={"user": str, "item": str})


def first_beers() -> pd.DataFrame:
    rows = pd.read_csv(real_data() / "beeradvocate/original-columns.csv", dtype={"beer_beerid": str})
    rows = rows[["review_profilename", "beer_beerid", "review_overall", "review_time"]].set_axis(COLUMNS, axis=1)
    return rows.dropna().sort_values("time").drop_duplicates(["user", "item"], keep="last")


# Each with the days in a period, and the least rating that is in the top quarter of its scale.
DATA_SETS = {
    "MovieTweetings": (movietweetings, 7, 8),
    "ml-latest-small": (movielens, 365, 4),
    "BeerAdvocate's first rows": (first_beers, 90, 4),
}


def ndcg(listed: list[str], liked: set[str]) -> float:
    return _DISCOUNTS[: len(listed)] @ [item in liked for item in listed] / _DISCOUNTS[: len(liked)].sum()


def one_order(items: Iterable[str], known: pd.DataFrame, users: pd.Index) -> Lists:
    order, rated = list(items), known.groupby("user")["item"].agg(set)
    return {user: [item for item in order if item not in rated.get(user, ())][:10] for user in users}


def peers_lists(known: pd.DataFrame, users: pd.Index, days: int) -> dict[str, Lists]:
    """ALS has no list for a visitor, who gets the most rated items."""
    recent = known[known["time"] > known["time"].max() - days * DAY]
    ever, lately = (one_order(rows["item"].value_counts().index[:3000], known, users) for rows in (known, recent))
    (rows, user_ids), (columns, item_ids) = pd.factorize(known["user"]), pd.factorize(known["item"])
    rated = peers.who_rated_what(pd.DataFrame({"user": rows, "item": columns}), (len(user_ids), len(item_ids)))
    returning = users.intersection(user_ids)
    found = peers.als_lists(rated, user_ids.get_indexer(returning), peers.ALS_SETTINGS[-1])
    als = dict(zip(returning, item_ids.to_numpy()[found].tolist(), strict=True))
    return {f"Most rated in the last {days} days": lately, "Most rated ever": ever, "implicit ALS": {**ever, **als}}


def replay(name: str, folder: Path) -> None:
    read, days, least_liked = DATA_SETS[name]
    ratings, rows, reported = read(), [], []
    for back in range(PERIODS, 0, -1):
        cut = ratings["time"].max() - back * days * DAY
        known, later = ratings[ratings["time"] <= cut], ratings[ratings["time"].between(cut, cut + days * DAY, "right")]
        liked = later[later["rating"] >= least_liked].groupby("user")["item"].agg(set)
        summary = tasteflow.train(known, folder / str(back), quiet=True)
        reported.append(summary["metrics"][summary["champions"]["ranker"]]["ndcg"])
        recommender, lists = tasteflow.Recommender.open(folder / str(back)), {}
        for system, model in (("tasteflow's default", None), ("`trending`", "trending")):
            listed = recommender.recommend(liked.index, model=model, new=True, reasons=False)
            lists[system] = listed.groupby("user")["item"].agg(list)
        lists |= peers_lists(known, liked.index, days)
        returning = set(known["user"])
        rows += [
            {"returning": user in returning, **{system: ndcg(each[user], items) for system, each in lists.items()}}
            for user, items in liked.items()
        ]
    results = pd.DataFrame(rows)
    returning, visitors = (results[results["returning"] == side].drop(columns="returning") for side in (True, False))
    table = []
    for system in returning:
        lead = returning.iloc[:, 0] - returning[system]
        table.append(
            {
                "System": system,
                "Returning users": float(returning[system].mean()),
                "The default's lead": f"{lead.mean():+.4f} ± {1.96 * lead.sem():.4f}" if lead.any() else None,
                "Visitors": float(visitors[system].mean()),
            }
        )
    title = f"{name}: {PERIODS} periods of {days} days, {len(returning):,} returning users, {len(visitors):,} visitors"
    print_markdown(title, table)
    replayed = tasteflow.backtest(ratings, folder / "backtest", every=f"{days}d", models="hybrid", quiet=True)
    brought, backtested = table[0]["Returning users"], replayed["metrics"]["hybrid"]["ndcg"]
    print(
        f"\n`train` reported {np.mean(reported):.4f}, which is {np.mean(reported) / brought:.2f} times what the next "
        f"period brought. `backtest` gives {backtested:.4f} for `hybrid`."
    )
