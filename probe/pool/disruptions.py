"""Turn ads and remembered starts into disruptions, on the collector's clock. The judge weighs them.

A daemon that is told to stop withdraws its ad, and one that dies leaves it behind. The collector counts
the updates that replaced no ad, so a new start time with no such update is a crash, or a reset of the host.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Optional

from probe.bindings.records import Daemon
from probe.judge import Disruption, Place
from probe.judge.timers import SLACK_SECONDS
from probe.model import DisruptionKind, Evidence
from probe.pool.starts import Start, by_daemon, starts_in
from probe.pool.survey import Survey

ROLES = ("startd", "schedd", "negotiator")
# A master sends an update when a daemon of its exits unasked, and another when it starts it again.
_FAILED_ONCE, _KEEPS_FAILING = 3, 6
_REASONS: dict[DisruptionKind, str] = {
    "crash": "the {} crashed",
    "reset": "the host of the {} was reset",
    "restart": "the {} was restarted",
    "shutdown": "the {} was shut down",
}


def in_survey(survey: Survey, starts: Iterable[Start] = ()) -> list[Disruption]:
    """`starts` are those that earlier runs saw. Without them, each daemon's latest start is a restart."""
    starts = list(starts)
    lives = by_daemon(starts, starts_in(survey)).values()
    ended = (each for life in lives for each in _restarts(life, survey))
    return [*under_way(survey, starts), *_drains(survey), *ended]


def under_way(survey: Survey, starts: Sequence[Start]) -> list[Disruption]:
    """Those that can keep a daemon out of the collector now."""
    return [*_collector_restart(survey, starts), *_stops(survey, starts)]


def last_starts(starts: Iterable[Start]) -> dict[Place, Start]:
    return {Place(start.machine, start.role): start for start in sorted(starts, key=lambda start: start.seen)}


def how_it_ended(before: Start, after: Start, survey: Survey) -> DisruptionKind:
    counted = 0 < before.updates < after.updates and before.seen >= (survey.collector_started or 0)
    if not counted or after.arrivals != before.arrivals or not before.master_started:
        return "restart"
    return "crash" if after.master_started == before.master_started else "reset"


def _disruption(
    kind: DisruptionKind, place: Place, start: float, end: Optional[float], proof: str
) -> Disruption:
    reason = _REASONS[kind].format(place.daemon)
    return Disruption(
        kind, place, start, end, reason, Evidence(text=proof, source="collector", node=place.host)
    )


def _collector_restart(survey: Survey, starts: Sequence[Start]) -> Iterator[Disruption]:
    """A collector that started together with the whole pool has disrupted nothing."""
    if (started := survey.collector_started) is None:
        return
    heard = [start.seen for start in starts if start.seen < started]
    if heard or survey.refilling:
        host = next((ad.machine for ad in survey.of_type("Collector") if ad.started == started), "")
        went = max(max(heard, default=started), started - survey.timers.reboot)
        yield _disruption(
            "restart", Place(host, "collector"), went, started, f"DaemonStartTime = {started:.0f}"
        )


def _drains(survey: Survey) -> Iterator[Disruption]:
    for ad in (ad for machine in survey.machines.values() for ad in machine.startds):
        if ad.draining or ad.last_drain_start_time:
            proof = ad.describe("name", "draining", "last_drain_start_time", "last_drain_stop_time")
            start = (ad.last_drain_start_time or ad.entered_current_activity) - ad.clock_offset
            end = None if ad.draining else max(start, ad.last_drain_stop_time - ad.clock_offset)
            reason = "the node is draining" if ad.draining else "the node was drained"
            evidence = Evidence(text=proof, source="collector", node=ad.machine)
            yield Disruption("drain", Place(ad.machine, "startd"), start, end, reason, evidence)


def _restarts(life: list[Start], survey: Survey) -> Iterator[Disruption]:
    place, timers = Place(life[0].machine, life[0].role), survey.timers
    for before, after in zip([None, *life], life):
        end = after.started - after.clock_offset
        proof = f"{after.name}: DaemonStartTime = {after.started:.0f}"
        if before is None:
            yield _disruption("restart", place, end - timers.reboot, end, proof)
        else:
            away = timers.restart if after.master_started == before.master_started else timers.reboot
            start = min(end, max(before.seen, end - away))
            yield _disruption(how_it_ended(before, after, survey), place, start, end, proof)


def _stops(survey: Survey, starts: Sequence[Start]) -> Iterator[Disruption]:
    """The daemons that are not running, or have been started and are not listed yet."""
    present = starts_in(survey)
    # For a stale ad, prefer the remembered start: it has the master's state from when the daemon ran.
    last, listed = last_starts([*present, *starts]), last_starts(present)
    on_host = defaultdict(list)
    for ad in survey.of_type("DaemonMaster"):
        if ad.name not in survey.transient:
            on_host[ad.machine].append(ad)
    masters = {
        Place(host, role): ads[0]
        for host, ads in on_host.items()
        for role in ROLES
        if len(ads) == 1 and getattr(ads[0], f"{role}_start_time") is not None
    }
    for place in {**last, **masters}:
        known, master = last.get(place), masters.get(place)
        if master and (stop := _by_its_master(place, master, known, place in listed, survey)):
            yield stop
        elif known and place not in listed:
            too_soon_to_expire = survey.now - known.seen < survey.timers.classad_lifetime
            if too_soon_to_expire and known.seen >= (survey.collector_started or 0):
                yield _disruption("shutdown", place, known.seen, None, f"{known.name} has withdrawn its ad")


def _by_its_master(
    place: Place, master: Daemon, known: Optional[Start], listed: bool, survey: Survey
) -> Optional[Disruption]:
    """A master gives a start time of 0 both for a daemon that has died and for one that was turned off."""
    timers, attribute = survey.timers, f"{place.daemon}_start_time"
    launched = getattr(master, attribute)
    if known and max(launched, master.started) > known.started + SLACK_SECONDS:
        listed = False  # what is listed is left over from an earlier start
    if known and listed and (launched or master.last_heard_from < known.seen):
        return None
    proof = master.describe("name", attribute, "update_sequence_number")
    if _unscheduled_updates(master, known, survey) >= (_FAILED_ONCE if listed else _KEEPS_FAILING):
        since = known.seen if known else master.started - master.clock_offset
        return _disruption("crash", place, since, None, proof)
    if known and listed:
        since = min(master.last_heard_from, known.seen + timers.update_interval)
        return _disruption("crash", place, since, None, proof)
    if launched > (known.started + SLACK_SECONDS if known else 0):
        return _disruption("restart", place, launched - master.clock_offset - timers.restart, None, proof)
    return None


def _unscheduled_updates(master: Daemon, known: Optional[Start], survey: Survey) -> float:
    """Since the daemon was last seen running, or since the master started if that is later."""
    interval, since, sent = survey.timers.update_interval, master.started, 1
    if known and known.master_started == master.started:
        since, sent = known.master_seen, known.master_updates
        if not sent:  # remembered by an earlier release
            return 0
        if since - master.started > interval:  # a master has an interval of its own
            interval = min(interval, (since - master.started) / sent)
    elif not known and master.my_current_time - since > survey.timers.classad_lifetime:
        return 0  # a master that has long been up has also sent one for each reconfig
    return master.update_sequence_number - sent - (master.my_current_time - since) // interval
