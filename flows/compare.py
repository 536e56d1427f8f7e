"""A comparison on demand, shown in the Prefect UI."""

from typing import Any

from prefect import flow
from tasteflow.tasks.display import show_tables

from tasteflow.comparing import request
from tasteflow.comparing.tables import comparison_tables
from tasteflow.settings import load_config
from tasteflow.store.versions import Store


@flow(name="compare", persist_result=False)
def compare(
    versions: str = "", against: str = "", user: str = "", weights: str = "", store: str = ""
) -> dict[str, Any]:
    """Compare a version's models, a user's lists from each of them, or two versions.

    Args:
        versions: Empty for the current version; one ID for another; or OLD,NEW to compare two.
        against: The model to set the others against. Empty for the champions.
        user: Show this user's lists side by side.
        weights: For those lists, which aspects matter, as in aroma=2,taste=2.
        store: The folder of artifacts and versions.
    """
    comparison = request.compare(
        Store(store or load_config().store), versions, against or None, user or None, weights or None
    )
    show_tables("comparison", comparison_tables(comparison))
    return comparison
