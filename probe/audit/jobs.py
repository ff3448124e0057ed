"""Users' jobs that restart again and again, or are held."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from probe.audit.black_holes import QUICK_EXIT_SECONDS, black_holes, refusing_input
from probe.audit.queues import QueueView
from probe.audit.snapshot import Snapshot
from probe.audit.witnesses import MANY_USERS, SAMPLE, Witness, finding_from, whose
from probe.bindings.records import HELD, RUNNING, Job
from probe.catalogue import Catalogue
from probe.config import AuditSettings
from probe.model import Evidence, Finding
from probe.pool.attempts import failed_starts, has_executed
from probe.pool.survey import Survey
from probe.wording import some, span

__all__ = ["MANY_USERS", "QUICK_EXIT_SECONDS", "SAMPLE", "Witness", "findings", "holds", "loops"]


class _Loop(NamedTuple):
    job: Job
    failures: int
    last: Witness
    accused: set[str]


def findings(
    views: list[QueueView], survey: Survey, settings: AuditSettings, catalogue: Catalogue
) -> list[Finding]:
    snapshot = Snapshot(survey, settings, catalogue, survey.now, queues=views)
    return [*black_holes(snapshot), *loops(snapshot), *holds(snapshot)]


def loops(snapshot: Snapshot) -> Iterator[Finding]:
    catalogue = snapshot.catalogue
    groups = defaultdict(list)
    for loop in _looping(snapshot):
        groups[loop.last.symptom, loop.last.pools_fault].append(loop)
    for (symptom, pools_fault), group in groups.items():
        group.sort(key=lambda loop: -loop.failures)
        job, failures, worst, _ = group[0]
        lasted = max(_since_first_start(loop.job, snapshot.now) for loop in group)
        subject = f"job {job.id} has failed" if len(group) == 1 else f"{len(group):,} jobs have failed up to"
        where = some(sorted({loop.last.node for loop in group} - {""}), 2) or "an unknown node"
        reason = f": {worst.evidence[0].text[:200]}" if worst.evidence else ""
        finding = finding_from(
            [loop.last for loop in group],
            "shadow-exception-loop",
            f"{subject} {failures} times over {span(lasted)}, last on {where}{reason}",
            "WARNING" if pools_fault else "INFO",
            catalogue,
            nodes=sorted({node for loop in group for node in loop.accused}) if pools_fault else [],
            fault="pool" if pools_fault else "user",
            side=worst.cause.side if worst.cause else None,
            likely=f"The cause is {symptom}: {catalogue[symptom].title}." if worst.cause else "",
        )
        counters = job.describe("num_shadow_starts", "num_job_starts", "num_shadow_exceptions")
        finding.evidence.append(Evidence(text=counters, source=f"job {job.id}", job=job.id))
        if worst.cause and len(group) == 1:
            finding.commands += catalogue.next_steps(
                symptom, job=job.id, node=worst.node, schedd=worst.schedd
            )
        yield finding


def _looping(snapshot: Snapshot) -> Iterator[_Loop]:
    by_job = defaultdict(list)
    for witness in sorted(snapshot.witnesses, key=lambda witness: witness.number):
        by_job[witness.key].append(witness)
    for view in snapshot.queues:
        for job in view.troubled:
            known = by_job[view.queue.name, job.id]
            failures = failed_starts(job) - sum(witness.outdated for witness in known)
            if job.job_status == HELD or failures < snapshot.settings.failed_starts:
                continue
            last = known[-1] if known else Witness(job, view.queue.name, None, [])
            # Once a job that could not start is running, its loop is over.
            recovered = job.job_status == RUNNING and has_executed(job) and not last.interrupted
            if not recovered and not last.outdated:
                # A job that fails once on each of many nodes is evidence against none of them.
                times = Counter(witness.accused for witness in known if witness.pools_fault)
                accused = {node for node in times if times[node] > 1 or len(known) == 1}
                yield _Loop(job, failures, last, accused & snapshot.survey.machines.keys())


def _since_first_start(job: Job, now: float) -> float:
    began = job.job_start_date or job.job_current_start_date
    return (job.server_time or now) - began if began else 0


def holds(snapshot: Snapshot) -> Iterator[Finding]:
    groups = defaultdict(list)
    refusing = refusing_input(snapshot)
    for witness in snapshot.witnesses:
        if witness.job.job_status == HELD and not witness.job.epoch_write_date:
            refused = witness.symptom == "input-transfer-failed" and witness.accused in refusing
            groups[witness.symptom, witness.pools_fault or refused].append(witness)
    for (symptom, pools_fault), group in groups.items():
        first = group[0]
        accused = {witness.accused for witness in group} & snapshot.survey.machines.keys()
        fault = "pool" if pools_fault else first.fault or (first.cause.fault if first.cause else "unknown")
        yield finding_from(
            group,
            symptom,
            f"{whose(group)} held lately: {first.evidence[0].text[:300]}",
            "WARNING" if pools_fault else "INFO",
            snapshot.catalogue,
            nodes=sorted(accused) if pools_fault else [],
            fault=fault,
            side=first.cause.side if first.cause else None,
            commands=snapshot.catalogue.next_steps(
                symptom, job=first.job.id, node=first.node, schedd=first.schedd
            ),
            likely={
                "pool": "",
                "user": "The jobs' own mistake, not the pool's.",
                "unknown": "The reason does not say whether the jobs or the pool are at fault.",
            }[fault],
        )
