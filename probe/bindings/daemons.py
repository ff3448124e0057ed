"""Typed handles on the collector and on a schedd."""

import time
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal, Optional, TypeVar

from probe.bindings.ads.ce_ads import RoutedJob
from probe.bindings.client import Bindings, CondorError, with_retries
from probe.bindings.expressions import quote
from probe.bindings.records import Ad, Daemon, Job, Slot
from probe.deadline import Deadline

T = TypeVar("T")
A = TypeVar("A", bound=Ad)
BatchSystem = Literal["htcondor", "other", ""]
UNSET = "Not defined"  # a daemon's answer for a knob that expands to nothing


def _list_of(record: type[A]) -> type[list[A]]:
    return list[record]  # type: ignore[valid-type]


@dataclass
class Collector:
    """A collector, or a daemon that is asked directly about itself. No address means the configured one."""

    bindings: Bindings
    address: Optional[str]

    def slots(self, deadline: Deadline, constraint: str = "true") -> list[Slot]:
        return self.ads(Slot, "Startd", deadline, constraint)

    def daemons(self, ad_type: str, deadline: Deadline, constraint: str = "true") -> list[Daemon]:
        return self.ads(Daemon, ad_type, deadline, constraint)

    def ads(self, record: type[A], ad_type: str, deadline: Deadline, constraint: str = "true") -> list[A]:
        query = {"address": self.address, "ad_type": ad_type, "constraint": constraint}
        return self.bindings.call("ads", _list_of(record), deadline, record=record.__name__, **query)


@dataclass
class Queue:
    """One schedd."""

    collector: Collector
    ad: Daemon
    local: bool = False  # on this machine, so it sees the probe's files
    configured: bool = False  # the one that HTCondor's configuration points at
    patience: float = 3  # seconds for which a read is repeated
    element: bool = False  # a compute element, whose router passes jobs to a batch system
    batch_system: BatchSystem = ""  # behind an element, if its routes can be read and agree
    optional: bool = False  # nobody named it, so the probe may have no right to submit there
    slowest: float = 0  # seconds that any call has taken
    failing_for: float = 0  # seconds spent on the calls that have failed since the last answer

    @property
    def name(self) -> str:
        return self.ad.name

    def through(self, bindings: Bindings) -> "Queue":
        return replace(self, collector=Collector(bindings, self.collector.address))

    def call(self, operation: str, result: type[T], deadline: Deadline, **arguments: Any) -> T:
        began = time.monotonic()
        try:
            answer = self.collector.bindings.call(operation, result, deadline, schedd=self.ad, **arguments)
        except CondorError:
            self.failing_for += time.monotonic() - began
            raise
        else:
            self.failing_for = 0
            return answer
        finally:
            self.slowest = max(self.slowest, time.monotonic() - began)

    def read(self, operation: str, result: type[T], deadline: Deadline, **arguments: Any) -> T:
        return with_retries(
            lambda: self.call(operation, result, deadline, **arguments),
            deadline,
            between=lambda: self.relocate(deadline),
            patience=self.patience,
        )

    def jobs(self, constraint: str, deadline: Deadline, limit: int = -1) -> list[Job]:
        return self.read("jobs", list[Job], deadline, record="Job", constraint=constraint, limit=limit)

    def records(self, operation: str, record: type[A], deadline: Deadline, **arguments: Any) -> list[A]:
        """From the queue ("jobs"), its "history" or its "epochs"."""
        return self.call(operation, _list_of(record), deadline, record=record.__name__, **arguments)

    def jobs_once(self, constraint: str, deadline: Deadline) -> list[Job]:
        record: type[Job] = RoutedJob if self.element else Job
        return self.records("jobs", record, deadline, constraint=constraint)

    def remove(self, constraint: str, reason: str, deadline: Deadline) -> None:
        self.call("remove", type(None), deadline, constraint=constraint, reason=f"htcondor-probe: {reason}")

    def settings(self, pattern: str, deadline: Deadline, of: Optional[Daemon] = None) -> dict[str, str]:
        """The knobs that have a value, from the schedd or from another daemon `of` its host."""
        found = self.collector.bindings.settings((of or self.ad).my_address, pattern, deadline)
        return {knob.upper(): value for knob, value in found.items() if value.strip() not in ("", UNSET)}

    def relocate(self, deadline: Deadline) -> None:
        """A schedd that has restarted may listen on another port."""
        with suppress(CondorError):
            if self.configured:
                found = [self.collector.bindings.call("local_schedd", Daemon, deadline.within(3))]
            else:
                found = self.collector.daemons("Schedd", deadline.within(3), f"Name == {quote(self.name)}")
            if found:
                self.ad.my_address = found[0].my_address
