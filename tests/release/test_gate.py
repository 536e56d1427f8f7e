"""Whole runs against a store that holds a good version."""

import os
import shutil
import time
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

import tasteflow
from tasteflow import Recommender
from tasteflow.data import synthetic
from tasteflow.store.history import Event, History
from tasteflow.store.versions import Store
from tests.support import ITEM, OVERALL, USER

RATINGS = [OVERALL, "review_aroma", "review_appearance", "review_palate", "review_taste"]
MODELS = {"models": "mf,ease"}
ALL = synthetic.generate(reviews=24_000, users=400, items=500, seed=2)
BASE = ALL[:20_000]
TIME = "review_time"
BY_TIME = BASE.sort_values(TIME)


@pytest.fixture(scope="module")
def good_store(train, tmp_path_factory):
    store = tmp_path_factory.mktemp("good")
    train(BASE, store, **MODELS)
    return store


@pytest.fixture
def night(train, good_store):
    shutil.copytree(good_store, ".tasteflow")
    return lambda data, **settings: train(data, **MODELS | settings)


def shuffled(frame, share=1.0):
    frame, random = frame.copy(), np.random.default_rng(0)
    rows = frame.index[random.random(len(frame)) < share]
    frame.loc[rows, RATINGS] = frame.loc[random.permutation(rows), RATINGS].to_numpy()
    return frame


def with_bot(frame):
    bot = pd.DataFrame({USER: "bot", ITEM: np.arange(1, 200_001), **dict.fromkeys(RATINGS, 3.0)})
    return pd.concat([frame[[USER, ITEM, *RATINGS]], bot], ignore_index=True)


def corrupt_night():
    return pd.concat([BASE, ALL[20_000:22_000].assign(**dict.fromkeys(RATINGS, np.tile([1.0, 5.0, 2.0, 1.0], 500)))])


