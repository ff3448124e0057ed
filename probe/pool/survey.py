"""One look at the pool through its collector: a few queries, whatever its size."""

import math
import socket
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from operator import attrgetter
from typing import Optional, TypeVar

from msgspec import structs

from probe.bindings.ads.survey import AdName, BriefSlot
from probe.bindings.client import with_retries
from probe.bindings.daemons import Collector
from probe.bindings.expressions import all_of, one_of
from probe.bindings.records import Ad, Daemon, Slot
from probe.deadline import Deadline
from probe.judge.timers import SLACK_SECONDS, Timers

A = TypeVar("A", bound=Ad)
_HEARD = attrgetter("last_heard_from")
_MAX_NAMED = 200  # beyond this, matching a list of names costs the collector more than sending every ad
# The collector evaluates each constraint for every ad, so they first rule out all but a startd's first slot.
_NOT_FIRST_SLOT = "(DynamicSlot is true || (SlotID > 1) is true)"
_DAEMONS_AND_TROUBLED_SLOTS = (
    f"{_NOT_FIRST_SLOT} ? SlotBrokenReason isnt undefined : "
    + one_of("MyType", ["Scheduler", "Negotiator", "Collector", "DaemonMaster"])
    + " || SlotBrokenReason isnt undefined || (Healthy == 0) is true"
    + " || (size(BrokenReasons) > 0) is true || (size(OfflineUniverses) > 0) is true"
)
# What glideinWMS, condor_annex and COBalD/TARDIS put in the ads of the daemons that they start.
_PILOT = (
    "IS_GLIDEIN is true || GLIDEIN_ToDie isnt undefined || GLIDEIN_Factory isnt undefined"
    " || GLIDEIN_MASTER_NAME isnt undefined || GLIDEIN_Name isnt undefined || GLIDEIN_Site isnt undefined"
    " || IsAnnex is true || AnnexName isnt undefined || TardisDroneUuid isnt undefined"
)
# Busy dynamic slots, and the static ones after a startd's first that run a job or are free.
_ORDINARY = (
    'DynamicSlot is true ? Activity is "Busy" && GlobalJobId isnt undefined && IsDataSlot isnt true : '
    '((SlotID > 1) ?: (substr(Name, 0, 6) isnt "slot1@")) && PartitionableSlot isnt true'
    ' && (GlobalJobId is undefined ? Activity is "Idle" && State is "Unclaimed" : Activity is "Busy")'
    " && BackfillSlot isnt true"
)
_OF_ONE_SLOT = (
    *("partitionable_slot", "backfill_slot", "is_data_slot", "ocu", "unusable"),
    *("remote_schedd_name", "client_machine", "remote_user"),
)


@dataclass
class Machine:
    name: str
    slots: list[Slot]
    transient: bool = False  # it comes and goes by design, as a pilot does
    whole: Optional[list[Slot]] = None  # those of its slots that were read in full, if not all were

    @cached_property
    def parents(self) -> list[Slot]:
        """Its static and partitionable slots."""
        return [slot for slot in self.slots if not slot.dynamic_slot]

    @cached_property
    def startds(self) -> list[Slot]:
        """The newest ad of each startd on this host: after an upgrade, old ones linger in the collector."""
        return list({slot.startd: slot for slot in sorted(self._own_ads, key=_HEARD)}.values())

    @cached_property
    def first_slots(self) -> list[Slot]:
        """The same slot of each startd at every survey, as the collector counts updates by slot."""
        firsts = _first_slots(self._own_ads)
        return [firsts[ad.startd] for ad in self.startds]

    @cached_property
    def _own_ads(self) -> list[Slot]:
        return [slot for slot in self.whole or self.slots if not slot.dynamic_slot] or self.slots

    @cached_property
    def ad(self) -> Slot:
        return max(self.startds, key=lambda slot: slot.last_heard_from)

    @property
    def version(self) -> str:
        return self.ad.version

    @property
    def os(self) -> str:
        return self.ad.op_sys_and_ver

    @cached_property
    def cores(self) -> int:
        # Slots' ads lag each other, and backfill slots offer the same cores again, so the totals come first.
        own = (slot for slot in self.parents if not slot.backfill_slot)
        return round(
            sum(ad.total_cpus for ad in self.startds) or sum(s.total_slot_cpus or s.cpus for s in own)
        )

    @property
    def memory(self) -> int:
        """In MiB."""
        return round(sum(ad.total_memory for ad in self.startds))

    @property
    def gpus(self) -> int:
        return round(sum(ad.total_gpus for ad in self.startds))

    @cached_property
    def capabilities(self) -> list[str]:
        """Such as "file-transfer", "docker", "singularity" and "plugin:https"."""
        found: set[str] = set()
        for ad in self.startds:
            has = {
                "file-transfer": ad.has_file_transfer,
                "docker": ad.has_docker,
                "singularity": ad.has_singularity,
            }
            found.update(name for name in has if has[name])
            methods = ad.has_file_transfer_plugin_methods.replace(",", " ").lower().split()
            found.update(f"plugin:{method}" for method in methods)
        return sorted(found)

    @cached_property
    def is_this_host(self) -> bool:
        host = self.ad.my_address.lstrip("<").split("?")[0].rpartition(":")[0].strip("[]")
        if not host or self.ad.behind_ccb:  # a private address can be anyone's
            return False
        try:
            with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_DGRAM) as own:
                socket.inet_pton(own.family, host)
                own.bind((host, 0))
        except (OSError, ValueError):
            return False
        return True


