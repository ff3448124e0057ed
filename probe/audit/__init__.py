"""What the pool's ads show and no canary can. The audit only reads."""

from contextlib import suppress

from probe.audit import claims, daemons, jobs, queues, versions
from probe.deadline import Deadline, OutOfTime
from probe.model import Finding
from probe.pool.session import Session


def audit(session: Session, deadline: Deadline) -> tuple[list[Finding], bool]:
    """The findings, and whether there was time to look at everything."""
    survey, catalogue, settings = session.survey, session.catalogue, session.request.config.audit
    findings = [*daemons.findings(survey, settings, catalogue), *versions.findings(survey, catalogue)]
    with suppress(OutOfTime):
        views = queues.read_all(session, deadline)
        findings += jobs.findings(views, survey, settings, catalogue)
        findings += claims.findings(session, views, deadline)
        return findings, all(
            view.complete or f"schedd {view.queue.name}" in session.outages for view in views
        )
    return findings, False
