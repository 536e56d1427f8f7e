"""A version under a site's rules, answering one call at a time.

A call's own model, weights and length take the place of the site's. Its filters can only narrow the site's.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from tasteflow.config.options import LIMITING_OPTIONS, ListOptions, PredictOptions, RecommendOptions
from tasteflow.kernels.arrays import rows_of
from tasteflow.kernels.lazy import lazy_property
from tasteflow.serving import ratings
from tasteflow.serving.answers import LiveRecommendations, Predictions, Similar, answered_by
from tasteflow.serving.catalogue import UNKNOWN
from tasteflow.serving.filters import Filters
from tasteflow.serving.lists import batch_for, labelled_pairs
from tasteflow.serving.rules import Rules
from tasteflow.serving.similar import SimilarItems
from tasteflow.serving.users import VISITOR

Given = Mapping[str, Any]
"""The options that a call names."""


class Site:
    def __init__(self, rules: Rules) -> None:
        rules.require_items()
        self.rules, self.version, own = rules, rules.version, rules.options
        self._defaults: dict[str, Any] = {"n": own.n, "repeats": own.repeats, "new": True}
        self._defaults |= {"model": own.model, "weights": own.weights, "blend": own.blend}
        # New users and items are routine here, and a message must not name other people.
        self.version.users.suggests = self.version.items.suggests = False

    def warm_up(self) -> None:
        """Loads what the usual calls need, so that the first of them is as quick as the rest."""
        users, aspects = self.version.users.texts, self.version.manifest.aspects
        self.recommend([users[0]], {})
        self.recommend([users[-1], f"{users[-1]} unknown"], {})
        if aspects and self.version.model(self.rules.choice.model).settings.takes_weights:
            self.recommend([users[0]], {"weights": {aspects[0]: 2}})

    def recommend(self, users: Sequence[object], given: Given, reasons: bool = True) -> LiveRecommendations:
        """Someone who is unknown, or whom the rules leave out, gets the visitor's list."""
        version, rules, options = self.version, self.rules, RecommendOptions(**self._defaults | dict(given))
        choice = rules.choice
        if given.keys() & {"model", "weights", "blend"}:
            entry = version.manifest.models.get(given.get("model", ""))
            spared = entry and not entry.settings.takes_weights and "weights" not in given
            choice = version.choose_ranker(options.model, None if spared else options.weights, options.blend)
        choice = replace(choice, repeats=options.repeats)
        personal = not given.keys() & {"weights", "blend"} and version.model(choice.model).settings.takes_weights
        batch = batch_for(version, users, options, rules.hidden)
        columns = rules.lists(batch, choice, options.n, self._filters(options, given), reasons, personal)
        if personal and len(batch.ids) == 1:
            choice = replace(choice, target=rules.target_of(batch))
        unknown = batch.dense == UNKNOWN
        return LiveRecommendations(
            **answered_by(version, choice),
            visitor=bool(unknown.all()) and not len(batch.histories.items),
            unknown_users=[user for user in batch.ids[unknown] if user != VISITOR],
            items=rows_of(columns),
        )

    def similar(self, item: str, given: Given) -> Similar:
        """The site's `model` is for lists, so it does not apply."""
        options = replace(ListOptions(n=self.rules.options.n), **given)
        usual = options == ListOptions(n=self.rules.options.n)
        finder = self._usual_finder if usual else SimilarItems(self.version, options, self._filters(options, given))
        rows = rows_of(finder.like(item))
        return Similar(item=item, model=finder.model, version=self.version.manifest.version, items=rows)

    def predict(self, users: Sequence[str], items: Sequence[str], given: Given) -> Predictions:
        choice, predicted = ratings.predict(self.version, users, items, PredictOptions(**given), self.rules.hidden)
        rows = rows_of(labelled_pairs(self.version, choice, users, items, predicted))
        return Predictions(**answered_by(self.version, choice), ratings=rows)

    @lazy_property
    def _usual_finder(self) -> SimilarItems:
        return SimilarItems(self.version, ListOptions(n=self.rules.options.n), self.rules.filters)

    def _filters(self, options: ListOptions, given: Given) -> Filters:
        own = self.rules.filters
        return own & Filters.of(self.version, options) if given.keys() & LIMITING_OPTIONS else own
