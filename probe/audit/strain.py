"""Daemons that are overloaded, and slots that call themselves broken."""

from collections.abc import Iterator, Sequence

from probe.audit.ads import SETTLED_SECONDS, about, hosts_of, standing_startds
from probe.audit.snapshot import Snapshot
from probe.bindings.records import Daemon, Located
from probe.model import Finding
from probe.wording import count, span


def overloaded(snapshot: Snapshot) -> Iterator[Finding]:
    survey, settings, catalogue = snapshot.survey, snapshot.settings, snapshot.catalogue
    # The negotiator is left out: on a large pool it is meant to work without a pause.
    roles: dict[str, Sequence[Located]] = {
        "collector": survey.of_type("Collector"),
        "startd": standing_startds(survey),
        "schedd": survey.of_type("Scheduler"),
    }
    unanswered = {view.queue.name for view in snapshot.queues if view.outage}
    for role, ads in roles.items():
        # Every daemon is busy as it starts, which matters only if it then fails to answer.
        settled = [
            ad
            for ad in ads
            if not ad.started or ad.my_current_time - ad.started > SETTLED_SECONDS or ad.name in unanswered
        ]
        if busy := [ad for ad in settled if ad.recent_daemon_core_duty_cycle >= settings.duty_cycle]:
            worst = max(ad.recent_daemon_core_duty_cycle for ad in busy)
            summary = f"the {role} on {hosts_of(busy)} is busy {worst:.0%} of the time"
            yield about(
                "daemon-overloaded",
                summary,
                busy,
                ["recent_daemon_core_duty_cycle"],
                catalogue,
                blame=role == "startd",
            )
    if dropping := [ad for ad in survey.of_type("Collector") if ad.recent_dropped_queries]:
        summary = f"the collector on {dropping[0].machine} has lately dropped queries"
        yield about("daemon-overloaded", summary, dropping, ["recent_dropped_queries"], catalogue)
    for ad in survey.of_type("Scheduler"):
        for direction, files in (("upload", "input"), ("download", "output")):
            attributes = [
                f"transfer_queue_num_waiting_to_{direction}",
                f"transfer_queue_{direction}_wait_time",
            ]
            waiting, wait = (getattr(ad, name) for name in attributes)
            if waiting and wait >= settings.transfer_wait:
                summary = (
                    f"the transfer queue of {ad.name} is backed up: {count(waiting, 'job')} "
                    f"waiting up to {span(wait)} to move {files}"
                )
                yield about("daemon-overloaded", summary, [ad], attributes, catalogue)


def broken_slots(snapshot: Snapshot) -> Iterator[Finding]:
    survey, catalogue = snapshot.survey, snapshot.catalogue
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
    if broken := [ad for ad in ads if _broken_reason(ad)]:
        summary = f"broken slots on {hosts_of(broken)}: {_broken_reason(broken[0])}"
        attributes = ["slot_broken_reason", "broken_reasons", "healthy"]
        yield about("slot-broken", summary, broken, attributes, catalogue, blame=True)
    if limited := [ad for ad in ads if ad.offline_universes]:
        listed = list(dict.fromkeys(str(name) for ad in limited for name in ad.offline_universes))
        names = [name for name in listed if not name.isdecimal()]  # each is there by name and by number
        summary = f"{hosts_of(limited)} has taken universes offline: {', '.join(names or listed)}"
        yield about("slot-broken", summary, limited, ["offline_universes"], catalogue, blame=True)


def _broken_reason(ad: Daemon) -> str:
    unhealthy = "" if ad.healthy else "its health check (STARTD_HEALTH_EXPRS) fails"
    return ad.slot_broken_reason or "; ".join(dict.fromkeys(map(str, ad.broken_reasons))) or unhealthy
