"""One user's list on demand, shown in the Prefect UI."""

from typing import Annotated, Any

from prefect import flow
from pydantic import BeforeValidator, WithJsonSchema
from tasteflow.tasks.display import show_summary, show_tables, summary_on_failure

from tasteflow.comparing.tables import Titled
from tasteflow.serving.query import Query
from tasteflow.serving.tables import rows_of
from tasteflow.serving.version import Version
from tasteflow.settings import load_config
from tasteflow.store.versions import Store
from tasteflow.weights import describe_weights

# `prefect deployment run -p user=1077` sends a number. A whole one gives its text back; 1.50 or 12e3 would not.
Text = Annotated[
    str,
    BeforeValidator(lambda value: str(value) if type(value) is int else value),
    WithJsonSchema({"anyOf": [{"type": "string"}, {"type": "integer"}]}),
]


@flow(name="recommend", persist_result=False)
@summary_on_failure("recommendation")
def recommend(user: Text, weights: str = "", model: Text = "", n: int = 10, store: str = "") -> list[dict[str, Any]]:
    """List the items that a user has not rated and should like most.

    Args:
        user: The user's ID.
        weights: Which aspects matter, as in aroma=2,taste=2. Empty for the version's own.
        model: Empty for the best one that can answer.
        n: How many items to list.
        store: The folder of artifacts and versions.
    """
    version = Version.open(Store(store or load_config().store))
    choice = version.choose_ranker(model or None, weights or None)
    rows = rows_of(Query([user], n).answer(version, choice))
    target = describe_weights(choice.target.named(version.manifest.aspects), choice.target.blend)
    said = ("user", "fallback", "model", "version")
    title = f"For {user}, by {choice.model}, version {version.manifest.version}, {target}"
    show_summary(f"Summary of the list for {user}", [f"{title}.", f"It has {len(rows)} of the {n} items asked for."])
    show_tables(
        "recommendations", [Titled(title, [{key: row[key] for key in row if key not in said} for row in rows], 2)]
    )
    return rows
