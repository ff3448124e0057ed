"""Users' failed attempts: what each says, whose fault it is, and against which node."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Optional

from probe.audit.queues import QueueView
from probe.bindings.records import COMPLETED, HELD, Job
from probe.catalogue import Catalogue
from probe.catalogue.codes import is_retried
from probe.model import Evidence, Excuse, Fault, Side
from probe.pool.attempts import ReportedAttempt, from_epoch, last_attempt
from probe.pool.survey import Survey


@dataclass
class JobFailure:
    attempt: ReportedAttempt
    view: QueueView
    evidence: Evidence
    symptom: str
    fault: Fault
    side: Optional[Side]
    vague: bool  # HTCondor says only that it lost touch
    remedy: str = ""  # where it differs from the symptom's
    excuse: Optional[Excuse] = None
    excused: bool = False  # by that, or because its node has since come out of quarantine

    @property
    def job(self) -> Job:
        return self.attempt.job

    @property
    def key(self) -> tuple[str, str]:
        return self.view.queue.name, self.job.id

    @property
    def began(self) -> float:
        """By the collector's clock, like `ended`; 0 if it is not known."""
        return self.attempt.began and self.attempt.began - self.view.clock_offset

    @property
    def ended(self) -> float:
        return self.attempt.ended and self.attempt.ended - self.view.clock_offset

    @property
    def interrupted(self) -> bool:
        """Whether it was running, and lost touch for no reason given."""
        return self.vague and self.attempt.executed

    @property
    def accused(self) -> str:
        """The node that this attempt is evidence against, if any."""
        return "" if self.excused or self.side in ("access-point", "pool") else self.attempt.node


def failures_in(views: Sequence[QueueView], survey: Survey, catalogue: Catalogue) -> Iterator[JobFailure]:
    """One for each attempt that failed. A preemption, a drain or a user's own hold is no failure."""
    for view in views:
        for attempt in _attempts(view):
            from probe.rules.classify import classify  # slow to import, and needed only once a job has failed

            evidence = attempt.evidence
            if reading := classify(evidence, catalogue):
                symptom = reading.symptom if reading.symptom in catalogue else "unclassified"
                machine = survey.machines.get(attempt.node)
                was_hold = attempt.code and not is_retried(attempt.code, attempt.subcode)
                blame = catalogue.blame(
                    symptom,
                    evidence,
                    reading.signature,
                    retried=attempt.job.job_status != HELD and not was_hold,
                    limits_disk=bool(machine and machine.ad.is_enforcing_disk_usage),
                )
                remedy = reading.signature.remedy if reading.signature else ""
                yield JobFailure(
                    attempt, view, evidence, symptom, *blame, bool(catalogue[symptom].vague), remedy
                )


def _attempts(view: QueueView) -> Iterator[ReportedAttempt]:
    """Epoch history, and what it lacks from the jobs' own ads: holds, exceptions, and all of 23.x."""
    vacated = [ad for ad in view.epochs if ad.vacate_reason_code]
    recorded = {(ad.id, ad.num_shadow_starts) for ad in vacated}
    with_epochs = {job for job, _ in recorded}
    yield from map(from_epoch, vacated)
    for job in view.troubled:
        if job.job_status != COMPLETED and (attempt := last_attempt(job)):
            known = (job.id, attempt.number) in recorded or (not attempt.node and job.id in with_epochs)
            if job.job_status == HELD or not known:
                yield attempt
