"""One call for a comparison, as the command line, the Python API and the `compare` flow make it."""

from collections.abc import Sequence
from typing import Any

from tasteflow.comparing.lists import compare_lists
from tasteflow.comparing.models import compare_models
from tasteflow.comparing.versions import compare_versions
from tasteflow.errors import InputError
from tasteflow.serving.version import Version
from tasteflow.store.versions import Store
from tasteflow.weights import Blend, Weights


def compare(
    store: Store,
    versions: Sequence[str] | str = (),
    against: str | None = None,
    user: object = None,
    weights: Weights | None = None,
    blend: Blend | None = None,
    n: int = 10,
) -> dict[str, Any]:
    """One version's models, or with `user` their lists; or the second of two `versions` against the first."""
    versions = versions.replace(",", " ").split() if isinstance(versions, str) else versions
    if len(versions) > 2 or (len(versions) == 2 and (user is not None or against)):
        raise InputError("Name two versions to compare them, or one to compare its models or a user's lists.")
    if weights and user is None:
        raise InputError("Weights apply to a user's lists. To measure the models under them, train with them.")
    manifests = [store.manifest(version) for version in versions] or [store.manifest()]
    if len(manifests) == 2:
        return compare_versions(store, *manifests)
    if user is not None:
        return compare_lists(Version(store, manifests[0]), user, n, weights, blend)
    report = store.artifact(manifests[0], "report").path / "report.html"
    return compare_models(store, manifests[0], against) | {"report": str(report)}
