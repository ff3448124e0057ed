"""Daemons that are overloaded, and slots that call themselves broken."""

from collections.abc import Iterator, Sequence
from functools import partial

from probe.audit.ads import about, hosts_of, standing_startds
from probe.audit.snapshot import Snapshot
from probe.bindings.records import Daemon, Located
from probe.judge import Counts, Facts, Failure, Place, judge
from probe.model import Finding
from probe.wording import count, span

OVERLOADED = "daemon-overloaded"


def overloaded(snapshot: Snapshot) -> Iterator[Finding]:
    survey, settings = snapshot.survey, snapshot.settings
    # The negotiator is left out: on a large pool it is meant to work without a pause.
    roles: dict[str, Sequence[Located]] = {
        "collector": survey.of_type("Collector"),
        "startd": standing_startds(survey),
        "schedd": survey.of_type("Scheduler"),
    }
    unanswered = {view.queue.name for view in snapshot.queues if view.outage}
    for role, ads in roles.items():
        busy = [
            ad
            for ad in ads
            if ad.recent_daemon_core_duty_cycle >= settings.duty_cycle
            and (ad.name in unanswered or _has_settled(ad, role, snapshot))
        ]
        shown = ["recent_daemon_core_duty_cycle"]
        yield from about(OVERLOADED, partial(_busy, role), busy, shown, snapshot, blame=role == "startd")
    dropping = [ad for ad in survey.of_type("Collector") if ad.recent_dropped_queries]
    yield from about(OVERLOADED, _dropping, dropping, ["recent_dropped_queries"], snapshot)
    for direction, files in (("upload", "input"), ("download", "output")):
        shown = [f"transfer_queue_num_waiting_to_{direction}", f"transfer_queue_{direction}_wait_time"]
        for ad in survey.of_type("Scheduler"):
            waiting, wait = (getattr(ad, name) for name in shown)
            if waiting and wait >= settings.transfer_wait:
                what = f"{count(waiting, 'job')} waiting up to {span(wait)} to move {files}"
                yield from about(OVERLOADED, partial(_backed_up, what), [ad], shown, snapshot)


def _has_settled(ad: Located, role: str, snapshot: Snapshot) -> bool:
    """Every daemon is busy as it starts."""
    busy = Failure(OVERLOADED, (Place(ad.machine, role),), ad.started, ad.my_current_time, outlasts="step")
    return (
        not ad.started
        or judge(busy, Facts(), snapshot.survey.timers, snapshot.catalogue, busy.seen) == Counts()
    )


def _busy(role: str, ads: Sequence[Located]) -> str:
    worst = max(ad.recent_daemon_core_duty_cycle for ad in ads)
    return f"the {role} on {hosts_of(ads)} is busy {worst:.0%} of the time"


def _dropping(ads: Sequence[Daemon]) -> str:
    return f"the collector on {hosts_of(ads)} has lately dropped queries"


def _backed_up(what: str, ads: Sequence[Daemon]) -> str:
    return f"the transfer queue of {ads[0].name} is backed up: {what}"


def broken_slots(snapshot: Snapshot) -> Iterator[Finding]:
    survey = snapshot.survey
    standing = {ad.machine: ad for ad in standing_startds(survey)}
    ads = [
        ad
        for ad in survey.daemons
        if ad.my_type in ("Machine", "Slot", "StartD")
        and ad.machine in standing
        # What a startd said before it was restarted lingers for a while.
        and not (
            ad.my_address == standing[ad.machine].my_address and ad.started < standing[ad.machine].started
        )
    ]
    broken, shown = list(filter(_broken_reason, ads)), ["slot_broken_reason", "broken_reasons", "healthy"]
    yield from about("slot-broken", _broken, broken, shown, snapshot, blame=True)
    limited = [ad for ad in ads if ad.offline_universes]
    yield from about("slot-broken", _limited, limited, ["offline_universes"], snapshot, blame=True)


def _broken(ads: Sequence[Daemon]) -> str:
    example = f"on {ads[0].machine}, " if len(set(map(_broken_reason, ads))) > 1 else ""
    return f"broken slots on {hosts_of(ads)}: {example}{_broken_reason(ads[0])}"


def _limited(ads: Sequence[Daemon]) -> str:
    listed = list(dict.fromkeys(str(name) for ad in ads for name in ad.offline_universes))
    names = [name for name in listed if not name.isdecimal()]  # each is there by name and by number
    return f"{hosts_of(ads)} has taken universes offline: {', '.join(names or listed)}"


def _broken_reason(ad: Daemon) -> str:
    unhealthy = "" if ad.healthy else "its health check (STARTD_HEALTH_EXPRS) fails"
    return ad.slot_broken_reason or "; ".join(dict.fromkeys(map(str, ad.broken_reasons))) or unhealthy
