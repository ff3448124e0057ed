"""What a check has to tell that it has not told yet: one message as a fault begins, and one as it ends."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Optional

from probe.model import SEVERITY_RANK, News, Report
from probe.state.memory.episode_records import Episode
from probe.state.model import Told, ToldFault
from probe.state.places import fault_key, places_of


def as_told(report: Report, episodes: Mapping[str, Episode]) -> Told:
    faults = {}
    for finding in reversed(report.findings):  # so that the worst prevails
        for place in places_of(finding) if finding.severity != "INFO" else ():
            key = fault_key(finding.symptom, place)
            episode = episodes.get(key)
            faults[key] = ToldFault(
                symptom=finding.symptom,
                place=place,
                severity=finding.severity,
                since=episode.since if episode else finding.since or report.started,
                daemon=finding.daemon,
                jobs_lost=episode.jobs_lost if episode else finding.jobs_lost.get(place, 0),
            )
    quarantined = sorted(quarantine.node for quarantine in report.quarantines if quarantine.automatic)
    return Told(status=report.status, faults=dict(reversed(faults.items())), quarantined=quarantined)


def compare(told: Optional[Told], report: Report, episodes: Mapping[str, Episode]) -> tuple[list[News], Told]:
    """The news, and what will have been told after it."""
    now = as_told(report, episodes)
    before = told.faults if told else {}
    gone = {key: fault for key, fault in before.items() if key not in now.faults}
    # A daemon that fell silent and has then left the pool is one fault under two symptoms.
    missing = {(fault.place, fault.daemon): key for key, fault in gone.items() if fault.daemon}
    changes: dict[tuple[str, str], list[ToldFault]] = defaultdict(list)
    for key, fault in now.faults.items():
        earlier = before.get(key) or gone.pop(missing.get((fault.place, fault.daemon), ""), None)
        if earlier is None:
            changes["new", fault.symptom].append(fault)
            continue
        fault.since, fault.jobs_lost = (
            min(fault.since, earlier.since),
            max(fault.jobs_lost, earlier.jobs_lost),
        )
        if SEVERITY_RANK[fault.severity] > SEVERITY_RANK[earlier.severity]:
            changes["worse", fault.symptom].append(fault)
        else:
            fault.severity = earlier.severity
    silenced = {silence.node for silence in report.silences}
    for key, fault in gone.items():
        if fault.place in silenced:
            changes["silenced", fault.symptom].append(fault)
        elif key in episodes or report.status == "UNKNOWN":
            changes["unproved", fault.symptom].append(fault)
            now.faults[key] = fault
        else:
            changes["ended", fault.symptom].append(fault)
    news = [_item(kind, symptom, faults, report.started) for (kind, symptom), faults in changes.items()]
    # Between WARNING and CRITICAL, the faults themselves say whether there is news.
    if told is None or (told.status != now.status and {told.status, now.status} != {"WARNING", "CRITICAL"}):
        news.append(News(kind="status", before=told.status if told else None))
    elif now.quarantined != told.quarantined:
        news.append(News(kind="status", before=told.status))
    return news if any(item.kind != "unproved" for item in news) else [], now


def _item(kind: str, symptom: str, faults: list[ToldFault], now: float) -> News:
    return News(
        kind=kind,  # type: ignore[arg-type]
        symptom=symptom,
        places=[fault.place for fault in faults if fault.place],
        since=min(fault.since for fault in faults),
        until=now if kind == "ended" else None,
        jobs_lost=sum(fault.jobs_lost for fault in faults),
    )
