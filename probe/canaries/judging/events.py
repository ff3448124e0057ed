"""Read how far a canary has come, and whether it failed, from its events or its job ad."""

import re
from dataclasses import dataclass, field
from typing import Optional

from probe.bindings.records import COMPLETED, HELD, IDLE, Event, Job, machine_of
from probe.catalogue import load_catalogue, messages
from probe.catalogue.codes import SPOOLING, SUBMITTED_ON_HOLD, USER_HOLD, JobEvent, codes_of, kind_of
from probe.model import Evidence, Phase
from probe.pool.attempts import has_executed
from probe.rules.classify import classify

EXECUTE, EXECUTABLE_ERROR, EVICTED = JobEvent.EXECUTING, JobEvent.EXECUTABLE_ERROR, JobEvent.EVICTED
TERMINATED, SHADOW_EXCEPTION, ABORTED = JobEvent.TERMINATED, JobEvent.SHADOW_EXCEPTION, JobEvent.ABORTED
HELD_EVENT, RELEASED, REMOTE_ERROR = JobEvent.HELD, JobEvent.RELEASED, JobEvent.REMOTE_ERROR
DISCONNECTED, RECONNECTED = JobEvent.DISCONNECTED, JobEvent.RECONNECTED
RECONNECT_FAILED, TRANSFER = JobEvent.RECONNECT_FAILED, JobEvent.FILE_TRANSFER
HARMLESS_HOLDS = (USER_HOLD, SUBMITTED_ON_HOLD, SPOOLING)
NOT_ACTIVATED = codes_of("refusal")
_PAUSES: dict[int, str] = {DISCONNECTED: "disconnected", JobEvent.SUSPENDED: "suspended"}
_RESUMPTIONS: dict[int, str] = {RECONNECTED: "disconnected", JobEvent.UNSUSPENDED: "suspended"}
_TRANSFER_STAGES = {1: "input-queued", 2: "input", 3: "input-done", 4: "output-queued", 5: "output"}


@dataclass
class Story:
    stages: dict[str, float] = field(default_factory=dict)  # of the latest attempt, by HTCondor's clock
    slot: str = ""
    host: str = ""  # from an address, for events that name no slot
    preemptions: int = 0
    failure: Optional[Event] = None  # the first event that shows one
    closed: bool = False  # the failed attempt will write no more events
    end: Optional[Event] = None
    removal: Optional[Event] = None
    schedd_restart: Optional[Event] = None  # a disconnection for that reason, which has not been mended

    @property
    def node(self) -> str:
        return machine_of(self.slot) or self.host


def read_story(events: list[Event]) -> Story:
    story, refusals = Story(), 0
    for event in events:
        if story.failure:
            story.closed |= event.number in (EVICTED, HELD_EVENT, ABORTED, SHADOW_EXCEPTION)
            continue
        _locate(story, event)
        if event.number in (DISCONNECTED, RECONNECTED):
            story.schedd_restart = event if messages.SCHEDD_RESTARTED.search(event.text) else None
        refusals += event.number == EVICTED and event.code in NOT_ACTIVATED
        if _tells_of_failure(event) or refusals > 1:
            story.failure, story.closed = event, event.number in (EVICTED, HELD_EVENT)
        elif event.number == EVICTED:
            story.preemptions += 1
            story.stages.clear()
            story.schedd_restart = None
            story.slot = story.host = ""  # the next attempt may be anywhere
        elif event.number == TERMINATED:
            story.end = event
            story.stages["end"] = event.time
        elif event.number == ABORTED:
            story.removal = story.removal or event
        elif event.number in _PAUSES:
            story.stages[_PAUSES[event.number]] = event.time
        elif event.number in _RESUMPTIONS:
            story.stages.pop(_RESUMPTIONS[event.number], None)
        elif stage := "run" if event.number == EXECUTE else _TRANSFER_STAGES.get(event.transfer):
            story.stages.setdefault(stage, event.time)
    return story


def _locate(story: Story, event: Event) -> None:
    if event.number in (0, ABORTED, RELEASED):  # these name the access point or a user
        return
    if slot := event.slot or slot_named(event.text):
        story.slot = slot
    elif alias := re.search(r"alias=([\w.-]+)", event.text):
        story.slot, story.host = "", alias[1]


def slot_named(text: str) -> str:
    """A failure that arises on a worker names its slot."""
    named = re.search(r"\bslot\w*@[\w.@-]*\w", text)
    return named[0] if named else ""


def _tells_of_failure(event: Event) -> bool:
    if event.number == HELD_EVENT:
        return event.code not in HARMLESS_HOLDS
    if event.number == REMOTE_ERROR:
        return event.critical and (event.code == 0 or _is_failure(event.code, event.text))
    if event.number == EVICTED:
        return _is_failure(event.code, event.text)
    return event.number in (EXECUTABLE_ERROR, SHADOW_EXCEPTION, RECONNECT_FAILED)


def _is_failure(code: int, text: str) -> bool:
    if kind_of(code) == "neutral":
        return bool(classify(Evidence(text=text, source="", code=code), load_catalogue()))
    return kind_of(code) == "failure"


def ad_tells_of_failure(job: Job, preemptions: int) -> bool:
    """For spooled jobs, whose events are out of reach, and for failures that write no event."""
    if job.job_status == HELD:
        return job.hold_reason_code not in HARMLESS_HOLDS
    if job.job_status == COMPLETED:
        return False
    if job.vacate_reason_code in NOT_ACTIVATED:
        return job.num_shadow_starts > 1 and job.job_status == IDLE
    if job.vacate_reason_code:
        return _is_failure(job.vacate_reason_code, job.vacate_reason)
    false_starts = job.num_shadow_starts - max(job.num_job_starts, preemptions)
    return job.num_shadow_exceptions > 0 or (job.job_status == IDLE and false_starts > 1)


def end_in_ad(job: Job, signal: int = 0) -> Event:
    """What stands for the last event of a completed job whose event log is out of reach."""
    killed_by = signal if job.exit_by_signal else None
    return Event(number=TERMINATED, time=0, text="", exit_code=job.exit_code, signal=killed_by)


def stage_in_ad(job: Job, *, spooled: bool) -> str:
    """A spooled job's events are out of reach, and a claim that hangs writes none."""
    if job.job_status == IDLE or not job.remote_host:
        return ""
    return "activation" if not spooled else "run" if has_executed(job) else "input"


def phases(submitted: float, marks: dict[str, float]) -> dict[Phase, float]:
    """Seconds in each phase that the job completed."""

    def first(*stages: str) -> Optional[float]:
        return next((marks[stage] for stage in stages if stage in marks), None)

    matched = first("input-queued", "input", "run")
    running, stopped = first("run"), first("output-queued", "output", "end")
    names: list[Phase] = ["match", "transfer_in", "run", "transfer_out"]
    moments = [submitted, matched, running, stopped, first("end")]
    spans = zip(names, moments, moments[1:])
    return {name: round(max(0.0, b - a), 2) for name, a, b in spans if a is not None and b is not None}
