"""Group evidence by job and attempt, and pick the line that explains each attempt."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Optional

from probe.catalogue import Catalogue, Signature
from probe.catalogue.catalogue import ECHO
from probe.catalogue.messages import STARTER_IS_GONE as STARTER_IS_GONE
from probe.logs import events
from probe.logs.landmarks import slot_of as slot_of
from probe.logs.times import seconds_between
from probe.model import Evidence, Excuse, grouped
from probe.rules.classify import LOST, Reading, classify, ranked
from probe.rules.judging import Judging

_CRASH_SECONDS = 60  # a reconnection that fails this soon found the starter gone, and did not time out
_GONE_BEFORE_THE_JOB_RAN = Signature(
    pattern="",
    summary="The starter likely crashed: it vanished before the job began, and StartLog has its exit status",
    proved="The connection to the starter closed before the job executed, and could not be restored.",
    likely="The starter exited or crashed while starting up.",
)


@dataclass(eq=False)
class LoggedFailure:
    """One failed attempt, or one failure that belongs to no job."""

    lead: Reading  # the line that best explains it
    support: list[Reading] = field(default_factory=list)  # more evidence of the same symptom
    consequences: list[Reading] = field(default_factory=list)

    @property
    def readings(self) -> list[Reading]:
        return [self.lead, *self.support, *self.consequences]


def failures_in(
    evidence: Sequence[Evidence], catalogue: Catalogue, excuses: Optional[list[Excuse]] = None
) -> tuple[list[LoggedFailure], list[Reading]]:
    """The failures, and the side effects that belong to none. Excused failures are added to `excuses`."""
    unique = count()  # evidence that belongs to no attempt stands alone
    attempts = grouped(evidence, lambda each: (each.source, each.job, each.attempt or next(unique)))
    lost = Counter(each.job for each in evidence if _starter_is_gone(each))
    read = [[found for each in lines if (found := classify(each, catalogue))] for lines in attempts.values()]
    failures: list[LoggedFailure] = []
    echoes: list[Reading] = []
    judging = Judging(evidence, catalogue)
    for attempt, readings in zip(attempts.values(), judging.unexcused(read)):
        if _never_ran(attempt, lost[attempt[0].job]):
            readings = [_as_crash(reading, catalogue) for reading in readings]
        if all(reading.symptom == ECHO for reading in readings):
            echoes += readings
        else:
            failures += _split(readings, catalogue)
    if excuses is not None:
        excuses += judging.excuses()
    return failures, echoes


def can_follow(reading: Reading, cause: Reading, catalogue: Catalogue) -> bool:
    """Whether `reading` can be a consequence of `cause`."""
    if reading.symptom == ECHO:
        return True
    if cause.strength >= reading.strength or cause.is_reset:
        return False
    if (
        reading.is_unexplained
        or reading.symptom == cause.symptom
        or cause.symptom in catalogue[reading.symptom].follows
    ):
        return True
    # Whatever stops a job also cuts its connections and ends its starter and shadow.
    return (
        reading.role == "effect" and is_about_a_job(reading, catalogue) and is_about_a_job(cause, catalogue)
    )


def is_about_a_job(reading: Reading, catalogue: Catalogue) -> bool:
    return "of-a-job" in catalogue[reading.symptom].traits


def _split(readings: list[Reading], catalogue: Catalogue) -> list[LoggedFailure]:
    """One failure for the attempt, and another for each cause in it that the first does not explain."""
    failures: list[LoggedFailure] = []
    for reading in sorted(readings, key=lambda reading: reading.strength):
        for failure in failures:
            lead = failure.lead
            if reading.symptom == lead.symptom:
                # After the first failed file of a transfer, the later files are marked as failed too.
                is_later_file = reading.evidence.kind == "transfer_history"
                weaker = reading.role == "effect" and lead.role != "effect"
                (failure.consequences if is_later_file or weaker else failure.support).append(reading)
                break
            if reading.role == "effect" or can_follow(reading, lead, catalogue):
                failure.consequences.append(reading)
                break
        else:
            failures.append(LoggedFailure(reading))
    return failures


def _starter_is_gone(evidence: Evidence) -> bool:
    ends_attempt = evidence.event in (events.RECONNECT_FAILED, events.SHADOW_EXCEPTION)
    return ends_attempt and bool(STARTER_IS_GONE.search(evidence.text))


def _never_ran(attempt: list[Evidence], attempts_lost: int) -> bool:
    """Whether the events show a starter that was gone at once, before the job executed."""
    by_event = {each.event: each for each in attempt}
    end = next(filter(_starter_is_gone, attempt), None)
    if not end or events.EXECUTING in by_event:
        return False
    # An excerpt may just have left event 001 out, unless it starts at submission or shows a whole cycle.
    if events.SUBMITTED not in by_event and attempts_lost < 2:
        return False
    return (seconds_between(by_event.get(events.DISCONNECTED, end).time, end.time) or 0) <= _CRASH_SECONDS


def _as_crash(reading: Reading, catalogue: Catalogue) -> Reading:
    if reading.symptom != LOST or reading.is_reset:
        return reading
    return ranked(Reading(reading.evidence, "starter-crashed", "effect", _GONE_BEFORE_THE_JOB_RAN), catalogue)
