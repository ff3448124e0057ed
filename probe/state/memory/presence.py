"""Update the known nodes and daemons from one survey of the pool."""

import dataclasses
from collections.abc import Iterable
from typing import Optional

from msgspec.structs import replace

from probe.judge import Failure, Place, Timers
from probe.judge.timers import SLACK_SECONDS
from probe.model import Excuse, Report
from probe.pool.absences import Absences
from probe.pool.starts import Start, by_daemon, starts_in
from probe.pool.survey import Machine, Survey
from probe.state.memory.records import DAY, FORGET_SECONDS, KnownNode, NodeResources, PoolRecord, PoolState

# A node that is newly missing is taken to have left this long ago. Using this run's time would let cron's
# jitter delay the finding by a whole run. Using the last run's would use up the grace if runs are rare.
BACKDATE_SECONDS = 60.0
MEMORY_TOLERANCE = 0.05  # a new kernel or firmware can reserve a little more memory
MAX_MISSING_NODES = 20_000
MAX_STARTS = 50


def observe(
    known: PoolState,
    survey: Survey,
    now: float,
    *,
    silent_after: Optional[float] = None,
    timers: Optional[Timers] = None,
    backdate: float = BACKDATE_SECONDS,
) -> PoolState:
    """`silent_after` is the age at which an ad no longer shows that its node is there."""
    if timers and timers != survey.timers:
        survey = dataclasses.replace(survey, timers=timers)
    # Forgetting cannot be undone, so use the earlier of this host's clock and the collector's, and distrust a
    # large jump forward.
    jumped = now - known.pool.looked > FORGET_SECONDS or not survey.clock
    forget_before = (
        min(known.pool.agreed(now), known.pool.looked if jumped else survey.clock) - FORGET_SECONDS
    )
    started, silent_after = survey.collector_started or 0, survey.stale_after(silent_after)
    restarted = started and abs(started - known.pool.collector_started) > SLACK_SECONDS
    noticed = now if restarted else min(known.pool.restart_noticed, now)
    absences = _absences(known, survey)
    nodes = {}
    for name, machine in survey.machines.items():
        before = known.nodes.get(name)
        if before and not before.transient and machine.transient and _is_only_a_pilot(machine, absences):
            continue
        nodes[name] = node = _updated(before, machine, now, forget_before)
        age = survey.clock - machine.ad.last_heard_from
        if age > silent_after and not machine.transient and not all(slot.offline for slot in machine.slots):
            node.last_seen = node.missing_since = now - age
    missing = {}
    for name in known.nodes.keys() - nodes.keys():
        node = known.nodes[name]
        seen = min(known.last_seen(node), now)  # `min` matters if the clock was set back
        since = min(node.missing_since or max(seen, now - backdate), now)
        if not node.transient and since > forget_before:
            # A collector's restart excuses only a node that was present before it and is unseen since.
            not_yet_seen = seen < noticed and (node.present or node.awaited_until >= known.pool.looked)
            awaited = absences.restart_behind(Place(name, "startd"), or_collectors=not_yet_seen)
            missing[name] = replace(
                node,
                last_seen=seen,
                missing_since=since,
                awaited_until=now + 1 if awaited else 0,
                listed=False,
            )
    latest = sorted(missing.items(), key=lambda item: -(item[1].missing_since or 0))[:MAX_MISSING_NODES]
    roles = sorted({ad.my_type for ad in survey.daemons} & {"Negotiator", "Scheduler"})
    roles += ["Machine"] if survey.slots else []
    return replace(
        known,
        pool=replace(known.pool, looked=now, roles=roles, collector_started=started, restart_noticed=noticed),
        nodes={**nodes, **dict(latest)},
        starts=_recent_starts(absences.starts, starts_in(survey), forget_before),
    )


