import pandas as pd
import pytest

from tasteflow import InputError, InputWarning
from tests.support import write


@pytest.fixture
def export(recommender):
    def run(**options):
        recommender.export("lists.parquet", **options)
        return pd.read_parquet("lists.parquet")

    return run


def items_of(table, user):
    return table[table["user"] == user]["item"].tolist()


def test_each_user_gets_their_own_weights(export, recommender):
    preferences = write("p.csv", "user,Aroma,review_taste\ngenerated-9,4,\ngenerated-3,0,2\ngenerated-4,,\ngone,1,1\n")
    with pytest.warns(InputWarning, match="'gone'"):
        table = export(preferences=preferences, weights="palate=3")
    wanted = {
        "generated-9": "aroma=4",
        "generated-3": "aroma=0,taste=2",
        "generated-4": "palate=3",
        "generated-5": "palate=3",
    }
    for user, weights in wanted.items():
        assert items_of(table, user) == recommender.recommend(user, weights=weights)["item"].tolist()
    assert table["user"].is_monotonic_increasing
    assert table["rank"].tolist() == list(range(1, 11)) * 200


def test_what_is_left_out_stays_out_and_lists_stay_full(export, beers):
    usual = export()
    pairs = usual[usual["rank"] <= 2][["user", "item"]]
    available = write("stock.txt", "\n".join(beers.index[:120]))
    table = export(only=available, leave_out_pairs=pairs, leave_out_users=["generated-3"], visitors="*", reasons=True)
    assert set(table["item"]) <= set(beers.index[:120])
    assert beers.index[0] in set(table["item"]) | set(export(only=available, n=150)["item"])
    assert table.merge(pairs).empty
    assert set(table["user"]) == set(usual["user"]) - {"generated-3"} | {"*"}
    assert (table.groupby("user").size() == 10).all()
    assert table[table["user"] == "*"]["reason"].str.startswith("fallback").all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"preferences": pd.DataFrame({"user": ["generated-3"], "arome": [2]})}, "Nearest: 'aroma'"),
        ({"preferences": pd.DataFrame({"user": ["generated-3"], "aroma": [-2]})}, "preferences of 'generated-3'"),
        ({"preferences": pd.DataFrame({"user": ["generated-3"] * 2, "aroma": [2, 3]})}, "two different sets"),
        ({"preferences": pd.DataFrame({"user": ["generated-3"], "aroma": [2]}), "model": "ease"}, "cannot use weights"),
        ({"visitors": "generated-3"}, "is a real user"),
    ],
)
def test_mistakes_are_named(export, options, message):
    with pytest.raises(InputError, match=message):
        export(**options)
