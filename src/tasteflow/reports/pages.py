"""The pages in the store's reports/ folder: each version's report, with what has happened since it was written.

A report is an artifact, so it cannot change. Whether its version is live can, and so can the live accuracy.
"""

from contextlib import suppress
from html import escape

from tasteflow.reports.wording import describe_live
from tasteflow.store.contents import DamagedArtifact
from tasteflow.store.history import History
from tasteflow.store.live import live_record
from tasteflow.store.manifest import Manifest
from tasteflow.store.versions import Store, page_name


def refresh_pages(store: Store) -> None:
    with store.locked():
        history, live = store.history(), _live_section(store)
        for manifest in store.manifests():
            page = page_name(manifest.version)
            try:
                text = str(store.artifact(manifest, "report").open().read("report.html"), "utf-8")
            except DamagedArtifact:
                store.place.remove(page)
                continue
            # Users' text is escaped in the report, so it cannot hold these marks.
            text = text.replace("<!-- status -->", _status(history, manifest.version))
            store.place.write(page, text.replace("<!-- live accuracy -->", live).encode())


def page_of(store: Store, manifest: Manifest) -> bytes:
    """A store from 0.1.0 has no pages until its next run, and so gives the bare report."""
    with suppress(FileNotFoundError):
        return store.place.read(page_name(manifest.version))
    return bytes(store.artifact(manifest, "report").open().read("report.html"))


def _status(history: History, version: str) -> str:
    if version == history.current:
        return '<p class="status live"><b>This version is live.</b> Queries and published lists come from it.</p>'
    if reason := history.hold_reason(version):
        return f'<p class="status"><b>This version is not live.</b> {escape(reason)}</p>'
    fate = "was rolled back" if version in history.rolled_back else "is no longer live"
    return f'<p class="status"><b>This version {fate}.</b> Version {escape(str(history.current))} is live.</p>'


def _live_section(store: Store) -> str:
    with suppress(LookupError, TypeError):  # there is no record yet, or it is damaged
        record = live_record(store)
        said = describe_live(record[-1])
        from tasteflow.reports.charts import live_chart

        return f"<h2>Live accuracy</h2><p>{escape(said)}</p>{live_chart(record)}"
    return ""
