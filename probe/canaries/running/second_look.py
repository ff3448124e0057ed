"""Look at a canary's node and schedd again, before its failure is judged."""

import re
import time
from contextlib import suppress
from typing import Optional

from probe.bindings.ads.canaries import SlotNow, StarterRun
from probe.bindings.client import ASK_SECONDS, CondorError, NoAnswer
from probe.bindings.daemons import Collector, Queue
from probe.bindings.expressions import PARENT_SLOTS, all_of, of_sandbox, quote
from probe.bindings.records import Daemon, Located
from probe.canaries.judging.disruptions import NodeLook
from probe.collect.reaching import time_to_ask
from probe.deadline import Deadline, OutOfTime
from probe.investigation.network import shares_schedds_path
from probe.judge import Contact, Place
from probe.judge.timers import SLACK_SECONDS
from probe.pool.session import Session
from probe.pool.survey import Machine
from probe.state.batch import Trial

MAX_SILENT_NODES = 8  # each costs seconds, so past this many only the collector is asked
_NO_HOST = re.compile("No route to host|is unreachable|timed out")
# A startd counts only the preemptions by a better claim; a drain or an owner shows in its slots.
_SENDING_JOBS_AWAY = (
    "RecentJobPreemptions > 0 || Draining is true || "
    '(DynamicSlot isnt true && (State == "Drained" || State == "Owner" || Start is false))'
)


class SecondLook:
    def __init__(self, session: Session, deadline: Deadline) -> None:
        self.contacts: list[Contact] = []  # with startds
        self.schedd_contacts: list[Contact] = []
        self.ccb_calls_back: Optional[bool] = None  # whether any startd behind CCB has reached the probe
        self._session = session
        self._deadline = deadline
        self._away: dict[str, Contact] = {}  # by address

    def at(self, node: str, trial: Trial, queue: Queue, slot: str = "") -> NodeLook:
        """`slot` tells which startd is meant, where a host has several."""
        survey, startd = self._session.survey, slot.partition("@")[2]
        known = survey.machine(node)
        listed = self._listed(node, startd) if node else None
        if not known and not listed:  # it was never in this collector, as with a job that flocked
            return NodeLook(schedd=self._schedd(queue), node=node, time=time.time())
        surveyed = [ad for ad in known.startds if startd in ("", ad.startd)] if known else []
        ad = (listed or surveyed or [SlotNow()])[0]
        own = self._ask(node, ad) if ad.my_address else None
        if own is None:
            listed = self._listed(node, startd)  # it may have been on its way out
        away, brokered = self._away.get(ad.my_address), ad.behind_ccb
        if away and shares_schedds_path(queue.local, brokered, self.ccb_calls_back):
            self.contacts.append(away)
        return NodeLook(
            listed,
            own,
            self._runs(ad.my_address, trial) if own is not None and trial.started else [],
            self._schedd(queue),
            self._collector_age() if away and brokered else None,
            node,
            time.time(),
            away.outcome if away else "",
            ad.name in survey.transient,
        )

    def _listed(self, node: str, startd: str) -> Optional[list[SlotNow]]:
        with suppress(CondorError, OutOfTime):
            slots = self._slots(self._session.collector, all_of(PARENT_SLOTS, f"Machine == {quote(node)}"))
            return [slot for slot in slots if startd in ("", slot.startd)]
        return None

    def _ask(self, node: str, ad: Located) -> Optional[list[SlotNow]]:
        """The startd's own slots. One that has just failed to answer is not asked again at once."""
        address = ad.my_address
        place, asked, last = Place(node, "startd"), time.time(), self._away.get(address)
        if asked - last.time < 2 * SLACK_SECONDS if last else len(self._away) >= MAX_SILENT_NODES:
            return None
        own = None
        try:
            own = self._slots(Collector(self._session.bindings, address), PARENT_SLOTS)
        except OutOfTime:
            return None
        except CondorError as error:
            if not error.denied:
                silent = isinstance(error, NoAnswer) or _NO_HOST.search(str(error))
                self._away[address] = Contact(place, asked, "silent" if silent else "down")
                return None
        self._away.pop(address, None)
        if ad.behind_ccb:
            self.ccb_calls_back = True
        self.contacts.append(Contact(place, asked, "refused" if own is None else "answered"))
        return own

    def _slots(self, source: Collector, constraint: str) -> list[SlotNow]:
        return source.ads(SlotNow, "Startd", self._deadline.within(2 * ASK_SECONDS), constraint)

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

    def _collector_age(self) -> Optional[float]:
        with suppress(CondorError, OutOfTime):
            ads = self._session.collector.daemons("Collector", self._deadline.within(ASK_SECONDS))
            return min((self._session.survey.now - ad.started for ad in ads), default=None)
        return None

    def _schedd(self, queue: Queue) -> Optional[Daemon]:
        """Its own ad. One that has just restarted is often too busy to send it, so the judge is told."""
        itself, asked = Collector(self._session.bindings, queue.ad.my_address), time.time()
        ads, away = [], False
        try:
            ads = itself.daemons("Schedd", time_to_ask(itself, self._deadline))
        except OutOfTime:
            return None
        except CondorError as error:
            away = not error.denied
        place = Place(queue.ad.machine, "schedd")
        self.schedd_contacts.append(Contact(place, asked, "down" if away else "answered"))
        return next(iter(ads), None)


def under_way_on(machine: Machine, session: Session, deadline: Deadline) -> bool:
    """For a startd that keeps no history: whether it is sending any jobs away."""
    try:
        startd = Collector(session.bindings, machine.ad.my_address)
        return bool(startd.slots(deadline.within(1), _SENDING_JOBS_AWAY))
    except (CondorError, OutOfTime):
        return False
