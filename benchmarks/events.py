"""Purchases, new items, and ratings with events beside them. `make accuracy` prints these with its other tables.

Each trains and queries as a user would, and is scored by the nDCG in next_period.py, not by the product's.
"""

import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix
from sklearn.feature_extraction.text import TfidfTransformer

import tasteflow
from benchmarks import accuracy_peers as peers
from benchmarks.common import print_markdown, real_data
from benchmarks.next_period import PERIODS, Lists, movielens, ndcg, one_order

DEFAULT = "tasteflow's default"
ALS_SETTINGS = [
    {"factors": factors, "regularization": penalty, "alpha": alpha}
    for factors in (32, 128)
    for penalty, alpha in ((10.0, 1.0), (100.0, 10.0), (100.0, 40.0))
]
EASE_PENALTIES = (30, 300, 3000)


def listed_by(store: Path, users: pd.Index, **options) -> Lists:
    listed = tasteflow.Recommender.open(store).recommend(users, reasons=False, **options)
    return listed.groupby("user")["item"].agg(list)


def peers_lists(known: pd.DataFrame, users: pd.Index, recent: pd.DataFrame) -> dict[str, Lists]:
    """With every setting that is tried. After the comma, a name has the setting."""
    pairs = known[["user", "item"]].drop_duplicates()
    (rows, user_ids), (columns, item_ids) = pd.factorize(pairs["user"]), pd.factorize(pairs["item"])
    had = peers.who_rated_what(pd.DataFrame({"user": rows, "item": columns}), (len(user_ids), len(item_ids)))
    asked = user_ids.get_indexer(users)
    found = {
        "implicit ALS, {factors} factors, λ = {regularization:g}, α = {alpha:g}".format(**settings): peers.als_lists(  # noqa: RUF001
            had, asked, settings
        )
        for settings in ALS_SETTINGS
    }
    found |= {f"EASE, λ = {penalty:,}": peers.ease_lists(had, asked, penalty) for penalty in EASE_PENALTIES}
    lists = {name: dict(zip(users, item_ids.to_numpy()[each].tolist(), strict=True)) for name, each in found.items()}
    return lists | {"Most bought lately": one_order(recent["item"].value_counts().index[:3000], known, users)}


def scores(lists: dict[str, Lists], liked: pd.Series) -> pd.DataFrame:
    return pd.DataFrame(
        {name: [ndcg(each[user], items) for user, items in liked.items()] for name, each in lists.items()}
    )


def show(title: str, results: pd.DataFrame) -> None:
    """Each peer has the setting that does best on these very users, which favours it."""
    means = results.mean()
    table = []
    for system in means.groupby(means.index.str.split(",").str[0], sort=False).idxmax():
        lead = results.iloc[:, 0] - results[system]
        margin = f"{lead.mean():+.4f} ± {1.96 * lead.sem():.4f}" if lead.any() else None
        table.append({"System": system, "nDCG@10": float(means[system]), "The first row's lead": margin})
    print_markdown(f"{title}, {len(results):,} users", table)


def online_retail(folder: Path) -> None:
    rows = pd.read_csv(real_data() / "online-retail/invoices.csv.gz", parse_dates=["InvoiceDate"])
    bought = rows[rows["CustomerID"].notna() & (rows["Quantity"] > 0)]
    bought = bought.assign(user=bought["CustomerID"].astype(int).astype(str), item=bought["StockCode"])
    week, times, results, again = pd.Timedelta(days=7), bought["InvoiceDate"], [], []
    for back in range(PERIODS, 0, -1):
        cut, store = times.max() - back * week, folder / str(back)
        known, later = bought[times <= cut], bought[times.between(cut, cut + week, "right")]
        had, wanted = (
            each.groupby("user")["item"].agg(set) for each in (known, later[later["user"].isin(known["user"])])
        )
        new = (wanted - had[wanted.index]).loc[lambda items: items.map(len) > 0]
        tasteflow.train(rows[rows["InvoiceDate"] <= cut], store, feedback="events", count_col="Quantity", quiet=True)
        lists = {DEFAULT: listed_by(store, new.index), "`trending`": listed_by(store, new.index, model="trending")}
        results.append(scores(lists | peers_lists(known, new.index, known[known["InvoiceDate"] > cut - week]), new))

        faded = known.assign(weight=0.5 ** ((cut - known["InvoiceDate"]) / (13 * week)))
        usual = faded.groupby(["user", "item"])["weight"].sum().sort_values(ascending=False).reset_index()
        own = usual.groupby("user").head(10).groupby("user")["item"].agg(list)
        lists = {"`--repeats`": listed_by(store, wanted.index, repeats=True), "What each bought most lately": own}
        again.append(scores(lists, wanted))
    show(f"Online Retail: items new to the customer, in each of the last {PERIODS} weeks", pd.concat(results))
    show("Online Retail: all that they bought", pd.concat(again))


