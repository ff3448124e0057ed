"""Say what an idle job is waiting for."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, Optional

from probe.bindings.ads.job_state import Account, Clause, JobNow, PoolFit, Resource
from probe.judge import Timers
from probe.model import Evidence, Fault
from probe.wording import count, span

SCHEDULER, GRID, PARALLEL, LOCAL = 7, 9, 11, 12  # universes
START_KNOBS = {SCHEDULER: "START_SCHEDULER_UNIVERSE", LOCAL: "START_LOCAL_UNIVERSE"}
_WAIT = "Wait. condor_prio reorders an owner's jobs, and an admin can change priorities with condor_userprio."
_RAISE_IT = "Wait for other jobs to end, or have the pool's admin raise that limit."


@dataclass
class Wait:
    """What is known about an idle job. A value that could not be read has a default that blocks no job."""

    job: JobNow
    now: float
    timers: Timers = field(default_factory=Timers)
    fit: Optional[PoolFit] = None
    schedd: dict[str, str] = field(default_factory=dict)  # its settings
    negotiator: dict[str, str] = field(default_factory=dict)
    has_negotiator: bool = True
    may_start: bool = True  # by the schedd's START expression for its universe
    curbed: bool = False
    running: int = 0  # running jobs that count towards the same limit of the schedd
    limits_used: dict[str, float] = field(default_factory=dict)
    accounts: dict[str, Account] = field(default_factory=dict)
    idle_jobs: Counter[str] = field(default_factory=Counter)  # by submitter
    own_ahead: int = 0


class Reason(NamedTuple):
    text: str
    symptom: str = ""  # empty if the wait is normal
    cause: str = ""
    remedy: str = ""
    fault: Optional[Fault] = None

    def evidence(self, job: JobNow) -> Evidence:
        return Evidence(text=self.text, source=f"job {job.id}", job=job.id, symptom=self.symptom)


def reason_for(wait: Wait) -> Reason:
    """Why the job is idle. Deferral can look like a mismatch, so it is checked first, and limits last."""
    job, fit = wait.job, wait.fit
    if job.job_universe == GRID:
        state = f", where it is {job.grid_job_status}" if job.grid_job_status else ""
        return Reason(f"it waits for the grid resource {job.grid_resource}{state}")
    for until, why in (
        (job.deferral_time, "its deferral_time"),
        (job.job_cool_down_expiration, "its cool-down"),
    ):
        if until > wait.now:
            return Reason(f"{why} lets it start in {span(until - wait.now)}")
    if fit and (mismatch := _mismatch(wait, fit)):
        return mismatch
    if limit := _schedds_limit(wait) or _negotiators_limit(wait):
        return Reason(limit, "pool-busy", "limit", _RAISE_IT)
    if job.job_universe in START_KNOBS:
        return Reason("the schedd will start it itself, and no limit of its own holds it back")
    if job.job_universe == PARALLEL:
        return Reason("it waits until the dedicated scheduler has claimed all of its slots")
    if not wait.has_negotiator:
        remedy = "Start the negotiator on the central manager."
        return Reason(
            "the collector lists no negotiator, so no job is matched", "daemon-unreachable", "", remedy
        )
    return (
        _queue_position(wait, fit)
        if fit
        else Reason("the slots could not be read, so its wait is unexplained")
    )


def counted(fit: PoolFit) -> str:
    return (
        f"Slots in the pool: {fit.slots:,}. Meeting its requirements: {fit.suitable:,}. "
        f"Accepting it too: {fit.allowed:,}. With room now: {fit.free:,}."
    )


def limits_in(text: str) -> dict[str, float]:
    """`a:2, b, a` as the amount of each concurrency limit."""
    used: dict[str, float] = {}
    for name, amount in re.findall(r"([\w.]+)(?::(\d+(?:\.\d*)?))?", text.lower()):
        used[name] = used.get(name, 0) + float(amount or 1)
    return used


def _mismatch(wait: Wait, fit: PoolFit) -> Optional[Reason]:
    if not fit.slots:
        return Reason("the pool has no slots", "no-match", "no-slots", "Start the workers.", "pool")
    too_large = [] if fit.willing else [each for each in fit.resources if each.requested > each.largest]
    if too_large or not fit.suitable:
        return _unsatisfied(too_large, fit.unmet)
    if not fit.willing:
        remedy = "Give the job what that clause asks for, or have the pool's admin change the workers' START."
        text = f"the slots' policy refuses it, by the clause {fit.refusal or 'Requirements'}"
        if fit.refusal.lower() == "false":
            text = "every slot that would suit it is draining or closed to all jobs"
            remedy = "Wait until those workers are open again, or ask the pool's admin."
        return Reason(text, "no-match", "policy", remedy, "unknown")
    if not fit.allowed:
        text = f"the schedd's START_VANILLA_UNIVERSE refuses it: {wait.schedd.get('START_VANILLA_UNIVERSE')}"
        return Reason(text, "no-match", "policy", "Ask the access point's admin.", "unknown")
    return None


def _unsatisfied(too_large: list[Resource], unmet: list[Clause]) -> Reason:
    texts = [
        f"it requests {_amount(each)}, and "
        + (f"the largest slot has {each.largest:,.0f}" if each.largest else "no slot has any")
        for each in too_large
    ]
    named = [f"request{each.name}".lower() for each in too_large]
    others = [clause for clause in unmet if not any(name in clause.text.lower() for name in named)]
    if others:
        joint = " together with " if others[0].slots else ", nor "
        texts.append(f"no slot satisfies {joint.join(map(_described, others))}")
    edits = [f"Request{each.name} to at most {each.largest:.0f}" for each in too_large]
    change = "Change what the job requires" if others else f"Lower {' and '.join(edits)}"
    remedy = f"{change}, with condor_qedit or in the submit file."
    return Reason("; ".join(texts), "no-match", "request" if too_large else "requirements", remedy)


def _schedds_limit(wait: Wait) -> str:
    universe = wait.job.job_universe
    knob = "MAX_RUNNING_SCHEDULER_JOBS_PER_OWNER" if universe == SCHEDULER else "MAX_JOBS_RUNNING"
    limit = _setting(wait.schedd, [knob])[1]
    if universe != LOCAL and 0 <= limit <= wait.running:
        return f"the schedd's {knob} = {limit:.0f} is reached, with {wait.running:,} running"
    if not wait.may_start:
        knob = START_KNOBS[universe]
        return f"the schedd's {knob} holds it back: {wait.schedd.get(knob, 'false')}"
    if wait.curbed:
        return f"the schedd's CURB_MATCHMAKING is true: {wait.schedd.get('CURB_MATCHMAKING', 'true')}"
    return ""


def _negotiators_limit(wait: Wait) -> str:
    job = wait.job
    for name, needed in limits_in(job.concurrency_limits).items():
        knobs = [
            f"{name}_LIMIT",
            f"CONCURRENCY_LIMIT_DEFAULT_{name.rpartition('.')[0]}",
            "CONCURRENCY_LIMIT_DEFAULT",
        ]
        knob, limit = _setting(wait.negotiator, knobs)
        if (used := wait.limits_used.get(name, 0)) + needed > limit:
            amounts = f"{knob} = {limit:g}, {used:g} in use, and it needs {needed:g}"
            return f"the concurrency limit {name} is reached: {amounts}"
    if job.last_rej_match_reason.startswith("concurrency limit") and _was_just_rejected(wait):
        return f"the negotiator says: {job.last_rej_match_reason.strip()}"
    own = wait.accounts.get(job.submitter)
    if own and 0 <= own.ceiling <= own.weighted_resources_used:
        used = own.weighted_resources_used
        return (
            f"{own.name} has reached its ceiling of {own.ceiling:g} (condor_userprio), with {used:g} in use"
        )
    group = own and wait.accounts.get(own.accounting_group)
    if group and group.surplus_policy == "no" and group.name != "<none>":
        taken, quota = group.weighted_resources_used, group.effective_quota
        if taken + job.request_cpus > quota:
            return f"the group quota of {group.name} is reached: it is {quota:g}, with {taken:g} in use"
    return ""


def _queue_position(wait: Wait, fit: PoolFit) -> Reason:
    job, own = wait.job, wait.accounts.get(wait.job.submitter)
    better = [
        name
        for name, idle in wait.idle_jobs.items()
        if idle and own and name in wait.accounts and wait.accounts[name].priority < own.priority
    ]
    others = sum(wait.idle_jobs[name] for name in better)
    ahead = f"{count(wait.own_ahead, 'job')} of the same owner"
    if own:
        ahead += f" and {others:,} of users with better priority than {own.name}'s {own.priority:,.1f}"
    ahead = f"ahead of it: {ahead}"
    if not fit.free:
        short = [
            f" (it requests {_amount(each)}, and at most {each.free:,.0f} are free)"
            for each in fit.resources
            if each.requested > each.free > 0
        ]
        return Reason(f"no slot has room now{''.join(short[:1])}; {ahead}", "pool-busy", "priority", _WAIT)
    room = f"there is room for it on {count(fit.free, 'slot')}"
    if _was_just_rejected(wait):
        room += f", but the negotiator last said: {job.last_rej_match_reason.strip()}"
    if wait.now - job.entered_current_status <= wait.timers.matching:
        return Reason(f"{room}; it waits for a negotiation cycle; {ahead}")
    if others or wait.own_ahead:
        return Reason(f"{room}; {ahead}", "pool-busy", "priority", _WAIT)
    return Reason(f"{room}, and no job is ahead of it", "matching-stalled")


def _was_just_rejected(wait: Wait) -> bool:
    return wait.now - wait.job.last_rej_match_time <= wait.timers.matching


def _setting(settings: dict[str, str], knobs: Iterable[str]) -> tuple[str, float]:
    """The first of the knobs that is set to a number."""
    for knob in map(str.upper, knobs):
        if re.fullmatch(r"-?\d+(?:\.\d*)?", settings.get(knob, "").strip()):
            return knob, float(settings[knob])
    return "", math.inf


def _amount(resource: Resource) -> str:
    amount = resource.requested
    units = {"memory": "MB of memory", "disk": "KB of disk", "cpus": "core" + "s" * (amount != 1)}
    units["gpus"] = "GPU" + "s" * (amount != 1)
    return f"{amount:,.0f} {units.get(resource.name.lower(), f'of {resource.name}')}"


def _described(clause: Clause) -> str:
    return f"{clause.text} ({'; '.join(clause.values)})" if clause.values else clause.text
