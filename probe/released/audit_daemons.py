"""The names of `probe.audit.daemons` that nothing here uses."""

from probe.audit import daemons, overload, restarts
from probe.audit.ads import SAMPLE
from probe.audit.snapshot import Snapshot
from probe.catalogue import Catalogue
from probe.config import AuditSettings
from probe.model import Finding
from probe.pool.survey import Survey

__all__ = ["SAMPLE", "SETTLED_SECONDS", "findings"]

SETTLED_SECONDS = 120.0


def findings(survey: Survey, settings: AuditSettings, catalogue: Catalogue) -> list[Finding]:
    snapshot = Snapshot(survey, settings, catalogue, survey.now)
    absent = daemons.no_negotiator, daemons.no_slots, daemons.missing, daemons.stale
    rules = *absent, restarts.crashes, overload.overloaded, overload.broken_slots
    return [finding for rule in rules for finding in rule(snapshot)]
