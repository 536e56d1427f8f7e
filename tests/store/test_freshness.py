import time
from types import SimpleNamespace

import pytest

from tasteflow.data.times import DAY
from tasteflow.store.freshness import Freshness


def version(ratings, newest=None):
    return SimpleNamespace(data={"digest": f"{ratings} {newest}", "ratings": ratings, "newest": newest})


def changing_on(*days):
    freshness = Freshness.first(version(0), 0)
    for count, day in enumerate(days, 1):
        freshness = freshness.after(version(count), day * DAY).after(version(count), (day + 0.05) * DAY)
    return freshness


@pytest.mark.parametrize(
    ("days", "fresh", "stale"),
    [
        ((1, 2, 3, 4, 5), 7.9, 8.1),
        ((0.1, 0.2, 0.3, 0.4, 0.5), 3.4, 3.6),
        ((1, 2, 9, 10, 11), 31.9, 32.1),
    ],
)
def test_stale_takes_three_days_and_three_times_the_longest_pause(days, fresh, stale):
    assert changing_on(*days).staleness(fresh * DAY) is None
    assert "has not changed" in changing_on(*days).staleness(stale * DAY)


def test_a_source_that_has_hardly_changed_is_never_stale():
    assert changing_on(1, 2, 3, 4).staleness(1_000 * DAY) is None


def test_only_losing_rows_is_no_change():
    freshness = changing_on(1, 2, 3, 4, 5)
    assert freshness.after(version(4), 7 * DAY).staleness(9 * DAY)
    assert not freshness.after(version(4, newest=7 * DAY), 7 * DAY).staleness(9 * DAY)


def test_runs_keep_the_record_and_a_limit_takes_its_place(train, reviews, monkeypatch):
    for day in range(6):
        rows = reviews[: 5_000 + day]
        assert train(rows, models="popular")["stale"] is None
    later = SimpleNamespace(time=lambda: time.time() + 4 * DAY)
    monkeypatch.setattr("tasteflow.tasks.gate.time", later)
    summary = train(rows, models="popular")
    assert (summary["promoted"], "has not changed for 4.0 days" in summary["stale"]) == (True, True)
    assert train(rows, models="popular", gate={"max_age_days": 100_000})["stale"] is None
    assert train(reviews[:5_010], models="popular")["stale"] is None
