"""The gate's checks on the data. They need no holdout, so they work at any size and under any split."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tasteflow.comparison.overlap import Overlap, row_weights
from tasteflow.config.schema import GateConfig
from tasteflow.kernels.arrays import Mask
from tasteflow.store.manifest import Manifest

_EMPTY = 0.1
"""A column that keeps less of its share of filled cells has gone empty."""
_SAME_RATING = 0.2
"""Two ratings that are this close on the 1 to 5 scale agree."""
_MOST_OF_CHANCE = 1 / 3
"""Ratings may change a third as often as a shuffle would change them. That is a Cohen's kappa of 2/3."""
_HARMLESS_EDITS, _HARMLESS_SHARE = 4, 0.01
"""Where nearly all ratings are alike, a shuffle changes so few that a handful of edits would look like one."""

_CHECK_COMPLETE = "that the export is complete"
_CHECK_COLUMNS = "the export's rating columns"


class Finding(NamedTuple):
    problem: str
    check: str
    """What a person should look at, to follow the word "Check"."""


def changed_kind(old: Manifest, new: Manifest, rival: str) -> Iterator[Finding]:
    if old.feedback != new.feedback:
        yield Finding(
            f"it learnt from {new.feedback}, and {rival} from {old.feedback}", "that --feedback is as you meant"
        )
    if old.split_by == "time" and new.data["newest"] is None and new.config["data"]["time_col"] != "":
        yield Finding(f"its data has no times, and that of {rival} had", "the export's time column")


def lost_rows(overlap: Overlap, expected: Mask, rival: str, rules: GateConfig) -> Iterator[Finding]:
    """`expected` marks the old ratings that should still be there. Growth alone never gives a finding."""
    old, new, least = overlap.old.rated, overlap.new.rated, 1 - rules.most_shrinkage
    kinds = {"ratings": (~old.is_event, ~new.is_event), "events": (old.is_event, np.ones_like(new.is_event))}
    counts = {name: (was.sum(), (expected & was).sum(), now.sum()) for name, (was, now) in kinds.items()}
    counts["users"] = (old.lengths > 0).sum(), (old.where(expected).lengths > 0).sum(), (new.lengths > 0).sum()
    for name, (before, wanted, now) in counts.items():
        if now < least * wanted:
            yield Finding(f"the {name} fell from {before:,} to {now:,} since {rival}", _CHECK_COMPLETE)

    # Each kind alone, or many events would hide the loss of a few ratings.
    for name, (among, _) in kinds.items():

        def share(marked: Mask, among: Mask = among) -> float:
            return float(np.average(marked | ~expected, weights=overlap.weights * among))

        if among.any() and (kept := share(overlap.kept)) < least:
            problem = f"{1 - kept:.0%} of the {name} in {rival} are missing"
            for kind, known in (("user", overlap.users[old.rows] >= 0), ("item", overlap.items[old.items] >= 0)):
                if share(known) < least:
                    yield Finding(
                        f"{problem}, as their {kind} IDs are gone", f"that the export's {kind} IDs are the same"
                    )
                    return
            yield Finding(problem, f"{_CHECK_COMPLETE}, and that its user and item columns are in step")


def broken_columns(overlap: Overlap, rules: GateConfig) -> Iterator[Finding]:
    old, new, rated = overlap.old.manifest, overlap.new.manifest, overlap.new.rated.without_events()
    if "events" in (old.feedback, new.feedback):
        return
    weights = row_weights(rated)
    for name, scale in zip(old.columns, old.scales, strict=True):
        if new.data["filled"].get(name, 0) < _EMPTY * old.data["filled"][name]:
            yield Finding(f"the {name} column has gone empty", _CHECK_COLUMNS)
        elif name in new.columns:
            column, slack = new.columns.index(name), 1e-4 * scale.unit
            ratings = new.scales[column].to_user(rated.ratings[:, column])
            outside = np.average((ratings < scale.low - slack) | (ratings > scale.high + slack), weights=weights)
            if outside > rules.most_off_scale:
                yield Finding(
                    f"{outside:.0%} of the {name} ratings are outside the old scale, {scale.low:g} to {scale.high:g}",
                    _CHECK_COLUMNS,
                )


def changed_ratings(overlap: Overlap, rival: str) -> Iterator[Finding]:
    """Shuffled ratings, IDs that went to other users or items, and swapped columns all agree little above chance."""
    weights = overlap.weights[overlap.still_rated]
    for name in overlap.columns:
        before, after = overlap.kept_ratings(name)
        changed = weights[np.abs(after - before) > _SAME_RATING].sum()
        if changed <= max(_HARMLESS_EDITS, _HARMLESS_SHARE * float(weights.sum())):
            continue
        random = np.random.default_rng(0)
        drawn = (random.choice(ratings, 10_000, p=weights / weights.sum()) for ratings in (before, after))
        share, by_chance = changed / weights.sum(), np.mean(np.abs(np.subtract(*drawn)) > _SAME_RATING)
        if share > _MOST_OF_CHANCE * by_chance:
            yield Finding(
                f"{share:.0%} of the {name} ratings in {rival} have changed, "
                f"where a shuffle would change {by_chance:.0%}",
                "the export for shuffled rows, swapped columns or reassigned IDs",
            )
