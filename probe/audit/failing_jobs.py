"""Users' jobs that get nowhere, though HTCondor reports no fault: in the whole pool, or on one node."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from probe.audit.jobs import SAMPLE
from probe.audit.outcomes import as_ended, likeness
from probe.audit.queues import QUICK_EXIT_SECONDS
from probe.audit.snapshot import Snapshot
from probe.bindings.records import Job
from probe.catalogue.codes import PREEMPTED_BY_POLICY
from probe.judge.timers import SLACK_SECONDS
from probe.model import Evidence, Finding
from probe.state.memory.work import NodeWork
from probe.wording import count, some, span

ROUNDS = 3  # an owner who comes back, or a job that outranks them, evicts a node's jobs once


class _Eviction(NamedTuple):
    began: float  # the attempt, by the collector's clock
    ad: Job


def failing_everywhere(snapshot: Snapshot) -> Iterator[Finding]:
    work = snapshot.work
    trends = sorted(work.failing, key=lambda trend: -trend.in_a_row)
    holes = {node for node, streaks in work.suspects.items() if any(streak.proof for streak in streaks)}
    nodes = {node for trend in trends for node in trend.nodes}
    if nodes <= holes or len(nodes) < min(2, len(snapshot.survey.machines)):
        return
    lost, first = sum(trend.in_a_row for trend in trends), min(trend.first for trend in trends)
    users = list(dict.fromkeys(trend.owner for trend in trends))
    yield snapshot.catalogue.finding(
        "jobs-failing",
        f"{count(lost, 'job')} of {some(users, 2)} have failed in the last {span(snapshot.now - first)}, "
        f"on every node that took them, though similar jobs worked before: {trends[0].how}",
        scope="pool",
        job_left=trends[0].job_left,
        count=lost,
        jobs=[trend.job for trend in trends[:SAMPLE]],
        schedds=list(dict.fromkeys(trend.schedd for trend in trends)),
        users=sorted(users),
        first_seen=first + snapshot.host_offset,
        last_seen=max(trend.last_ended for trend in trends) + snapshot.host_offset,
        evidence=[
            Evidence(text=t.how, source=f"job {t.job} of {t.owner}", job=t.job, repeats=t.in_a_row - 1)
            for t in trends[:SAMPLE]
        ],
    )


def evicting(snapshot: Snapshot) -> Iterator[Finding]:
    """Nodes that go on taking jobs which their own PREEMPT expression then evicts."""
    by_node = defaultdict(list)
    for view in snapshot.queues:
        for ad in view.epochs:
            if ad.vacate_reason_code == PREEMPTED_BY_POLICY:
                by_node[ad.node].append(_Eviction(ad.job_current_start_date - view.clock_offset, ad))
    found = {node: row for node in sorted(by_node) if (row := _in_a_row(node, by_node[node], snapshot))}
    if not found:
        return
    evictions = [each for row in found.values() for each in row]
    users, first = sorted({each.ad.owner for each in evictions}), min(each.began for each in evictions)
    yield snapshot.catalogue.finding(
        "jobs-evicted",
        f"{some(list(found), 2)} evicted jobs of {some(users, 2)} {count(len(evictions), 'time')} in the "
        f"last {span(snapshot.now - first)}, each within a minute, and none has lasted there since",
        nodes=list(found),
        scope="node",
        count=len(evictions),
        users=users,
        first_seen=first + snapshot.host_offset,
        evidence=[
            Evidence(text=row[-1].ad.vacate_reason, source=f"job {row[-1].ad.id}", node=node)
            for node, row in list(found.items())[:SAMPLE]
        ],
    )


def _in_a_row(node: str, evictions: list[_Eviction], snapshot: Snapshot) -> list[_Eviction]:
    """Those since a job last lived there, if they show that the node would evict any job now."""
    machine, work = snapshot.in_service(node), snapshot.work
    if not machine or any(slot.backfill_slot for slot in machine.slots):
        return []
    lived = [job.began for job in work.running.get(node, ()) if job.seconds >= QUICK_EXIT_SECONDS]
    since = max([work.nodes.get(node, NodeWork()).began - snapshot.host_offset, *lived])
    row = sorted((each for each in evictions if each.began > since), key=lambda each: each.began)
    rounds = 1 + sum(later.began - earlier.began > SLACK_SECONDS for earlier, later in zip(row, row[1:]))
    enough = len(row) >= snapshot.settings.black_hole_jobs and rounds >= ROUNDS
    if not enough or snapshot.now - row[-1].began >= snapshot.timers.matching:
        return []
    # One user's jobs may all break a rule, such as a limit on memory, and be sent to the same free slots.
    kinds = {likeness(as_ended(each.ad))[0] for each in row}
    living = (job for jobs in work.running.values() for job in jobs if job.seconds >= QUICK_EXIT_SECONDS)
    only_here = not lived and any(job.kind in kinds for job in living)
    return row if only_here or len({each.ad.owner for each in row}) > 1 else []
