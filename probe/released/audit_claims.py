from probe.audit.claims import stuck_claims
from probe.audit.queues import QueueView
from probe.audit.second_look import COLLECTOR_LAG_SECONDS as COLLECTOR_LAG_SECONDS
from probe.audit.second_look import MAX_NODES_ASKED as MAX_NODES_ASKED
from probe.audit.second_look import SECOND_LOOK_SECONDS as SECOND_LOOK_SECONDS
from probe.audit.second_look import jobless_claims
from probe.audit.snapshot import Snapshot
from probe.bindings.client import CondorError
from probe.deadline import Deadline
from probe.model import Finding, Unread
from probe.pool.session import Session


def findings(session: Session, views: list[QueueView], deadline: Deadline) -> list[Finding]:
    try:
        claims = jobless_claims(session, views, deadline)
    except CondorError as error:
        session.unread.append(Unread("a second look at claims", str(error)))
        return []
    request, survey = session.request, session.survey
    context = survey, request.config.audit, session.catalogue, survey.now, request.pool or ""
    return list(stuck_claims(Snapshot(*context, claim_grace=request.claim_grace, claims=claims)))
