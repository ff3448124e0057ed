"""One look at the pool through its collector: two queries, whatever its size."""

import socket
import time
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Optional

from probe.bindings.client import with_retries
from probe.bindings.daemons import Collector
from probe.bindings.expressions import one_of
from probe.bindings.records import Daemon, Slot
from probe.deadline import Deadline

UPDATE_SECONDS = 330  # by default, daemons advertise themselves every five minutes
_DAEMONS_AND_TROUBLED_SLOTS = (
    one_of("MyType", ["Scheduler", "Negotiator", "Collector", "DaemonMaster"])
    + " || SlotBrokenReason isnt undefined || Healthy is false"
    + " || (size(BrokenReasons) > 0) is true || (size(OfflineUniverses) > 0) is true"
)


@dataclass
class Machine:
    name: str
    slots: list[Slot]

    @cached_property
    def ad(self) -> Slot:
        """The newest of its ads: after an upgrade, old ones linger in the collector."""
        return max(self.slots, key=lambda slot: slot.last_heard_from)

    @property
    def version(self) -> str:
        return self.ad.version

    @property
    def os(self) -> str:
        return self.ad.op_sys_and_ver

    @property
    def cores(self) -> int:
        # A partitionable slot's ad and its children's lag each other, so their sum can be off.
        return round(sum(s.total_slot_cpus or s.cpus for s in self.slots if not s.dynamic_slot))

    @cached_property
    def is_this_host(self) -> bool:
        host = self.ad.my_address.lstrip("<").split("?")[0].rpartition(":")[0].strip("[]")
        if not host or "CCBID" in self.ad.my_address:  # a private address can be anyone's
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

    @cached_property
    def machines(self) -> dict[str, Machine]:
        slots = defaultdict(list)
        for slot in self.slots:
            slots[slot.machine].append(slot)
        return {name: Machine(name, slots[name]) for name in sorted(slots)}

    @cached_property
    def clock(self) -> float:
        """The collector's time, so that a wrong clock here does not make every ad look stale."""
        return max((ad.last_heard_from for ads in (self.slots, self.daemons) for ad in ads), default=0)

    @cached_property
    def refilling(self) -> bool:
        """Whether the collector restarted so lately that healthy daemons may not be listed yet."""
        collectors = self.of_type("Collector")
        if not collectors:
            return True  # it lists itself a second after it starts
        started = max(ad.started for ad in collectors)
        others = [ad.started for ad in self.daemons if ad.my_type != "Collector"]
        others += [machine.ad.started for machine in self.machines.values()]
        outlived = not others or any(0 < start < started - 2 for start in others)
        return outlived and time.time() - started < UPDATE_SECONDS

    def of_type(self, my_type: str) -> list[Daemon]:
        return [ad for ad in self.daemons if ad.my_type == my_type]

    def machine(self, name: str) -> Optional[Machine]:
        """Look a machine up as people and logs write it: in any case, or without its domain."""
        if name in self.machines:
            return self.machines[name]
        wanted = name.lower().rstrip(".")
        found = [m for key, m in self.machines.items() if wanted in (key.lower(), key.lower().split(".")[0])]
        return found[0] if len(found) == 1 else None


def take_survey(collector: Collector, deadline: Deadline) -> Survey:
    daemons = with_retries(lambda: collector.daemons("Any", deadline, _DAEMONS_AND_TROUBLED_SLOTS), deadline)
    return Survey(with_retries(lambda: collector.slots(deadline), deadline), daemons)
