"""Keeping the published lists equal to the current version's."""

from pathlib import Path
from typing import Any

from tasteflow.config import Config, PublishConfig
from tasteflow.errors import InputError, retrying
from tasteflow.passwords import is_postgres
from tasteflow.serving.export import Export, ExportRequest
from tasteflow.serving.filters import Filters
from tasteflow.serving.tables import write_tables
from tasteflow.serving.version import Version
from tasteflow.store.versions import Store


def reconcile(config: Config) -> dict[str, Any] | None:
    """Write the lists afresh, whatever is there now: the filters' files, or the destination, may have changed."""
    store, settings = Store(config.store), config.publish
    if settings.to is None or store.current() is None:
        return None
    destination = settings.to

    def write() -> dict[str, Any]:
        # The pointer is read under the lock, so that the last to write has the last version.
        with store.locked("publishing"):
            version = Version.open(store)
            export = Export(version, _request(settings, config.n))
            if not export.has_items:
                raise InputError("The filters in [publish] leave no item, so the published lists stay as they were.")
            tables = export.tables(config.workers)
            if is_postgres(destination):
                from tasteflow.postgres import replace_rows

                rows, where = replace_rows(destination, settings.table, tables), f"{settings.table} at {destination}"
            else:
                Path(destination).parent.mkdir(parents=True, exist_ok=True)
                rows, where = write_tables(Path(destination), tables), destination
        return {"to": where, "rows": rows, "version": version.manifest.version}

    return retrying(write, config.retries)


def republish(config: Config, replace: bool = False) -> dict[str, Any]:
    """As `reconcile`, for someone who asked for it: having nothing to publish is then an error."""
    Store(config.store).manifest()
    if (published := reconcile(config)) is None:
        raise InputError("Nothing says where to publish. Set `to` under [publish] in tasteflow.toml.")
    return published


def describe_published(published: dict[str, Any]) -> str:
    return "Published {rows:,} rows of version {version} to {to}.".format(**published)


def _request(settings: PublishConfig, n: int) -> ExportRequest:
    return ExportRequest(
        n=settings.n or n,
        model=settings.model,
        weights=settings.weights,
        blend=settings.blend,
        preferences=settings.preferences,
        filters=Filters(settings.only_file, settings.never_file, settings.min_ratings, settings.where),
        leave_out_pairs=settings.leave_out_pairs,
        leave_out_users=settings.leave_out_users,
        visitors=settings.visitors,
        reasons=settings.reasons,
    )
