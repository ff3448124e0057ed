"""Read what the audit needs from every schedd: a few queries each, however long the queue."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

from msgspec import structs

from probe.bindings.client import ASK_SECONDS, Bindings, CondorError
from probe.bindings.daemons import Queue
from probe.bindings.expressions import IS_CANARY, NOT_CANARY, all_of
from probe.bindings.records import HELD, Job, JobRef
from probe.catalogue.codes import FIRST_VACATE_CODE, codes_of
from probe.deadline import Deadline, OutOfTime
from probe.model import Unread
from probe.pool.session import Session
from probe.wording import count, natural_order, some

# Running, sending output or suspended; removed or held, but with a shadow that waits for it to exit;
# or a failed canary, whose slot its short lease will free.
ON_A_SLOT = f"JobStatus == 2 || JobStatus == 6 || JobStatus == 7 || RemoteHost isnt undefined || {IS_CANARY}"
MAX_TROUBLED_JOBS = 5000
MAX_FINISHED_JOBS = 500
MAX_ATTEMPTS = 2000
MAX_ROUNDS = 5
HISTORY_SECONDS = 5.0
FIRST_WITH_EPOCHS = "24.0"
_HARMLESS = "{" + ", ".join(map(str, sorted(codes_of("harmless") - {0}))) + "}"


@dataclass
class QueueView:
    queue: Queue
    complete: bool = False  # False: the fields below are unknown, not empty
    running: set[str] = field(default_factory=set)  # GlobalJobIds
    troubled: list[Job] = field(default_factory=list)
    finished: list[Job] = field(default_factory=list)
    epochs: list[Job] = field(default_factory=list)  # attempts that failed and were retried
    clock_offset: float = 0  # how far the schedd's clock is ahead of the collector's
    outage: bool = False  # it could not be asked, and that is a finding already


def read_all(session: Session, deadline: Deadline) -> list[QueueView]:
    own = {queue.name: queue for queue in session.queues}
    advertised = {ad.name: ad for ad in session.survey.of_type("Scheduler")}
    others = [ad for name, ad in advertised.items() if name not in own]
    queues = [*own.values(), *(Queue(session.collector, structs.replace(ad)) for ad in others)]

    def read(queue: Queue, bindings: Bindings) -> QueueView:
        view = QueueView(queue, clock_offset=advertised.get(queue.name, queue.ad).clock_offset)
        # A hung schedd must leave time for the others.
        share = deadline.within(max(ASK_SECONDS, deadline.remaining / 3)) if len(queues) > 1 else deadline
        try:
            with suppress(OutOfTime):
                _fill(view, queue.through(bindings), session, share)
        except CondorError as error:
            essential = queue.name in own or len(queues) == 1
            session.outage("schedd", queue.name, error, None if essential else "WARNING")
        view.outage = f"schedd {queue.name}" in session.outages
        return view

    return session.in_parallel(queues, read)


def running_jobs(queue: Queue, deadline: Deadline) -> set[str]:
    jobs = queue.read("jobs", list[JobRef], deadline, record="JobRef", constraint=ON_A_SLOT)
    return {job.global_job_id for job in jobs}


def history_older_than(seconds: float) -> str:
    """Where to end a scan of the history, which is in the order of leaving the queue.

    A job that stayed in the queue after it ended, as a spooled one does, says nothing of those after it.
    """
    left_at_once = 'member(unparse(LeaveJobInQueue), {"false", ""})'
    return f"EnteredCurrentStatus < time() - {seconds:.0f} && {left_at_once}"


def _fill(view: QueueView, queue: Queue, session: Session, deadline: Deadline) -> None:
    window = session.request.config.audit.window
    since = f"time() - {window:.0f}"  # by the schedd's own clock
    held = (
        f"JobStatus == 5 && EnteredCurrentStatus > {since} && member(HoldReasonCode, {_HARMLESS}) isnt true"
    )
    restarted = f"JobCurrentStartDate > {since} && NumShadowStarts > JobStatus - 1 && JobStatus <= 2"
    view.running = running_jobs(queue, deadline)
    view.troubled = _of_each_kind(all_of(f"({held}) || ({restarted})", NOT_CANARY), queue, session, deadline)
    view.complete = True

    def past(what: str, operation: str, constraint: str, limit: int, stop: str) -> list[Job]:
        query = {"constraint": all_of(constraint, NOT_CANARY), "limit": limit, "since": stop}
        try:
            return queue.records(operation, Job, deadline.within(HISTORY_SECONDS), **query)
        except (CondorError, OutOfTime) as error:
            session.unread.append(Unread(f"{what} of {queue.name}", str(error) or "no time was left"))
            return []

    finished = f"JobStatus == 4 && EnteredCurrentStatus > {since}"
    view.finished = past("job history", "history", finished, MAX_FINISHED_JOBS, history_older_than(window))
    retried = any(job.num_shadow_starts > (job.job_status != 1) for job in (*view.troubled, *view.finished))
    if retried and natural_order(queue.ad.version) >= natural_order(FIRST_WITH_EPOCHS):
        failed = (
            f"(VacateReasonCode >= {FIRST_VACATE_CODE} || VacateReasonSubCode <= -{FIRST_VACATE_CODE})"
            f" && !member(VacateReasonCode, {_HARMLESS})"
        )
        view.epochs = past("epoch history", "epochs", failed, MAX_ATTEMPTS, f"EpochWriteDate < {since}")
    # Users write their own ads, so this is reported, but cannot keep a pool from being OK.
    if odd := [job for job in (*view.troubled, *view.finished) if job.unusable]:
        what = f"{count(len(odd), 'job ad')} of {queue.name} ({some([job.id for job in odd])})"
        attributes = some(sorted({name for job in odd for name in job.unusable}), 5)
        session.unread.append(Unread(what, f"unusable value of {attributes}"))


def _of_each_kind(constraint: str, queue: Queue, session: Session, deadline: Deadline) -> list[Job]:
    """Past the limit, ask again without the commonest reasons, so that many jobs cannot hide a few."""
    jobs: dict[str, Job] = {}
    for round_ in range(MAX_ROUNDS):
        found = queue.jobs(constraint, deadline, MAX_TROUBLED_JOBS)
        jobs.update((job.id, job) for job in found)
        if len(found) < MAX_TROUBLED_JOBS:
            break
        if not round_:
            reason = f"read only {MAX_TROUBLED_JOBS:,} of those that failed for the commonest reasons"
            session.unread.append(Unread(f"troubled jobs of {queue.name}", reason))
        kinds = Counter(map(_kind, found)).most_common(20)
        common = [kind for kind, times in kinds if times >= kinds[0][1] / 10]
        constraint = all_of(constraint, *(f"({kind}) isnt true" for kind in common))
    return list(jobs.values())


def _kind(job: Job) -> str:
    """A constraint for the jobs that are in trouble for the same reason as this one."""
    if job.job_status == HELD:
        status, name, code, subcode = "==", "Hold", job.hold_reason_code, job.hold_reason_sub_code
    else:
        status, name, code, subcode = "!=", "Vacate", job.vacate_reason_code, job.vacate_reason_sub_code
    same = f"({name}ReasonCode ?: 0) == {code} && ({name}ReasonSubCode ?: 0) == {subcode}"
    return f"JobStatus {status} {HELD} && {same}"
