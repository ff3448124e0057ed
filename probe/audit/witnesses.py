"""Users' failed attempts as witnesses: what each says, whose fault it is, and against which node."""

import errno
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Optional

from msgspec import structs

from probe.audit.queues import QueueView
from probe.bindings.records import HELD, Job, Located
from probe.catalogue import Catalogue
from probe.catalogue.codes import is_retried, name_of
from probe.model import Evidence, Fault, Finding, Severity
from probe.pool.attempts import Attempt, from_epoch, last_attempt
from probe.pool.survey import Survey
from probe.wording import count

SAMPLE = 5
MANY_USERS = 3


@dataclass
class Witness:
    job: Job
    schedd: str
    cause: Optional[Finding]  # shared by all that failed alike: only its symptom and side are this one's
    evidence: list[Evidence]
    node: str = ""  # where this attempt ran, if that is known
    fault: Optional[Fault] = None  # where it differs from the cause's
    number: int = 0  # which of the job's attempts
    began: float = 0  # by the collector's clock
    interrupted: bool = False  # it was running, and lost touch for no reason given
    outdated: bool = False  # a daemon has restarted or gone since, which explains it or may have mended it
    lost_at: float = 0  # when it lost touch for no reason given, by the collector's clock, if that is known

    @property
    def symptom(self) -> str:
        return self.cause.symptom if self.cause else "unclassified"

    @property
    def pools_fault(self) -> bool:
        if self.fault:
            return self.fault == "pool"
        fault = self.cause.fault if self.cause else "unknown"
        # HTCondor holds a job for its user's mistakes, and retries it for its own.
        return fault == "pool" or (fault == "unknown" and self.job.job_status != HELD)

    @property
    def accused(self) -> str:
        """The node that this attempt is evidence against, if any."""
        elsewhere = self.cause and self.cause.side in ("access-point", "pool")
        return "" if elsewhere or self.outdated else self.node

    @property
    def key(self) -> tuple[str, str]:
        return self.schedd, self.job.id


def witnesses_in(views: Sequence[QueueView], survey: Survey, catalogue: Catalogue) -> list[Witness]:
    """One for each attempt that failed. A preemption, a drain or a user's own hold is no failure."""
    causes: dict[object, Optional[Finding]] = {}
    found = []
    for view in views:
        schedd = [ad for ad in survey.of_type("Scheduler") if ad.name == view.queue.name]
        for attempt in _attempts(view):
            evidence = attempt.evidence
            # Thousands of jobs fail in a few ways, which differ only in their numbers.
            key = re.sub(r"\d+", "", evidence.text), evidence.code, evidence.subcode
            if key not in causes:
                causes[key] = _cause_of(evidence, catalogue)
            if not (cause := causes[key]):
                continue
            began = attempt.began and attempt.began - view.clock_offset
            lost_touch = bool(catalogue[cause.symptom].vague)
            interrupted = attempt.executed and lost_touch
            machine = survey.machines.get(attempt.node)
            restarted = (machine and _started_since(began, machine.startds)) or (
                lost_touch and _started_since(began, schedd)
            )
            limits_disk = bool(machine and machine.ad.is_enforcing_disk_usage)
            found.append(
                Witness(
                    attempt.job,
                    view.queue.name,
                    cause,
                    [evidence],
                    node=attempt.node,
                    fault=_doubt(attempt, cause, limits_disk, cause.symptom in catalogue.site_ids),
                    number=attempt.number,
                    began=began,
                    interrupted=interrupted,
                    outdated=bool(restarted or (interrupted and attempt.node and not machine)),
                    lost_at=attempt.ended - view.clock_offset if lost_touch and attempt.ended else 0,
                )
            )
    return found


def _started_since(moment: float, ads: Sequence[Located]) -> bool:
    return bool(moment and ads) and all(ad.started - ad.clock_offset > moment for ad in ads)


def _cause_of(evidence: Evidence, catalogue: Catalogue) -> Optional[Finding]:
    from probe.rules import diagnose  # slow to import, and needed only once a job has failed

    return next(iter(diagnose([evidence], catalogue)), None)


def _attempts(view: QueueView) -> Iterator[Attempt]:
    """Epoch history, and what it lacks from the jobs' own ads: holds, exceptions, and all of 23.x."""
    recorded = {(ad.id, ad.num_shadow_starts) for ad in view.epochs}
    with_epochs = {job for job, _ in recorded}
    yield from map(from_epoch, view.epochs)
    for job in view.troubled:
        if attempt := last_attempt(job):
            known = (job.id, attempt.number) in recorded or (not attempt.node and job.id in with_epochs)
            if job.job_status == HELD or not known:
                yield attempt


def _doubt(attempt: Attempt, cause: Finding, limits_disk: bool, sites_own: bool) -> Optional[Fault]:
    """A user can bring about a reason that reads like the pool's fault."""
    name = name_of(attempt.code)
    if name.startswith("JobPolicy"):  # the job's own expression, with words and a subcode of its choice
        return "user"
    if sites_own or is_retried(attempt.code, attempt.subcode):
        return None
    own_volume_full = attempt.subcode == errno.ENOSPC and limits_disk and cause.side != "access-point"
    if own_volume_full or attempt.subcode == errno.ENOENT:  # whatever else the text says is part of a path
        return "user"
    if name.endswith("Stream") and not attempt.subcode:  # no errno, and the path is the job's
        return "unknown"
    return None


def finding_from(
    group: Sequence[Witness],
    symptom: str,
    summary: str,
    severity: Optional[Severity],
    catalogue: Catalogue,
    **fields: Any,
) -> Finding:
    sample = list({witness.key: witness for witness in group[: 20 * SAMPLE]}.values())[:SAMPLE]
    finding = catalogue.finding(
        symptom,
        summary,
        severity=severity,
        count=len(jobs_of(group)),
        jobs=[witness.job.id for witness in sample],
        schedds=sorted({witness.schedd for witness in group}),
        evidence=[item for witness in sample for item in witness.evidence],
        first_seen=min((witness.began for witness in group if witness.began), default=None),
        last_seen=max((witness.began for witness in group if witness.began), default=None),
        **fields,
    )
    # A site that raises a symptom's severity means the pool's faults, not its users' mistakes.
    return structs.replace(finding, severity="INFO") if severity == "INFO" else finding


def whose(group: Sequence[Witness]) -> str:
    return f"{count(len(jobs_of(group)), 'job')} of {count(len(owners_of(group)), 'user')}"


def jobs_of(group: Sequence[Witness]) -> set[tuple[str, ...]]:
    return {(*witness.key, witness.job.owner) for witness in group}


def owners_of(group: Sequence[Witness]) -> set[str]:
    return {witness.job.owner for witness in group}
