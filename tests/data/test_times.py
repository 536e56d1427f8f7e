from dataclasses import replace

import numpy as np
import pytest

from tasteflow import InputError
from tasteflow.data.histories import Histories
from tasteflow.data.times import DAY, ages, believable, choose_period, parse_duration, trend
from tasteflow.evaluation.splitting import choose_split, cuts_in_time

WEEK = 7 * DAY


def histories(users, items, days, ratings=5.0):
    order = np.lexsort((items, users))
    users, items, days = (np.asarray(values)[order] for values in (users, items, days))
    made = Histories.from_sorted(users, items, np.broadcast_to(ratings, len(users))[order, None], users.max() + 1)
    return replace(made, times=days * float(DAY))


def steady(n_users, per_day, days=200):
    """Users take turns, so each comes back after `n_users` ratings."""
    number = np.arange(per_day * days)
    return histories(number % n_users, number, number / per_day)


@pytest.mark.parametrize("slip", [400, 30_000])
@pytest.mark.parametrize("size", [30, 5_000])
def test_a_stray_time_is_not_believed_even_if_the_clock_has_passed_it(slip, size):
    times = np.linspace(0, 100 * DAY, size)
    np.testing.assert_array_equal(believable(np.append(times, slip * DAY), np.inf), np.append(times, np.nan))


def test_many_future_times_are_not_believed_but_a_site_may_resume():
    times = np.concatenate([np.linspace(0, 100, 5_000), np.linspace(300, 301, 100)]) * DAY
    assert np.isnan(believable(times, 100 * DAY)).sum() == 100
    assert not np.isnan(believable(times, 301 * DAY)).any()


@pytest.mark.parametrize(("per_day", "days"), [(100, 7), (40, 14), (20, 28), (5, 40)])
def test_a_period_grows_until_enough_users_return_or_it_holds_a_fifth(per_day, days):
    assert choose_period(steady(600, per_day), 0.2) == pytest.approx(days * DAY, rel=1e-3)


@pytest.mark.parametrize(
    ("change", "by", "has_period", "why"),
    [
        (lambda made: made, "time", True, None),
        (lambda made: steady(30, 100), "hash", True, "only 30 users came back"),
        (lambda made: replace(made, times=made.times / 10_000), "hash", False, "bulk import"),
        (lambda made: replace(made, times=made.times * 0), "hash", False, "bulk import"),
        (lambda made: replace(made, times=np.where(made.times < 150 * DAY, np.nan, 1)), "hash", False, "no believable"),
        (lambda made: replace(made, times=None), "hash", False, None),
        (lambda made: replace(made, times=np.maximum(made.times, 170 * DAY)), "time", True, None),
    ],
)
def test_auto_splits_by_time_where_it_can_and_otherwise_says_why(change, by, has_period, why):
    chosen = choose_split(change(steady(600, 100)), "auto", 0.2, None, None)
    assert (chosen.by, bool(chosen.period)) == (by, has_period)
    assert why in chosen.why if why else chosen.why is None


@pytest.mark.parametrize(("day", "by"), [(100, "hash"), (201, "time")])
def test_a_test_file_decides_by_when_it_was_rated(day, by):
    assert choose_split(steady(600, 100), "auto", 0.2, None, np.full(9, day * DAY)).by == by


def test_the_slices_are_a_period_each_within_their_shares():
    times = np.arange(1.0, 101) * DAY
    assert list(cuts_in_time(times, WEEK, 0.2, 0.1).values()) == [93 * DAY, 86 * DAY]
    assert list(cuts_in_time(times, 9 * WEEK, 0.2, 0.1).values()) == [80 * DAY, 72 * DAY]
    assert list(cuts_in_time(times, WEEK, 0, 0.1).values()) == [100 * DAY, 93 * DAY]


def test_the_trend_halves_in_three_days_and_counts_likes_from_accounts_with_history():
    regulars, throwaway = np.arange(30), np.arange(30, 230)
    users, items = np.r_[regulars, regulars, regulars, throwaway], np.repeat([0, 1, 2, 3], [30, 30, 30, 200])
    days, ratings = np.repeat([10, 7, 10, 10], [30, 30, 30, 200]), np.repeat([5, 5, 1, 5], [30, 30, 30, 200])
    shares = trend(histories(users, items, days, ratings), 4, WEEK)
    np.testing.assert_allclose(shares, np.array([1, 0.5, 0.05, 0]) / 1.55, rtol=1e-5)


def test_durations():
    assert [parse_duration(text) for text in ("12h", "1.5d", " 2W")] == [DAY / 2, 1.5 * DAY, 2 * WEEK]
    for text in ("7", "0d", "-1d", "1m", "", "1e9d"):
        with pytest.raises(InputError, match="as in 12h, 7d or 2w"):
            parse_duration(text)


def test_more_strays_are_doubted_in_more_data():
    times = np.append(np.linspace(0, 70, 40_000), np.full(30, 400)) * DAY
    assert np.isnan(believable(times, np.inf)).sum() == 30


def test_a_date_in_1970_is_merely_old():
    days = np.append(np.linspace(19_000, 19_070, 99), 0)
    assert ages(histories(np.arange(100), np.arange(100), days), WEEK).max() < 25
