"""Read what the audit needs from the pool's own schedds: a few queries each, however long the queue."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Optional, TypeVar

from msgspec import structs

from probe.bindings.ads.users_jobs import BY_POLICY, EndedJob, StartedJob, TroubledJob
from probe.bindings.client import ASK_SECONDS, Bindings, CondorError, NoAnswer
from probe.bindings.daemons import Queue
from probe.bindings.expressions import IS_CANARY, NOT_CANARY, all_of
from probe.bindings.records import HELD, IDLE, Ad, Daemon, Job, JobRef
from probe.catalogue.codes import FIRST_VACATE_CODE, PREEMPTED_BY_POLICY, codes_of
from probe.deadline import Deadline, OutOfTime
from probe.judge.facts import same_host
from probe.judge.timers import BLOCKED_SECONDS, SLACK_SECONDS
from probe.model import Unread
from probe.pool.session import Session
from probe.wording import count, natural_order, some

A = TypeVar("A", bound=Ad)
# Running, sending output or suspended; removed or held, but with a shadow that waits for it to exit;
# or a failed canary, whose slot the probe frees itself.
ON_A_SLOT = f"JobStatus == 2 || JobStatus == 6 || JobStatus == 7 || RemoteHost isnt undefined || {IS_CANARY}"
MAX_TROUBLED_JOBS = 5000
MAX_FINISHED_JOBS = 30_000
MAX_ATTEMPTS = 2000
MAX_ROUNDS = 5
QUICK_EXIT_SECONDS = 60.0  # a job that ran for longer did not end "at once"
FIRST_WITH_EPOCHS = "24.0"
_HARMLESS = "{" + ", ".join(map(str, sorted(codes_of("harmless") - {0}))) + "}"
_RETRIED = (  # after a failure, by the job's own policy after a bad exit, or after an eviction at once
    f"(VacateReasonCode >= {FIRST_VACATE_CODE} || VacateReasonSubCode <= -{FIRST_VACATE_CODE})"
    f" && !member(VacateReasonCode, {_HARMLESS}) || VacateReasonCode is undefined"
    ' && (ExitCode != 0 || ExitBySignal) && !member(unparse(OnExitRemove), {"true", ""})'
    f" || VacateReasonCode is {PREEMPTED_BY_POLICY}"
    f" && EpochWriteDate - JobCurrentStartDate < {QUICK_EXIT_SECONDS}"
)
_REMOVED_BY_POLICY = f'JobStatus == 3 && LastJobStatus == 2 && regexp("^{BY_POLICY}", RemoveReason)'
_LEFT_AT_ONCE = 'member(unparse(LeaveJobInQueue), {"false", ""})'


@dataclass
class QueueView:
    queue: Queue
    complete: bool = False  # False: the fields below are unknown, not empty
    running: set[str] = field(default_factory=set)  # GlobalJobIds
    troubled: list[Job] = field(default_factory=list)
    finished: list[EndedJob] = field(default_factory=list)  # since the last run
    epochs: list[Job] = field(default_factory=list)  # attempts that failed and were retried
    clock_offset: float = 0  # how far the schedd's clock is ahead of the collector's
    outage: bool = False  # it could not be asked, and the report says so
    started: list[StartedJob] = field(default_factory=list)  # the jobs of `running`
    cursor: float = 0  # how far its history has been read, by its own clock


def keeps_epochs(schedd: Daemon) -> bool:
    return natural_order(schedd.version) >= natural_order(FIRST_WITH_EPOCHS)


def foreign_schedds(session: Session) -> set[str]:
    """Those that are listed here and are not this pool's. A schedd is listed wherever it may flock."""
    schedds, named = session.survey.of_type("Scheduler"), session.request.config.audit.schedds
    masters = {ad.machine for ad in session.survey.of_type("DaemonMaster")}

    def is_own(ad: Daemon) -> bool:
        return any(is_called(ad, name) for name in named) if named else not masters or ad.machine in masters

    return {ad.name for ad in schedds if not is_own(ad)} - {queue.name for queue in session.queues}


def is_called(schedd: Daemon, name: str) -> bool:
    return same_host(name, schedd.name) or same_host(name, schedd.machine)


def read_all(
    session: Session, deadline: Deadline, cursors: Optional[Mapping[str, float]] = None
) -> list[QueueView]:
    used = {queue.name: queue for queue in session.queues}
    advertised = {ad.name: ad for ad in session.survey.of_type("Scheduler")}
    others = sorted(advertised.keys() - used.keys() - foreign_schedds(session))
    queues = [*used.values(), *(Queue(session.collector, structs.replace(advertised[n])) for n in others)]

    def read(queue: Queue, bindings: Bindings) -> QueueView:
        offset = advertised.get(queue.name, queue.ad).clock_offset
        # A second or two is only the ad's time on its way, and would move jobs' times from run to run.
        view = QueueView(queue, clock_offset=offset if abs(offset) > SLACK_SECONDS else 0)
        view.cursor = (cursors or {}).get(queue.name, 0)
        # A hung schedd must leave time for the others.
        share = deadline.within(max(ASK_SECONDS, deadline.remaining / 3)) if len(queues) > 1 else deadline
        try:
            with suppress(OutOfTime):
                _fill(view, queue.through(bindings), session, share)
        except CondorError as error:
            view.outage = True
            if queue.name in used or len(queues) == 1:
                session.outage("schedd", queue.name, error)
            elif error.denied:  # it has answered, and its site need not let the probe read it
                session.unread.append(Unread(f"schedd {queue.name}", f"it refuses the probe: {error}"))
            else:
                session.outage("schedd", queue.name, error, "WARNING")
        view.outage |= f"schedd {queue.name}" in session.outages
        return view

    return session.in_parallel(queues, read)


