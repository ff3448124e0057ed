"""Bring the known nodes and daemons up to date with one look at the pool."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Optional

from msgspec.structs import replace

from probe.judge import Timers
from probe.model import Report
from probe.pool.starts import Start, starts_in
from probe.pool.survey import UPDATE_SECONDS, Machine, Survey
from probe.state.memory.records import DAY, FORGET_SECONDS, KnownNode, NodeResources, PoolRecord, PoolState

# A node left at some time between two runs. Dating that from the second would let cron's jitter put off
# a finding by a whole run, and dating it from the first would use up the grace when runs are rare.
BACKDATE_SECONDS = 60.0
STARTUP_SECONDS = 180.0  # a startd tests its starter, plugins and runtimes before it advertises
MEMORY_TOLERANCE = 0.05  # a new kernel or firmware keeps a little more for itself
MAX_MISSING_NODES = 20_000
MAX_STARTS = 50


def observe(
    known: PoolState,
    survey: Survey,
    now: float,
    *,
    silent_after: float,
    timers: Timers = Timers(),
    backdate: float = BACKDATE_SECONDS,
) -> PoolState:
    """`silent_after` is the age at which an ad no longer shows that its node is there."""
    pool, refilled = _collector(known.pool, survey, now)
    nodes = {}
    for name, machine in survey.machines.items():
        node = _listed(known.nodes.get(name), machine, now)
        age = survey.clock - machine.ad.last_heard_from
        if age > silent_after and not machine.transient and not all(slot.offline for slot in machine.slots):
            node = replace(node, last_seen=now - age, missing_since=now - age)
        nodes[name] = node
    missing = {}
    launched = {ad.machine: ad.startd_start_time or 0 for ad in survey.of_type("DaemonMaster")}
    for name in known.nodes.keys() - nodes.keys():
        node = known.nodes[name]
        seen = min(known.last_seen(node), now)
        if node.missing_since is None:
            awaited = refilled if seen < pool.restart_noticed else 0
            node = replace(node, missing_since=max(seen, now - backdate), awaited_until=awaited)
        # The limits matter after the clock has stepped back.
        since = min(node.missing_since or now, now)
        awaited = min(node.awaited_until, now + UPDATE_SECONDS)
        if launched.get(name, 0) > node.startd_started and now - since < STARTUP_SECONDS:
            awaited = max(awaited, since + STARTUP_SECONDS)  # its master has started a new startd
        if not node.transient and now - since < FORGET_SECONDS:
            missing[name] = replace(
                node, last_seen=seen, missing_since=since, awaited_until=awaited, listed=False
            )
    latest = sorted(missing.items(), key=lambda item: -(item[1].missing_since or 0))[:MAX_MISSING_NODES]
    roles = sorted({ad.my_type for ad in survey.daemons} & {"Negotiator", "Scheduler"})
    return replace(
        known,
        pool=replace(pool, looked=now, roles=[*roles, *(["Machine"] if survey.slots else [])]),
        nodes={**nodes, **dict(latest)},
        starts=note_starts(known.starts, starts_in(survey), now),
    )


def from_report(report: Report) -> PoolState:
    """What one check's last report can restore of a memory that was lost."""
    seen = report.started
    nodes = {
        name: KnownNode(first_seen=seen, last_seen=seen, missing_since=seen, listed=False)
        for name in report.pool.missing
    }
    for node in report.nodes:
        if node.memory:  # reports without it do not tell pilots from standing nodes either
            has = NodeResources(node.cores, node.memory, node.gpus, tuple(node.capabilities))
            nodes[node.name] = KnownNode(
                version=node.version, os=node.os, has=has, transient=node.transient, first_seen=seen
            )
    return PoolState(pool=PoolRecord(looked=seen), nodes=nodes)


def shortfall(had: NodeResources, has: NodeResources) -> list[str]:
    """In words, what a node lacks of what it had."""
    lost = [f"{has.cores} of {had.cores} cores"] if has.cores < had.cores else []
    if 0 < has.memory < had.memory * (1 - MEMORY_TOLERANCE):
        lost.append(f"{has.memory:,} of {had.memory:,} MiB of memory")
    if has.gpus < had.gpus:
        lost.append(f"{has.gpus} of {had.gpus} GPUs")
    if gone := [name for name in had.capabilities if name not in has.capabilities]:
        lost.append(f"no {', '.join(gone)}")
    return lost


def note_starts(
    known: dict[str, list[Start]], current: Iterable[Start], now: float
) -> dict[str, list[Start]]:
    """Each daemon's latest start, and those of the last day before it."""
    merged: dict[str, dict[float, Start]] = defaultdict(dict)
    for start in (*(start for starts in known.values() for start in starts), *current):
        merged[start.daemon][start.started] = start
    kept = {}
    for daemon, by_time in merged.items():
        *earlier, latest = sorted(by_time.values(), key=lambda start: start.seen)[-MAX_STARTS:]
        if now - latest.seen < FORGET_SECONDS:
            kept[daemon] = [*(start for start in earlier if latest.seen - start.seen < DAY), latest]
    return kept


def _collector(pool: PoolRecord, survey: Survey, now: float) -> tuple[PoolRecord, float]:
    """The pool's record, and when every daemon will have reported to the youngest collector."""
    if started := max((ad.started for ad in survey.of_type("Collector")), default=0):
        restarted = bool(pool.collector_started) and abs(started - pool.collector_started) > 2
    else:
        restarted = survey.refilling
    noticed = now if restarted else min(pool.restart_noticed, now)
    age = max(now - noticed, survey.clock - started if started else 0)
    return replace(pool, collector_started=started, restart_noticed=noticed), now - age + UPDATE_SECONDS


def _listed(before: Optional[KnownNode], machine: Machine, now: float) -> KnownNode:
    has = NodeResources(machine.cores, machine.memory, machine.gpus, tuple(machine.capabilities))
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
    if (before.had or has != before.has) and not node.transient and now - since < FORGET_SECONDS:
        most = _most(before.had or before.has, has)
        if shortfall(most, has):
            node.had, node.diminished_since = most, since
    return node


def _most(one: NodeResources, other: NodeResources) -> NodeResources:
    return NodeResources(
        max(one.cores, other.cores),
        max(one.memory, other.memory),
        max(one.gpus, other.gpus),
        tuple(sorted({*one.capabilities, *other.capabilities})),
    )
