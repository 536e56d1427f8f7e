"""A comparison on demand, shown in the Prefect UI."""

from typing import Any

from prefect import flow

from tasteflow.comparison import request
from tasteflow.config.loading import find_store
from tasteflow.config.options import RecommendOptions
from tasteflow.flows.forms import Text, takes_options
from tasteflow.reports.tables import comparison_tables
from tasteflow.tasks.runtime.display import show_summary, show_tables, summary_on_failure


@flow(name="compare", persist_result=False)
@summary_on_failure("comparison")
@takes_options(RecommendOptions)
def compare(
    options: RecommendOptions, versions: Text = "", against: Text = "", user: Text = "", *, store: str = ""
) -> dict[str, Any]:
    """Compare a version's models, a user's lists from each of them, or two versions.

    Args:
        versions: Empty for the current version; one ID for another; or OLD,NEW to compare two.
        against: The model to set the others against. Empty for the champions.
        user: Show this user's lists side by side. The weights and filters apply to those.
        store: The folder of artifacts and versions.
    """
    comparison = request.compare(find_store(store), versions, against or None, user or None, **vars(options))
    show_summary(f"Summary of a comparison for version {comparison['version']}", _summary(comparison))
    show_tables("comparison", comparison_tables(comparison).values())
    return comparison


def _summary(comparison: dict[str, Any]) -> list[str]:
    version = comparison["version"]
    if "lists" in comparison:
        return [f"The lists for {comparison['user']} in version {version}, by {', '.join(comparison['lists'])}."]
    if "rival" in comparison:
        return [f"Version {version} against {comparison['rival']}, on {comparison['pairs']:,} held-out ratings."]
    return [
        f"The models of version {version}, on {comparison['held_out']:,} held-out ratings: "
        f"{', '.join(comparison['models'])}.",
        f"Report: {comparison['report']}",
    ]
