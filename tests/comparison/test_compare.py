from pathlib import Path

import numpy as np
import pytest

import tasteflow
from tasteflow.comparison.versions import VersionPair
from tasteflow.store.versions import Store
from tests.support import OVERALL


def verdicts(comparison, metric):
    return {each["model"]: each["verdict"] for each in comparison["differences"] if each["metric"] == metric}


def test_models_are_set_against_each_other(trained):
    comparison = tasteflow.compare(trained, against="bias")
    assert verdicts(comparison, "rmse")["bayes-mf"] == verdicts(comparison, "ndcg")["hybrid"] == "better"
    assert "popular" not in verdicts(comparison, "rmse")
    models = comparison["models"]
    assert models["popular"]["popularity"] > 1 > models["bias"]["popularity"]
    assert models["hybrid"]["coverage"] > models["popular"]["coverage"]
    low, high = sorted(models["mf"][group]["rmse"] for group in ("light", "heavy"))
    assert low < models["mf"]["rmse"] < high
    assert comparison["overlap"]["hybrid"]["ease"] > comparison["overlap"]["hybrid"]["bias"]


def test_a_users_lists_stand_side_by_side(trained):
    lists = tasteflow.compare(trained, user="generated-3", weights="aroma=2")["lists"]
    assert "popular" not in lists
    items = {name: [entry["item"] for entry in entries] for name, entries in lists.items()}
    assert (
        items["mf"]
        == tasteflow.Recommender.open(trained).recommend("generated-3", 10, "aroma=2", "mf")["item"].tolist()
    )
    for entry in lists["mf"]:
        assert entry["also_in"] == sum(entry["item"] in each for each in items.values()) - 1


def test_versions_are_measured_on_the_same_ratings(train, reviews):
    settings = {"models": "item-adjusted,ease", "split": {"by": "hash"}}
    half, full = train(reviews[:2500], **settings), train(reviews, **settings)
    comparison = tasteflow.compare(versions=[half["version"], full["version"]])
    assert verdicts(comparison, "rmse") == {"item-adjusted": "better"}
    assert 0.9 * half["data"]["split"]["holdout"] < comparison["pairs"] <= half["data"]["split"]["holdout"]
    assert 0.1 < comparison["lists_changed"] < 1

    itself = tasteflow.compare(versions=f"{full['version']},{full['version']}")
    assert itself["lists_changed"] == 0
    for each in itself["differences"]:
        assert (
            each["value"] == each["against"] == pytest.approx(full["metrics"][each["model"]][each["metric"]], rel=1e-5)
        )


def test_versions_far_apart_in_time_are_measured_on_the_later_holdout(train, reviews):
    half, full = (train(rows, models="item-adjusted") for rows in (reviews[:2500], reviews))
    comparison = tasteflow.compare(versions=[half["version"], full["version"]])
    assert verdicts(comparison, "rmse") == {"item-adjusted": "better"}
    assert 0.9 * full["data"]["split"]["holdout"] < comparison["pairs"] <= full["data"]["split"]["holdout"]


def test_a_comparison_leaves_out_pairs_that_were_trained_on_or_corrected(train, reviews):
    store = Store(".tasteflow")
    corrected = reviews.assign(**{OVERALL: reviews[OVERALL].mask(reviews.index % 10 == 0, 6 - reviews[OVERALL])})
    old, *others = (
        store.manifest(train(data, models="bias", split={"holdout": holdout})["version"])
        for data, holdout in ((reviews, 0.2), (reviews, 0.1), (corrected, 0.2))
    )
    assert VersionPair(store, old, others[0]).pairs == others[0].data["split"]["holdout"]
    assert np.isclose(VersionPair(store, old, others[1]).pairs / old.data["split"]["holdout"], 0.91, atol=0.03)


def test_the_flow_shows_its_tables_in_prefect(trained, prefect_server):
    from prefect.artifacts import Artifact

    from tasteflow.flows.compare import compare

    assert compare(store=str(trained))["version"] == Store(trained).current()
    assert "item-adjusted" in Artifact.get("comparison").data


def test_the_report_shows_markup_as_text_in_a_browser(train, reviews, browser):
    markup = "<img src=x onerror=ran=1>"
    summary = train(reviews.assign(beer_name=markup), models="mf,popular")

    def look(page):
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(Path(summary["report"]).as_uri())
        return page.inner_text("body"), page.locator("img").count(), page.get_by_role("img").count(), len(requests)

    text, images, charts, requests = browser(look)
    assert markup in text
    assert (images, charts, requests) == (0, 5, 1)
