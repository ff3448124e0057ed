"""Findings of the later run, rated by whether the baseline had them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Optional

from msgspec.structs import replace

from probe.catalogue import Catalogue, load_catalogue
from probe.model import SEVERITY_RANK, Change, Finding, Severity
from probe.state.memory.records import LOSS_SYMPTOMS
from probe.upgrade import losses
from probe.upgrade.canaries import Difference
from probe.upgrade.runs import Run
from probe.wording import some


@dataclass
class Rated:
    findings: list[Finding] = field(default_factory=list)
    # The next three list only findings that no failed canary explains. `canaries.py` compares the others.
    new: list[Change] = field(default_factory=list)
    old: list[Change] = field(default_factory=list)
    gone: list[Change] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)  # symptoms that warn without anything having failed


def rate(
    before: Run, after: Run, differences: list[Difference], catalogue: Optional[Catalogue] = None
) -> Rated:
    catalogue = catalogue or load_catalogue()
    kinds = {difference.trial: difference.kind for difference in differences}
    earlier = [finding for finding in before.report.findings if _is_fault(finding, before, catalogue)]
    rated = Rated()
    for finding in _without_losses_since_baseline(before, after):
        canary_kinds = {kinds.get(trial) for trial in after.failures_behind(finding)}
        severity: Severity
        if not _is_fault(finding, after, catalogue):
            severity = finding.severity
            rated.cautions += [finding.symptom] if severity == "WARNING" else []
        elif "regression" in canary_kinds:
            severity = "CRITICAL"
        elif "no-baseline" in canary_kinds:
            severity = finding.severity
        elif canary_kinds:
            severity = "WARNING"
        elif finding.symptom in LOSS_SYMPTOMS or _was_in_baseline(finding, earlier):
            severity = "WARNING"
            rated.old.append(_change(finding, "present", "present"))
        else:
            severity = "CRITICAL"
            rated.new.append(_change(finding, "absent", "present"))
        rated.findings.append(replace(finding, severity=severity))
    lost = losses.since_baseline(before, after, catalogue)
    rated.findings += lost
    rated.new += [
        _change(each, "present", "gone" if each.symptom == "node-vanished" else "diminished")
        for each in lost
        if each.severity != "INFO"
    ]
    rated.findings.sort(key=lambda finding: -SEVERITY_RANK[finding.severity])
    rated.gone = [
        _change(finding, "present", "absent")
        for finding in earlier
        if not before.failures_behind(finding)
        and not any(_overlap(finding, later) for later in after.report.findings)
    ]
    return rated


def _without_losses_since_baseline(before: Run, after: Run) -> Iterator[Finding]:
    """The later run's findings, without the losses that `losses.since_baseline` reports instead."""
    older = {(f.symptom, node) for f in before.report.findings for node in f.nodes}
    for finding in after.report.findings:
        nodes = [
            node for node in finding.nodes if node not in before.nodes or (finding.symptom, node) in older
        ]
        if finding.symptom not in LOSS_SYMPTOMS or finding.severity == "INFO" or nodes == finding.nodes:
            yield finding
        elif nodes:
            yield replace(finding, nodes=nodes, summary=f"{some(nodes)}, apart from the baseline's nodes")


def _is_fault(finding: Finding, run: Run, catalogue: Catalogue) -> bool:
    if finding.severity != "WARNING":
        return finding.severity == "CRITICAL"
    if finding.canaries:  # if none of them failed, they were slow, are waiting, or passed on a retry
        return bool(run.failures_behind(finding))
    return not losses.is_context(finding, catalogue)


def _was_in_baseline(finding: Finding, earlier: list[Finding]) -> bool:
    """Whether the baseline had this symptom in every place that has it now."""
    same = [old for old in earlier if old.symptom == finding.symptom]
    nodes = {node for old in same for node in old.nodes}
    schedds = {schedd for old in same for schedd in old.schedds}
    if finding.nodes:
        return nodes.issuperset(finding.nodes)
    return any(not old.nodes for old in same) and schedds.issuperset(finding.schedds)


def _overlap(earlier: Finding, later: Finding) -> bool:
    if earlier.symptom != later.symptom or later.severity == "INFO":
        return False
    places, later_places = (set(finding.nodes or finding.schedds) for finding in (earlier, later))
    return not places or not later_places or not places.isdisjoint(later_places)


def _change(finding: Finding, before: str, after: str) -> Change:
    tense = "no longer " if after == "absent" else ""
    return Change(
        summary=f"{tense}{finding.symptom}: {finding.summary}",
        symptom=finding.symptom,
        schedd=finding.schedds[0] if len(finding.schedds) == 1 else "",
        nodes=finding.nodes,
        versions=finding.versions,
        before=before,
        after=after,
    )
