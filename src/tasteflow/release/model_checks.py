"""The gate's checks that put ratings to the models."""

from collections.abc import Iterator

import numpy as np

from tasteflow.comparison.overlap import MOST_ROWS_PER_USER, row_weights
from tasteflow.comparison.versions import LEAST_PAIRS, VersionPair
from tasteflow.data.histories import Pairs
from tasteflow.data.weights import mixed
from tasteflow.evaluation.evaluator import EvaluationSet, Evaluator
from tasteflow.evaluation.metrics import HeldOut
from tasteflow.evaluation.significance import LEAST_USERS, Difference, difference
from tasteflow.models.base import MapBlocks
from tasteflow.models.registry import built_in
from tasteflow.release.data_checks import Finding
from tasteflow.serving.catalogue import UNKNOWN
from tasteflow.serving.version import Version
from tasteflow.store.frames import read_frame

_LEAST_ADDED_ROWS, _LEAST_IN_SAMPLE = 1_000, 100
_ROUNDING = 0.01
_TITLES = {"rmse": "RMSE", "ndcg": "nDCG"}
_SLACK = 3
"""Times the margin, for a model whose settings nobody changed, if it is no champion or the run adapted them otherwise.
They move with the validation slice, and among so many models one would often slip by chance."""
_WINDOW_COST = {"rmse": 0.1, "ndcg": 1.0}
"""Added to a margin, times the share of ratings that left a window, as the older fit saw more of its period."""


def unlikely_additions(before: Version, pair: VersionPair, factor: float) -> Iterator[Finding]:
    """New rows are not in the old holdout, so they are put to the model that `before` serves."""
    after = pair.new
    old, new = before.manifest, after.manifest
    rater = old.champions["rater"]
    usual = rater and old.metrics[rater]["rmse"]
    added = after.rated.where(pair.overlap.added).without_events()
    weights = row_weights(added)
    least = max(_LEAST_ADDED_ROWS * pair.overlap.share, _LEAST_IN_SAMPLE)
    if not rater or not usual or weights.sum() < least or (old.weights and old.aspects != new.aspects):
        return
    items = before.items.exact(after.items.texts)[added.items]
    pairs = Pairs(added.starts, np.where(items == UNKNOWN, len(before.items), items))
    users = np.where(added.lengths > 0, before.users.exact(after.users.texts), UNKNOWN)
    predicted = before.rater(rater).predict(before.histories.take(users).without_events(), pairs)
    given = mixed(added.ratings, old.target) if old.weights else added.ratings[:, 0]
    errors = old.scales[0].report(mixed(predicted, old.target)) - new.scales[0].report(given)
    rmse = np.sqrt(np.average(errors**2, weights=weights))
    if rmse > factor * usual:
        yield Finding(
            f"the current {rater} has an RMSE of {rmse:.3f} on the {len(errors):,} added ratings, "
            f"against {usual:.3f} usually",
            "the export's newest rows",
        )


def model_changes(pair: VersionPair, map_blocks: MapBlocks) -> list[tuple[str, Difference]]:
    """How each model in both versions changed, wherever there is enough to judge by.

    Lists that are much the same for everyone change for all users at once, which a test over users takes for
    significance. So the baselines' lists do not count, nor does the fallback that users with no history get, and a
    rater's count only if it is the champion ranker.
    """
    if pair.pairs < LEAST_PAIRS:
        return []
    old = pair.old.manifest
    listers = [
        name
        for name, entry in old.models.items()
        if entry.kind.model.personal and (not entry.rates or name == old.champions["ranker"])
    ]
    changes = []
    for name, (before, after) in pair.results(map_blocks, listers).items():
        if "ndcg" in after:
            after["ndcg"][(before["history"] == 0) | (after["history"] == 0)] = np.nan
        found = (difference(metric, after, before, MOST_ROWS_PER_USER) for metric in _TITLES)
        changes += [(name, change) for change in found if change and change.users >= LEAST_USERS]
    return changes


def changed_scoring(old: Version, map_blocks: MapBlocks) -> Iterator[Finding]:
    """A stored fit is scored by today's code. If another package broke that, both versions would look equally bad."""
    store, manifest, target = old.store, old.manifest, old.manifest.target
    for name, entry in manifest.models.items():
        if entry.family not in built_in():
            held, n = HeldOut.of(old.holdout, mixed(old.holdout.ratings, target)), manifest.config["n"]
            eval_set = EvaluationSet.of(old.histories, held, old.fallback, target, manifest.scales, n, old.catalogued)
            now = Evaluator(eval_set, old.model(name)).results(map_blocks)
            then = read_frame(store.artifact(manifest, f"evaluate:{name}").path / "users")
            for metric, title in _TITLES.items():
                if (change := difference(metric, now, then)) and change.verdict == "worse" and change.loss > _ROUNDING:
                    problem = f"{name}'s code now gives version {manifest.version} an {title} of {change.value:.4f}"
                    yield Finding(f"{problem}, where it had {change.against:.4f}", "its package, which serves it too")


def losses(
    changes: list[tuple[str, Difference]], pair: VersionPair, rival: str, margins: dict[str, float]
) -> Iterator[Finding]:
    """A loss must be significant and beyond its margin: either alone holds ordinary growth, or lets decay through."""
    old, new, expired = pair.old.manifest, pair.new.manifest, pair.overlap.expired.mean()
    for name, change in changes:
        edited = old.config["model"].get(name) != new.config["model"].get(name)
        before, after = old.models[name].settings, new.models[name].settings
        readapted = any(getattr(before, key, None) != getattr(after, key) for key in after.ADAPTED)
        lenient = not edited and (readapted or name not in new.champions.values())
        margin = margins[change.metric] * (_SLACK if lenient else 1)
        if change.verdict == "worse" and change.loss > margin + expired * _WINDOW_COST[change.metric]:
            yield Finding(
                f"the {_TITLES[change.metric]} of {name} is {change.loss:.1%} worse than in {rival} "
                f"({change.value:.4f} against {change.against:.4f})",
                "what has changed in the settings or the data",
            )
