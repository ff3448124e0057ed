"""Findings that only memory can make: nodes that are gone or diminished, and failures not yet cleared."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any, Optional

from probe.catalogue import Catalogue
from probe.model import Evidence, Finding, Severity
from probe.state.memory.presence import shortfall
from probe.state.memory.records import Failure, KnownNode, PoolState
from probe.wording import count, natural_order, some, span

SAMPLE = 5
MAX_KINDS = 10  # of loss, each with a finding of its own
SOURCE = "the probe's memory"


def missing_nodes(known: PoolState) -> list[str]:
    """The standing nodes that the collector no longer lists."""
    return sorted((name for name, node in known.nodes.items() if not node.listed), key=natural_order)


def awaited_nodes(known: PoolState) -> list[str]:
    return [name for name in missing_nodes(known) if known.nodes[name].awaited_until > known.pool.looked]


def mass_loss(known: PoolState, grace: float, silenced: Collection[str]) -> list[str]:
    """The nodes that are gone, if they are several and had over half of the cores."""
    gone = [name for name in _gone(known) if name not in silenced]
    overdue = _overdue(known, gone, grace)
    total = sum(node.has.cores for node in known.nodes.values() if not node.transient)
    # One node that is rebooting must not tip an old loss over the line.
    lost = overdue if len(gone) - len(overdue) == 1 else gone
    return lost if len(lost) > 1 and 2 * _cores(known, lost) > total else []


def is_sudden(before: PoolState, known: PoolState, grace: float, silenced: Collection[str]) -> bool:
    """Whether something has gone since the look before that would make the pool CRITICAL."""
    newly = (
        name in before.nodes and before.nodes[name].present for name in mass_loss(known, grace, silenced)
    )
    return any(newly) or not set(before.pool.roles) <= set(known.pool.roles)


def vanished(
    known: PoolState, catalogue: Catalogue, grace: float, silenced: Collection[str]
) -> list[Finding]:
    lost = mass_loss(known, grace, silenced)
    # While a silent node's ads linger, the audit reports it.
    overdue = [name for name in _overdue(known, _gone(known), grace) if not known.nodes[name].listed]
    quiet = [name for name in overdue if name in silenced]
    findings = [_absence(known, quiet, catalogue)] if quiet else []
    if lost:
        findings.insert(0, _absence(known, lost, catalogue, "CRITICAL"))
    elif loud := [name for name in overdue if name not in silenced]:
        findings.insert(0, _absence(known, loud, catalogue))
    return findings


def diminished(known: PoolState, catalogue: Catalogue) -> list[Finding]:
    losses = {
        name: "; ".join(shortfall(node.had, node.has))
        for name, node in known.nodes.items()
        if node.had and node.present
    }
    alike = defaultdict(list)
    for name in sorted(losses, key=natural_order):
        alike[losses[name]].append(name)
    groups = sorted(alike.values(), key=len, reverse=True)
    if len(groups) > MAX_KINDS:
        groups[MAX_KINDS - 1 :] = [[name for names in groups[MAX_KINDS - 1 :] for name in names]]
    findings = []
    for names in groups:
        example = "" if losses[names[0]] == losses[names[-1]] else f"for example, {names[0]} has "
        verb = "has" if len(names) == 1 else "have"
        summary = f"{some(names)} {verb} less than before: {example}{losses[names[0]]}"
        lines = {name: f"{name} now has {losses[name]}" for name in names[:SAMPLE]}
        since = min(known.nodes[name].diminished_since or 0 for name in names)
        findings.append(
            _finding("capability-lost", summary, names, lines, known, catalogue, first_seen=since)
        )
    return findings


def uncleared(known: PoolState, failures: Iterable[Failure], catalogue: Catalogue) -> list[Finding]:
    """For failures on nodes that this run could not try again: waiting is no proof that they are mended."""
    by_symptom = defaultdict(list)
    for failure in failures:
        by_symptom[failure.symptom if failure.symptom in catalogue else "unclassified"].append(failure)
    findings = []
    for symptom, alike in by_symptom.items():
        names = sorted({failure.node for failure in alike}, key=natural_order)
        canaries = list(dict.fromkeys(failure.canary for failure in alike))
        lines = {
            f.node: f"canary {f.canary} last failed on {f.node} {span(known.pool.looked - f.last)} ago"
            for f in alike[:SAMPLE]
        }
        summary = f"canary {some(canaries)} failed on {some(names)}, and has not yet run there again"
        finding = _finding(symptom, summary, names, lines, known, catalogue, "WARNING", canaries=canaries)
        finding.first_seen, finding.last_seen = min(f.since for f in alike), max(f.last for f in alike)
        findings.append(finding)
    return findings


def _gone(known: PoolState) -> list[str]:
    def is_gone(node: KnownNode) -> bool:
        return not node.present and not node.transient and node.awaited_until <= known.pool.looked

    return sorted((name for name, node in known.nodes.items() if is_gone(node)), key=natural_order)


def _overdue(known: PoolState, names: list[str], grace: float) -> list[str]:
    return [name for name in names if known.pool.looked - (known.nodes[name].missing_since or 0) >= grace]


def _cores(known: PoolState, names: list[str]) -> int:
    return sum(known.nodes[name].has.cores for name in names)


def _absence(
    known: PoolState, names: list[str], catalogue: Catalogue, severity: Optional[Severity] = None
) -> Finding:
    standing = [name for name, node in known.nodes.items() if not node.transient]
    ages = {name: known.pool.looked - known.last_seen(known.nodes[name]) for name in names}
    summary = (
        f"{len(names):,} of {count(len(standing), 'node')} {'is' if len(names) == 1 else 'are'} gone, with "
        f"{_cores(known, names):,} of {count(_cores(known, standing), 'core')}: {some(names)}, "
        f"last seen {span(min(ages.values()))} ago"
    )
    lines = {name: f"{name} was last seen {span(ages[name])} ago" for name in names[:SAMPLE]}
    since = min(known.nodes[name].missing_since or 0 for name in names)
    return _finding(
        "node-vanished", summary, names, lines, known, catalogue, severity, first_seen=since, daemon="startd"
    )


def _finding(
    symptom: str,
    summary: str,
    names: list[str],
    lines: dict[str, str],
    known: PoolState,
    catalogue: Catalogue,
    severity: Optional[Severity] = None,
    **fields: Any,
) -> Finding:
    return catalogue.finding(
        symptom,
        summary,
        severity=severity,
        nodes=names,
        count=len(names),
        scope="node",
        versions=sorted({known.nodes[name].version for name in names} - {""}, key=natural_order),
        evidence=[
            Evidence(text=text, source=SOURCE, node=name, symptom=symptom) for name, text in lines.items()
        ],
        last_seen=known.pool.looked,
        **fields,
    )
