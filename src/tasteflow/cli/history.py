"""The commands about the store's versions."""

from dataclasses import asdict
from typing import Annotated

from tasteflow.cli.options import COMMON, FLAGS, Common
from tasteflow.cli.output import print_json, print_table, say, say_wrapped
from tasteflow.comparison import request
from tasteflow.config.options import RecommendOptions
from tasteflow.reports.tables import comparison_tables
from tasteflow.store.versions import Store


def versions(*, log: bool = False, common: Common = COMMON) -> None:
    """List the stored versions, oldest first.

    Args:
        log: List every decision instead: promotions, holds and rollbacks.
    """
    store = Store(common.query_settings().store)
    history = store.history()
    rows = [asdict(event) for event in history.events] if log else []
    for manifest in [] if log else store.manifests():
        rater, ranker = manifest.champions.values()
        rows.append(
            {
                "version": manifest.version,
                "current": manifest.version == history.current,
                "rolled_back": manifest.version in history.rolled_back,
                "created": manifest.created,
                "ratings": manifest.data["ratings"],
                "rater": rater,
                "rmse": manifest.metrics[rater]["rmse"] if rater else None,
                "ranker": ranker,
                "ndcg": manifest.metrics[str(ranker)]["ndcg"],
                "models": list(manifest.models),
                "weights": manifest.weights,
                "held_back": history.hold_reason(manifest.version),
            }
        )
    if common.json:
        print_json(rows)
    elif rows:
        print_table(rows, digits=4, hide=("models", "weights"))
    else:
        say(f"There are no versions in {store.address}.")


def compare(
    *,
    versions: str = "",
    against: str | None = None,
    user: str | None = None,
    options: Annotated[RecommendOptions, FLAGS] = RecommendOptions(),
    common: Common = COMMON,
) -> None:
    """Compare a version's models, a user's lists from each of them, or two versions.

    Args:
        versions: One version's ID, or OLD,NEW to compare two. Default: the current one.
        against: The model to set the others against. Default: the champions.
        user: Show this user's lists side by side. The weights and filters apply to those.
    """
    comparison = request.compare(Store(common.query_settings().store), versions, against, user, **vars(options))
    if common.json:
        print_json(comparison)
        return
    for index, table in enumerate(comparison_tables(comparison).values()):
        if index:
            say()
        say_wrapped(table.title)
        names = list(comparison.get("lists", ()))
        for at in range(0, len(names) or 1, 3):  # three lists side by side fit 100 columns
            print_table(table.rows, table.digits, hide=names[:at] + names[at + 3 :])
    if "report" in comparison:
        say()
        say(f"Report: {comparison['report']}")