FAULTS = {
    "shuffled ratings": (lambda: shuffled(BASE), {}, "of the overall ratings in version"),
    "half shuffled": (lambda: shuffled(BASE, 0.5), {}, "where a shuffle would change"),
    "shuffled, split by time": (lambda: shuffled(BASE), {"split": {"by": "time"}}, "where a shuffle would change"),
    "shuffled, other models": (lambda: shuffled(BASE), {"models": "bias"}, "where a shuffle would change"),
    "swapped columns": (
        lambda: BASE.assign(review_aroma=BASE["review_taste"], review_taste=BASE["review_aroma"]),
        {},
        "of the aroma ratings in version",
    ),
    "new user IDs": (lambda: BASE.assign(**{USER: BASE[USER] + "x"}), {}, "their user IDs are gone"),
    "new item IDs": (lambda: BASE.assign(**{ITEM: BASE[ITEM] + 10**6}), {}, "their item IDs are gone"),
    "reassigned item IDs": (lambda: BASE.assign(**{ITEM: BASE[ITEM] % 500 + 1}), {}, "item columns are in step"),
    "the old half gone at once": (lambda: BY_TIME[10_000:], {}, "ratings fell from 20,000 to 10,000"),
    "old rows gone, and some dated 2099": (
        lambda: pd.concat([BY_TIME[9_000:], ALL[20_000:20_050].assign(**{TIME: 4_080_000_000})]),
        {},
        "ratings fell from 20,000 to 11,050",
    ),
    "other data, from later": (
        lambda: BASE.assign(**{USER: BASE[USER] + "x", TIME: BASE[TIME] + np.ptp(BASE[TIME]) + 1}),
        {},
        "their user IDs are gone",
    ),
    "cut to a third": (lambda: BASE[:6_600], {}, "ratings fell from 20,000 to 6,600"),
    "changed scale": (lambda: BASE.assign(**{name: BASE[name] * 2 for name in RATINGS}), {}, "outside the old scale"),
    "emptied aspect": (lambda: BASE.assign(review_aroma=np.nan), {}, "aroma column has gone empty"),
    "corrupt new rows": (corrupt_night, {}, "2,000 added ratings"),
    "crippled rater": (lambda: BASE, {"model": {"mf": {"epochs": 1}}}, "RMSE of mf"),
    "crippled ranker": (lambda: BASE, {"model": {"ease": {"discount": 3}}}, "nDCG of ease"),
    "overfitted, new seed": (lambda: BASE, {"seed": 7, "model": {"mf": {"l2": 0, "prior": 0, "epochs": 60}}}, "RMSE"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_held_back(night, good_store, fault):
    data, settings, cause = FAULTS[fault]
    summary = night(data(), **settings)
    assert not summary["promoted"]
    assert cause in summary["gate"]["reason"]
    assert f"Version {Store(good_store).current()} is still serving. Check " in summary["gate"]["reason"]
    assert Recommender.open().version == Store(good_store).current()


def test_a_loss_within_the_margin_is_not_called_no_worse(night):
    decision = night(BASE, model={"mf": {"epochs": 1}}, gate={"rmse_margin": 1})["gate"]
    assert (decision["outcome"], "within the gate's margins" in decision["reason"]) == ("promoted", True)


def test_shuffled_ratings_are_held_in_little_data(train):
    train(BASE[:400], models="bias")
    assert "where a shuffle would change" in train(shuffled(BASE[:400]), models="bias")["gate"]["reason"]


@pytest.mark.parametrize("stamped_anew", [False, True])
def test_users_draining_away_are_held_by_the_anchor(train, stamped_anew):
    users, decisions = BASE[USER].unique(), []
    for day, count in enumerate((300, 250, 208)):
        rows = BASE[BASE[USER].isin(users[:count])]
        rows = rows.assign(**{TIME: 10**9 + day * 86_400}) if stamped_anew else rows
        decisions.append(train(rows, models="popular")["gate"])
    assert [decision["outcome"] for decision in decisions] == ["promoted", "promoted", "held"]
    assert "since the anchor" in decisions[2]["reason"]


def test_users_draining_away_after_growth_are_held(train):
    users = BASE[USER].unique()
    nights = [BASE[BASE[USER].isin(users[:count])] for count in (200, 300, 270, 245, 208)]
    decisions = [train(rows, models="popular", keep_last=1)["gate"] for rows in nights]
    assert [decision["outcome"] for decision in decisions] == ["promoted"] * 4 + ["held"]
    assert "users fell from 300 to 208" in " ".join(decisions[-1]["findings"])


def test_a_sliding_window_may_leave_the_anchor_behind(train):
    reasons = [train(BY_TIME[start : start + 6_000], models="ease,bias")["gate"] for start in range(0, 9_000, 1_500)]
    assert [decision["outcome"] for decision in reasons] == ["promoted"] * 6
    assert "4,500 are still there, and 1,500 have left the time window" in reasons[-1]["reason"]


def test_a_window_that_closes_faster_than_it_opens_is_held(train):
    outcomes = [
        train(BY_TIME[day * 2_500 : 19_000 + day * 100], models="popular")["gate"]["outcome"] for day in range(3)
    ]
    assert outcomes == ["promoted", "promoted", "held"]


@pytest.mark.parametrize(("before", "after"), [("hash", "time"), ("time", "hash"), ("time", "time")])
def test_under_a_split_by_time_only_ratings_later_than_both_fits_count(train, before, after):
    old = train(BY_TIME[:18_000], models="bias", split={"by": before})["version"]
    new = train(BY_TIME[:19_000], models="bias", split={"by": after})
    pairs = tasteflow.compare(versions=[old, new["version"]])["pairs"]
    assert new["promoted"]
    # A fit by time stops at four fifths of its rows, 14,400 or 15,200, and one by hash runs to the end.
    least, most = {("time", "time"): (2_500, 2_800), ("hash", "time"): (900, 1_005)}.get((before, after), (0, 5))
    assert least <= pairs <= most
    assert ("no worse" in new["gate"]["reason"]) == (after == "time")


def test_a_decision_claims_no_comparison_that_was_not_made(night):
    reason = night(BASE, models="bias")["gate"]["reason"]
    assert "no model in common" in reason
    assert "no worse" not in reason


def test_a_bot_cannot_hide_shuffled_ratings(train):
    assert train(with_bot(BASE), models="bias")["promoted"]
    assert "a shuffle would change" in train(with_bot(shuffled(BASE)), models="bias")["gate"]["reason"]


def test_slow_decay_is_held_by_the_anchor(train):
    reasons = []
    for damping in range(5, 100, 6):
        summary = train(BASE, models="bias", model={"bias": {"item_damping": damping, "user_damping": 5}})
        reasons.append(summary["gate"]["reason"])
        if not summary["promoted"]:
            break
    assert "worse than in the anchor" in reasons[-1]


def test_twenty_nights_of_growth_are_promoted_and_keep_their_lists(night):
    decisions = [night(ALL[: 20_000 + 200 * day])["gate"] for day in range(1, 21)]
    assert [decision["outcome"] for decision in decisions] == ["promoted"] * 20
    assert max(decision["lists_changed"] for decision in decisions) < 0.25
    assert len(Store(".tasteflow").version_ids()) == 11  # the last ten, and the anchor


def test_a_repaired_file_is_promoted(train):
    spoilt = BASE.assign(**{name: BASE[name].mask(BASE[ITEM] % 12 == 0, 1.0) for name in RATINGS})
    train(spoilt, models="bias")
    assert train(BASE, models="bias")["gate"]["outcome"] == "promoted"


def test_a_hold_repeats_until_promoted_and_a_rollback_sticks(night, good_store):
    good, bad = Store(good_store).current(), night(BASE[:6_600])["version"]
    assert f"tasteflow promote {bad}" in night(BASE[:6_600])["gate"]["reason"]
    following = Recommender.open()
    assert len(Recommender.open(version=bad[:6]).recommend(BASE[USER][0])) == 10
    assert not following.refresh()

    tasteflow.promote(bad)
    assert (following.refresh(), following.recommend(BASE[USER][0])["version"][0]) == (True, bad)
    assert night(BASE[:6_600])["gate"]["outcome"] == "unchanged"
    assert tasteflow.rollback()["version"] == good
    assert "rolled back" in night(BASE[:6_600])["gate"]["reason"]
    assert Store(".tasteflow").current() == good
    actions = [event.action for event in Store(".tasteflow").history().events]
    assert actions == ["train", "hold", "hold", "promote", "rollback", "hold"]
    with pytest.raises(tasteflow.InputError, match="no version before"):
        tasteflow.rollback()


def test_after_a_rollback_every_version_waits_for_a_person(night, good_store):
    night(ALL[:20_200])
    tasteflow.rollback()
    sound, broken = night(ALL[:20_201]), night(shuffled(ALL[:20_202]))
    assert Store(".tasteflow").current() == Store(good_store).current()
    assert "It would have passed the gate." in sound["gate"]["reason"]
    assert f"`tasteflow promote {sound['version']}`" in sound["gate"]["reason"]
    assert "It would have failed the gate too, as " in broken["gate"]["reason"]
    assert night(BASE)["gate"]["outcome"] == "unchanged"
    assert not night(ALL[:20_201])["promoted"]
    tasteflow.promote(sound["version"])
    assert night(ALL[:20_400])["gate"]["outcome"] == "promoted"


def test_old_data_raises_an_alarm_even_when_nothing_changed(night, train):
    for data in (BASE, ALL[:20_100]):
        summary = night(data, gate={"max_age_days": 2})
        assert (summary["promoted"], "days old" in summary["gate"]["reason"]) == (False, True)
    BASE.drop(columns=TIME).to_csv("timeless.csv", index=False)
    settings = {"store": "other", "models": "popular", "gate": {"max_age_days": 2}}
    assert train("timeless.csv", **settings)["promoted"]
    os.utime("timeless.csv", (time.time() - 3 * 86_400,) * 2)
    assert "3.0 days old" in train("timeless.csv", **settings)["gate"]["reason"]


def test_too_few_pairs_leave_the_data_checks_alone(train):
    train(BASE[:300], models="bias")
    assert "Only the data checks apply" in train(BASE[:320], models="bias")["gate"]["reason"]


def test_the_anchor_is_renewed_by_age_and_by_hand():
    start = datetime(2030, 1, 1, tzinfo=UTC)

    def anchor(*events):
        made = [Event((start + timedelta(days=day)).isoformat(), action, name, "") for day, action, name in events]
        return History(tuple(made)).anchor(30)

    nights = [(0, "train", "a"), (29, "train", "b"), (31, "hold", "c")]
    assert anchor(*nights) == "a"
    assert anchor(*nights, (32, "train", "d"), (33, "train", "e")) == "d"
    assert anchor(*nights[:2], (29, "promote", "c")) == "c"
    assert anchor(*nights[:2], (29, "promote", "c"), (29, "rollback", "b"), (30, "train", "d")) == "b"


def test_a_spoilt_model_is_held_when_more_than_a_period_has_passed(night):
    decision = night(ALL, model={"ease": {"discount": 3}})["gate"]
    assert decision["outcome"] == "held"
    assert "the nDCG of ease" in decision["reason"]


@pytest.mark.parametrize(
    ("data", "words"),
    [(ALL, "are still there"), (BASE[:10_000], "the ratings fell"), (shuffled(BASE), "ratings in version")],
    ids=["grown", "cut short", "shuffled"],
)
def test_large_versions_are_compared_on_a_sample_of_their_users(night, monkeypatch, data, words):
    monkeypatch.setattr("tasteflow.comparison.sample.MOST_RATINGS", 12_000)
    summary = night(data)
    assert summary["promoted"] == (data is ALL)
    assert words in summary["gate"]["reason"]
    assert f"in a sample of {50 if data is ALL else 60}% of the users" in summary["gate"]["reason"]
    assert data is not ALL or "2 models that were compared" in summary["gate"]["reason"]


def test_a_version_with_almost_nobody_in_the_sample_is_still_held(night, monkeypatch):
    monkeypatch.setattr("tasteflow.comparison.sample.MOST_RATINGS", 1)
    summary = night(BASE.assign(**{USER: "renamed-" + BASE[USER]})[:2_000])
    assert not summary["promoted"] and "in a sample of 0.005% of the users" in summary["gate"]["reason"]
