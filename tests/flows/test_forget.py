import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tasteflow
from tasteflow import InputError, Recommender
from tasteflow.serving.version import Version
from tasteflow.store.versions import Store
from tests.support import ITEM, OVERALL, USER, run_command, write

ANN, ODD_RATING = "m-ann", 3.14159
"""Her ID sorts between others', so that erasing her renumbers some."""


@pytest.fixture(scope="module")
def rows(reviews):
    users = reviews[USER].replace("generated-3", ANN).str.replace("generated-1", "z")
    return reviews.assign(**{USER: users, OVERALL: reviews[OVERALL].mask(users == ANN, ODD_RATING)})


def save(rows):
    rows.to_csv("r.csv", index=False)
    with Path("r.csv").open("a") as file:
        file.write(f"{ANN},a ragged row\n")
    rows[rows[USER] == ANN][:1].assign(**{OVERALL: "bad"}).to_csv("r.csv", mode="a", header=False, index=False)


@pytest.fixture(scope="module")
def template(train, rows, tmp_path_factory):
    """Three versions: the anchor, the rollback target and the current one."""
    folder = tmp_path_factory.mktemp("site")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for count in (5_800, 5_900, 6_000):
            save(rows[:count])
            train("r.csv", models="hybrid,mf,item-adjusted,mf-textbook")
        Path("the report.html").write_text(Path(tasteflow.compare()["report"]).read_text())
    return folder


@pytest.fixture
def site(template):
    shutil.copytree(template, ".", dirs_exist_ok=True)
    write("tasteflow.toml", '[publish]\nto = "lists.parquet"')
    return Store(".tasteflow")


def files_holding(store, user, rating=None):
    """Parquet is compressed and arrays are binary, so each is read as what it is."""

    def holds(file):
        if file.suffix == ".parquet":
            return (pd.read_parquet(file).astype(str) == user).any(axis=None)
        if file.suffix == ".npy":
            return rating is not None and file.stem == "ratings" and (np.load(file) == np.float32(rating)).any()
        return user.encode() in file.read_bytes()

    return {file.name for file in Path(store).rglob("*") if file.is_file() and holds(file)}


def everyones_lists(store):
    lists = {}
    for version in store.version_ids():
        recommender = Recommender.open(store.root, version)
        for model in recommender.models:
            recommender.export("all.parquet", model=model)
            lists[version, model] = pd.read_parquet("all.parquet")
    return pd.concat(lists).droplevel(2)


def test_nothing_of_them_is_left_and_nobody_elses_answers_change(site):
    tasteflow.promote(site.current())
    run_command("promote", site.current(), "--reason", f"as {ANN} asked")
    before, open_already = everyones_lists(site), Recommender.open()
    assert {"rejects.csv", "ratings.npy", "users.json", "current.json"} <= files_holding(site.root, ANN, ODD_RATING)

    result = run_command("forget", ANN)
    assert (result.returncode, "Forgot 1 user" in result.stdout) == (0, True)
    assert files_holding(site.root, ANN, ODD_RATING) == set()
    assert ANN not in set(pd.read_parquet("lists.parquet")["user"])
    pd.testing.assert_frame_equal(everyones_lists(site), before[before["user"] != ANN], atol=1e-5)
    with pytest.raises(InputError, match="Unknown user"):
        open_already.recommend(ANN)

    old, _, new = (manifest.version for manifest in site.manifests())
    assert tasteflow.compare(versions=[old, new])["pairs"] > 900
    assert Path(tasteflow.compare()["report"]).is_file()
    assert tasteflow.rollback()["published"]["rows"] == 199 * 10


def test_the_user_whose_lists_the_report_shows_leaves_it(site):
    shown = Path("the report.html").read_text().split("<h2>For ")[1].split(",")[0]
    tasteflow.forget(shown)
    assert f"For {shown}," not in Path(tasteflow.compare()["report"]).read_text()


