"""Decide what to mail: one message when a fault begins, and one when it ends."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Optional

from msgspec.structs import replace

from probe.model import SEVERITY_RANK, Finding, News, Report, grouped
from probe.state.memory.episode_records import Episode
from probe.state.model import Mailed, MailedFault


def as_mailed(report: Report, episodes: Mapping[str, Episode] = {}) -> Mailed:
    """The status and faults that a mail of this report would give."""
    faults = {}
    for finding in reversed(report.problems):  # the worst comes last, and overwrites the others
        for key, place in finding.faults.items():
            episode = episodes.get(key)
            faults[key] = MailedFault(
                symptom=finding.symptom,
                place=place,
                severity=finding.severity,
                since=episode.since if episode else finding.since or report.started,
                shown_by=_shown_by(finding),
                jobs_lost=episode.jobs_lost if episode else finding.jobs_lost.get(place, 0),
            )
    quarantined = sorted(quarantine.node for quarantine in report.quarantines if quarantine.automatic)
    return Mailed(status=report.status, faults=dict(reversed(faults.items())), quarantined=quarantined)


def compare(
    mailed: Optional[Mailed], report: Report, episodes: Mapping[str, Episode], ended: Sequence[Episode] = ()
) -> tuple[list[News], Mailed]:
    """The news, and what will have been mailed after it."""
    now = as_mailed(report, episodes)
    before = mailed.faults if mailed else {}
    due = {key for finding in report.problems if not _in_grace(finding, report) for key in finding.faults}
    now.faults = {key: fault for key, fault in now.faults.items() if key in due or key in before}
    changes: dict[str, list[MailedFault]] = defaultdict(list)
    by_place = grouped(before, lambda key: before[key].place)
    continued: set[str] = set()
    for fault in now.faults.values():
        same = {
            key: before[key] for key in by_place.get(fault.place, ()) if _is_one_fault(before[key], fault)
        }
        continued.update(same)
        worst = max((old.severity for old in same.values()), key=SEVERITY_RANK.__getitem__, default=None)
        fault.since = min(each.since for each in (fault, *same.values()))
        fault.jobs_lost = max(each.jobs_lost for each in (fault, *same.values()))
        if worst is None or SEVERITY_RANK[fault.severity] > SEVERITY_RANK[worst]:
            changes["worse" if worst else "new"].append(fault)
        else:
            fault.severity = worst
    silenced = {silence.node for silence in report.silences}
    final_costs = {(episode.symptom, episode.place): episode.jobs_lost for episode in ended}
    for key, fault in before.items():
        if key in continued:
            continue
        if fault.place in silenced:
            changes["silenced"].append(fault)
        elif key in episodes or report.status == "UNKNOWN":
            changes["unproved"].append(fault)
            now.faults[key] = fault
        else:
            jobs_lost = max(fault.jobs_lost, final_costs.get((fault.symptom, fault.place), 0))
            changes["ended"].append(replace(fault, jobs_lost=jobs_lost))
    news = [
        _item(kind, symptom, alike, report.started)
        for kind, faults in changes.items()
        for symptom, alike in grouped(_each_once(faults), lambda fault: fault.symptom).items()
    ]
    if mailed is None:
        news.append(News(kind="status"))
    elif now.quarantined != mailed.quarantined:
        opened = [node for node in mailed.quarantined if node not in now.quarantined]
        news.append(News(kind="status", before=mailed.status, places=opened))
    elif report.problems and not due and all(item.kind == "unproved" for item in news):
        now.status = mailed.status  # only a restart has changed it
    # Between WARNING and CRITICAL, the faults themselves say whether there is news.
    elif mailed.status != now.status and {mailed.status, now.status} != {"WARNING", "CRITICAL"}:
        news.append(News(kind="status", before=mailed.status))
    news.sort(key=lambda item: item.kind == "unproved")  # a mail has room only for the first few
    return news if any(item.kind != "unproved" for item in news) else [], now


def _in_grace(finding: Finding, report: Report) -> bool:
    age = report.started - (finding.since or report.started)
    return finding.severity == "WARNING" and age < finding.grace


def _each_once(faults: list[MailedFault]) -> list[MailedFault]:
    """A fault that shows as two symptoms gets the first one's name, the earlier start and the higher cost."""
    kept: dict[str, list[MailedFault]] = defaultdict(list)
    for fault in faults:
        if first := next((each for each in kept[fault.place] if _is_one_fault(each, fault)), None):
            first.since, first.jobs_lost = (
                min(first.since, fault.since),
                max(first.jobs_lost, fault.jobs_lost),
            )
        else:
            kept[fault.place].append(replace(fault))
    return [fault for here in kept.values() for fault in here]


def _is_one_fault(one: MailedFault, other: MailedFault) -> bool:
    """Whether two symptoms in one place are the same fault, and so need only one mail.

    For example, a daemon stops answering and then leaves the pool; or users' jobs die on a node, and then a
    canary fails there.
    """
    signs = {one.shown_by, other.shown_by}
    if "" in signs or one.symptom == other.symptom:
        return one.symptom == other.symptom
    return signs != {"canary"} if len(signs) == 1 else "jobs" in signs and bool(one.place)


def _shown_by(finding: Finding) -> str:
    return finding.daemon or ("canary" if finding.canaries else "jobs" if finding.jobs_lost else "")


def _item(kind: str, symptom: str, faults: list[MailedFault], now: float) -> News:
    return News(
        kind=kind,  # type: ignore[arg-type]
        symptom=symptom,
        places=[fault.place for fault in faults if fault.place],
        since=min(fault.since for fault in faults),
        until=now if kind == "ended" else None,
        jobs_lost=sum(fault.jobs_lost for fault in faults),
    )
