"""Keep watch on the nodes where canaries are stuck, to tell a host that is down from a blocked path."""

import time
from concurrent.futures import Future
from typing import Optional

from probe.bindings.daemons import Queue
from probe.canaries.judging import waits
from probe.canaries.running.judge import Judge
from probe.collect.background import Background
from probe.collect.reaching import Silence
from probe.collect.watching import WATCH_SECONDS, watch_startd
from probe.investigation import network
from probe.investigation.cause import Cause
from probe.model import Finding
from probe.pool.session import Session
from probe.state.batch import Trial

MAX_NODES = 8
_UNREACHABLE = "daemon-unreachable"
_UNCLAIMED = (_UNREACHABLE, "claim-activation-failed")


class Silences:
    def __init__(self, session: Session, judge: Judge, background: Background) -> None:
        self._session = session
        self._judge = judge
        self._background = background
        self._interval = network.update_interval(session.local.get("UPDATE_INTERVAL", ""))
        self._watches: dict[str, Future[None]] = {}  # by node, like the next
        self._seen: dict[str, tuple[Optional[Silence], float]] = {}  # and when that look began

    def follow(self, trial: Trial, queue: Queue) -> None:
        """A shadow can take minutes to notice that its worker is gone, so this may fail the trial."""
        waiting_on, stall = trial.waiting_on, waits.stall(trial, time.time())
        nodes = waiting_on.nodes if waiting_on and waiting_on.symptom in _UNCLAIMED else []
        node = next(iter(nodes or (stall.nodes if stall else ())), "")
        if node not in self._session.survey.machines:
            return
        self._watch(node)
        silence = self._silence(node)
        lost = trial.started and silence and silence.seconds >= WATCH_SECONDS and silence.knock != "open"
        if lost and self._why(trial, queue, node) and not self._judge.excused(trial, queue, node):
            self._judge.fail_with(trial, _UNREACHABLE, waits.pending_reason(trial, time.time()), "event log")

    def cause(self, trial: Trial, queue: Queue, finding: Finding) -> Optional[Cause]:
        stalled = trial.started and not trial.done
        if finding.nodes and (stalled or finding.symptom in (*_UNCLAIMED, "shadow-connection-lost")):
            return self._why(trial, queue, finding.nodes[0])
        return None

    def _watch(self, node: str) -> None:
        def watch(session: Session) -> None:
            began = time.monotonic()
            for silence in watch_startd(session, session.survey.machines[node], self._background.deadline):
                self._seen[node], began = (silence, began), time.monotonic()

        last, seen = self._watches.get(node), self._silence(node)
        # Lost data shows only while something is being sent, so another look could only miss it.
        again = last and last.done() and not (seen and seen.losing)
        if again or (not last and len(self._watches) < MAX_NODES):
            self._watches[node] = self._background.start(watch)

    def _silence(self, node: str) -> Optional[Silence]:
        """Any later answer ends it, but for a path that loses data: that lets short questions through."""
        silence, began = self._seen.get(node, (None, 0.0))
        over = self._judge.second_look.answered.get(node, began) > began
        return None if over and not (silence and silence.losing) else silence

    def _why(self, trial: Trial, queue: Queue, node: str) -> Optional[Cause]:
        silence, here = self._silence(node), self._session.local["FULL_HOSTNAME"]
        # The probe's own path to a worker is the access point's only if it runs there.
        if not silence or not (queue.local or network.is_overdue(silence, self._interval)):
            return None
        return network.why_silent(silence, "startd", node, here, self._interval, was_reached=trial.started)
