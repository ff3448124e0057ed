"""Look at a node again before a canary's failure counts against it."""

import time
from contextlib import suppress
from typing import Optional

from probe.bindings.ads.canaries import SlotNow, StarterRun
from probe.bindings.client import ASK_SECONDS, CondorError
from probe.bindings.daemons import Collector, Queue
from probe.bindings.expressions import all_of, of_sandbox, quote
from probe.bindings.records import Daemon
from probe.canaries.judging.interruptions import NodeLook
from probe.deadline import Deadline, OutOfTime
from probe.pool.session import Session
from probe.pool.survey import Machine
from probe.state.batch import Trial

MAX_SILENT_NODES = 8  # each costs seconds, so past this many only the collector is asked
SILENCE_STANDS_SECONDS = 5.0
_PARENTS = "DynamicSlot isnt true"
# A startd counts only the preemptions by a better claim; a drain or an owner shows in its slots.
_SENDING_JOBS_AWAY = (
    "RecentJobPreemptions > 0 || Draining is true || "
    '(DynamicSlot isnt true && (State == "Drained" || State == "Owner" || Start is false))'
)


class SecondLook:
    def __init__(self, session: Session, deadline: Deadline) -> None:
        self.answered: dict[str, float] = {}  # when each node's startd last did, on the monotonic clock
        self._session = session
        self._deadline = deadline
        self._silent: dict[str, float] = {}

    def at(self, node: str, trial: Trial, queue: Queue) -> NodeLook:
        on_node = all_of(_PARENTS, f"Machine == {quote(node)}")
        known = self._session.survey.machine(node)
        listed = self._slots(self._session.collector, on_node) if node else None
        if not known and not listed:  # it was never in this collector, as with a job that flocked
            return NodeLook(schedd=self._schedd(queue))
        address = (listed[0] if listed else known.ad if known else SlotNow()).my_address
        own = None
        silent_for = time.monotonic() - self._silent.get(node, -SILENCE_STANDS_SECONDS)
        if silent_for >= SILENCE_STANDS_SECONDS and len(self._silent) < MAX_SILENT_NODES:
            own = self._slots(Collector(self._session.bindings, address), _PARENTS)
            if own is None:
                self._silent[node] = time.monotonic()
                listed = self._slots(self._session.collector, on_node)  # it may have been on its way out
            else:
                self.answered[node] = time.monotonic()
        runs = self._runs(address, trial) if own is not None and trial.started else []
        return NodeLook(
            listed, own, runs, self._schedd(queue), self._collector_started() if own is None else 0
        )

    def _slots(self, source: Collector, constraint: str) -> Optional[list[SlotNow]]:
        with suppress(CondorError, OutOfTime):
            return source.ads(SlotNow, "Startd", self._deadline.within(2 * ASK_SECONDS), constraint)
        return None

    def _runs(self, address: str, trial: Trial) -> list[StarterRun]:
        age = int(time.time() - (trial.result.submitted or 0)) + 60
        with suppress(CondorError, OutOfTime):
            return self._session.bindings.call(
                "startd_history",
                list[StarterRun],
                self._deadline.within(2 * ASK_SECONDS),
                address=address,
                constraint=of_sandbox(trial.sandbox),
                limit=1,
                since=f"CompletionDate < time() - {age}",
                record="StarterRun",
            )
        return []

    def _collector_started(self) -> float:
        with suppress(CondorError, OutOfTime):
            ads = self._session.collector.daemons("Collector", self._deadline.within(ASK_SECONDS))
            return max((ad.started for ad in ads), default=0)
        return 0

    def _schedd(self, queue: Queue) -> Optional[Daemon]:
        with suppress(CondorError, OutOfTime):
            itself = Collector(self._session.bindings, queue.ad.my_address)
            return next(iter(itself.daemons("Schedd", self._deadline.within(ASK_SECONDS))), None)
        return None


def under_way_on(machine: Machine, session: Session, deadline: Deadline) -> bool:
    """For a startd that keeps no history: whether it is sending any jobs away."""
    try:
        startd = Collector(session.bindings, machine.ad.my_address)
        return bool(startd.slots(deadline.within(1), _SENDING_JOBS_AWAY))
    except (CondorError, OutOfTime):
        return False