def amazon_beauty(folder: Path) -> None:
    source = real_data() / "amazon-beauty"
    known, test, items = (pd.read_csv(source / name, dtype=str) for name in ("train.csv.gz", "test.csv", "items.csv"))
    liked, started = test.groupby("user")["item"].agg(set), time.perf_counter()
    tasteflow.train(source / "train.csv.gz", folder / "all", items=source / "items.csv", quiet=True)
    seconds, recent = time.perf_counter() - started, known[known["date"] == known["date"].max()]
    tasteflow.train(source / "train.csv.gz", folder / "bare", quiet=True)
    lists = {
        DEFAULT: listed_by(folder / "all", liked.index),
        "Without items.csv": listed_by(folder / "bare", liked.index),
    }
    show("Amazon Beauty: the next item", scores(lists | peers_lists(known, liked.index, recent), liked))
    tested = tasteflow.train(known, folder / "test", items=items, test=test, models="hybrid", quiet=True)
    print(
        f"\n`train` took {seconds:.0f} s, with a Prefect server running. With `--test test.csv`, it learns its blend "
        f"from the second-last items and not the third-last, and reports {tested['metrics']['hybrid']['ndcg']:.4f}."
    )

    is_new = np.random.default_rng(0).random(len(items)) < 0.1
    new = items["item"][is_new]
    known = known[~known["item"].isin(new)]
    liked = test[test["item"].isin(new) & test["user"].isin(known["user"])].groupby("user")["item"].agg(set)
    tasteflow.train(known, folder / "new", items=items, quiet=True)
    lists = {DEFAULT: listed_by(folder / "new", liked.index, only=new)}
    theirs, tags = known[known["user"].isin(liked.index)], csr_matrix(items["tags"].str.get_dummies())
    pairs = {
        "user": liked.index.get_indexer(theirs["user"]),
        "item": pd.Index(items["item"]).get_indexer(theirs["item"]),
    }
    had = peers.who_rated_what(pd.DataFrame(pairs), (len(liked), len(items)))
    for name, use_idf in (("Cosine of the tags", False), ("Cosine of their TF-IDF", True)):
        vectors = TfidfTransformer(use_idf=use_idf).fit_transform(tags)
        best = np.argsort(-(had @ vectors @ vectors[is_new].T).toarray(), kind="stable")[:, :10]
        lists[name] = dict(zip(liked.index, new.to_numpy()[best].tolist(), strict=True))
    show(f"Amazon Beauty: lists of {len(new):,} items whose events were removed", scores(lists, liked))


def ratings_with_events(folder: Path) -> None:
    """A fifth of the ratings are held out. Half of each user's others are given as events, or not at all."""
    ratings = movielens().drop(columns="time").sample(frac=1, random_state=0)
    test, known = ratings[: len(ratings) // 5], ratings[len(ratings) // 5 :]
    is_event = known.groupby("user").cumcount() % 2 == 1
    liked, events = test[test["rating"] >= 4].groupby("user")["item"].agg(set), known[is_event][["user", "item"]]
    tasteflow.train(known[~is_event], folder / "with", events=events, quiet=True)
    tasteflow.train(known[~is_event], folder / "without", quiet=True)
    had, longer = events.groupby("user")["item"].agg(set), listed_by(folder / "without", liked.index, n=300)
    lists = {
        "With the events": listed_by(folder / "with", liked.index),
        "Without them": listed_by(folder / "without", liked.index),
        "Without them but for keeping their items out of the lists": {
            user: [item for item in listed if item not in had[user]][:10] for user, listed in longer.items()
        },
    }
    show("ml-latest-small: half of each user's ratings as events", scores(lists, liked))


def check(folder: Path) -> None:
    for table in (online_retail, amazon_beauty, ratings_with_events):
        table(folder / table.__name__)
