"""When each daemon started, in a form to keep from one run to the next."""

from collections.abc import Iterable
from typing import Union

from msgspec import Struct

from probe.bindings.records import Daemon, Slot
from probe.pool.survey import Survey

_NO_MASTER = Daemon()


class Start(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """One run of one daemon, as last seen. `daemon` and `started` identify it."""

    daemon: str  # its role, host and name, such as "startd wn1.example.org wn1.example.org"
    started: float  # by its own clock
    master_started: float  # 0 if its master is not advertised
    seen: float  # when the collector last heard from it
    updates: int  # the collector's count of its ads, which runs on across the daemon's restarts
    arrivals: int  # how many of those replaced no ad: its first, and one after each orderly stop
    clock_offset: float = 0
    master_seen: float = 0  # by the master's clock
    master_updates: int = 0  # how many it had sent by then

    @property
    def role(self) -> str:
        return self.daemon.split(" ", 2)[0]

    @property
    def machine(self) -> str:
        return self.daemon.split(" ", 2)[1]

    @property
    def name(self) -> str:
        return self.daemon.split(" ", 2)[2]


def starts_in(survey: Survey) -> list[Start]:
    """Of every startd, schedd and negotiator, except those that come and go by design."""
    masters = {ad.machine: ad for ad in survey.of_type("DaemonMaster") if ad.name not in survey.transient}
    ads: list[tuple[str, str, Union[Slot, Daemon]]] = [
        *(("schedd", ad.name, ad) for ad in survey.of_type("Scheduler")),
        *(("negotiator", ad.name, ad) for ad in survey.of_type("Negotiator")),
    ]
    ads += [("startd", ad.startd, ad) for machine in survey.machines.values() for ad in machine.first_slots]
    return [
        Start(
            f"{role} {ad.machine} {name}",
            ad.started,
            master.started,
            ad.last_heard_from,
            ad.updates_total,
            ad.updates_total - ad.updates_sequenced,
            ad.clock_offset,
            master.my_current_time,
            master.update_sequence_number,
        )
        for role, name, ad in ads
        if ad.started and ad.name not in survey.transient
        for master in [masters.get(ad.machine, _NO_MASTER)]
    ]


def by_daemon(*sightings: Iterable[Start]) -> dict[str, list[Start]]:
    """Each daemon's starts, oldest first. A sighting replaces an earlier one of the same start."""
    latest: dict[tuple[str, float], Start] = {}
    for start in (start for each in sightings for start in each):
        known = latest.get((start.daemon, start.started))
        if not known or known.seen != start.seen:  # an ad that only lingers says nothing of its master now
            latest[start.daemon, start.started] = start
    lives: dict[str, list[Start]] = {}
    for start in sorted(latest.values(), key=lambda start: (start.seen, start.started)):
        lives.setdefault(start.daemon, []).append(start)
    return lives
