"""Whether work on a node or its access point, and not a fault, is what cut a canary short."""

from dataclasses import dataclass, field
from typing import NamedTuple, Optional

from probe.bindings.ads.canaries import SlotNow, StarterRun
from probe.bindings.records import Daemon, Located
from probe.catalogue.codes import FIRST_VACATE_CODE, code_named, kind_of

MAX_INTERRUPTIONS = 3
_ROUNDING_SECONDS = 1.0
_CCB_SECONDS = 150.0  # a daemon tries its CCB server again every 60 s
# The access point gives up a claim with these, which it also does after a failure.
_FROM_THE_ACCESS_POINT = {code_named(name) for name in ("StartdReleaseCommand", "ScheddVacate", "JobRemoved")}
# A starter that is told to stop during set-up exits 0, or, up to 23.x, with an exception.
_WHEN_TOLD_TO_STOP = (0, 4 << 8)


@dataclass(frozen=True)
class NodeLook:
    """A second look. None stands for what could not be read."""

    listed: Optional[list[SlotNow]] = None  # by the collector
    own: Optional[list[SlotNow]] = None  # by the startd itself
    runs: list[StarterRun] = field(default_factory=list)  # of this canary, newest first
    schedd: Optional[Daemon] = None  # by the schedd itself
    collector_started: float = 0  # read only for a node that is silent


class Interruption(NamedTuple):
    reason: str
    lasting: bool = False  # the node takes no jobs now
    deliberate: bool = True  # False: a crash would look the same, so it must not go on excusing


def interruption(look: NodeLook, elapsed: float) -> Optional[Interruption]:
    """What has been done to the node in the `elapsed` seconds since the canary was submitted."""
    slots = look.own or look.listed or []
    if look.listed == [] and not look.own:
        return Interruption("the node has left the pool", lasting=True)
    if closed := _closed(slots):
        return Interruption(closed, lasting=True)
    if look.own is None and any(_awaits_its_broker(slot, look.collector_started) for slot in slots):
        return Interruption("the node has not yet registered with the restarted CCB server", lasting=True)
    if look.runs and (reason := _sent_away(look.runs[0])):
        return Interruption(reason)

    def lately(ad: Located, moment: float) -> bool:
        """By that host's own clock, which may be wrong."""
        return bool(moment) and ad.my_current_time - moment < elapsed - _ROUNDING_SECONDS

    if look.own:
        now = look.own[0]
        if any(lately(now, max(slot.last_drain_start_time, slot.last_drain_stop_time)) for slot in look.own):
            return Interruption("the node was drained")
        # Up to 23.x only the collector's copy has the start time, and a new startd is not listed at once.
        if any(lately(now, slot.started) for slot in (*look.own, *(look.listed or ()))) or look.listed == []:
            return Interruption("the node's startd was restarted", deliberate=False)
    if look.schedd and look.schedd.max_jobs_running == 0:
        return Interruption("the schedd is shutting down, or has MAX_JOBS_RUNNING = 0")
    if look.schedd and lately(look.schedd, look.schedd.started):
        return Interruption("the schedd was restarted", deliberate=False)
    return None


def excuses(found: Optional[Interruption], earlier_interruptions: int) -> bool:
    return found is not None and (found.deliberate or earlier_interruptions < MAX_INTERRUPTIONS - 1)


def may_have_been_told_to_stop(look: NodeLook) -> bool:
    return bool(look.runs) and look.runs[0].starter_exit_status in _WHEN_TOLD_TO_STOP


def left_in_good_order(look: NodeLook) -> bool:
    return bool(look.runs) and look.runs[0].starter_exit_status == 0


def _awaits_its_broker(slot: SlotNow, collector_started: float) -> bool:
    outlived = 0 < slot.started - slot.clock_offset < collector_started - _ROUNDING_SECONDS
    return "CCBID" in slot.my_address and outlived and slot.last_heard_from - collector_started < _CCB_SECONDS


def _closed(slots: list[SlotNow]) -> str:
    if not slots:
        return ""
    if all(slot.draining or slot.state == "Drained" for slot in slots):
        return "the node is draining"
    if all(slot.state == "Owner" for slot in slots):
        return "the node is in use by its owner"
    if all(slot.start is False for slot in slots):
        return "the node's policy refuses every job"
    return "the node is shutting down" if all(map(_closed_though_free, slots)) else ""


def _closed_though_free(slot: SlotNow) -> bool:
    """Requirements are also false for a slot that is full, changing hands or broken."""
    free = slot.state == "Unclaimed" and slot.cpus > 0 and slot.memory > 0
    return free and slot.requirements is False and not slot.slot_broken_reason


def _sent_away(run: StarterRun) -> str:
    code = run.vacate_reason_code
    if code >= FIRST_VACATE_CODE and kind_of(code) == "harmless" and code not in _FROM_THE_ACCESS_POINT:
        return f"the node sent it away: {run.vacate_reason or f'code {code}'}"
    preempted = run.badput_caused_by_preemption or run.badput_caused_by_draining
    return (
        "the node preempted it"
        if preempted and not code and run.starter_exit_status in _WHEN_TOLD_TO_STOP
        else ""
    )
