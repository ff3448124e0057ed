"""Nodes that the baseline had, and that the later run lacks or finds diminished."""

from collections import defaultdict
from typing import NamedTuple

from probe.catalogue import Catalogue
from probe.model import Change, Evidence, Finding, Node
from probe.state.memory.presence import shortfall
from probe.state.memory.records import NodeResources
from probe.upgrade.runs import Run
from probe.wording import natural_order, some

SYMPTOMS = ("node-vanished", "capability-lost")
SAMPLE = 5


class Losses(NamedTuple):
    findings: list[Finding]
    regressions: list[Change]
    awaited: list[str]  # missing just after their own restart or the collector's, which proves nothing yet


def find(before: Run, after: Run, catalogue: Catalogue) -> Losses:
    """A run that could not list the nodes says nothing about them."""
    now = {node.name: node for node in after.report.nodes}
    listed = bool(now or after.report.pool.missing)
    silenced = {silence.node for silence in after.report.silences}
    context = {symptom.id for symptom in catalogue if symptom.context}
    faults = [f for f in before.report.findings if f.severity != "INFO" and f.symptom not in context]
    failing = {node for finding in faults for node in finding.nodes}
    unheard = set(after.report.pool.awaited)
    alike, awaited = defaultdict(list), []
    for node in sorted(before.report.nodes if listed else (), key=lambda node: natural_order(node.name)):
        if node.transient or node.name in silenced:
            continue
        if node.name in now:
            lost = [] if now[node.name].transient else _shortfall(node, now[node.name])
            if lost:
                alike["capability-lost", "; ".join(lost)].append(node)
        elif node.name in unheard:
            awaited.append(node.name)
        elif node.name not in failing and node.name not in after.nodes:
            alike["node-vanished", ""].append(node)
    findings = [_finding(symptom, lost, nodes, catalogue) for (symptom, lost), nodes in alike.items()]
    regressions = [
        Change(
            summary=f"{finding.symptom}: {finding.summary}",
            symptom=finding.symptom,
            nodes=finding.nodes,
            versions=finding.versions,
            before="present",
            after="gone" if finding.symptom == "node-vanished" else "diminished",
        )
        for finding in findings
        if finding.severity != "INFO"
    ]
    return Losses(findings, regressions, awaited)


def _shortfall(then: Node, now: Node) -> list[str]:
    if not now.memory:  # saved by a release that recorded only the cores
        return shortfall(NodeResources(then.cores), NodeResources(now.cores))
    had, has = (NodeResources(n.cores, n.memory, n.gpus, tuple(n.capabilities)) for n in (then, now))
    return shortfall(had, has)


def _finding(symptom: str, lost: str, nodes: list[Node], catalogue: Catalogue) -> Finding:
    names = [node.name for node in nodes]
    have, be = ("has", "is") if len(names) == 1 else ("have", "are")
    what = (
        f"{have} less than in the baseline: {lost}" if lost else f"{be} in the baseline, but not in the pool"
    )
    return catalogue.finding(
        symptom,
        f"{some(names)} {what}",
        severity="CRITICAL",
        nodes=names,
        count=len(names),
        scope="node",
        versions=sorted({node.version for node in nodes} - {""}, key=natural_order),
        evidence=[
            Evidence(
                text=f"{node.name} had {node.cores} cores", source="baseline", node=node.name, symptom=symptom
            )
            for node in nodes[:SAMPLE]
        ],
    )
