"""Which nodes `check` closes, keeps closed and opens. Nothing here reads the pool or a clock."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Optional

from probe.judge import Timers
from probe.model import Finding
from probe.state.memory.quarantines import QuarantineRecord
from probe.state.memory.records import DAY, PoolState, Proofs
from probe.wording import count, natural_order

PASSES = 2  # of each canary that failed on a node, before it opens
TRIAL_FACTOR = 4  # by which each relapse puts off the next trial


@dataclass(frozen=True)
class Situation:
    findings: Sequence[Finding]
    known: PoolState
    nodes: Collection[str]  # all that the collector lists
    working: Collection[str]  # those with recent proof, from canaries or from users' jobs
    equipped: Collection[str]  # of the accused nodes, those that have quarantine.conf
    max_fraction: float
    lease: float  # how long a quarantine lasts unless it is renewed
    timers: Timers
    now: float
    silenced: Collection[str] = ()


@dataclass
class Plan:
    close: dict[str, Finding] = field(default_factory=dict)
    renew: list[str] = field(default_factory=list)
    open: dict[str, str] = field(default_factory=dict)  # with the reason
    unequipped: list[str] = field(default_factory=list)
    spared: list[str] = field(default_factory=list)  # at fault, and left open because of `limit`
    limit: str = ""
    canaries: dict[str, list[str]] = field(default_factory=dict)  # by closed node, those that must pass
    passed_once: dict[str, float] = field(default_factory=dict)  # and when they all first had


def lies_on_its_nodes(finding: Finding) -> bool:
    """Whether closing its nodes would help. A missing startd takes no jobs, and cannot be closed."""
    return (
        bool(finding.nodes)
        and finding.scope in ("node", "version")
        and finding.fault != "user"
        and finding.side not in ("access-point", "pool")
        and not finding.daemon
    )


def accusations(findings: Sequence[Finding]) -> dict[str, list[Finding]]:
    found = defaultdict(list)
    for finding in findings:
        for node in finding.nodes if finding.severity == "CRITICAL" and lies_on_its_nodes(finding) else ():
            found[node].append(finding)
    return dict(found)


def plan(facts: Situation) -> Plan:
    result, accused = Plan(), accusations(facts.findings)
    closed = {node: record for node, record in facts.known.quarantines.items() if record.closed(facts.now)}
    failures: dict[str, dict[str, float]] = defaultdict(dict)  # by node and canary, the latest
    for failure in sorted(facts.known.failures.values(), key=lambda failure: failure.last):
        if failure.blamed:
            failures[failure.node][failure.canary] = failure.last

    def failed_on(node: str, earlier: Sequence[str] = ()) -> list[str]:
        """A finding about several nodes may name canaries that failed only on the others."""
        named = {canary for finding in accused.get(node, ()) for canary in finding.canaries}
        return sorted({*earlier, *(named & failures[node].keys() or named)})

    for node, record in closed.items():
        if record.own and node in facts.nodes:
            result.canaries[node] = failed_on(node, record.canaries)
            _review(node, record, accused.get(node, []), failures[node], facts, result)
    # A node that opens in this run still counts, as its opening may fail.
    taken = sum(record.automatic for record in closed.values())
    most = max(1, int(facts.max_fraction * len(facts.nodes) + 1e-9))
    others_work = any(node not in accused and node not in closed for node in facts.working)
    for node, finding in _candidates(accused, facts):
        if node not in facts.equipped:
            result.unequipped.append(node)
        elif others_work and taken + len(result.close) < most:
            result.close[node], result.canaries[node] = finding, failed_on(node)
        else:
            result.spared.append(node)
    result.limit = (
        f"check may close only {most:,} of {count(len(facts.nodes), 'node')}"
        if others_work
        else "no other open node is known to work"
    )
    return result


def relapses(record: Optional[QuarantineRecord], now: float) -> int:
    """For a node that is about to be closed."""
    return record.relapses + 1 if record and record.automatic and now - record.until < DAY else 0


def trial_due(record: QuarantineRecord, timers: Timers) -> float:
    """When a node that no canary accuses is opened to see whether users' jobs work there."""
    return record.since + min(DAY, timers.matching * float(TRIAL_FACTOR ** min(record.relapses, 10)))


def _review(
    node: str,
    record: QuarantineRecord,
    findings: list[Finding],
    failing: dict[str, float],
    facts: Situation,
    result: Plan,
) -> None:
    proofs, canaries = facts.known.proofs.get(node, Proofs()), result.canaries[node]
    passed = {canary: proofs.passed.get(canary, 0) for canary in canaries}
    standing = {*failing, *(canary for finding in findings for canary in finding.canaries)}
    clean = bool(canaries) and standing.isdisjoint(canaries) and min(passed.values()) > record.since
    # The second pass must come from a later run, as one run can send a canary to a node twice.
    first = record.passed_once if record.passed_once <= facts.now else 0  # or a clock ran ahead
    once = result.passed_once[node] = (first or max(passed.values())) if clean else 0
    unproved = [
        canary
        for canary in canaries
        if canary in standing
        or passed[canary] <= max(once, record.since)
        or proofs.streak.get(canary, PASSES) < PASSES  # one that only waited there has no streak
    ]
    if clean and not unproved:
        result.open[node] = "the canaries that failed there have passed twice"
    # A silenced node that failed its trial would not be closed again.
    elif not canaries and node not in facts.silenced and facts.now >= trial_due(record, facts.timers):
        result.open[node] = "this is a trial, as no canary fails there"
    elif record.until - facts.now < facts.lease / 2:
        # A canary that nobody sends any more must not keep the node closed for ever.
        tried = (max(failing.get(canary, 0), passed[canary]) for canary in unproved)
        if findings or not canaries or facts.now - max(tried) < facts.lease:
            result.renew.append(node)


def _candidates(accused: dict[str, list[Finding]], facts: Situation) -> list[tuple[str, Finding]]:
    """The open nodes with evidence from after they last opened. The costliest come first."""
    ranked = []
    for node, findings in accused.items():
        record = facts.known.quarantines.get(node, QuarantineRecord())
        fresh = [each for each in findings if (each.last_seen or facts.now) > record.opened(facts.now)]
        if fresh and node in facts.nodes and not record.closed(facts.now):
            lost = sum(finding.jobs_lost.get(node, 0) for finding in findings)
            # A node that could not be closed must not keep the others waiting.
            ranked.append(((record.refused, -lost, natural_order(node)), node, fresh[0]))
    return [(node, finding) for _, node, finding in sorted(ranked, key=lambda item: item[0])]
