"""A check that continues into the next run gives a central manager the time to reboot."""

from typing import Optional

from msgspec import structs

from probe.catalogue import Catalogue
from probe.judge import Contact, Facts, Failure, LookAgain, Place, Timers, judge
from probe.model import POOL_WIDE, Finding, Report
from probe.pool.outages import is_silent_schedd
from probe.pool.survey import Survey
from probe.state.memory.records import PoolState

SYMPTOM = "daemon-unreachable"
_COLLECTOR = Place(daemon="collector")
_LIKELY = "The central manager may only be rebooting. This becomes CRITICAL if it lasts."


def allow_for_reboot(
    findings: list[Finding], survey: Survey, known: PoolState, catalogue: Catalogue, began: float, now: float
) -> list[Finding]:
    """The findings, with a manager's absence as a WARNING for as long as a reboot explains it."""
    if not known.pool.looked:  # a manager that was never seen may not exist
        return findings
    facts = Facts(contacts=tuple(_silences(findings, survey, known, began)))
    absence = Failure(SYMPTOM, (_COLLECTOR,), began, now)
    rebooting = isinstance(judge(absence, facts, survey.timers, catalogue, now), LookAgain)

    def is_explained(finding: Finding) -> bool:
        if _is_central(finding):
            return rebooting or bool(survey.daemons and survey.refilling)
        return rebooting and is_silent_schedd(finding)  # it answers nobody while it calls a host that is gone

    def allowed(finding: Finding) -> Finding:
        if finding.severity == "CRITICAL":
            finding = structs.replace(
                finding, severity=catalogue.severity(SYMPTOM, "WARNING"), likely=_LIKELY
            )
        return structs.replace(finding, grace=survey.timers.reboot_and_refill)

    return [allowed(finding) if is_explained(finding) else finding for finding in findings]


def reboot_left(last: Optional[Report], timers: Timers, now: float) -> float:
    """For how much longer a reboot explains the manager's absence that the last run met."""
    excused = [each for each in (last.problems if last else ()) if each.grace and each.daemon == "collector"]
    since = min((f.since for f in excused if f.since and f.cause != "collector-restarted"), default=None)
    return max(since + timers.reboot - now, 0) if since else 0


def _is_central(finding: Finding) -> bool:
    return finding.symptom == SYMPTOM and finding.daemon in POOL_WIDE


def _silences(findings: list[Finding], survey: Survey, known: PoolState, began: float) -> list[Contact]:
    """When the manager's host first failed to answer, if it has failed to during this run."""
    down = [each for each in findings if _is_central(each) and each.daemon == "collector"]
    earlier = [
        e for e in known.episodes.values() if (e.symptom, e.daemon, e.until) == (SYMPTOM, "collector", None)
    ]
    # Beside a second collector the run goes on, so the first may be back before the cause is sought.
    gone = any(each.cause == "host-gone" or survey.daemons for each in down)
    # Another check may have missed it after this run's survey, and then have failed its canaries.
    gone |= any(episode.severity == "WARNING" and episode.last > began for episode in earlier)
    since = min((episode.since for episode in earlier), default=began)
    return [Contact(_COLLECTOR, since, "silent")] if gone else []
