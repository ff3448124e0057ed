"""Ask the pool about everything that can keep one job idle."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Optional

from probe.bindings.ads.job_state import Account, JobNow, PoolFit, SlotLimits, SubmitterNow
from probe.bindings.client import CondorError
from probe.bindings.daemons import Queue
from probe.bindings.expressions import quote
from probe.deadline import Deadline, OutOfTime
from probe.judge import Timers
from probe.model import Unread
from probe.pool.session import Session
from probe.rules.idle_job import GRID, LOCAL, SCHEDULER, START_KNOBS, Wait, limits_in

_SCHEDD_KNOBS = (
    r"(?i)MAX_JOBS_RUNNING|MAX_RUNNING_SCHEDULER_JOBS_PER_OWNER|START_\w+_UNIVERSE|CURB_MATCHMAKING"
)
_LIMIT_KNOBS = r"(?i)[\w.]+_LIMIT|CONCURRENCY_LIMIT_DEFAULT[\w.]*"


def wait_of(job: JobNow, now: float, queue: Queue, session: Session, deadline: Deadline) -> Wait:
    """A daemon that does not answer costs only its own part of the explanation."""

    @contextmanager
    def asking(what: str) -> Iterator[Deadline]:
        try:
            yield deadline.within(15)
        except (CondorError, OutOfTime) as error:
            session.unread.append(Unread(what, str(error) or "timed out"))

    wait = Wait(job, now, Timers.from_settings(session.local))
    if job.job_universe == GRID:
        return wait
    with asking("the schedd's limits") as limit:
        _read_schedd(wait, queue, limit)
    if job.job_universe not in START_KNOBS:
        with asking("the slots") as limit:
            _read_slots(wait, queue, session, limit)
        with asking("the negotiator's limits and priorities") as limit:
            _read_negotiator(wait, session, limit)
    return wait


def _this(job: JobNow) -> str:
    return f"ClusterId == {job.cluster_id} && ProcId == {job.proc_id}"


def _read_schedd(wait: Wait, queue: Queue, deadline: Deadline) -> None:
    def count(constraint: str) -> int:
        return queue.call("idle_job.count", int, deadline, constraint=constraint)

    def is_true(attribute: str) -> bool:
        query = {"constraint": _this(wait.job), "attribute": attribute}
        return queue.call("idle_job.is_true_of_schedd", bool, deadline, **query)

    job = wait.job
    own = f"User == {quote(job.user)}"
    sharing = f"!member(JobUniverse, {{{SCHEDULER}, {GRID}, {LOCAL}}})"
    if job.job_universe == SCHEDULER:
        sharing = f"{own} && JobUniverse == {SCHEDULER}"
    wait.running = count(f"member(JobStatus, {{2, 6, 7}}) && {sharing}")
    older = f"(ClusterId < {job.cluster_id} || ClusterId == {job.cluster_id} && ProcId < {job.proc_id})"
    group = f'(AccountingGroup ?: "") == {quote(job.accounting_group)}'
    before = f"(JobPrio > {job.job_prio} || JobPrio == {job.job_prio} && {older})"
    wait.own_ahead = count(f"JobStatus == 1 && {own} && {group} && {sharing} && {before}")
    wait.schedd = queue.settings(_SCHEDD_KNOBS, deadline)
    if knob := START_KNOBS.get(job.job_universe):
        wait.may_start = is_true(knob.title().replace("_", ""))
    else:
        wait.curbed = not is_true("CurbMatchmaking isnt true")


def _read_slots(wait: Wait, queue: Queue, session: Session, deadline: Deadline) -> None:
    start = wait.schedd.get("START_VANILLA_UNIVERSE", "")
    query = {"constraint": _this(wait.job), "pool": session.collector.address, "vanilla_start": start}
    wait.fit = queue.call("idle_job.fit", Optional[PoolFit], deadline, **query)  # type: ignore[arg-type]


def _read_negotiator(wait: Wait, session: Session, deadline: Deadline) -> None:
    collector = session.collector
    negotiators = collector.daemons("Negotiator", deadline)
    wait.has_negotiator = bool(negotiators) or session.survey.refilling
    for each in collector.ads(SubmitterNow, "Submitter", deadline):
        wait.idle_jobs[each.name] += each.idle_jobs
    for negotiator in negotiators[:1]:
        address, call = negotiator.my_address, session.bindings.call
        accounts = call(
            "idle_job.accounts", list[Account], deadline, address=address, version=negotiator.condor_version
        )
        wait.accounts = {each.name: each for each in accounts}
        if wait.job.concurrency_limits:
            settings = session.bindings.settings(address, _LIMIT_KNOBS, deadline)
            wait.negotiator = {knob.upper(): value for knob, value in settings.items()}
            slots = collector.ads(SlotLimits, "Startd", deadline, "isString(ConcurrencyLimits)")
            wait.limits_used = limits_in(",".join(slot.concurrency_limits for slot in slots))
