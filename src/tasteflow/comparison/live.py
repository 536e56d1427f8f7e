"""Live accuracy: how the lists that were being served did on the ratings that have arrived since."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tasteflow.comparison.overlap import Overlap
from tasteflow.data.feedback import EVENT_RATING
from tasteflow.data.histories import Histories, pair_keys
from tasteflow.data.training import sample_by_hash
from tasteflow.evaluation.metrics import HeldOut, list_quality, mean_of_known, visitors_apart
from tasteflow.evaluation.significance import difference
from tasteflow.kernels.arrays import Floats
from tasteflow.ranking.tiles import Tile
from tasteflow.ranking.top_n import rank
from tasteflow.serving.catalogue import UNKNOWN
from tasteflow.serving.version import Version

_MOST_USERS = 5_000


class _OnlyFallback:
    def tiles(self, users: Histories, floors: Floats) -> Iterator[Tile]:
        return iter(())


def live_accuracy(old: Version, new: Version) -> dict[str, Any] | None:
    """Of `old`'s default lists, and of its fallback list as the baseline. None if no returning user liked anything."""
    overlap = Overlap(old, new)
    arrived = overlap.new.rated.where(overlap.added)
    users = np.flatnonzero(arrived.lengths)
    users = users[sample_by_hash(new.user_hashes[users], _MOST_USERS)]
    before = old.users.exact(new.users.array[users].tolist())
    held, histories = _in_old_terms(old, new, arrived.take(users)), old.histories.take(before)
    choice, excluded, n = old.choose_ranker(), old.excluded.take(before).pairs, old.manifest.config["n"]
    ours, baseline = (
        visitors_apart(
            list_quality(
                rank(scorer, old.model(choice.model).reads(histories), n, old.fallback, excluded).items,
                held,
                old.manifest.scales[0],
            ),
            histories.lengths == 0,
        )
        for scorer in (old.scorer(choice), _OnlyFallback())
    )
    if not (change := difference("ndcg", ours, baseline)):
        return None
    return {
        "version": old.manifest.version,
        "until": new.manifest.created,
        "model": choice.model,
        "ratings": len(held.truth),
        "users": change.users,
        "ndcg": change.value,
        "visitor_ndcg": mean_of_known(ours["visitor_ndcg"]),
        "baseline": old.fallback_reason,
        "baseline_ndcg": change.against,
        "verdict": change.verdict,
    }


def _in_old_terms(old: Version, new: Version, arrived: Histories) -> HeldOut:
    """The overall ratings, with the older version's item IDs and scale. An item that it lacks counts as missed."""
    items = old.items.exact(new.items.texts)[arrived.items]
    keys = pair_keys(arrived.rows, np.where(items == UNKNOWN, len(old.items), items))
    order = np.argsort(keys)
    ratings = old.manifest.scales[0].to_model(new.manifest.scales[0].to_user(arrived.ratings[order, 0]))
    ratings[arrived.is_event[order]] = EVENT_RATING
    return HeldOut.of(Histories.from_keys(keys[order], ratings[:, None], len(arrived)), ratings)
