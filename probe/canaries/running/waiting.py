"""Ask the pool why canaries have not started or finished."""

import math
import time
from typing import Optional

from probe.bindings.daemons import Queue
from probe.bindings.records import Job
from probe.canaries.judging import ce_waits, waits
from probe.canaries.judging.idle import reason_for, unmatched
from probe.canaries.judging.idle_facts import Idle, Reason
from probe.canaries.running.judge import Judge
from probe.canaries.running.negotiator import NegotiatorReader
from probe.canaries.running.obstacles import ObstacleReader
from probe.collect.background import Background
from probe.deadline import Deadline
from probe.judge import Answer, Counts, Excused, LookAgain
from probe.pool.session import Session
from probe.state.batch import Batch, Trial


class Inquiry:
    """Sets `Trial.waiting_on` on idle canaries, and fails those whose wait the judge counts."""

    def __init__(self, session: Session, judge: Judge, background: Optional[Background] = None) -> None:
        self._session = session
        self._judge = judge
        self._negotiators = NegotiatorReader(session, background)
        self._readers: dict[str, ObstacleReader] = {}  # by schedd
        self._disconnected: set[str] = set()  # the sandboxes whose disconnection the judge has seen

    def examine(self, queue: Queue, idle: list[tuple[Trial, Job]], batch: Batch, deadline: Deadline) -> None:
        new = ObstacleReader(self._session, queue, self._judge.gatherer, self._negotiators)
        reader = self._readers.setdefault(queue.name, new)
        fits = reader.fits(idle, batch, deadline)
        facts = reader.read(idle, fits, batch, deadline)
        free = {name for fit in fits.by_cluster.values() if fit.verdict == "free" for name in fit.machines}
        catalogue = self._session.catalogue.at(schedd=queue.name, job_left=True)
        answers: dict[tuple[str, str], Answer] = {}
        for trial, job in idle:
            self._judge.look_again.pop(trial.sandbox, None)
            if not (fit := fits.by_cluster.get(job.cluster_id)):
                continue
            peers = [peer for other, peer in idle if other.result.target == trial.result.target]
            canary = Idle(trial, job, fit, peers, facts, catalogue)
            reason = reason_for(canary)
            if reason and reason.finding.symptom == "matching-stalled" and self._due(reason) <= facts.now:
                reader.read_settings(facts, free, deadline)
                reason = reason_for(canary)
            before, trial.suspected = trial.suspected, canary.held
            node = waits.watched_node(trial)
            trial.waiting_on = None
            if since := waits.silent_since(before, node):  # the startd watcher judges this canary
                trial.suspected = waits.after_look(trial.suspected, node, since)
            elif reason:
                self._act(trial, queue, reason, answers)
            elif fit.clause and self._session.survey.slots:
                later = "but it may yet flock or find a node that joins the pool"
                trial.setback, trial.result.reason = "unmatched", f"{unmatched(fit, trial)}, {later}"

    def examine_started(self, trial: Trial, queue: Queue) -> None:
        """A shadow keeps trying to reconnect to a worker that was shut down."""
        if trial.stage == "disconnected" and trial.sandbox not in self._disconnected:
            self._disconnected.add(trial.sandbox)
            self._judge.weigh(trial, queue, "shadow-connection-lost", trial.result.node or "")
            self._judge.look_again.pop(trial.sandbox, None)  # the startd watcher goes on from here

    def reason(self, trial: Trial) -> str:
        routed = any(queue.element and queue.name == trial.result.schedd for queue in self._session.queues)
        if routed and (reason := ce_waits.pending_reason(trial, time.time())):
            return reason
        return waits.pending_reason(trial, time.time(), has_slots=bool(self._session.survey.slots))

    def explain_unfinished(self, trial: Trial, *, schedd_stalled: bool = False) -> None:
        """Give a pending canary its reason. A stall that does not count yet may be load, so it only warns."""
        trial.result.reason = self.reason(trial)
        if waits.on_a_slot(trial):
            stall = waits.stall(trial, time.time(), self._session.timers, schedd_stalled=schedd_stalled)
            trial.waiting_on = stall and self._session.observed(
                stall.symptom, trial.result.reason, "event log", "WARNING", nodes=stall.nodes
            )

    def _due(self, reason: Reason) -> float:
        return reason.since + self._session.timers.seconds(reason.outlasts) if reason.outlasts else math.inf

    def _act(
        self, trial: Trial, queue: Queue, reason: Reason, answers: dict[tuple[str, str], Answer]
    ) -> None:
        """The judge's second look costs requests, so canaries that wait alike share its answer."""
        finding, due = reason.finding, self._due(reason)
        if reason.skip:
            self._judge.conclude(trial, "skipped", finding.summary, "interrupted")
            return
        if reason.outlasts and time.time() >= due:
            nodes = [trial.result.target] if trial.pinned else finding.nodes
            node = nodes[0] if len(nodes) == 1 else ""
            answer = answers.get((finding.symptom, node))
            if answer is None or isinstance(answer, Excused):
                answer = answers[finding.symptom, node] = self._judge.weigh(
                    trial,
                    queue,
                    finding.symptom,
                    node,
                    since=reason.since,
                    outlasts=reason.outlasts,
                    seen=reason.seen,
                )
            if isinstance(answer, Counts):
                self._judge.fail(trial, finding)
            if not isinstance(answer, LookAgain):
                return
            due = answer.at
        if reason.shown:
            trial.waiting_on = waits.as_warning(finding) if reason.outlasts else finding
        if due < math.inf:
            self._judge.look_again[trial.sandbox] = due
