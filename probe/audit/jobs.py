"""Users' jobs that restart again and again, or are held."""

import errno
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Optional

from probe.audit.failures import JobFailure
from probe.audit.snapshot import Snapshot
from probe.bindings.records import HELD, RUNNING, Job
from probe.catalogue import Catalogue
from probe.model import Evidence, Fault, Finding
from probe.pool.attempts import failed_starts, has_executed
from probe.wording import count, some, span

SAMPLE = 5
MANY_USERS = 3
_WHOSE_HOLD = {
    "pool": "",
    "user": "The jobs' own mistake, not the pool's.",
    "unknown": "The reason does not say whether the jobs or the pool are at fault.",
}


class _Loop(NamedTuple):
    schedd: str
    job: Job
    failures: int
    last: Optional[JobFailure]  # None if no ad gives a reason
    accused: set[str]


def loops(snapshot: Snapshot) -> Iterator[Finding]:
    catalogue = snapshot.catalogue
    groups = defaultdict(list)
    for loop in _looping(snapshot):
        groups[loop.last and loop.last.symptom, not loop.last or loop.last.fault == "pool"].append(loop)
    for (_, pools_fault), group in groups.items():
        group.sort(key=lambda loop: -loop.failures)
        schedd, job, failures, worst, _ = group[0]
        lasted = max(_since_first_start(loop.job, snapshot.now) for loop in group)
        subject = f"job {job.id} has failed" if len(group) == 1 else f"{len(group):,} jobs have failed up to"
        lasts = [loop.last for loop in group if loop.last]
        where = some(sorted({last.attempt.node for last in lasts} - {""}), 2) or "an unknown node"
        reason = f": {worst.evidence.text[:200]}" if worst else ""
        nodes = sorted({node for loop in group for node in loop.accused}) if pools_fault else []
        # What fails on most nodes is their fault only if its reason says so.
        widespread = len(nodes) > max(1, len(snapshot.survey.machines) / 2)
        finding = _finding(
            lasts,
            "shadow-exception-loop",
            f"{subject} {failures} times over {span(lasted)}, last on {where}{reason}",
            "pool" if pools_fault else "user",
            catalogue,
            count=len(group),
            jobs=[loop.job.id for loop in group[:SAMPLE]],
            schedds=sorted({loop.schedd for loop in group}),
            nodes=[] if widespread and not (worst and worst.side == "worker") else nodes,
            side=worst.side if worst else None,
            likely=f"The cause is {worst.symptom}: {catalogue[worst.symptom].title}." if worst else "",
        )
        counters = job.describe("num_shadow_starts", "num_job_starts", "num_shadow_exceptions")
        finding.evidence.append(Evidence(text=counters, source=f"job {job.id}", job=job.id))
        if worst and len(group) == 1:
            place = {"job": job.id, "node": worst.attempt.node, "schedd": schedd}
            finding.commands += catalogue.next_steps(worst.symptom, **place)
        yield finding


def _looping(snapshot: Snapshot) -> Iterator[_Loop]:
    by_job = defaultdict(list)
    for failure in sorted(snapshot.failures, key=lambda failure: failure.attempt.number):
        by_job[failure.key].append(failure)
    for view in snapshot.queues:
        for job in view.troubled:
            known = by_job[view.queue.name, job.id]
            failures = failed_starts(job) - sum(each.excused for each in known)
            if job.job_status > RUNNING or failures < snapshot.settings.failed_starts:
                continue
            last = known[-1] if known else None
            # Once a job that could not start is running, its loop is over.
            recovered = job.job_status == RUNNING and has_executed(job) and not (last and last.interrupted)
            if not recovered and not (last and last.excused):
                # A job that fails once on each of many nodes is evidence against none of them.
                times = Counter(each.accused for each in known if each.fault == "pool")
                accused = {node for node in times if times[node] > 1 or len(known) == 1}
                yield _Loop(view.queue.name, job, failures, last, accused & snapshot.survey.machines.keys())


def _since_first_start(job: Job, now: float) -> float:
    began = job.job_start_date or job.job_current_start_date
    return (job.server_time or now) - began if began else 0


def holds(snapshot: Snapshot) -> Iterator[Finding]:
    groups: dict[tuple[str, Fault], list[JobFailure]] = defaultdict(list)
    refusing = refusing_input(snapshot)
    for failure in snapshot.failures:
        if failure.job.job_status == HELD and not failure.job.epoch_write_date and not failure.excused:
            refused = _may_be_refused_input(failure) and failure.accused in refusing
            groups[failure.symptom, "pool" if refused else failure.fault].append(failure)
    for (symptom, fault), group in groups.items():
        first, catalogue = group[0], snapshot.catalogue
        accused = Counter(each.accused for each in group if each.accused in snapshot.survey.machines)
        lost = dict(accused) if fault == "pool" else {}
        users = sorted({each.job.owner for each in group})
        whose = f"{count(len(group), 'job')} of {count(len(users), 'user')}"
        yield _finding(
            group,
            symptom,
            f"{whose} held lately: {first.evidence.text[:300]}",
            fault,
            catalogue,
            count=len(group),
            jobs=[each.job.id for each in group[:SAMPLE]],
            schedds=sorted({each.view.queue.name for each in group}),
            nodes=sorted(lost),
            jobs_lost=lost,
            users=users if lost else [],
            side=first.side,
            remedy=first.remedy or catalogue[symptom].remedy,
            commands=catalogue.next_steps(
                symptom, job=first.job.id, node=first.attempt.node, schedd=first.view.queue.name
            ),
            likely=_WHOSE_HOLD[fault],
        )


def refusing_input(snapshot: Snapshot) -> list[str]:
    """The node, if there is just one, on which several users' input transfers fail. That is its fault."""
    group = [each for each in snapshot.failures if _may_be_refused_input(each)]
    nodes, users = {each.accused for each in group}, {each.job.owner for each in group}
    cleared = {canary.node for canary in snapshot.canaries if canary.outcome == "passed"}
    lone = len(nodes) == 1 < len(snapshot.survey.machines) and len(users) >= MANY_USERS
    return list(nodes & snapshot.survey.machines.keys() - cleared) if lone else []


def _may_be_refused_input(failure: JobFailure) -> bool:
    names_no_file = failure.evidence.subcode != errno.ENOENT
    return failure.symptom == "input-transfer-failed" and bool(failure.accused) and names_no_file


def _finding(
    group: Sequence[JobFailure], symptom: str, summary: str, fault: Fault, catalogue: Catalogue, **fields: Any
) -> Finding:
    finding = catalogue.finding(
        symptom,
        summary,
        severity="WARNING",
        fault=fault,
        evidence=[each.evidence for each in group[:SAMPLE]],
        first_seen=min((each.began for each in group if each.began), default=None),
        last_seen=max((each.ended or each.began for each in group if each.began), default=None),
        **fields,
    )
    if fault != "pool":  # a site that raises a symptom's severity means its own faults, not users' mistakes
        finding.severity = "INFO"
    return finding