@dataclass
class Survey:
    slots: list[Slot]
    daemons: list[Daemon]
    transient: frozenset[str] = frozenset()  # the names of the ads that come and go by design
    timers: Timers = field(default_factory=Timers)
    silenced: frozenset[str] = frozenset()  # the nodes under planned work
    whole: list[Slot] = field(default_factory=list)  # the slots that were read in full, if not all were
    taken: float = field(default_factory=lambda: time.time(), compare=False)

    @cached_property
    def machines(self) -> dict[str, Machine]:
        slots, whole = _by_machine(self.slots), _by_machine(self.whole)
        machines = {name: Machine(name, slots[name], whole=whole.get(name)) for name in sorted(slots)}
        for machine in machines.values() if self.transient else ():
            # A pilot that runs on a standing node offers that node's own cores again.
            standing = [ad for ad in machine.startds if ad.name not in self.transient]
            machine.transient, machine.startds = not standing, standing or machine.startds
        return machines

    @cached_property
    def clock(self) -> float:
        """The collector's time, so that a wrong clock here does not make every ad look stale."""
        return max(map(_HEARD, chain(self.slots, self.daemons)), default=0)

    @cached_property
    def collector_started(self) -> Optional[float]:
        """When the collector that answered began to fill, if that is known."""
        first = min(map(_HEARD, chain(self.slots, self.daemons)), default=None)
        starts = sorted(ad.started for ad in self.of_type("Collector"))
        if starts:  # collectors list each other, and none has heard anything before its own start
            return max(
                (start for start in starts if start <= (first or 0) + SLACK_SECONDS), default=starts[0]
            )
        # It lists itself a second after it starts. Some never do, but then other ads grow old.
        return (first or self.now) if self.clock - (first or 0) < self.timers.restart else None

    @cached_property
    def refilling(self) -> bool:
        """Whether a collector restarted so lately that healthy daemons may not be listed yet.

        It need not be the one that answered: the negotiator may be reading another.
        """
        started = max((ad.started for ad in self.of_type("Collector")), default=self.collector_started)
        if started is None or self.now - started >= self.timers.refill:
            return False
        others = [ad for ad in self.daemons if ad.my_type != "Collector"]
        ads = [*others, *(machine.ad for machine in self.machines.values())]
        # Daemons that started together with it have reported at once.
        outlived = any(0 < ad.started - ad.clock_offset < started - 2 for ad in ads)
        return outlived or not self.of_type("Collector") or not (self.slots or self.of_type("Scheduler"))

    @property
    def now(self) -> float:
        """The collector's time. This host's clock is finer than the ads, as long as it agrees with them."""
        agrees = not self.clock or 0 <= self.taken - self.clock < self.timers.reboot
        return time.time() if agrees else self.clock + int(time.time() - self.taken)

    def stale_after(self, setting: Optional[float] = None) -> float:
        """The age at which an ad no longer shows that its daemon is there: two missed updates."""
        return max(2.2 * self.timers.update_interval, self.timers.refill) if setting is None else setting

    def of_type(self, my_type: str) -> list[Daemon]:
        return [ad for ad in self.daemons if ad.my_type == my_type]

    def machine(self, name: str) -> Optional[Machine]:
        """Look a machine up as people and logs write it: in any case, or without its domain."""
        if name in self.machines:
            return self.machines[name]
        wanted = name.lower().rstrip(".")
        found = [m for key, m in self.machines.items() if wanted in (key.lower(), key.lower().split(".")[0])]
        return found[0] if len(found) == 1 else None


