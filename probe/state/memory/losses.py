"""Findings that need the pool's earlier state: nodes that are gone, or have less than before."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any, Optional

from probe.catalogue import Catalogue
from probe.judge import Place
from probe.model import Evidence, Finding, Severity
from probe.pool.survey import Survey
from probe.state.memory.presence import shortfall_by_kind
from probe.state.memory.records import KnownNode, NodeResources, PoolState
from probe.wording import count, natural_order, some, span

SAMPLE = 5
MAX_KINDS = 10  # kinds of loss that get a finding each; the rest share one
SOURCE = "the probe's memory"


def missing_nodes(known: PoolState) -> list[str]:
    """The permanent nodes (not pilots) that the collector no longer lists."""
    return sorted((name for name, node in known.nodes.items() if not node.listed), key=natural_order)


def awaited_nodes(known: PoolState) -> list[str]:
    return [name for name in missing_nodes(known) if known.nodes[name].awaited_until > known.pool.looked]


def mass_loss(known: PoolState, grace: float, silenced: Collection[str]) -> list[str]:
    """The nodes that are gone, if they are several and had over half of the cores."""
    gone = [name for name in _gone(known) if name not in silenced]
    overdue = _overdue(known, gone, grace)
    total = sum(node.has.cores for node in known.nodes.values() if not node.transient)
    # Do not let one rebooting node turn an older loss into a loss of over half the pool.
    lost = overdue if len(gone) - len(overdue) == 1 else gone
    return lost if len(lost) > 1 and 2 * _cores(known, lost) > total else []


def sudden(before: PoolState, known: PoolState, survey: Survey, grace: float) -> list[Place]:
    """The daemons that have just gone and would raise an alarm at once, so are worth a second query."""
    age = survey.now - (survey.collector_started or 0)
    if survey.refilling and survey.timers.restart < age < survey.timers.refill:
        return []  # the collector has restarted, and the nodes take minutes to report again
    lost = mass_loss(known, grace, survey.silenced)
    nodes = [Place(name, "startd") for name in lost if name in before.nodes and before.nodes[name].present]
    # A first run has no earlier state, so it learns from the masters' ads that a negotiator should run.
    masters = () if before.pool.looked else survey.of_type("DaemonMaster")
    expected = {*before.pool.roles, *("Negotiator" for ad in masters if ad.negotiator_start_time is not None)}
    # A master also reports at once that its startd has exited, as in a restart.
    fresh = (ad for ad in masters if survey.now - ad.last_heard_from < survey.timers.restart)
    nodes += (Place(ad.machine, "startd") for ad in fresh if ad.startd_start_time == 0)
    return [*nodes[:1], *(Place(daemon=role) for role in sorted(expected - set(known.pool.roles)))]


def vanished(
    known: PoolState,
    catalogue: Catalogue,
    grace: float,
    silenced: Collection[str],
    explained: Collection[str] = (),
) -> list[Finding]:
    """`explained` are the nodes whose startd another finding says is dead."""
    lost = mass_loss(known, grace, silenced)
    # The audit reports a silent node for as long as the collector still has its ads.
    overdue = [name for name in _overdue(known, _gone(known), grace) if not known.nodes[name].listed]
    reported = lost or [name for name in overdue if name not in silenced and name not in explained]
    quiet = [name for name in overdue if name in silenced]
    findings = [_gone_finding(known, reported, catalogue, "CRITICAL" if lost else None)] if reported else []
    return findings + ([_gone_finding(known, quiet, catalogue)] if quiet else [])


def emptied(known: PoolState, survey: Survey, catalogue: Catalogue) -> list[Finding]:
    """A finding for a restarted collector that lists no nodes yet. It blames no node."""
    awaited, started = awaited_nodes(known), survey.collector_started or 0
    if survey.slots or not awaited or survey.now - started >= survey.timers.refill:
        return []
    summary = (
        f"the collector restarted {span(survey.now - started)} ago, and has yet to hear from the pool's "
        f"{count(len(awaited), 'node')}, so no job can be matched"
    )
    left = span(started + survey.timers.refill - survey.now)
    finding = catalogue.finding(
        "daemon-unreachable",
        summary,
        severity="WARNING",
        scope="pool",
        daemon="collector",
        cause="collector-restarted",
        grace=survey.timers.reboot_and_refill,
        remedy=f"Wait: the nodes report by themselves within {left}, and running jobs go on meanwhile.",
        commands=[],
        evidence=[Evidence(text=f"DaemonStartTime = {started:.0f}", source="collector")],
    )
    return [finding]


def diminished(known: PoolState, catalogue: Catalogue, silenced: Collection[str] = ()) -> list[Finding]:
    pairs = {name: (node.had, node.has) for name, node in known.nodes.items() if node.had and node.present}
    findings = []
    for quiet in (False, True):
        chosen = {name: pair for name, pair in pairs.items() if (name in silenced) == quiet}
        for cause, lost in _losses_by_kind(chosen).items():
            names = list(lost)
            example = "" if len(set(lost.values())) == 1 else f"for example, {names[0]} has "
            verb = "has" if len(names) == 1 else "have"
            summary = f"{some(names)} {verb} less than before: {example}{lost[names[0]]}"
            lines = {name: f"{name} now has {lost[name]}" for name in names}
            fields = {"cause": cause, "first_seen": min(known.nodes[n].diminished_since or 0 for n in names)}
            findings.append(_finding("capability-lost", summary, lines, known, catalogue, **fields))
    return findings


def _losses_by_kind(nodes: Mapping[str, tuple[NodeResources, NodeResources]]) -> dict[str, dict[str, str]]:
    """From each node's (had, has): by kind of loss, a description of each node's loss."""
    alike: dict[str, dict[str, str]] = defaultdict(dict)
    for name in sorted(nodes, key=natural_order):
        if lost := shortfall_by_kind(*nodes[name]):
            alike[" ".join(lost)][name] = "; ".join(lost.values())
    kinds = sorted(alike, key=lambda kind: -len(alike[kind]))
    if len(kinds) > MAX_KINDS:
        alike["various"] = {n: text for kind in kinds[MAX_KINDS - 1 :] for n, text in alike[kind].items()}
        kinds[MAX_KINDS - 1 :] = ["various"]
    return {kind: alike[kind] for kind in kinds}


def _gone(known: PoolState) -> list[str]:
    def is_gone(node: KnownNode) -> bool:
        return not node.present and not node.transient and node.awaited_until <= known.pool.looked

    return sorted((name for name, node in known.nodes.items() if is_gone(node)), key=natural_order)


def _overdue(known: PoolState, names: list[str], grace: float) -> list[str]:
    return [name for name in names if known.pool.looked - (known.nodes[name].missing_since or 0) >= grace]


def _cores(known: PoolState, names: list[str]) -> int:
    return sum(known.nodes[name].has.cores for name in names)


def _gone_finding(
    known: PoolState, names: list[str], catalogue: Catalogue, severity: Optional[Severity] = None
) -> Finding:
    standing = [name for name, node in known.nodes.items() if not node.transient]
    ages = {name: known.pool.looked - known.last_seen(known.nodes[name]) for name in names}
    summary = (
        f"{len(names):,} of {count(len(standing), 'node')} {'is' if len(names) == 1 else 'are'} gone, with "
        f"{_cores(known, names):,} of {count(_cores(known, standing), 'core')}: {some(names)}, "
        f"last seen {span(min(ages.values()))} ago"
    )
    lines = {name: f"{name} was last seen {span(ages[name])} ago" for name in names}
    since = min(known.nodes[name].missing_since or 0 for name in names)
    fields = {"severity": severity, "first_seen": since, "daemon": "startd"}
    return _finding("node-vanished", summary, lines, known, catalogue, **fields)


def _finding(
    symptom: str, summary: str, lines: dict[str, str], known: PoolState, catalogue: Catalogue, **fields: Any
) -> Finding:
    """`lines` has the evidence for each node."""
    names = list(lines)
    return catalogue.finding(
        symptom,
        summary,
        nodes=names,
        count=len(names),
        scope="node",
        versions=sorted({known.nodes[name].version for name in names} - {""}, key=natural_order),
        evidence=[Evidence(text=lines[n], source=SOURCE, node=n, symptom=symptom) for n in names[:SAMPLE]],
        last_seen=known.pool.looked,
        **fields,
    )
