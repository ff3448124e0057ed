"""What the rules about daemons' ads share."""

from collections.abc import Iterator, Sequence
from typing import Any, Callable, TypeVar

from probe.audit.snapshot import Snapshot
from probe.bindings.records import Located, Slot
from probe.model import Evidence, Finding, Severity
from probe.pool.survey import Survey
from probe.wording import some

A = TypeVar("A", bound=Located)
SAMPLE = 5


def standing_startds(survey: Survey) -> list[Slot]:
    """The newest ad of each startd that is meant to stay. A pilot may end at any moment."""
    startds = (ad for machine in survey.machines.values() for ad in machine.startds)
    return [ad for ad in startds if not ad.offline and ad.name not in survey.transient]


def advertised(survey: Survey) -> dict[str, Sequence[Located]]:
    """By role, the daemons that a master starts and the pool needs."""
    return {
        "startd": standing_startds(survey),
        "schedd": survey.of_type("Scheduler"),
        "negotiator": survey.of_type("Negotiator"),
    }


def hosts_of(ads: Sequence[Located]) -> str:
    return some(sorted({ad.machine for ad in ads}), 2)


def about(
    symptom: str,
    summary: Callable[[Sequence[A]], str],
    ads: Sequence[A],
    attributes: list[str],
    snapshot: Snapshot,
    *,
    blame: bool = False,
    severity: Severity = "WARNING",
    **fields: Any,
) -> Iterator[Finding]:
    """One finding for these ads, with these attributes as evidence. `blame` names their hosts as faulty.

    Silenced hosts get a finding apart, so that nothing they say is put down to the others.
    """
    catalogue = snapshot.catalogue
    for silenced in (False, True):
        if not (group := [ad for ad in ads if (ad.machine in snapshot.survey.silenced) == silenced]):
            continue
        schedds = [ad.name for ad in group if getattr(ad, "my_type", "") == "Scheduler"]
        if not schedds and fields.get("daemon") == "schedd":  # these are their masters' ads
            names = {start.machine: start.name for start in snapshot.starts if start.role == "schedd"}
            schedds = [names.get(ad.machine, ad.machine) for ad in group]
        finding = catalogue.finding(
            symptom,
            summary(group),
            severity=severity,
            count=len(group),
            nodes=sorted({ad.machine for ad in group}) if blame else [],
            schedds=schedds,
            evidence=[
                Evidence(text=ad.describe("name", *attributes), source="collector", node=ad.machine * blame)
                for ad in group[:SAMPLE]
            ],
            commands=catalogue.next_steps(symptom, node=group[0].machine, schedd=next(iter(schedds), "")),
            **fields,
        )
        if severity == "INFO":  # a site that raises a symptom's severity means faults, and this is none
            finding.severity = severity
        yield finding
