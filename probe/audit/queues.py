"""Read what the audit needs from every schedd: three queries each, however long the queue."""

import time
from contextlib import suppress
from dataclasses import dataclass, field

from msgspec import structs

from probe.bindings.client import ASK_SECONDS, Bindings, CondorError
from probe.bindings.daemons import Queue
from probe.bindings.expressions import IS_CANARY, NOT_CANARY, all_of
from probe.bindings.records import Job, JobRef
from probe.deadline import Deadline, OutOfTime
from probe.model import Unread
from probe.pool.session import Session

# Running, sending output or suspended; or a failed canary, whose slot its short lease will free.
ON_A_SLOT = f"JobStatus == 2 || JobStatus == 6 || JobStatus == 7 || {IS_CANARY}"
MAX_TROUBLED_JOBS = 5000
MAX_FINISHED_JOBS = 500


@dataclass
class QueueView:
    queue: Queue
    complete: bool = False  # False: the fields below are unknown, not empty
    running: set[str] = field(default_factory=set)  # GlobalJobIds
    troubled: list[Job] = field(default_factory=list)
    finished: list[Job] = field(default_factory=list)


def read_all(session: Session, deadline: Deadline) -> list[QueueView]:
    own = {queue.name: queue for queue in session.queues}
    others = [ad for ad in session.survey.of_type("Scheduler") if ad.name not in own]
    queues = [*own.values(), *(Queue(session.collector, structs.replace(ad)) for ad in others)]

    def read(queue: Queue, bindings: Bindings) -> QueueView:
        view = QueueView(queue)
        # A hung schedd must leave time for the others.
        share = deadline.within(max(ASK_SECONDS, deadline.remaining / 3)) if len(queues) > 1 else deadline
        try:
            with suppress(OutOfTime):
                _fill(view, queue.through(bindings), session, share)
        except CondorError as error:
            essential = queue.name in own or len(queues) == 1
            session.outage("schedd", queue.name, error, None if essential else "WARNING")
        return view

    return session.in_parallel(queues, read)


def running_jobs(queue: Queue, deadline: Deadline) -> set[str]:
    jobs = queue.read("jobs", list[JobRef], deadline, record="JobRef", constraint=ON_A_SLOT)
    return {job.global_job_id for job in jobs}


def _fill(view: QueueView, queue: Queue, session: Session, deadline: Deadline) -> None:
    since = int(time.time() - session.request.config.audit.window)
    held = f"JobStatus == 5 && EnteredCurrentStatus > {since} && !member(HoldReasonCode, {{1, 15, 16}})"
    restarted = f"JobCurrentStartDate > {since} && NumShadowStarts > JobStatus - 1 && JobStatus <= 2"
    view.running = running_jobs(queue, deadline)
    view.troubled = queue.jobs(all_of(f"({held}) || ({restarted})", NOT_CANARY), deadline, MAX_TROUBLED_JOBS)
    view.complete = True
    if len(view.troubled) >= MAX_TROUBLED_JOBS:
        session.unread.append(
            Unread(f"troubled jobs of {queue.name}", f"read only the first {MAX_TROUBLED_JOBS}")
        )
    try:
        view.finished = queue.call(
            "history",
            list[Job],
            deadline.within(5),
            constraint=all_of("JobStatus == 4", NOT_CANARY),
            limit=MAX_FINISHED_JOBS,
            since=f"EnteredCurrentStatus < {since}",
        )
    except (CondorError, OutOfTime) as error:
        session.unread.append(Unread(f"job history of {queue.name}", str(error) or "no time was left"))
