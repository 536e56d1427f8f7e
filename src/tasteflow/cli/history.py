"""The commands about the store's versions."""

from dataclasses import asdict

from tasteflow.cli.options import COMMON, Common, Length
from tasteflow.cli.output import print_json, print_table, print_titled, say
from tasteflow.weights import Blend


def versions(*, log: bool = False, common: Common = COMMON) -> None:
    """List the stored versions, oldest first.

    Parameters
    ----------
    log
        List every decision instead: promotions, holds and rollbacks.
    """
    from tasteflow.store.versions import Store

    store = Store(common.settings().store)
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
        say(f"There are no versions in {store.root}.")


def compare(
    *,
    versions: str = "",
    against: str | None = None,
    user: str | None = None,
    weights: str | None = None,
    blend: Blend | None = None,
    n: Length = 10,
    common: Common = COMMON,
) -> None:
    """Compare a version's models, a user's lists from each of them, or two versions.

    Parameters
    ----------
    versions
        One version's ID, or OLD,NEW to compare two. Default: the current one.
    against
        The model to set the others against. Default: the champions.
    user
        Show this user's lists side by side.
    weights
        For those lists, which aspects matter, as in aroma=2,taste=2.
    blend
        How the weighted aspects mix with the overall rating. Default: half.
    """
    from tasteflow.comparing import request
    from tasteflow.comparing.tables import comparison_tables
    from tasteflow.store.versions import Store

    comparison = request.compare(Store(common.settings().store), versions, against, user, weights, blend, n)
    if common.json:
        print_json(comparison)
        return
    print_titled(comparison_tables(comparison))
    if "report" in comparison:
        say()
        say(f"Report: {comparison['report']}")
