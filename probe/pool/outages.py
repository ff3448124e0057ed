"""What it means that a daemon could not be asked."""

from typing import Optional

from probe.bindings.client import CondorError, NoAnswer
from probe.catalogue import Catalogue
from probe.config.request import Request
from probe.model import Evidence, Finding, Severity
from probe.pool.survey import Survey


def outage_finding(
    role: str,
    name: str,
    error: CondorError,
    severity: Optional[Severity],
    request: Request,
    survey: Survey,
    catalogue: Catalogue,
) -> Finding:
    daemon = f"{role} {name}".strip()
    symptom, verb = "daemon-unreachable", "cannot be reached"
    if error.denied:
        symptom, verb = "authentication-failed", f"refuses user {request.account.name}"
    elif isinstance(error, NoAnswer) and role == "schedd" and _is_busy(name, request, survey):
        symptom, verb, severity = "daemon-overloaded", "is too busy to answer", None
    silent = isinstance(error, NoAnswer) or "did not respond" in str(error)
    return catalogue.finding(
        symptom,
        f"{daemon} {verb}: {error}",
        severity=severity,
        daemon=role,
        schedds=[name] if role == "schedd" and name else [],
        scope="access-point" if role == "schedd" else "pool",
        evidence=[Evidence(text=str(error), source=daemon, kind="silence" if silent else "reply")],
    )


def _is_busy(schedd: str, request: Request, survey: Survey) -> bool:
    return any(
        ad.name == schedd
        and ad.recent_daemon_core_duty_cycle >= request.config.audit.duty_cycle
        and survey.clock - ad.last_heard_from < survey.timers.schedd_interval + survey.timers.restart
        for ad in survey.of_type("Scheduler")
    )


def is_silent_schedd(finding: Finding) -> bool:
    return finding.daemon == "schedd" and any(item.kind == "silence" for item in finding.evidence)
