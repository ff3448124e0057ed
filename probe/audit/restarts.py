"""Daemons that have died, crash again and again, or keep restarting."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from probe.audit.ads import about, advertised, hosts_of
from probe.audit.snapshot import Snapshot
from probe.bindings.records import Located
from probe.model import Finding
from probe.pool.absences import Absences
from probe.pool.disruptions import ROLES, how_it_ended
from probe.pool.starts import Start, by_daemon, starts_in
from probe.wording import count, span

CRASHES = 2  # within the audit's window
RESTARTS, RESTARTS_SECONDS = 8, 600.0  # more than any admin's work, however orderly each stop was
_DIED = (
    "Nobody turned it off: it exits whenever its master starts it, or has not been started again. "
    "The usual causes are a full disk under LOG and a mistake in its configuration."
)
_MEND = (
    "On that host, check that LOG has free space, and read the end of MasterLog and of the daemon's log. "
    "Exit status 44 means that it cannot write its log. Once that is mended, run condor_restart there, "
    "as the master waits up to an hour between tries."
)


class _Tally(NamedTuple):
    crashes: int
    restarts: int


def crashes(snapshot: Snapshot) -> Iterator[Finding]:
    survey = snapshot.survey
    masters = {ad.machine: ad for ad in survey.of_type("DaemonMaster") if ad.name not in survey.transient}
    dead = Absences(survey, snapshot.starts).deaths()
    for role in ROLES:
        own = [crash for crash in dead if crash.place.daemon == role]
        yield from about(
            "daemon-crashed",
            partial(_summary, role, "has died, and its master cannot bring it back"),
            [masters[crash.place.host] for crash in own],
            [f"{role}_start_time", "update_sequence_number"],
            snapshot,
            blame=role == "startd",
            daemon=role,
            cause="stays-down",
            likely=_DIED,
            remedy=_MEND,
            first_seen=min((crash.start for crash in own), default=None),
        )
    tallies = {
        (life[-1].role, life[-1].name): tally
        for life in by_daemon(snapshot.starts, starts_in(survey) if snapshot.starts else ()).values()
        if len(life) > 1 and any(tally := _tally(life, snapshot))
    }
    down = {(crash.place.daemon, crash.place.host) for crash in dead}
    for role, ads in advertised(survey).items() if tallies else ():
        groups = defaultdict(list)
        for ad in ads:
            key = role, getattr(ad, "startd", ad.name)
            if key in tallies and (role, ad.machine) not in down:
                groups[_what(tallies[key], snapshot)].append(ad)
        for (what, alarming), group in groups.items():
            yield from about(
                "daemon-crashed",
                partial(_summary, role, what),
                group if what else [],
                ["daemon_start_time"],
                snapshot,
                blame=alarming and role == "startd",
                severity="WARNING" if alarming else "INFO",
                daemon=role,
                proved="Its start time has moved while its master's has not.",
            )


def _summary(role: str, what: str, ads: Sequence[Located]) -> str:
    return f"the {role} on {hosts_of(ads)} {what}"


def _what(tally: _Tally, snapshot: Snapshot) -> tuple[str, bool]:
    """What to say of a daemon, if anything, and whether that is alarming."""
    if tally.crashes >= CRASHES:
        return f"keeps crashing: at least {count(CRASHES, 'time')} in {span(snapshot.settings.window)}", True
    if tally.restarts >= RESTARTS:
        return f"keeps restarting: at least {count(RESTARTS, 'time')} in {span(RESTARTS_SECONDS)}", True
    return "died, and its master has restarted it" if tally.crashes else "", False


def _tally(life: list[Start], snapshot: Snapshot) -> _Tally:
    survey = snapshot.survey
    crashed = restarted = 0
    for before, after in zip(life, life[1:]):
        ago = snapshot.now - before.seen
        # A new master means a reboot or a restart of everything. A new collector counts afresh.
        if not before.master_started or after.master_started != before.master_started:
            crashed = restarted = 0
        elif 0 < before.updates < after.updates and before.seen >= (survey.collector_started or 0):
            recent = ago < snapshot.settings.window + survey.timers.update_interval
            crashed += recent and how_it_ended(before, after, survey) == "crash"
            restarted += max(1, after.arrivals - before.arrivals) if ago < RESTARTS_SECONDS else 0
    return _Tally(crashed, restarted)
