"""Scoring with `hybrid`, and its reasons."""

from collections.abc import Iterator
from copy import copy
from typing import Self

import numpy as np

from tasteflow.data.histories import Histories, Pairs
from tasteflow.data.weights import Target
from tasteflow.kernels.arrays import Arrays, Floats, Ints, Mask, even_blocks
from tasteflow.kernels.lazy import lazy_property
from tasteflow.models.base import Model, Rater, ReasonKind
from tasteflow.models.ease import Ease
from tasteflow.models.hybrid.blend import FIXED, FIXED_FOR_VISITORS, as_vector
from tasteflow.models.hybrid.newcomers import raise_newcomers
from tasteflow.models.hybrid.repeats import FIXED_FOR_REPEATS, repeat_signals, with_own_items
from tasteflow.models.hybrid.rest import Rest
from tasteflow.models.hybrid.settings import HybridSettings
from tasteflow.models.hybrid.shortlist import Shortlist, Shortlister
from tasteflow.models.hybrid.signals import LAST, Signals
from tasteflow.models.hybrid.tilt import tilt_of
from tasteflow.ranking.tiles import Scorer, Tile

_USERS_PER_BLOCK = 256
_LEAST_LOG_SCORE = -50.0
_WORTH_CITING = 0.3
"""Of the user's strongest evidence. An item with less, and with more standing than that, is listed for its standing."""
_FOLLOWS_ENOUGH, _ALIKE_ENOUGH = 0.01, 0.2
"""To be cited: the share of what follows the user's last items; and the cosine of two items' features."""


class Hybrid(Model[HybridSettings]):
    """score(u,i) ∝ exp(Σ coefficient · signal(u,i) + strength · (rating − rating under equal weights))."""

    @lazy_property
    def fitted(self) -> Arrays:
        return self.arrays

    @lazy_property
    def signals(self) -> Signals:
        ease, rater = self.parts[self.settings.ranker], self.parts.get(self.settings.rater or "")
        assert isinstance(ease, Ease) and isinstance(rater, Rater | None)
        return Signals(self.fitted, ease, rater)

    @property
    def general_reason(self) -> ReasonKind:
        return "trending" if self.signals.timed else "popular-and-liked"

    @property
    def fallback_reason(self) -> ReasonKind:
        return self.general_reason

    def mix(self, target: Target) -> Scorer:
        return _HybridScorer(self, target, repeats=False)

    def mix_with_repeats(self, target: Target) -> Scorer:
        return _HybridScorer(self, target, repeats=True)

    def explain(self, user: Histories, items: Ints, target: Target) -> Floats:
        signals, ease = self.signals, self.signals.ease
        shares, sums = ease.explain(user, items, target), ease.head_sums(user, ease.inputs(user))[0]
        theirs = ease.arrays["places"][user.items]
        sums[theirs[theirs < len(sums)]] = 0
        strongest = sums.max()
        least = strongest * np.minimum(_WORTH_CITING, self.arrays["standing"][items])
        has_kin = shares.sum(axis=1) > least
        if has_kin.all() or not signals.sequels:
            return np.where(has_kin[:, None], shares, 0)
        follows = signals.follows.between(user.items, items).T * signals.inputs(user).values[:, LAST]
        return np.where(has_kin[:, None], shares, follows * (follows.sum(axis=1, keepdims=True) > _FOLLOWS_ENOUGH))

    def resemblances(self, user: Histories, items: Ints) -> Floats:
        if not (features := self.signals.features):
            return super().resemblances(user, items)
        each_alone, ones = Pairs(np.arange(len(items) + 1), items), np.ones(len(items), np.float32)
        likeness = features.likeness(each_alone, ones, user.items[None])
        # A trending item is listed for that, unless it is very like one of theirs.
        least = _ALIKE_ENOUGH * (self.fitted["item_signals"][items, -1:] == 0) + self.arrays["standing"][items, None]
        return np.where(likeness > least, likeness * self.signals.ease.inputs(user), 0)


class _HybridScorer:
    def __init__(self, model: Hybrid, target: Target, repeats: bool) -> None:
        self._signals, self._target, settings = model.signals, target, model.settings
        self._tilt = ((settings.strength or 0) * tilt_of(target)).astype(np.float32)
        self._shortlister = Shortlister(self._signals, target, self._tilt)
        self._rest = Rest(self._shortlister, None)
        self._returning = as_vector(FIXED | (settings.coefficients or {}))
        self._visitors = as_vector(FIXED_FOR_VISITORS | (settings.visitor_coefficients or {}))
        self._repeats = as_vector(FIXED_FOR_REPEATS | (settings.repeat_coefficients or {})) if repeats else None
        self._whole: _HybridScorer | None = None  # never itself: a cycle would keep its arrays until a collection

    def within(self, allowed: Mask) -> Self:
        narrowed = copy(self)
        narrowed._rest, narrowed._whole = Rest(self._shortlister, allowed), self._whole or self
        return narrowed

    def tiles(self, users: Histories, floors: Floats) -> Iterator[Tile]:
        for block in even_blocks(len(users), _USERS_PER_BLOCK):
            shortlist, rows = self._shortlister.pick(users.block(block)), np.arange(block.start, block.stop)
            shortlist, scores = self._blend(shortlist, self._returning, self._repeats)
            yield Tile(rows, shortlist.items, scores)
            # A long or a narrowly filtered list goes on below the shortlist.
            least = np.fmin.reduce(scores, axis=1)
            if len(wanting := (floors[rows] < least).nonzero()[0]):
                for tile in self._rest.tiles(shortlist, wanting, least[wanting]):
                    yield tile._replace(rows=rows[wanting[tile.rows]])

    @property
    def fallback(self) -> Ints:
        return (self._whole or self)._visitors_list

    @lazy_property
    def _visitors_list(self) -> Ints:
        """To its very end."""
        visitor = Histories.of_visitor(len(self._tilt))
        shortlist, order = self._shortlister.pick(visitor), self._shortlister.fallback.copy()
        best = np.argsort(-self._blend(shortlist, self._visitors, None)[1][0], kind="stable")
        order[: len(best)] = order[best]
        return order

    def _blend(self, shortlist: Shortlist, coefficients: Floats, repeats: Floats | None) -> tuple[Shortlist, Floats]:
        """The candidates, and each one's share of the chance of being liked next."""
        if repeats is not None:
            shortlist, own = with_own_items(shortlist, self._signals)
        values, ratings = self._signals.describe(shortlist.inputs, shortlist.items, self._target)
        logs = coefficients @ values
        if repeats is not None:
            logs = repeats @ repeat_signals(logs, own, shortlist.filled)
        logs += ratings @ self._tilt
        logs[~shortlist.filled] = np.nan
        raise_newcomers(logs, shortlist.introduced)
        scores = np.exp(np.maximum(logs - np.fmax.reduce(logs, axis=1, keepdims=True), _LEAST_LOG_SCORE))
        return shortlist, scores / np.maximum(scores.sum(axis=1, keepdims=True, where=shortlist.filled), 1)
