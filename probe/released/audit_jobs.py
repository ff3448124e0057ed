from dataclasses import dataclass, replace
from typing import Optional

from msgspec import structs

from probe.audit.black_holes import black_holes
from probe.audit.jobs import holds, loops
from probe.audit.outcomes import as_ended
from probe.audit.queues import QUICK_EXIT_SECONDS as QUICK_EXIT_SECONDS
from probe.audit.queues import QueueView
from probe.audit.snapshot import Snapshot
from probe.bindings.records import HELD, Job
from probe.catalogue import Catalogue
from probe.config import AuditSettings
from probe.model import Evidence, Finding
from probe.pool.survey import Survey


@dataclass
class Witness:
    job: Job
    schedd: str
    cause: Optional[Finding]
    evidence: list[Evidence]

    @property
    def symptom(self) -> str:
        return self.cause.symptom if self.cause else "unclassified"

    @property
    def pools_fault(self) -> bool:
        fault = self.cause.fault if self.cause else "unknown"
        return fault == "pool" or (fault == "unknown" and self.job.job_status != HELD)


def findings(
    views: list[QueueView], survey: Survey, settings: AuditSettings, catalogue: Catalogue
) -> list[Finding]:
    def dated(job: Job) -> Job:
        return structs.replace(job, job_current_start_date=job.job_current_start_date or survey.now)

    views = [
        replace(
            view,
            troubled=[*map(dated, view.troubled)],
            finished=[as_ended(job) if isinstance(job, Job) else job for job in view.finished],
        )
        for view in views
    ]
    snapshot = Snapshot(survey, settings, catalogue, survey.now, queues=views)
    return [*black_holes(snapshot), *loops(snapshot), *holds(snapshot)]
