"""A check that continues into the next run gives a central manager the time to reboot."""

from msgspec import structs

from probe.catalogue import Catalogue
from probe.judge import Facts, Failure, LookAgain, Place, judge
from probe.judge.facts import POOL_WIDE
from probe.model import Finding
from probe.pool.outages import is_silent_schedd
from probe.pool.survey import Survey
from probe.state.memory.records import PoolState

SYMPTOM = "daemon-unreachable"
_LIKELY = "The central manager may only be rebooting. This becomes CRITICAL if it lasts."


def allow_for_reboot(
    findings: list[Finding], survey: Survey, known: PoolState, catalogue: Catalogue, began: float, now: float
) -> list[Finding]:
    """The findings, with a manager's absence as a WARNING for as long as a reboot explains it."""
    central = [each for each in findings if each.symptom == SYMPTOM and each.daemon in POOL_WIDE]
    # Beside a second collector the run goes on, so the first may be back before the cause is sought.
    away = any(f.daemon == "collector" and (f.cause == "host-gone" or survey.daemons) for f in central)
    earlier = [
        e for e in known.episodes.values() if (e.symptom, e.daemon, e.until) == (SYMPTOM, "collector", None)
    ]
    # Another check may have missed it after this run's survey, and then have failed its canaries.
    away |= any(episode.severity == "WARNING" and episode.last > began for episode in earlier)
    since = min((episode.since for episode in earlier), default=began)
    absence = Failure(SYMPTOM, (Place(daemon="collector"),), since, now, outlasts="reboot")
    rebooting = away and isinstance(judge(absence, Facts(), survey.timers, catalogue, now), LookAgain)
    if not known.pool.looked or not (rebooting or (survey.daemons and survey.refilling)):
        return findings
    if rebooting:  # a schedd answers nobody while it calls a host that is gone
        central += filter(is_silent_schedd, findings)
    lowered = {"severity": catalogue.severity(SYMPTOM, "WARNING"), "likely": _LIKELY}
    return [
        structs.replace(f, **lowered) if f in central and f.severity == "CRITICAL" else f for f in findings
    ]
