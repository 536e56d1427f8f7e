"""What every model must do, as tests. Subclass a contract and set its `family`, as examples/slope-one does."""

from dataclasses import replace
from functools import cache
from typing import Any, ClassVar

import numpy as np

from tasteflow.data.histories import NEW_USER, Histories, Pairs
from tasteflow.data.weights import Target
from tasteflow.models.base import Rater
from tasteflow.ranking.tiles import all_scores
from tasteflow.ranking.top_n import NO_ITEM, by_popularity
from tasteflow.testing.builders import (
    fitted,
    histories_of,
    overall,
    planted_ratings,
    predict_all,
    random_ratings,
    top,
    training_set,
    with_times,
)

SEEN, UNSEEN = planted_ratings()
DATA, HELD = with_times(training_set(SEEN)), histories_of(UNSEEN)
WEIGHTED = Target.of({"a": 5, "b": 0}, "half", ["a", "b"])
_AWKWARD = {
    "one rating": np.full((1, 1, 3), 3.0),
    "no rating": np.full((2, 2, 3), np.nan),
    "all alike": np.where(np.isnan(random_ratings(0, 8, 8, 3)), np.nan, 1.0),
    "fewer items than factors": random_ratings(1, 40, 3, 3),
    "no co-raters": np.where(np.eye(6)[:, :, None] > 0, random_ratings(2, 6, 6, 3, density=1), np.nan),
    "copied columns": random_ratings(3, 20, 20).repeat(3, axis=2),
}


class ModelContract:
    family: ClassVar[str]
    settings: ClassVar[dict[str, Any]] = {}

    @classmethod
    @cache
    def model(cls) -> Any:
        return fitted(cls.family, DATA, **cls.settings)

    def test_lists_are_full_sorted_and_free_of_rated_items(self) -> None:
        lists = top(self.model(), DATA, n=25)
        assert all(len(set(row)) == 25 and NO_ITEM not in row for row in lists.items.tolist())
        assert np.isnan(np.take_along_axis(SEEN[:, :, 0], lists.items, axis=1)).all()
        assert not (np.diff(lists.scores) > 0).any()

    def test_a_list_holds_the_highest_scores(self) -> None:
        lists, scores = top(self.model(), DATA), all_scores(self.model().mix(overall(3)), DATA.histories, DATA.n_items)
        scores[DATA.histories.rows, DATA.histories.items] = np.nan
        np.testing.assert_allclose(lists.scores, -np.sort(-scores)[:, :10], rtol=1e-4)
        np.testing.assert_allclose(lists.scores, np.take_along_axis(scores, lists.items, axis=1), rtol=1e-4)

    def test_one_user_is_a_batch_of_one(self) -> None:
        alone = top(self.model(), DATA, users=DATA.histories.take(np.array([17])))
        np.testing.assert_allclose(alone.scores[0], top(self.model(), DATA).scores[17], rtol=1e-4)

    def test_a_user_with_no_history_gets_the_marked_fallback(self) -> None:
        lists = top(self.model(), DATA, n=3, users=DATA.histories.take(np.array([NEW_USER])))
        order = getattr(self.model().mix(overall(3)), "fallback", by_popularity(DATA.item_counts))
        assert lists.items[0].tolist() == order[:3].tolist()
        assert sorted(order) == list(range(DATA.n_items))
        assert np.isnan(lists.scores).all()

    def test_the_number_of_workers_changes_nothing(self) -> None:
        for other in (fitted(self.family, DATA, workers, **self.settings) for workers in (1, 3)):
            np.testing.assert_equal(other.arrays, self.model().arrays)
            np.testing.assert_equal(top(other, DATA).scores, top(self.model(), DATA).scores)

    def test_it_names_the_arrays_that_forget_must_rewrite(self) -> None:
        by_user = {name for name, array in self.model().arrays.items() if array.shape[:1] == (len(DATA.histories),)}
        assert by_user == set(self.model().arrays_by_user)

    def test_weights_move_the_lists_if_it_takes_them(self) -> None:
        plain, weighted = (top(self.model(), DATA, target=target).items for target in (overall(3), WEIGHTED))
        assert ((plain != weighted).mean() > 0.2) == self.model().settings.takes_weights

    def test_awkward_data_gives_full_lists(self) -> None:
        for case, data in zip(_AWKWARD, map(with_times, map(training_set, _AWKWARD.values())), strict=True):
            model = fitted(self.family, data, **self.settings)
            assert (top(model, data, n=50).filled.sum(axis=1) == data.n_items - data.histories.lengths).all(), case
            assert not isinstance(model, Rater) or np.isfinite(predict_all(model, data.histories)).all(), case


class RaterContract(ModelContract):
    """For a model that predicts ratings."""

    def rmse(self, users: Histories = DATA.histories) -> float:
        return float(np.sqrt(np.mean((self.model().predict(users, HELD.pairs)[:, 0] - HELD.ratings[:, 0]) ** 2)))

    def test_scores_are_the_weighted_predictions(self) -> None:
        target = WEIGHTED if self.model().settings.takes_weights else overall(3)
        scores = all_scores(self.model().rating_scorer(target), DATA.histories, DATA.n_items)
        np.testing.assert_allclose(scores, predict_all(self.model(), DATA.histories) @ target.mix, atol=1e-3)

    def test_a_history_passed_in_does_as_well_as_a_stored_one(self) -> None:
        assert self.rmse(replace(DATA.histories, users=np.full(len(DATA.histories), NEW_USER))) < 1.05 * self.rmse()

    def test_unknown_users_and_items_get_a_plausible_rating(self) -> None:
        users = DATA.histories.take(np.array([NEW_USER, 0]))
        predicted = self.model().predict(users, Pairs(np.array([0, 1, 2]), np.full(2, DATA.n_items)))
        assert ((predicted > 2) & (predicted < 4.5)).all()
