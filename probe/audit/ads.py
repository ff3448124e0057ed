"""What the rules about daemons' ads share."""

from collections.abc import Sequence
from typing import Any

from probe.bindings.records import Located, Slot
from probe.catalogue import Catalogue
from probe.model import Evidence, Finding, Severity
from probe.pool.survey import Survey
from probe.wording import some

SAMPLE = 5
SETTLED_SECONDS = 120.0  # a daemon that has just started is busy, and may not be advertised yet


def standing_startds(survey: Survey) -> list[Slot]:
    """The newest ad of each startd that is meant to stay. A pilot may end at any moment."""
    startds = (ad for machine in survey.machines.values() for ad in machine.startds)
    return [ad for ad in startds if not ad.offline and ad.name not in survey.transient]


def hosts_of(ads: Sequence[Located]) -> str:
    return some(sorted({ad.machine for ad in ads}), 2)


def about(
    symptom: str,
    summary: str,
    ads: Sequence[Located],
    attributes: list[str],
    catalogue: Catalogue,
    *,
    blame: bool = False,
    severity: Severity = "WARNING",
    **fields: Any,
) -> Finding:
    """A finding whose evidence is these attributes of the ads. `blame` names their hosts as faulty nodes."""
    schedds = [ad.name for ad in ads if getattr(ad, "my_type", "") == "Scheduler"]
    finding = catalogue.finding(
        symptom,
        summary,
        severity=severity,
        count=len(ads),
        nodes=sorted({ad.machine for ad in ads}) if blame else [],
        schedds=schedds,
        evidence=[Evidence(text=ad.describe("name", *attributes), source="collector") for ad in ads[:SAMPLE]],
        commands=catalogue.next_steps(symptom, node=ads[0].machine, schedd=next(iter(schedds), "")),
        **fields,
    )
    if severity == "INFO":  # a site that raises a symptom's severity means faults, and this is none
        finding.severity = severity
    return finding
