"""The gate: whether a new version may take the current one's place, and the words that say why."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from tasteflow.comparison.overlap import Overlap
from tasteflow.comparison.versions import LEAST_PAIRS, VersionPair, lists_changed
from tasteflow.config.schema import GateConfig
from tasteflow.evaluation.significance import Difference
from tasteflow.models.base import MapBlocks
from tasteflow.models.registry import MissingFamily
from tasteflow.release.data_checks import Finding, broken_columns, changed_kind, changed_ratings, lost_rows
from tasteflow.release.model_checks import changed_scoring, losses, model_changes, unlikely_additions
from tasteflow.reports.wording import noun
from tasteflow.serving.version import Version
from tasteflow.store.contents import DamagedArtifact
from tasteflow.store.history import History
from tasteflow.store.manifest import Manifest
from tasteflow.store.versions import Store

_MOST_EXPIRED = 0.5
"""If more of the current version's ratings go in one step, that is other data and not a window that slid."""


@dataclass(frozen=True)
class Decision:
    outcome: Literal["promoted", "unchanged", "held", "superseded"]
    reason: str
    """For a person, in a few sentences."""
    findings: list[str] = field(default_factory=list)
    """The rules that were broken."""
    lists_changed: float | None = None

    @property
    def passed(self) -> bool:
        return self.outcome in ("promoted", "unchanged")


@dataclass(frozen=True)
class _Checks:
    findings: list[Finding]
    basis: str = ""
    """What was checked, if nothing was found. It claims no more."""
    lists_changed: float | None = None


def judge(store: Store, history: History, new: Manifest, rules: GateConfig, map_blocks: MapBlocks = map) -> Decision:
    version = new.version
    if version == history.current:
        waiting = f" After a rollback, new versions are held until `tasteflow promote {version}`." * history.on_hold
        return Decision("unchanged", f"Nothing is new: version {version} is still current.{waiting}")
    try:
        checks = _check(store, history, new, rules, map_blocks)
    except DamagedArtifact:
        checks = _Checks([Finding("the version to compare it with is damaged", "the store's disk")])
    except MissingFamily as missing:
        problem = (
            f"the version to compare it with has the model family {missing.name!r}, whose package is missing or changed"
        )
        checks = _Checks([Finding(problem, "whether that package should be installed")])
    if version in history.rolled_back:
        cause = "it was rolled back"
    elif history.on_hold:
        cause = "there has been a rollback, and nobody has promoted a version since"
    elif checks.findings:
        return hold(version, history, checks.findings, checks.lists_changed)
    else:
        return Decision("promoted", f"Version {version} is current. {checks.basis}", [], checks.lists_changed)
    findings = [Finding(cause, "that whatever led to the rollback is mended"), *checks.findings]
    verdict = f"failed the gate too, as {findings[1].problem}" if checks.findings else "passed the gate"
    return hold(version, history, findings, checks.lists_changed, f" It would have {verdict}.")


def hold(
    version: str, history: History, findings: list[Finding], changed: float | None = None, remark: str = ""
) -> Decision:
    serving = f"Version {history.current} is still serving" if history.current else "No version is serving yet"
    reason = (
        f"Version {version} is held back because {findings[0].problem}.{remark} {serving}. "
        f"Check {findings[0].check}. If all is well, run `tasteflow promote {version}`."
    )
    return Decision("held", reason, [finding.problem for finding in findings], changed)


def _check(store: Store, history: History, new: Manifest, rules: GateConfig, map_blocks: MapBlocks) -> _Checks:
    """The data comes first, against the current version, the anchor and the peak."""
    anchor = store.intact(history.anchor(rules.anchor_days))
    old = store.intact(history.current) or anchor
    if old is None:
        return _Checks([], "There was none to compare it with.")
    before, current = Version(store, old), VersionPair(store, old, new)
    rivals = [(current, f"version {old.version}", {"rmse": rules.rmse_margin, "ndcg": rules.ndcg_margin})]
    if anchor and anchor.version not in (old.version, new.version):
        margins = {"rmse": rules.anchor_rmse_margin, "ndcg": rules.anchor_ndcg_margin}
        rivals.append((VersionPair(store, anchor, new), f"the anchor version {anchor.version}", margins))
    for pair, _, _ in rivals:
        pair.old.manifest.require_families()  # or the check would pass over that model
    changed = lists_changed(before, served := Version(store, new))

    overlaps = [(pair.overlap, rival) for pair, rival, _ in rivals]
    if (peak := store.peak(rules.anchor_days)) and peak.version not in (old.version, new.version):
        overlaps.append((Overlap(Version(store, peak), served), f"version {peak.version}"))
    for overlap, rival in overlaps:
        expected = ~overlap.expired
        if overlap is current.overlap and overlap.expired.mean() > _MOST_EXPIRED:
            expected = np.ones_like(expected)
        findings = list(changed_kind(overlap.old.manifest, new, rival))
        findings += [*lost_rows(overlap, expected, rival, rules), *broken_columns(overlap, rules)]
        if findings := findings + list(changed_ratings(overlap, rival)):
            return _Checks(
                [each._replace(problem=each.problem + overlap.scope) for each in findings], lists_changed=changed
            )

    findings, compared = list(unlikely_additions(before, current, rules.added_rows_factor)), []
    findings += changed_scoring(Version(store, old, served=False), map_blocks)
    for pair, rival, margins in rivals:
        changes = model_changes(pair, map_blocks)
        if findings := findings + list(losses(changes, pair, rival, margins)):
            return _Checks(findings, lists_changed=changed)
        if pair is current:
            compared = changes
    return _Checks([], _basis(current, compared), changed)


def _basis(pair: VersionPair, changes: list[tuple[str, Difference]]) -> str:
    compared = list(dict.fromkeys(name for name, _ in changes))
    overlap, old, new = pair.overlap, pair.old.manifest, pair.new.manifest
    window = f", and {overlap.expired.sum():,} have left the time window" if overlap.expired.any() else ""
    entries = "pairs of a user and an item" if old.has_events else "ratings"
    data = f"Of the {len(overlap.kept):,} {entries} in version {old.version}, {overlap.kept.sum():,} are still there"
    if compared:
        count = f"{compared[0]} is" if len(compared) == 1 else f"The {len(compared)} models that were compared are"
        verdict = "within the gate's margins" if any(each.verdict == "worse" for _, each in changes) else "no worse"
        models = f"{count} {verdict} on {pair.pairs:,} {noun(old.data['split'])} that neither version trained on."
    elif not old.models.keys() & new.models.keys():
        models = "Only the data checks apply, as the two versions have no model in common."
    elif pair.pairs < LEAST_PAIRS:
        models = (
            f"Only the data checks apply, as just {pair.pairs} {noun(old.data['split'])} are fair to both versions."
        )
    else:
        models = "Only the data checks apply, as no model could be measured on enough users in both versions."
    if dropped := sorted({name for name in old.champions.values() if name and name not in new.models}):
        models += f" The new one lacks {' and '.join(dropped)}, which gave the default answers until now."
    return f"{data}{window}{overlap.scope}. {models}"
