"""Follow a job event log, and split each job's events into attempts."""

import re
from typing import Optional

from probe.catalogue.catalogue import Sign
from probe.catalogue.codes import JobEvent
from probe.logs.excuses import Excuses
from probe.logs.layout import cut
from probe.logs.sample import LoggedAttempt, Sample, job_id
from probe.model import Evidence

SUBMITTED = JobEvent.SUBMITTED.value
EXECUTING = JobEvent.EXECUTING.value
EXECUTABLE_ERROR = JobEvent.EXECUTABLE_ERROR.value
EVICTED = JobEvent.EVICTED.value
TERMINATED = JobEvent.TERMINATED.value
SHADOW_EXCEPTION = JobEvent.SHADOW_EXCEPTION.value
ABORTED = JobEvent.ABORTED.value
HELD = JobEvent.HELD.value
GLOBUS_SUBMIT_FAILED = JobEvent.GLOBUS_SUBMIT_FAILED.value
REMOTE_ERROR = JobEvent.REMOTE_ERROR.value
DISCONNECTED = JobEvent.DISCONNECTED.value
RECONNECTED = JobEvent.RECONNECTED.value
RECONNECT_FAILED = JobEvent.RECONNECT_FAILED.value
FILE_TRANSFER = JobEvent.FILE_TRANSFER.value

FAILURES = frozenset({EXECUTABLE_ERROR, SHADOW_EXCEPTION, HELD, REMOTE_ERROR, GLOBUS_SUBMIT_FAILED})
WITH_REASON = FAILURES | {ABORTED}
# The order of events within an attempt. One that is out of order begins the next attempt.
_STAGES = {
    EXECUTING: 0, REMOTE_ERROR: 1, DISCONNECTED: 1, RECONNECTED: 1, EXECUTABLE_ERROR: 2, SHADOW_EXCEPTION: 2,
    RECONNECT_FAILED: 2, GLOBUS_SUBMIT_FAILED: 2, EVICTED: 3, HELD: 4, TERMINATED: 5, ABORTED: 5,
    JobEvent.GRID_RESOURCE_DOWN.value: 1, JobEvent.GRID_RESOURCE_UP.value: 1,
}  # fmt: skip
_ENDING = 2
FOLLOWED = frozenset({SUBMITTED, *_STAGES})
_OPEN_JOBS = 20_000

CODES = re.compile(r"\bCode (-?\d{1,9}),? Sub[Cc]ode (-?\d{1,9})")
_ALIAS = re.compile(r"[?&]alias=([\w.-]+)")
# The accounting that follows an event's reason.
_USAGE = re.compile(
    r" ?(?:\(\d\) (?:Job was not checkpointed\.|CPU times)|Usr \d+ [\d:]+, Sys \d+ [\d:]+ - \w+ \w+ Usage"
    r"|(?<!\d)\d+ - (?:Run|Total) Bytes \w+ By Job|Partitionable Resources ?:.*?(?= Reason: |\Z))"
)
_USAGE_WORDS = (" Bytes ", "Usr ", "Partitionable", "CPU times", "checkpointed")


class _Job:
    __slots__ = ("attempt", "progress", "stage")

    def __init__(self, job: str) -> None:
        self.attempt = LoggedAttempt(job)
        self.stage = 0
        self.progress: Optional[Evidence] = None  # its submission, or its start in this attempt


class EventLog:
    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self._excuses = Excuses(sample)
        self._jobs: dict[str, _Job] = {}

    def add(self, event: Evidence, sign: Optional[Sign]) -> None:
        job = self._job(event.job)
        if event.event == SUBMITTED:
            job.progress = event
            return
        stage = _STAGES[event.event or 0]
        if job.stage >= _ENDING and stage <= job.stage:
            self._sample.add(job.attempt)
            job.attempt, job.progress = LoggedAttempt(event.job), None
        job.stage = stage
        attempt = job.attempt
        if event.event == EXECUTING:
            job.progress = event
            if alias := _ALIAS.search(event.text):
                attempt.node = alias[1]
        attempt.place(event.text)
        if event.event in (RECONNECTED, JobEvent.GRID_RESOURCE_UP):
            self._excuses.add_attempt_proof(attempt, "reconnect", event)
        elif _reports_failure(event, sign):
            if event.event in (RECONNECT_FAILED, SHADOW_EXCEPTION) and job.progress:
                attempt.add(job.progress, None)  # if the job never ran, its starter probably crashed
            attempt.add(event, sign)
        elif event.event == ABORTED and attempt.lines:
            attempt.add(event, None)  # so that the remedy says to resubmit the job, not to release it
        if event.event in (TERMINATED, ABORTED):
            self.end(event.job)

    def end(self, job: str) -> None:
        if job in self._jobs:
            self._sample.add(self._jobs.pop(job).attempt)

    def close(self) -> None:
        for job in self._jobs.values():
            self._sample.add(job.attempt)

    def _job(self, job: str) -> _Job:
        if job not in self._jobs:
            if len(self._jobs) >= _OPEN_JOBS:
                for oldest in list(self._jobs)[: _OPEN_JOBS // 10]:
                    self.end(oldest)
            self._jobs[job] = _Job(job)
        return self._jobs[job]


def evidence_of(number: int, job: str, time: str, words: str, source: str, line: int) -> Evidence:
    text = cut(without_usage(words))
    event = Evidence(
        text=text, source=source, line=line, kind="event", time=time, job=job_id(job), event=number
    )
    read_codes(event)
    return event


def without_usage(text: str) -> str:
    return _USAGE.sub("", text) if any(map(text.__contains__, _USAGE_WORDS)) else text


def read_codes(evidence: Evidence) -> None:
    if codes := CODES.search(evidence.text):
        evidence.code, evidence.subcode = int(codes[1]), int(codes[2])


def _reports_failure(event: Evidence, sign: Optional[Sign]) -> bool:
    if event.event == REMOTE_ERROR and not event.text.startswith("Error"):
        return bool(event.code)  # a warning is a failure only if it has a hold code
    return event.event not in (SUBMITTED, EXECUTING) and bool(sign or event.code or event.event in FAILURES)
