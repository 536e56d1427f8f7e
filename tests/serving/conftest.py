import pytest

from tasteflow import Recommender


@pytest.fixture(scope="module")
def recommender(trained):
    return Recommender.open(trained)


@pytest.fixture(scope="module")
def beers(reviews):
    return (
        reviews.assign(item=reviews["beer_beerid"].astype(str))
        .groupby("item")
        .agg(
            style=("beer_style", "first"),
            abv=("beer_abv", "first"),
            name=("beer_name", "first"),
            count=("item", "size"),
        )
    )