def test_later_runs_drop_their_rows_until_it_is_lifted(site, train, rows):
    settings, version = {"models": "hybrid,mf,item-adjusted,mf-textbook"}, site.current()
    expected = Recommender.open().recommend(ANN)
    assert tasteflow.forget([ANN, "nobody"])["unknown"] == ["nobody"]
    summary = train("r.csv", **settings)
    assert (summary["promoted"], summary["data"]["users"]) == (True, 199), summary["gate"]
    assert summary["data"]["forgotten"] == (rows[USER] == ANN).sum() + 1
    assert files_holding(site.root, ANN, ODD_RATING) == set()

    with pytest.raises(InputError, match="'bob' is not among the forgotten"):
        tasteflow.forget("bob", undo=True)
    tasteflow.forget(ANN, undo=True)
    assert train("r.csv", **settings)["version"] == version == site.current()
    pd.testing.assert_frame_equal(Recommender.open().recommend(ANN), expected)


def test_a_user_who_is_only_in_a_test_file_is_erased(train, rows):
    test = pd.concat([rows[rows[USER] == ANN], rows[-300:].assign(**{USER: "zz"}).drop_duplicates(ITEM)])
    test = test[(test[USER] == ANN) | (test[OVERALL] != ODD_RATING)]
    train(rows[rows[USER] != ANN], test=test, models="mf")
    assert "ratings.npy" in files_holding(".tasteflow", ANN, ODD_RATING)
    tasteflow.forget(ANN)
    assert files_holding(".tasteflow", ANN, ODD_RATING) == set()
    assert tasteflow.compare()["models"]["mf"]["light"]["rmse"] > 0


def test_a_store_of_format_1_can_forget():
    with tarfile.open(Path(__file__).parents[1] / "store/format-1.tar.xz") as archive:
        archive.extractall(filter="data")
    tasteflow.forget("generated-17", "format-1")
    assert files_holding("format-1", "generated-17") == set()
    for model, expected in json.loads(Path("format-1/answers.json").read_text()).items():
        listed = Recommender.open("format-1").recommend("generated-3", 5, expected["weights"], model)
        assert listed["item"].tolist() == expected["items"]


def test_a_damaged_version_does_not_keep_them_and_the_last_user_is_refused(site):
    oldest = site.manifests()[0]
    (site.artifact(oldest, "split").path / "holdout/items.npy").write_text("damaged")
    with pytest.raises(InputError, match="no user at all"):
        tasteflow.forget(Version.open(site).users.texts)
    assert tasteflow.forget(ANN)["removed_versions"] == [oldest.version]
    assert files_holding(site.root, ANN, ODD_RATING) == set()


def test_what_a_user_wrote_in_a_spare_column_goes_too(train, rows):
    theirs = rows.index[rows[USER] == ANN][:2]
    rows.assign(reply_to=pd.Series(f"{ANN}@example.org", theirs)).to_csv("r.csv", index=False)
    train("r.csv", models="popular")
    assert "attributes.json" in files_holding(".tasteflow", f"{ANN}@")
    tasteflow.forget(ANN)
    assert not files_holding(".tasteflow", f"{ANN}@")
    train("r.csv", models="popular")
    assert not files_holding(".tasteflow", f"{ANN}@")


def test_trouble_with_prefects_database_leaves_nobody_in_the_published_lists(site):
    tasteflow.publish()
    site.prefect_home.mkdir(exist_ok=True)
    (site.prefect_home / "prefect.db").write_text("This is no database. " * 100)
    with pytest.raises(OSError, match="prefect.db"):
        tasteflow.forget(ANN)
    assert ANN not in set(pd.read_parquet("lists.parquet")["user"])


def test_a_query_that_names_them_is_redacted_and_pointed_out(train, rows):
    write("tasteflow.toml", f"""[data]\nquery = "SELECT * FROM r WHERE who <> '{ANN}'" """)
    train(rows[rows[USER] != ANN], models="popular")
    assert files_holding(".tasteflow", ANN)
    with pytest.warns(tasteflow.InputWarning, match="in your settings names them"):
        tasteflow.forget(ANN)
    assert not files_holding(".tasteflow", ANN)
