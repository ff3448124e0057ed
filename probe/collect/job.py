"""What the pool knows about one queued or finished job, for `diagnose --job`."""

import os
import re
from contextlib import suppress

from msgspec import structs

from probe.bindings.client import Bindings, CondorError
from probe.bindings.daemons import Queue
from probe.bindings.records import COMPLETED, HELD, IDLE, Job, Match
from probe.collect import daemon_logs
from probe.collect.evidence import from_ad, from_epochs, from_excerpt
from probe.config.request import Request
from probe.deadline import Deadline, OutOfTime
from probe.errors import ProbeError
from probe.logs import read_log_text
from probe.model import Evidence, Unread
from probe.pool.attempts import failed_starts
from probe.pool.session import Session

SECONDS = 60.0
MAX_JOBS = 200


def gather_job(job_id: str, request: Request) -> tuple[list[Evidence], list[Unread]]:
    """Evidence from the job's ad, its event log and the access point's logs."""
    numbers = re.fullmatch(r"(\d{1,10})(?:\.(\d{1,10}))?", job_id, re.ASCII)
    if not numbers:
        raise ProbeError(f"--job: {job_id!r} is not a job id such as 123.0")
    constraint = f"ClusterId == {int(numbers[1])}" + (
        f" && ProcId == {int(numbers[2])}" if numbers[2] else ""
    )
    deadline = Deadline.after(SECONDS)
    with Bindings(request.account) as bindings:
        session = Session(request, request.config.catalogue(), bindings)
        try:
            session.read_local_settings(deadline)
            with suppress(CondorError):  # the local schedd can answer without it
                session.take_survey(deadline.within(10))
            session.find_queues(deadline)
            for queue in session.queues:
                jobs = queue.jobs(constraint, deadline, MAX_JOBS)
                jobs = jobs or queue.read(
                    "history", list[Job], deadline, constraint=constraint, limit=1 if numbers[2] else MAX_JOBS
                )
                if jobs:
                    return _evidence(jobs, queue, session, deadline), session.unread
        except (CondorError, OutOfTime) as error:
            raise ProbeError(f"cannot ask the schedd about job {job_id}: {error or 'timed out'}") from None
    outage = next(iter(session.outages.values()), None)
    raise ProbeError(outage.summary if outage else f"job {job_id} is in neither the queue nor the history")


def _evidence(jobs: list[Job], queue: Queue, session: Session, deadline: Deadline) -> list[Evidence]:
    troubled = [job for job in jobs if job.job_status != COMPLETED]
    found = _attempts(troubled, queue, deadline)
    told = {item.job for item in found}
    for job in jobs:
        own = from_ad(job) if job.job_status != COMPLETED else []
        # The ad repeats an attempt's reason, and may not know its host. A hold may have no attempt.
        found += [item for item in own if job.job_status == HELD or job.id not in told]
        if (
            failures := failed_starts(job)
        ) >= session.request.config.audit.failed_starts and job.job_status < 3:
            found.append(
                _seen(job, f"job {job.id} has failed to start {failures} times", "shadow-exception-loop")
            )
    if jobs[0].job_status == IDLE and not jobs[0].num_shadow_starts:
        found += _match(jobs[0], queue, session, deadline)
    if queue.local:
        found += _from_logs(jobs, session)
    else:
        session.unread.append(Unread("the event log, ShadowLog and SchedLog", f"they are on {queue.name}"))
    return found


def _attempts(jobs: list[Job], queue: Queue, deadline: Deadline) -> list[Evidence]:
    started = [job for job in jobs if job.num_shadow_starts]
    if not started:
        return []
    procs = ", ".join(str(job.proc_id) for job in started)
    constraint = f"ClusterId == {started[0].cluster_id} && member(ProcId, {{{procs}}})"
    return from_epochs(queue, constraint, min(job.job_start_date for job in started), deadline.within(10))


def _seen(job: Job, text: str, symptom: str) -> Evidence:
    """It names no node: the one that the job is on now is not where it failed."""
    return Evidence(text=text, source=f"job {job.id}", job=job.id, symptom=symptom)


def _match(job: Job, queue: Queue, session: Session, deadline: Deadline) -> list[Evidence]:
    match = queue.call(
        "matches",
        dict[int, Match],
        deadline,
        constraint=f"ClusterId == {job.cluster_id} && ProcId == {job.proc_id}",
        pool=session.collector.address,
        slot_constraint="DynamicSlot isnt true",
    ).get(job.cluster_id)
    if not match or match.verdict == "free":
        return []
    return [_seen(job, match.explanation, "pool-busy" if match.verdict == "full" else "no-match")]


def _from_logs(jobs: list[Job], session: Session) -> list[Evidence]:
    ids = {job.id for job in jobs}
    event_logs = dict.fromkeys(os.path.join(job.iwd, job.user_log) for job in jobs if job.user_log)
    found = []
    for path in [*list(event_logs)[:10], session.local["SHADOW_LOG"], session.local["SCHEDD_LOG"]]:
        try:
            log = daemon_logs.read_log(path, session.request.account)
        except OSError as error:
            session.unread.append(Unread(path, str(error.strerror)))
            continue
        if path in event_logs:
            found += [
                item
                for item in read_log_text("\n".join(log.lines), path, catalogue=session.catalogue)
                if item.job in ids
            ]
            continue
        for job in jobs[:10]:
            lines = daemon_logs.job_lines(log, job.id)
            for refusals in (
                daemon_logs.refused_claims(log, job.id).values() if not job.num_shadow_starts else ()
            ):
                lines.update(refusals)
            found += [
                structs.replace(item, job=job.id) for item in from_excerpt(lines, path, session.catalogue)
            ]
    return found
