"""Watch the nodes on which canaries are stuck. A shadow takes minutes to notice that its worker is gone."""

import math
import time
from collections.abc import Collection
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from typing import Optional

from probe.bindings.daemons import Queue
from probe.canaries.judging import rulings, waits
from probe.canaries.running.judge import Judge
from probe.canaries.running.obstacles import is_slow
from probe.collect.background import Background
from probe.collect.reaching import Unreachable, ccb_calls_back, look_at_startd
from probe.investigation import network
from probe.investigation.cause import Cause, restated
from probe.judge import Answer, Contact, Counts, Excused, LookAgain, Place
from probe.judge.timers import BLOCKED_SECONDS, SLACK_SECONDS
from probe.pool.session import Session
from probe.state.batch import Trial

MAX_NODES = 8


@dataclass
class _Watch:
    work: Optional["Future[None]"] = None
    next_look: float = 0
    pause: float = BLOCKED_SECONDS  # it doubles, so that a run asks little
    latest: tuple[float, Optional[Unreachable]] = (0, None)  # when the last look began, and what it found
    followed: dict[str, float] = field(default_factory=dict)  # by sandbox, the look that was last acted on
    answer: Optional[tuple[float, Answer]] = None  # the time of a look, and the judge's answer to it


class StartdWatcher:
    def __init__(self, judge: Judge, background: Background) -> None:
        self._session = judge.session
        self._judge = judge
        self._background = background
        self._watches: dict[str, _Watch] = {}  # by node

    def follow(self, trial: Trial, queue: Queue) -> None:
        """Start a look when one is due, and act on each look once. This may fail the trial."""
        now, node = time.time(), waits.watched_node(trial)
        if trial.done:
            node = self._node_of(trial)
            away = (c for c in self._judge.second_look.contacts if c.outcome in ("silent", "down"))
            if trial.cause and node not in self._watches and any(c.place.host == node for c in away):
                self._look(node, now)
            return
        stall = waits.stall(trial, now, self._session.timers, schedd_stalled=is_slow(queue))
        unclaimed = now - trial.suspected.get(f"{waits.MATCHED} {node}", 0) > 2 * SLACK_SECONDS
        if not node or trial.state == "failing" or not (stall if waits.on_a_slot(trial) else unclaimed):
            return
        watch = self._look(node, now)
        looked, unreachable = watch.latest
        if looked > watch.followed.get(trial.sandbox, 0):
            watch.followed[trial.sandbox] = looked
            if not stall and not self._why_unreachable(trial, queue, node):
                unreachable = None  # silence that proves nothing must not hide other reasons for the wait
            was_silent = waits.silent_since(trial.suspected, node)
            # A node that has also missed its report to the collector has been away since then.
            overdue = (unreachable.ad_age or 0) - self._session.timers.update_interval if unreachable else 0
            silent_at = looked - max(0, overdue) if unreachable and unreachable.reply else None
            trial.suspected = waits.after_look(trial.suspected, node, silent_at)
            self._decide(trial, queue, node, stall, changed=bool(was_silent) != bool(silent_at))

    def cause(self, trial: Trial, queue: Queue) -> Optional[Cause]:
        """Why the trial's node cannot be reached, if that is why the trial waits or has failed."""
        node, finding = self._node_of(trial), trial.cause
        cause = self._why_unreachable(trial, queue, node)
        if not trial.done:
            machine = self._session.survey.machines.get(node)
            return None if machine and machine.transient else cause
        if not cause or not finding or finding.cause:
            return None
        # A startd stops for seconds to clean up after a starter that was killed.
        explains = self._session.catalogue[finding.symptom].vague and cause.kind != "daemon-silent"
        return cause if explains or not trial.started else None

    def looks_at(self, nodes: Collection[Optional[str]]) -> list["Future[None]"]:
        """The background work on those of these nodes for which no look has finished yet."""
        return [w.work for node, w in self._watches.items() if node in nodes and w.work and not w.latest[0]]

    def _node_of(self, trial: Trial) -> str:
        return next(iter(trial.cause.nodes), "") if trial.cause else waits.watched_node(trial)

    def _decide(
        self, trial: Trial, queue: Queue, node: str, stall: Optional[waits.Stall], *, changed: bool
    ) -> None:
        """Ask the judge when the node falls silent or answers again, and when the wait has run out."""
        watch = self._watches[node]
        looked, away = watch.latest[0], waits.silent_since(trial.suspected, node)
        cause = self._why_unreachable(trial, queue, node)
        due = stall.due if stall and stall.due else math.inf
        if away:  # even a host that refuses connections may be in the middle of its boot
            back = away + self._session.timers.reboot
            due = back if cause else max(due, back)
        symptom = cause.symptom if cause else stall.symptom if stall else ""
        if looked >= due or (changed and symptom and (cause or not away)):
            if not watch.answer or watch.answer[0] != looked or isinstance(watch.answer[1], Excused):
                contacts = [Contact(Place(node, "startd"), away, "silent")] if away else []
                watch.answer = looked, self._judge.weigh(trial, queue, symptom, node, contacts=contacts)
                self._judge.look_again.pop(trial.sandbox, None)
            answer = watch.answer[1]
            if isinstance(answer, Counts) and looked >= due:
                self._fail(trial, node, stall, cause)
            elif isinstance(answer, LookAgain):
                due = max(due, answer.at)
        if due > looked:
            watch.next_look = min(watch.next_look, due)

    def _fail(self, trial: Trial, node: str, stall: Optional[waits.Stall], cause: Optional[Cause]) -> None:
        catalogue = self._session.catalogue.at(schedd=trial.result.schedd, job_left=True)
        symptom = stall.symptom if stall else "daemon-unreachable"
        text = waits.pending_reason(trial, time.time())
        unreachable, source = self._watches[node].latest[1], "event log"
        if unreachable and not stall:
            text, source = unreachable.reply, f"startd {node}"
        finding = rulings.observed(trial, symptom, text, source, catalogue)
        finding.first_seen = trial.marks.get(trial.stage, trial.result.submitted)
        if cause:
            finding.nodes, finding.severity, finding.daemon = [node], "CRITICAL", "startd"
            finding = restated(finding, cause, catalogue)
        elif stall:
            finding.nodes, finding.side = stall.nodes, "worker" if stall.nodes else "pool"
        self._judge.fail(trial, finding)

    def _look(self, node: str, now: float) -> _Watch:
        watch, machine = self._watches.setdefault(node, _Watch()), self._session.survey.machines.get(node)
        if now < watch.next_look or (watch.work and not watch.work.done()):
            return watch
        watch.next_look, watch.pause = now + watch.pause, 2 * watch.pause
        if not machine or (not watch.work and sum(bool(w.work) for w in self._watches.values()) >= MAX_NODES):
            watch.latest = now, None  # it is judged by the canary's events and the judge's own look
            return watch

        def look(session: Session) -> None:
            deadline = self._background.deadline
            before, found = watch.latest[1], look_at_startd(session, machine, deadline)
            shared = self._judge.second_look
            if found and found.brokered and shared.ccb_calls_back is None:
                others = (each.ad for each in session.survey.machines.values() if each is not machine)
                shared.ccb_calls_back = bool(ccb_calls_back(others, session.bindings, deadline))
            elif not found and machine.ad.behind_ccb:
                shared.ccb_calls_back = True
            # Packet loss shows only while data is being sent, so a later look without it disproves nothing.
            watch.latest = now, found or (before if before and before.losing else None)

        watch.work = self._background.start(look)
        return watch

    def _why_unreachable(self, trial: Trial, queue: Queue, node: str) -> Optional[Cause]:
        looked, found = self._watches.get(node, _Watch()).latest
        since = (c for c in self._judge.second_look.contacts if c.place.host == node and c.time > looked)
        if not found or (any(contact.outcome == "answered" for contact in since) and not found.losing):
            return None
        silent_for = looked - (waits.silent_since(trial.suspected, node) or looked)
        found = replace(found, heard_since=found.ad_age is not None and found.ad_age < silent_for)
        interval, here = self._session.timers.update_interval, self._session.local["FULL_HOSTNAME"]
        unclaimed = not trial.stage and f"{waits.UNCLAIMED} {node}" in trial.suspected
        schedd_failed = unclaimed or trial.stage == "disconnected"
        path = {"on_access_point": queue.local, "broker_works": bool(self._judge.second_look.ccb_calls_back)}
        if not network.is_credible(found, interval, schedd_failed=schedd_failed, **path):
            return None
        return network.why_silent(found, "startd", node, here, interval, was_reached=trial.started)
