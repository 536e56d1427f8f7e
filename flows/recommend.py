"""One user's list on demand, shown in the Prefect UI."""

from typing import Any

from prefect import flow

from tasteflow.config.loading import find_store
from tasteflow.config.options import RecommendOptions
from tasteflow.data.weights import describe_weights
from tasteflow.flows.forms import Text, takes_options
from tasteflow.kernels.arrays import rows_of
from tasteflow.reports.tables import Titled
from tasteflow.reports.wording import BY_RATING
from tasteflow.serving import lists
from tasteflow.serving.version import Version
from tasteflow.tasks.runtime.display import show_summary, show_tables, summary_on_failure

_NOT_SHOWN = ("user", "fallback", "model", "version", "reason_kind", "reason_items")


@flow(name="recommend", persist_result=False)
@summary_on_failure("recommendation")
@takes_options(RecommendOptions)
def recommend(options: RecommendOptions, user: Text, *, store: str = "") -> list[dict[str, Any]]:
    """List the items that a user has not rated and should like most.

    Args:
        user: The user's ID.
        store: The folder of artifacts and versions.
    """
    version = Version.open(find_store(store))
    choice, columns = lists.recommend(version, [user], options)
    target = describe_weights(choice.target.named(version.manifest.aspects), choice.target.blend)
    target = f", {target}" * (version.manifest.feedback == "ratings")
    order = f" ({BY_RATING})" if version.lists_by_rating(choice.model) else ""
    title, rows = (
        f"For {user}, by {choice.model}{order}, version {version.manifest.version}{target}",
        rows_of(columns),
    )
    show_summary(f"Summary of the list for {user}", [f"{title}.", f"It has {len(rows)} of {options.n} items."])
    shown = {name: values for name, values in columns.items() if name not in _NOT_SHOWN}
    show_tables("recommendations", [Titled(title, rows_of(shown), 2)])
    return rows
