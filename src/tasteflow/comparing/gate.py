"""The gate: the reasons not to let a new version take the current one's place."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

import numpy as np

from tasteflow.arrays import find_sorted
from tasteflow.comparing.versions import MOST_ROWS_PER_USER, MapBlocks, Rematch, lists_changed, row_weights
from tasteflow.config import GateConfig
from tasteflow.histories import Pairs
from tasteflow.models.base import mixed
from tasteflow.serving.catalogue import UNKNOWN
from tasteflow.serving.version import Version
from tasteflow.significance import difference
from tasteflow.store.history import History
from tasteflow.store.manifest import Manifest
from tasteflow.store.versions import Store

_LEAST_PAIRS = 100
_LEAST_ADDED_ROWS = 1_000
_EMPTY = 0.1
"""A column that keeps less of its share of filled cells has gone empty."""


@dataclass(frozen=True)
class Decision:
    outcome: Literal["promoted", "unchanged", "held", "superseded"]
    reason: str
    """One sentence."""
    findings: list[str] = field(default_factory=list)
    """Every rule that was broken."""
    lists_changed: float | None = None

    @property
    def passed(self) -> bool:
        return self.outcome in ("promoted", "unchanged")


def judge(
    store: Store, history: History, new: Manifest, rules: GateConfig, newest: float, map_blocks: MapBlocks | None = None
) -> Decision:
    """`newest` is when the data was last added to, in seconds since 1970."""
    age = (datetime.now(UTC).timestamp() - newest) / 86_400
    if rules.max_age_days is not None and age > rules.max_age_days:
        finding = f"the newest data is {age:,.1f} days old, and the limit is {rules.max_age_days:g}"
        return Decision("held", f"Check the upstream export: {finding}.", [finding])
    if new.version == history.current:
        return Decision("unchanged", f"Nothing is new: version {new.version} is still current.")
    if new.version in history.rolled_back:
        return _held(new, ["it was rolled back"])
    old = store.intact(history.current)
    if old is None:
        return Decision("promoted", f"Version {new.version} is current; there was none to compare it with.")

    before, after = Version(store, old), Version(store, new)
    findings, rematch = list(_data_findings(before, after, rules)), Rematch(store, old, new)
    compared = rematch.pairs >= _LEAST_PAIRS
    if compared and not findings:
        findings += _added_rows(before, after, rematch, rules)
        findings += _losses(rematch, "the current version", rules.rmse_margin, rules.ndcg_margin, map_blocks)
        anchor = store.intact(history.anchor(rules.anchor_days))
        if not findings and anchor and anchor.version not in (old.version, new.version):
            margins = rules.anchor_rmse_margin, rules.anchor_ndcg_margin
            findings += _losses(Rematch(store, anchor, new), f"the anchor, {anchor.version}", *margins, map_blocks)
    changed = lists_changed(before, after)
    if findings:
        return _held(new, findings, changed)
    basis = (
        f"its models are no worse on {rematch.pairs:,} ratings that neither version trained on"
        if compared
        else f"only the data checks apply, as just {rematch.pairs} ratings are fair to both versions"
    )
    if dropped := sorted({name for name in old.champions.values() if name and name not in new.models}):
        basis += f", but it lacks {' and '.join(dropped)}, which gave the default answers until now"
    return Decision("promoted", f"Version {new.version} is current; {basis}.", [], changed)


def _held(new: Manifest, findings: list[str], changed: float | None = None) -> Decision:
    reason = (
        f"Version {new.version} is held back because {findings[0]}; `tasteflow promote {new.version}` overrides this."
    )
    return Decision("held", reason, findings, changed)


def _data_findings(before: Version, after: Version, rules: GateConfig) -> Iterator[str]:
    """Growth alone never gives one."""
    old, new = before.manifest, after.manifest
    for count in ("ratings", "users"):
        if new.data[count] < (1 - rules.most_shrinkage) * old.data[count]:
            yield f"the {count} fell from {old.data[count]:,} to {new.data[count]:,}"
    columns, weights = ["overall", *new.aspects], row_weights(after.rated)
    if (left := weights.sum() / row_weights(before.rated).sum()) < 1 - rules.most_shrinkage:
        yield f"the ratings fell by {1 - left:.0%}, counting at most {MOST_ROWS_PER_USER} from each user"
    for column, name in enumerate(["overall", *old.aspects]):
        if new.data["filled"].get(name, 0) < _EMPTY * old.data["filled"][name]:
            yield f"the {name} column has gone empty"
        elif name in columns:
            ratings = new.scales[columns.index(name)].to_user(after.rated.ratings[:, columns.index(name)])
            scale, slack = old.scales[column], 1e-4 * old.scales[column].unit
            outside = np.average((ratings < scale.low - slack) | (ratings > scale.high + slack), weights=weights)
            if outside > rules.most_off_scale:
                yield f"{outside:.0%} of the {name} ratings are outside the old scale, {scale.low:g} to {scale.high:g}"


def _added_rows(before: Version, after: Version, rematch: Rematch, rules: GateConfig) -> Iterator[str]:
    """New rows are not in the old holdout, so they are put to the current model."""
    old, new = before.manifest, after.manifest
    rater = old.champions["rater"]
    usual = rater and old.metrics[rater]["rmse"]
    stored = rematch.stored_keys
    added = after.rated.where(~find_sorted(stored[stored >= 0], after.rated.pairs.keys)[1])
    if not rater or not usual or len(added.items) < _LEAST_ADDED_ROWS or (old.weights and old.aspects != new.aspects):
        return
    items = before.items.exact(after.items.texts)[added.items]
    pairs = Pairs(added.starts, np.where(items == UNKNOWN, len(before.items), items))
    predicted = before.rater(rater).predict(before.histories.take(before.users.exact(after.users.texts)), pairs)
    given = mixed(added.ratings, old.target) if old.weights else added.ratings[:, 0]
    errors = old.scales[0].report(mixed(predicted, old.target)) - new.scales[0].report(given)
    weights = row_weights(added)
    rmse = np.sqrt(np.average(errors**2, weights=weights))
    if weights.sum() >= _LEAST_ADDED_ROWS and rmse > rules.added_rows_factor * usual:
        yield (
            f"the current {rater} has an RMSE of {rmse:.3f} on the {len(errors):,} added ratings, "
            f"against {usual:.3f} usually"
        )


def _losses(
    rematch: Rematch, rival: str, rmse_margin: float, ndcg_margin: float, map_blocks: MapBlocks | None
) -> Iterator[str]:
    """A loss must be significant and beyond its margin: either alone holds ordinary growth, or lets decay through.

    A rater's lists count only if it is the champion ranker. Otherwise they are much the same few obscure
    items for everyone, whose nDCG swings widely, and for all users at once, from night to night.
    """
    if rematch.pairs < _LEAST_PAIRS:
        return
    old = rematch.old.manifest
    listers = [name for name, entry in old.models.items() if not entry.rates or name == old.champions["ranker"]]
    for name, (before, after) in rematch.results(map_blocks, listers).items():
        for metric, title, margin in (("rmse", "RMSE", rmse_margin), ("ndcg", "nDCG", ndcg_margin)):
            change = difference(metric, after, before, MOST_ROWS_PER_USER)
            if change and change.verdict == "worse" and change.loss > margin:
                yield (
                    f"the {title} of {name} is {change.loss:.1%} worse than in {rival} "
                    f"({change.value:.4f} against {change.against:.4f})"
                )
