"""Turn a second look at a canary's node and schedd into facts for the judge, on this host's clock."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Optional, Union

from probe.bindings.ads.canaries import SlotNow, StarterRun
from probe.bindings.records import Daemon
from probe.catalogue.codes import FIRST_VACATE_CODE, code_named, kind_of
from probe.judge import Disruption, Place, Timers
from probe.model import DisruptionKind, Evidence

# The access point gives up a claim with these, which it also does after a failure.
_FROM_THE_ACCESS_POINT = {code_named(name) for name in ("StartdReleaseCommand", "ScheddVacate", "JobRemoved")}
# A starter that is told to stop during set-up exits 0, or, up to 23.x, with an exception.
_WHEN_TOLD_TO_STOP = (0, 4 << 8)


@dataclass(frozen=True)
class NodeLook:
    """None stands for what could not be read."""

    listed: Optional[list[SlotNow]] = None  # by the collector
    own: Optional[list[SlotNow]] = None  # by the startd itself
    runs: list[StarterRun] = field(default_factory=list)  # of this canary, newest first
    schedd: Optional[Daemon] = None  # by the schedd itself
    collector_age: Optional[float] = None  # read only for a silent node behind CCB
    node: str = ""
    time: float = 0
    away: str = ""  # "down" or "silent", if the startd was asked and did not answer
    transient: bool = False

    @property
    def may_have_been_told_to_stop(self) -> bool:
        return bool(self.runs) and self.runs[0].starter_exit_status in _WHEN_TOLD_TO_STOP


def disruptions_in(
    look: NodeLook, job: str, submitted: float, seen: float, timers: Timers
) -> list[Disruption]:
    """An ad seldom says when a state began. Such a state is taken to have begun at `seen`, the failure."""
    found = [*_of_the_node(look, job, submitted, seen, timers)]
    if schedd := look.schedd:
        place = Place(schedd.machine, "schedd")
        if schedd.max_jobs_running == 0:
            reason = "the schedd is shutting down, or has MAX_JOBS_RUNNING = 0"
            found.append(Disruption("shutdown", place, seen, None, reason, _ad(schedd, "max_jobs_running")))
        found += _restart(schedd, schedd, place, look.time, submitted, timers)
    return found


def _of_the_node(
    look: NodeLook, job: str, submitted: float, seen: float, timers: Timers
) -> Iterator[Disruption]:
    place, slots = Place(look.node, "startd"), look.own or look.listed or []

    def in_force(kind: DisruptionKind, reason: str, *attributes: str) -> Disruption:
        withdrawn = Evidence(text=f"no slot of {look.node} is listed", source="collector", node=look.node)
        return Disruption(kind, place, seen, None, reason, _ad(slots[0], *attributes) if slots else withdrawn)

    if look.listed == []:  # only an orderly stop withdraws the ads, and a new startd is not listed at once
        if look.own:
            yield Disruption("restart", place, submitted, look.time, "the node's startd was restarted")
        else:
            yield in_force("shutdown", "the node has left the pool")
    if not slots:
        return
    shift = look.time - look.own[0].my_current_time if look.own else None  # the node's clock may be wrong
    began, ended = (max(getattr(s, f"last_drain_{end}_time") for s in slots) for end in ("start", "stop"))
    drain = _ad(slots[0], "state", "draining", "last_drain_start_time", "last_drain_stop_time")
    if all(slot.draining or slot.state == "Drained" for slot in slots):
        start = began + shift if began and shift is not None else seen
        yield Disruption("drain", place, start, None, "the node is draining", drain)
    elif ended and shift is not None:
        start = began + shift if began else submitted
        yield Disruption("drain", place, start, ended + shift, "the node was drained", drain)
    if all(slot.state == "Owner" for slot in slots):
        yield in_force("closed", "the node is in use by its owner", "state")
    elif all(slot.start is False for slot in slots):
        yield in_force("closed", "the node is closed to every job", "start")
    elif all(map(_closed_though_free, slots)) and not any(slot.draining for slot in slots):
        yield in_force("shutdown", "the node is shutting down", "state", "requirements")
    if look.away and look.transient:  # a batch system kills a pilot without notice
        yield in_force("reset", "the pilot has ended", "last_heard_from")
    if look.away and look.collector_age is not None and look.collector_age < timers.reconnect:
        yield in_force("restart", "the node has not yet registered with the restarted CCB server")
    if look.runs and (reason := _sent_away(look.runs[0])):
        said = look.runs[0].describe("vacate_reason_code", "vacate_reason", "badput_caused_by_preemption")
        proof = Evidence(text=said, source="the startd's history", job=job, node=look.node)
        yield Disruption("vacate", Place(look.node, job=job), seen, seen, reason, proof)
    if look.own:  # up to 23.x only the collector's copy has the start time
        newest = max((*look.own, *(look.listed or ())), key=lambda slot: slot.started)
        yield from _restart(newest, look.own[0], place, look.time, submitted, timers)


def _restart(
    ad: Union[SlotNow, Daemon],
    fresh: Union[SlotNow, Daemon],
    place: Place,
    now: float,
    submitted: float,
    timers: Timers,
) -> Iterator[Disruption]:
    started = now - (fresh.my_current_time - ad.started)
    if ad.started and started > submitted + 1:  # ads have whole seconds
        reason, proof = f"the {place.daemon} was restarted", _ad(ad, "daemon_start_time", "my_current_time")
        yield Disruption("restart", place, max(submitted, started - timers.reboot), started, reason, proof)


def _ad(ad: Union[SlotNow, Daemon], *attributes: str) -> Evidence:
    return Evidence(text=ad.describe("name", *attributes), source="ad", node=ad.machine)


def _closed_though_free(slot: SlotNow) -> bool:
    """Requirements are also false for a slot that is full, changing hands or broken."""
    free = slot.state == "Unclaimed" and slot.cpus > 0 and slot.memory > 0
    return free and slot.requirements is False and not slot.slot_broken_reason


def _sent_away(run: StarterRun) -> str:
    code = run.vacate_reason_code
    if code >= FIRST_VACATE_CODE and kind_of(code) == "harmless" and code not in _FROM_THE_ACCESS_POINT:
        return f"the node sent it away: {run.vacate_reason or f'code {code}'}"
    preempted = run.badput_caused_by_preemption or run.badput_caused_by_draining
    told_to_stop = preempted and not code and run.starter_exit_status in _WHEN_TOLD_TO_STOP
    return "the node preempted it" if told_to_stop else ""
