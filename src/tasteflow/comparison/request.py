"""One call for a comparison, as the command line, the Python API and the `compare` flow make it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tasteflow.comparison.lists import compare_lists
from tasteflow.comparison.models import compare_models
from tasteflow.comparison.versions import compare_versions
from tasteflow.config.options import RecommendOptions, given_options
from tasteflow.errors import InputError
from tasteflow.serving.version import Version
from tasteflow.store.versions import Store


def compare(
    store: Store, versions: Sequence[str] | str = (), against: str | None = None, user: object = None, **options: Any
) -> dict[str, Any]:
    """One version's models, or with `user` their lists; or the second of two `versions` against the first.

    `options` are those of `recommend`, for the lists.
    """
    for_lists = RecommendOptions(**options)
    versions = versions.replace(",", " ").split() if isinstance(versions, str) else versions
    if len(versions) > 2 or (len(versions) == 2 and (user is not None or against)):
        raise InputError("Name two versions to compare them, or one to compare its models or a user's lists.")
    if user is None and given_options(replace(for_lists, weights=for_lists.weights or None)).keys() - {"n", "blend"}:
        raise InputError(
            "Weights and filters apply to a user's lists. To measure models under weights, train with them."
        )
    manifests = [store.manifest(version) for version in versions] or [store.manifest()]
    if len(manifests) == 2:
        return compare_versions(store, *manifests)
    if user is not None:
        return compare_lists(Version(store, manifests[0]), user, for_lists)
    page = store.page(manifests[0].version)  # a store of format 1 has none until its next run
    report = page if page.exists() else store.artifact(manifests[0], "report").path / "report.html"
    return compare_models(store, manifests[0], against) | {"report": str(report)}