def running_jobs(queue: Queue, deadline: Deadline) -> set[str]:
    return {job.global_job_id for job in _queued(queue, JobRef, ON_A_SLOT, deadline)}


def history_older_than(seconds: float) -> str:
    """Where to end a scan of the history, which is in the order of leaving the queue.

    A job that stayed in the queue after it ended, as a spooled one does, says nothing of those after it.
    """
    return f"EnteredCurrentStatus < time() - {seconds:.0f} && {_LEFT_AT_ONCE}"


def _queued(queue: Queue, record: type[A], constraint: str, deadline: Deadline, limit: int = -1) -> list[A]:
    query = {"record": record.__name__, "constraint": constraint, "limit": limit}
    return queue.read("jobs", list[record], deadline, **query)  # type: ignore[valid-type]


def _fill(view: QueueView, queue: Queue, session: Session, deadline: Deadline) -> None:
    window = session.request.config.audit.window
    since = f"time() - {window:.0f}"  # by the schedd's own clock
    held = (
        f"JobStatus == 5 && EnteredCurrentStatus > {since} && member(HoldReasonCode, {_HARMLESS}) isnt true"
    )
    restarted = f"JobCurrentStartDate > {since} && NumShadowStarts > JobStatus - 1 && JobStatus <= 2"
    # A schedd that is blocked writes its history late. A cursor from the future is of no use.
    resume = f"({view.cursor:.0f} <= time() ? {view.cursor - BLOCKED_SECONDS:.0f} : 0)"
    unread = f"EnteredCurrentStatus > {since} && EnteredCurrentStatus >= {resume}"
    view.started = _queued(queue, StartedJob, ON_A_SLOT, deadline)
    view.running = {job.global_job_id for job in view.started}
    # A spooled job stays in the queue when it has finished.
    notable = all_of(f"({held}) || ({restarted}) || (JobStatus == 4 && {unread})", NOT_CANARY)
    view.troubled = _of_each_kind(notable, queue, session, deadline)
    view.complete = True

    bindings = queue.collector.bindings
    aside = queue.through(bindings.spare or bindings)  # it can reuse the memory that the survey took

    def past(what: str, operation: str, record: type[A], constraint: str, limit: int, stop: str) -> list[A]:
        query = {"constraint": all_of(constraint, NOT_CANARY), "limit": limit, "since": stop}
        try:
            return aside.records(operation, record, deadline.within(deadline.remaining / 2), **query)
        except (CondorError, OutOfTime) as error:
            session.unread.append(Unread(f"{what} of {queue.name}", str(error) or "no time was left"))
            if isinstance(error, NoAnswer):  # skip ahead, or every run would time out on it
                view.cursor = session.survey.clock + view.clock_offset
            return []

    # A removed job can take minutes to leave the queue, so only a completed one marks the cursor's place.
    read_before = f"JobStatus == 4 && EnteredCurrentStatus < {resume} && {_LEFT_AT_ONCE}"
    stop = f"({history_older_than(window)}) || ({read_before})"
    finished = f"(JobStatus == 4 || {_REMOVED_BY_POLICY}) && {unread}"
    view.finished = past("job history", "history", EndedJob, finished, MAX_FINISHED_JOBS, stop)
    view.cursor = max((job.entered_current_status for job in view.finished), default=view.cursor)
    if len(view.finished) == MAX_FINISHED_JOBS:
        reason = f"read only the latest {MAX_FINISHED_JOBS:,} jobs"
        session.unread.append(Unread(f"job history of {queue.name}", reason))
    retried = any(job.num_shadow_starts > (job.job_status != IDLE) for job in view.troubled)
    if keeps_epochs(view.queue.ad) and (retried or any(job.num_shadow_starts > 1 for job in view.finished)):
        stop = f"EpochWriteDate < {since}"
        view.epochs = [*past("epoch history", "epochs", TroubledJob, _RETRIED, MAX_ATTEMPTS, stop)]
    # Users write their own ads, so this is reported, but cannot keep a pool from being OK.
    jobs: list[Job | EndedJob] = [*view.troubled, *view.finished]
    if odd := [job for job in jobs if job.unusable]:
        what = f"{count(len(odd), 'job ad')} of {queue.name} ({some([job.id for job in odd])})"
        attributes = some(sorted({name for job in odd for name in job.unusable}), 5)
        session.unread.append(Unread(what, f"unusable value of {attributes}"))


def _of_each_kind(constraint: str, queue: Queue, session: Session, deadline: Deadline) -> list[Job]:
    """Past the limit, ask again without the commonest reasons, so that many jobs cannot hide a few."""
    jobs: dict[str, Job] = {}
    for round_ in range(MAX_ROUNDS):
        found = _queued(queue, TroubledJob, constraint, deadline, MAX_TROUBLED_JOBS)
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
        name, code, subcode = "Hold", job.hold_reason_code, job.hold_reason_sub_code
    else:
        name, code, subcode = "Vacate", job.vacate_reason_code, job.vacate_reason_sub_code
    same = f"({name}ReasonCode ?: 0) == {code} && ({name}ReasonSubCode ?: 0) == {subcode}"
    return f"JobStatus == {job.job_status} && {same}"
