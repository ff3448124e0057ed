"""Nodes and resources lost since the baseline, found by the same code that `check` uses."""

from msgspec.structs import replace

from probe.catalogue import Catalogue
from probe.model import Finding, Node, Report
from probe.state.memory import losses
from probe.state.memory.records import KnownNode, NodeResources, PoolRecord, PoolState
from probe.upgrade.runs import Run


def since_baseline(before: Run, after: Run, catalogue: Catalogue) -> list[Finding]:
    """Findings for vanished and diminished nodes. There are none if the later run could not list nodes."""
    now = {node.name: node for node in after.report.nodes}
    if not (now or after.report.pool.missing):
        return []
    faults = (f for f in before.report.findings if f.severity != "INFO" and not is_context(f, catalogue))
    may_be_away = {*(node for f in faults for node in f.nodes), *after.report.pool.awaited, *after.nodes}
    then, nodes = before.report.started, {}
    for old in _expected(before.report, after.report):
        new = now.get(old.name)
        nodes[old.name] = node = KnownNode(version=old.version, has=_resources(old, old), last_seen=then)
        if new and not new.transient:
            node.had, node.has, node.diminished_since = _resources(old, new), _resources(new, old), then
        elif old.name not in may_be_away:
            node.missing_since, node.listed = then, False
    known = PoolState(pool=PoolRecord(looked=max(then, after.report.started)), nodes=nodes)
    return [
        replace(finding, severity=catalogue.severity(finding.symptom, "CRITICAL"), first_seen=None)
        for finding in (*losses.diminished(known, catalogue), *losses.vanished(known, catalogue, 0, ()))
    ]


def awaited(before: Report, after: Report) -> list[str]:
    """The baseline's nodes that are missing, but may only be slow to report after a restart."""
    return [node.name for node in _expected(before, after) if node.name in after.pool.awaited]


def is_context(finding: Finding, catalogue: Catalogue) -> bool:
    """Whether the symptom is no fault of an upgrade, such as mixed versions or a full pool."""
    return finding.symptom in catalogue and catalogue[finding.symptom].context


def _expected(before: Report, after: Report) -> list[Node]:
    silenced = {silence.node for silence in after.silences}
    return [node for node in before.nodes if not node.transient and node.name not in silenced]


def _resources(node: Node, other: Node) -> NodeResources:
    if not (node.memory and other.memory):  # saved by a release that recorded only the cores
        return NodeResources(node.cores)
    return NodeResources.of(node)
