"""The commands about the store's versions."""

from tasteflow.cli.options import COMMON, Common
from tasteflow.cli.output import print_json, print_table, say


def versions(*, common: Common = COMMON) -> None:
    """List the stored versions, oldest first."""
    from tasteflow.store.versions import Store

    store = Store(common.settings().store)
    current, rows = store.current(), []
    for manifest in store.manifests():
        rater, ranker = manifest.champions.values()
        rows.append(
            {
                "version": manifest.version,
                "current": manifest.version == current,
                "created": manifest.created,
                "ratings": manifest.data["ratings"],
                "rater": rater,
                "rmse": manifest.metrics[rater]["rmse"] if rater else None,
                "ranker": ranker,
                "ndcg": manifest.metrics[str(ranker)]["ndcg"],
                "models": list(manifest.models),
                "weights": manifest.weights,
            }
        )
    if common.json:
        print_json(rows)
    elif rows:
        print_table(rows, digits=4, hide=("models", "weights"))
    else:
        say(f"There are no versions in {store.root}.")
