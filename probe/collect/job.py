"""What the pool knows about one queued or finished job, for `diagnose --job`."""

import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from msgspec import structs

from probe.bindings.ads.job_state import JobNow
from probe.bindings.client import Bindings, CondorError
from probe.bindings.daemons import Queue
from probe.bindings.records import COMPLETED, HELD, IDLE, REMOVED, Job
from probe.catalogue.codes import JobEvent
from probe.collect import daemon_logs
from probe.collect.evidence import from_ad, from_epochs, from_excerpt, shortened
from probe.collect.idle_job import wait_of
from probe.config.request import Request
from probe.deadline import Deadline, OutOfTime
from probe.errors import ProbeError
from probe.logs import read_log_text
from probe.model import Evidence, Unread
from probe.pool.attempts import failed_starts
from probe.pool.session import Session
from probe.rules.job_state import STATES, JobFacts

SECONDS = 60.0
MAX_JOBS = 200


def gather_job(job_id: str, request: Request) -> tuple[JobFacts, list[Evidence], list[Unread]]:
    """The job as it is now, and its attempts as its ads, its event log and the schedd's logs tell them."""
    numbers = re.fullmatch(r"(\d{1,10})(?:\.(\d{1,10}))?", job_id, re.ASCII)
    if not numbers:
        raise ProbeError(f"--job: {job_id!r} is not a job id such as 123.0")
    constraint = f"ClusterId == {int(numbers[1])}"
    constraint += f" && ProcId == {int(numbers[2])}" if numbers[2] else ""
    deadline = Deadline.after(SECONDS)
    with Bindings(request.account) as bindings:
        session = Session(request, request.config.catalogue(), bindings)
        try:
            session.read_local_settings(deadline)
            with suppress(CondorError):  # the local schedd can answer without it
                session.take_survey(deadline.within(10))
            session.find_queues(deadline)
            for queue in session.queues:
                query = {"record": "JobNow", "constraint": constraint, "limit": 1 if numbers[2] else MAX_JOBS}
                queued = queue.read("jobs", list[JobNow], deadline, **query)
                if jobs := queued or queue.read("history", list[JobNow], deadline, **query):
                    facts = _facts(jobs, bool(queued), queue, session, deadline)
                    return facts, _evidence(jobs, queue, session, deadline), session.unread
        except (CondorError, OutOfTime) as error:
            raise ProbeError(f"cannot ask the schedd about job {job_id}: {error or 'timed out'}") from None
    outage = next(iter(session.outages.values()), None)
    raise ProbeError(outage.summary if outage else f"job {job_id} is in neither the queue nor the history")


def _facts(jobs: list[JobNow], queued: bool, queue: Queue, session: Session, deadline: Deadline) -> JobFacts:
    order = {status: position for position, status in enumerate(STATES)}
    jobs.sort(key=lambda job: (order.get(job.job_status, 0), job.proc_id))
    now = jobs[0].server_time if queued and jobs[0].server_time else time.time()
    present = [item for job in jobs if job.job_status == HELD for item in from_ad(job)]
    # As in an event log, a removal is a failure only if its reason names one.
    for job in (job for job in jobs if job.job_status == REMOVED):
        present.append(_reason(job, job.remove_reason, kind="event", event=JobEvent.ABORTED.value))
    wait = wait_of(jobs[0], now, queue, session, deadline) if jobs[0].job_status == IDLE else None
    return JobFacts(jobs, queued, now, [item for item in present if item.text], wait)


def _reason(job: JobNow, text: str, **fields: Any) -> Evidence:
    return Evidence(text=shortened(text), source=f"job {job.id}", job=job.id, **fields)


def _evidence(jobs: Sequence[JobNow], queue: Queue, session: Session, deadline: Deadline) -> list[Evidence]:
    troubled = [job for job in jobs if job.job_status != COMPLETED]
    found = _attempts(troubled, queue, deadline)
    told = {item.job for item in found}
    for job in troubled:
        # The ad repeats an attempt's reason, and may not know its host.
        found += from_ad(job) if job.job_status != HELD and job.id not in told else []
        if job.job_status == REMOVED and job.last_hold_reason:
            codes = {"code": job.last_hold_reason_code, "subcode": job.last_hold_reason_sub_code}
            found.append(_reason(job, job.last_hold_reason, kind="job-ad", **codes))
        failures = failed_starts(job)
        if failures >= session.request.config.audit.failed_starts and job.job_status < REMOVED:
            # It names no node: the one that the job is on now is not where it failed.
            text = f"job {job.id} has failed to start {failures} times"
            found.append(_reason(job, text, symptom="shadow-exception-loop"))
    if queue.local:
        found += _from_logs(jobs, session)
    else:
        session.unread.append(Unread("the event log, ShadowLog and SchedLog", f"they are on {queue.name}"))
    return found


def _attempts(jobs: Sequence[Job], queue: Queue, deadline: Deadline) -> list[Evidence]:
    started = [job for job in jobs if job.num_shadow_starts]
    if not started:
        return []
    procs = ", ".join(str(job.proc_id) for job in started)
    constraint = f"ClusterId == {started[0].cluster_id} && member(ProcId, {{{procs}}})"
    return from_epochs(queue, constraint, min(job.job_start_date for job in started), deadline.within(10))


def _from_logs(jobs: Sequence[Job], session: Session) -> list[Evidence]:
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
            events = read_log_text("\n".join(log.lines), path, catalogue=session.catalogue)
            found += [item for item in events if item.job in ids]
            continue
        for job in jobs[:10]:
            lines = daemon_logs.job_lines(log, job.id)
            if not job.num_shadow_starts:
                for refusals in daemon_logs.refused_claims(log, job.id).values():
                    lines.update(refusals)
            said = from_excerpt(lines, path, session.catalogue)
            found += [structs.replace(item, job=job.id) for item in said]
    return found