def excuses(known: PoolState, survey: Survey) -> list[Excuse]:
    """One excuse for each restart after which some nodes have not reported yet."""
    absences = _absences(known, survey)
    found: dict[Place, Excuse] = {}
    for name, node in sorted(known.nodes.items()):
        place = Place(name, "startd")
        if node.awaited_until > known.pool.looked and (excused := absences.restart_behind(place)):
            first = excused.record(Failure("node-vanished", (place,), survey.now, survey.now))
            found.setdefault(excused.by.place, replace(first, count=0)).count += 1
    return list(found.values())


def _absences(known: PoolState, survey: Survey) -> Absences:
    return Absences(survey, [start for starts in known.starts.values() for start in starts])


def _is_only_a_pilot(machine: Machine, absences: Absences) -> bool:
    """Whether the host's own startd has gone, and only a pilot's startd is left."""
    own = absences.last_start(Place(machine.name, "startd"))
    return bool(own and all(ad.startd != own.name for ad in machine.startds))


def from_report(report: Report) -> PoolState:
    """Rebuild the known nodes from a check's last report, after the memory was lost."""
    seen = report.started
    nodes = {
        name: KnownNode(first_seen=seen, last_seen=seen, missing_since=seen, listed=False)
        for name in report.pool.missing
    }
    for node in report.nodes:
        if node.memory:  # older reports lack this, and do not mark pilots either
            has = NodeResources.of(node)
            nodes[node.name] = KnownNode(
                version=node.version, os=node.os, has=has, transient=node.transient, first_seen=seen
            )
    return PoolState(pool=PoolRecord(looked=seen), nodes=nodes)


def shortfall(had: NodeResources, has: NodeResources) -> list[str]:
    return list(shortfall_by_kind(had, has).values())


def shortfall_by_kind(had: NodeResources, has: NodeResources) -> dict[str, str]:
    """What a node has lost: a description for each kind of resource."""
    lost = {"cores": f"{has.cores} of {had.cores} cores"} if has.cores < had.cores else {}
    if 0 < has.memory < had.memory * (1 - MEMORY_TOLERANCE):
        lost["memory"] = f"{has.memory:,} of {had.memory:,} MiB of memory"
    if has.gpus < had.gpus:
        lost["gpus"] = f"{has.gpus} of {had.gpus} GPUs"
    if gone := [name for name in had.capabilities if name not in has.capabilities]:
        lost[" ".join(gone)] = f"no {', '.join(gone)}"
    return lost


def _recent_starts(known: Iterable[Start], present: Iterable[Start], since: float) -> dict[str, list[Start]]:
    """Each daemon's latest start, and those of the last day before it."""
    return {
        daemon: [start for start in life[-MAX_STARTS:] if life[-1].seen - start.seen < DAY]
        for daemon, life in by_daemon(known, present).items()
        if life[-1].seen > since
    }


def _updated(before: Optional[KnownNode], machine: Machine, now: float, forget_before: float) -> KnownNode:
    has = NodeResources.of(machine)
    started = max(ad.started for ad in machine.startds)
    node = KnownNode(
        version=machine.version,
        os=machine.os,
        has=has,
        transient=machine.transient,
        startd_started=started,
        first_seen=now,
    )
    if before is None:
        return node
    node.first_seen, node.tried, node.proved = before.first_seen, before.tried, before.proved
    then = (before.version, before.os, before.has, before.startd_started)
    node.changed = before.changed or then != (node.version, node.os, has, started)
    since = min(before.diminished_since or now, now)
    if (before.had or has != before.has) and not node.transient and since > forget_before:
        most = _maximum(before.had or before.has, has)
        if shortfall(most, has):
            node.had, node.diminished_since = most, since
    return node


def _maximum(one: NodeResources, other: NodeResources) -> NodeResources:
    return NodeResources(
        max(one.cores, other.cores),
        max(one.memory, other.memory),
        max(one.gpus, other.gpus),
        tuple(sorted({*one.capabilities, *other.capabilities})),
    )