def take_survey(collector: Collector, deadline: Deadline, transient: str = "", brief: bool = False) -> Survey:
    """`transient` is a ClassAd expression for the nodes, besides pilots, that come and go by design.

    Most of a large pool's ads are ordinary slots. With `brief` they are asked only about their job and
    cores, and what they say of their machine is taken from another slot of their startd.
    """

    spare = collector.bindings.spare
    aside = replace(collector, bindings=spare) if spare else collector

    def ask(record: type[A], ad_type: str, constraint: str, of: Collector = collector) -> list[A]:
        return with_retries(lambda: of.ads(record, ad_type, deadline, constraint), deadline)

    def ask_in_brief() -> list[BriefSlot]:
        return ask(BriefSlot, "Startd", _ORDINARY) if brief else []

    def ask_for_transient() -> set[str]:
        comes_and_goes = f"{_PILOT} || ({transient or 'false'}) is true"
        return {ad.name for ad in ask(AdName, "Any", all_of(f"!{_NOT_FIRST_SLOT}", comes_and_goes), aside)}

    with ThreadPoolExecutor(1) as threads:
        # On a large pool the ordinary slots take longer than all the rest, so those are asked for meanwhile.
        ordinary = threads.submit(ask_in_brief).result if spare else ask_in_brief
        # A pilot that ends between two queries must not be taken for a standing node, and then be missed.
        names = ask_for_transient()
        daemons = ask(Daemon, "Any", _DAEMONS_AND_TROUBLED_SLOTS, aside)
        slots = ask(Slot, "Startd", f"!({_ORDINARY})" if brief else "true", aside)
        if names:  # in a pool with pilots, others may have started meanwhile
            names |= ask_for_transient()
        _set_clocks(slots, daemons)
        completed, orphans = _complete(ordinary(), slots)
    if orphans:
        named = one_of("Name", orphans) if len(orphans) <= _MAX_NAMED else ""
        slots += [s for s in ask(Slot, "Startd", all_of(f"({_ORDINARY})", named)) if s.name in orphans]
    whole, slots = slots, slots + completed
    if names:
        startds = {slot.startd for slot in slots if slot.name in names and slot.name != slot.machine}
        names.update(slot.name for slot in slots if slot.startd in startds)
    return Survey(slots, daemons, frozenset(names), whole=whole)


def _set_clocks(slots: list[Slot], daemons: list[Daemon]) -> None:
    """A startd can send an ad with the time of an earlier one, as when a drain ends. A master never does."""
    offsets = {ad.machine: ad.clock_offset for ad in daemons if ad.my_type == "DaemonMaster"}
    for slot in slots:
        if slot.clock_offset < offsets.get(slot.machine, -math.inf):
            slot.my_current_time = slot.last_heard_from + offsets[slot.machine]


def _complete(ordinary: list[BriefSlot], slots: list[Slot]) -> tuple[list[Slot], set[str]]:
    """The brief slots as whole ones, and the names of those whose startd has none among `slots`."""
    listed = {slot.name for slot in slots}
    firsts = _first_slots([slot for slot in slots if not slot.dynamic_slot])
    partitionable = {slot.startd for slot in slots if slot.partitionable_slot}
    templates: dict[tuple[str, bool, bool], Slot] = {}
    completed, orphans = [], set()
    for ad in ordinary:
        if ad.name in listed:  # it changed between the two queries
            continue
        own, _, startd = ad.name.partition("@")
        dynamic = "_" in own and startd in partitionable  # slot1_7 is a part of slot1
        kind = startd, dynamic, bool(ad.global_job_id)
        if (template := templates.get(kind)) is None and startd in firsts:
            template = templates[kind] = _template(firsts[startd], *kind[1:])
        if template is None or ad.unusable:
            orphans.add(ad.name)
            continue
        completed.append(
            structs.replace(
                template,
                name=ad.name,
                global_job_id=ad.global_job_id,
                entered_current_activity=ad.entered_current_activity,
                cpus=ad.cpus,
                total_slot_cpus=ad.cpus,
            )
        )
    return completed, orphans


def _by_machine(slots: list[Slot]) -> dict[str, list[Slot]]:
    grouped = defaultdict(list)
    for slot in slots:
        grouped[slot.machine].append(slot)
    return grouped


def _first_slots(slots: list[Slot]) -> dict[str, Slot]:
    """By startd, the first slot of its latest start."""
    newest = {slot.startd: slot.daemon_start_time for slot in sorted(slots, key=_HEARD)}
    last_first = sorted(slots, key=lambda slot: (len(slot.name), slot.name), reverse=True)
    return {slot.startd: slot for slot in last_first if slot.daemon_start_time == newest[slot.startd]}


def _template(first: Slot, dynamic: bool, busy: bool) -> Slot:
    state, activity = ("Claimed", "Busy") if busy else ("Unclaimed", "Idle")
    cleared = {name: getattr(Slot(), name) for name in _OF_ONE_SLOT}
    return structs.replace(first, dynamic_slot=dynamic, state=state, activity=activity, **cleared)
