"""Daemons that crash, or keep restarting.

A daemon that is told to stop withdraws its ad, and one that dies leaves it behind. The collector
counts the updates that replaced no ad, so a new start time with no such update is a crash.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from probe.audit.ads import SAMPLE, about, hosts_of
from probe.audit.daemons import advertised
from probe.audit.snapshot import Snapshot
from probe.model import Evidence, Finding
from probe.pool.starts import Start
from probe.pool.survey import UPDATE_SECONDS
from probe.wording import count, some, span

CRASHES = 2  # within the audit's window
RESTARTS, RESTARTS_SECONDS = 8, 600.0  # more than any admin's work, however orderly each stop was
DOWN_SECONDS = 30.0  # a master restarts a daemon sooner than this after its first crash


class _Record(NamedTuple):
    life: list[Start]
    crashes: int
    restarts: int


def crashes(snapshot: Snapshot) -> Iterator[Finding]:
    groups = defaultdict(list)
    for life in (life for life in snapshot.lives.values() if len(life) > 1):
        record = _record(life, snapshot)
        if record.crashes or record.restarts >= RESTARTS:
            groups[life[-1].role, record.crashes >= CRASHES or record.restarts >= RESTARTS].append(record)
    for (role, alarming), records in groups.items():
        records.sort(key=lambda record: (-record.crashes, -record.restarts))
        yield _finding(role, records, alarming, snapshot)
    yield from _still_down(snapshot)


def _record(life: list[Start], snapshot: Snapshot) -> _Record:
    crashed = restarted = 0
    counting_since = max((ad.started for ad in snapshot.survey.of_type("Collector")), default=0)
    for before, after in zip(life, life[1:]):
        # A new master means a reboot or a restart of everything. A new collector counts afresh.
        if not before.master_started or after.master_started != before.master_started:
            crashed = restarted = 0
        elif 0 < before.updates < after.updates and before.seen >= counting_since:
            ago = snapshot.now - before.seen
            crashed += after.arrivals == before.arrivals and ago < snapshot.settings.window + UPDATE_SECONDS
            restarted += max(1, after.arrivals - before.arrivals) if ago < RESTARTS_SECONDS else 0
    return _Record(life, crashed, restarted)


def _finding(role: str, records: list[_Record], alarming: bool, snapshot: Snapshot) -> Finding:
    hosts, worst = sorted({record.life[-1].machine for record in records}), records[0]
    if not alarming:
        what = "died, and its master has restarted it"
    elif worst.crashes >= CRASHES:
        what = f"keeps crashing: at least {count(worst.crashes, 'time')} in {span(snapshot.settings.window)}"
    else:
        what = f"keeps restarting: {count(worst.restarts, 'time')} in {span(RESTARTS_SECONDS)}"
    finding = snapshot.catalogue.finding(
        "daemon-crashed",
        f"the {role} on {some(hosts, 2)} {what}",
        severity="WARNING",
        count=len(records),
        nodes=hosts if alarming and role == "startd" else [],
        schedds=[record.life[-1].name for record in records] if role == "schedd" else [],
        daemon=role,
        proved="Its start time has moved while its master's has not.",
        commands=snapshot.catalogue.next_steps("daemon-crashed", node=worst.life[-1].machine),
        evidence=[
            Evidence(
                text=f"{role} {life[-1].name}: DaemonStartTime = "
                + ", then ".join(f"{start.started:.0f}" for start in life[-SAMPLE:]),
                source="collector",
            )
            for life, _, _ in records[:SAMPLE]
        ],
    )
    if not alarming:
        finding.severity = "INFO"
    return finding


def _still_down(snapshot: Snapshot) -> Iterator[Finding]:
    """Daemons whose ad is there though their master says that they are not running."""
    survey = snapshot.survey
    masters = defaultdict(list)
    for ad in survey.of_type("DaemonMaster"):
        masters[ad.machine].append(ad)
    for role, ads in advertised(survey).items():
        dead = [
            ad
            for ad in ads
            for master in masters[ad.machine]
            if len(masters[ad.machine]) == 1
            and getattr(master, f"{role}_start_time") == 0
            and master.started <= ad.started
            and master.last_heard_from >= ad.last_heard_from
            and (
                snapshot.now - master.last_heard_from > DOWN_SECONDS
                or master.last_heard_from - ad.last_heard_from > UPDATE_SECONDS
            )
        ]
        if dead:
            summary = f"the {role} on {hosts_of(dead)} died, and its master has not brought it back"
            shown = ["last_heard_from"]
            yield about(
                "daemon-crashed",
                summary,
                dead,
                shown,
                snapshot.catalogue,
                blame=role == "startd",
                daemon=role,
            )
