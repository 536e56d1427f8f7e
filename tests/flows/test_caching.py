"""What reruns, and what makes a version."""

import shutil

import pytest

import tasteflow
from tasteflow.store.versions import Store
from tests.support import OVERALL, USER, checksums, computed

MODELS = ["mf", "item-adjusted"]


@pytest.fixture
def retrain(train, reviews, trained):
    """Trains in a copy of a store that already holds these models."""
    shutil.copytree(trained, ".tasteflow")
    run = lambda source=reviews, **settings: train(source, **{"models": MODELS} | settings)  # noqa: E731
    run()
    return run


def models_in(stages):
    return {stage.split(":")[1] for stage in stages if stage.startswith("fit:")}


def test_an_identical_run_computes_nothing_and_makes_no_version(retrain, reviews):
    store = Store(".tasteflow")
    before = store.version_ids(), store.history()
    summary = retrain()
    assert (computed(summary), summary["promoted"]) == (set(), True)
    assert (store.version_ids(), store.history()) == before

    # A version notes where its rows last came from. For a DataFrame, that is a new temporary file each time.
    reviews.to_parquet("r.parquet")
    retrain("r.parquet")
    manifests = store.manifests()
    assert (computed(retrain("r.parquet")), store.manifests()) == (set(), manifests)


def test_row_order_and_file_format_do_not_make_a_version(retrain, reviews):
    current = Store(".tasteflow").current()
    reviews.sample(frac=1, random_state=0).to_csv("shuffled.csv", index=False)
    summary = retrain("shuffled.csv")
    assert (summary["version"], models_in(computed(summary))) == (current, set())


def test_one_worker_on_shuffled_rows_gives_the_same_bytes(train, reviews, trained):
    summary = train(reviews.sample(frac=1, random_state=0), workers=1)
    assert summary["version"] == Store(trained).current()
    for stage in summary["stages"]:
        if stage["name"].startswith(("fit", "evaluate", "score")):
            assert checksums(".tasteflow", stage["name"]) == checksums(trained, stage["name"])


def test_a_setting_reruns_its_own_model_alone(retrain):
    stages = computed(retrain(model={"mf": {"epochs": 19}}))
    assert models_in(stages) == {"mf"}
    assert all(":mf" in stage or stage in ("score", "report") for stage in stages)


def test_trained_weights_recompute_similarities_but_not_factors(retrain):
    stages = computed(retrain(weights="aroma=3"))
    assert models_in(stages) == {"item-adjusted"}
    assert {"weigh", "evaluate:mf"} <= stages
    assert "split" not in stages


def test_a_changed_row_refits_and_a_changed_name_does_not(retrain, reviews):
    changed = reviews.copy()
    changed.loc[0, OVERALL] = 1.0 if changed.loc[0, OVERALL] > 1 else 2.0
    assert models_in(computed(retrain(changed))) == set(MODELS)
    summary = retrain(reviews.assign(beer_name=reviews["beer_name"] + " II"))
    assert models_in(computed(summary)) == set()
    assert tasteflow.Recommender.open().recommend(reviews[USER][0])["name"].str.endswith(" II").all()


def test_an_earlier_config_makes_its_version_current_again(retrain):
    first = Store(".tasteflow").current()
    assert retrain(n=5)["version"] != first
    assert retrain()["version"] == first == Store(".tasteflow").current()


def test_missing_and_damaged_artifacts_are_rebuilt(retrain, reviews):
    store = Store(".tasteflow")
    expected = tasteflow.Recommender.open().recommend(reviews[USER][0], model="mf")
    shutil.rmtree(store.artifact(store.manifest(), "split").path)
    (store.artifact(store.manifest(), "fit:mf:served").path / "item_factors.npy").write_bytes(b"junk")
    with pytest.raises(tasteflow.InputError, match="missing or damaged"):
        tasteflow.Recommender.open()
    assert computed(retrain()) == {"split", "fit:mf:served"}
    assert tasteflow.Recommender.open().recommend(reviews[USER][0], model="mf").equals(expected)
