"""Version skew. HTCondor promises only that adjacent major versions work together."""

from collections import defaultdict
from typing import Optional

from probe.audit.snapshot import Snapshot
from probe.catalogue import Catalogue
from probe.model import Evidence, Finding
from probe.pool.survey import Survey
from probe.wording import natural_order, some


def generation(version: str) -> Optional[int]:
    """A major version's place in the line of releases, in which 23 came after 10."""
    major = version.partition(".")[0]
    if not major.isdecimal():
        return None
    return int(major) - 12 if int(major) >= 23 else int(major)


def skew(snapshot: Snapshot) -> list[Finding]:
    return findings(snapshot.survey, snapshot.catalogue)


def findings(survey: Survey, catalogue: Catalogue) -> list[Finding]:
    """A WARNING beyond the promise. Within it, an INFO that the verdict keeps only as context."""
    daemons = defaultdict(list)
    for my_type, role in (("Scheduler", "schedd"), ("Collector", "collector"), ("Negotiator", "negotiator")):
        for ad in survey.of_type(my_type):
            daemons[ad.version].append(f"{role} {ad.machine}")
    # Workers do not talk to each other, so only their distance from the other daemons counts.
    central = [version for version in daemons if generation(version) is not None]
    for machine in survey.machines.values():
        for version in {ad.version for ad in machine.startds}:
            daemons[version].append(machine.name)
    places = {version: place for version in daemons if (place := generation(version)) is not None}
    if len(places) < 2 or not central:
        return []
    pairs = [(abs(places[one] - places[other]), one, other) for one in central for other in places]
    distance, one, other = max(pairs)
    versions = sorted(places, key=natural_order)
    evidence = [
        Evidence(text=f"{version}: {some(daemons[version])}", source="collector") for version in versions
    ]
    if distance <= 1:
        summary = f"the pool mixes HTCondor {some(versions, 5)}, which are meant to work together"
        context = catalogue.finding("version-skew", summary, evidence=evidence)
        context.severity = "INFO"
        return [context]
    summary = (
        f"HTCondor {other} ({some(daemons[other], 2)}) is {distance} major versions from {one} "
        f"({daemons[one][0]}); only adjacent ones are promised to work together"
    )
    return [
        catalogue.finding(
            "version-skew", summary, evidence=evidence, scope="version", versions=sorted({one, other})
        )
    ]
