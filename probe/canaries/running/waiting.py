"""Why canaries have not started or finished."""

import time
from collections import Counter
from typing import Optional

from probe.bindings.daemons import Queue
from probe.bindings.expressions import all_of, one_of
from probe.bindings.records import Job, Match
from probe.canaries.running.cleanup import own_jobs
from probe.canaries.running.judge import Judge
from probe.canaries.running.negotiator import NegotiatorWatch
from probe.canaries.running.obstacles import Obstacles
from probe.deadline import Deadline
from probe.model import Finding
from probe.pool.session import Session
from probe.state.batch import Batch, Trial
from probe.wording import span

LOOKS_TO_CONFIRM = 2
STALLED_SECONDS = 20.0
_STAGES = {
    "input-queued": ("waiting in the input transfer queue", "daemon-overloaded"),
    "input": ("transferring input", "input-transfer-failed"),
    "input-done": ("in set-up on its worker", "exec-failed"),
    "run": ("running", "unclassified"),
    "output-queued": ("waiting in the output transfer queue", "daemon-overloaded"),
    "output": ("transferring output", "output-transfer-failed"),
    "disconnected": ("cut off from its worker", "shadow-connection-lost"),
}


class Inquiry:
    """Sets `Trial.cause` on idle canaries, and fails them once a second look confirms a fault."""

    def __init__(self, session: Session, judge: Judge) -> None:
        self._session = session
        self._judge = judge
        self._negotiator = NegotiatorWatch(session)
        self._looks: Counter[tuple[str, str]] = Counter()

    def examine(self, queue: Queue, idle: list[tuple[Trial, Job]], batch: Batch, deadline: Deadline) -> None:
        trials = [trial for trial, _ in idle]
        pinned = all(trial.result.target == trial.result.node for trial in trials)
        nodes = one_of("Machine", {trial.result.target for trial in trials}) if pinned else ""
        matches = queue.call(
            "matches",
            dict[int, Match],
            deadline,
            constraint=own_jobs(batch, trials),
            pool=self._session.request.pool,
            slot_constraint=all_of("DynamicSlot isnt true", nodes),
        )
        negotiated = any(job.first_job_match_date or job.last_rej_match_time for _, job in idle)
        stalled = self._negotiator.look(deadline, negotiated or any(trial.started for trial in batch.trials))
        obstacles = Obstacles(self._session, queue, idle, batch, self._judge.gatherer, self._negotiator.ad)
        for trial, job in idle:
            if match := matches.get(job.cluster_id):
                # On a full pool, a negotiator that is only slow is not what holds the canary up.
                slow = stalled and stalled.symptom == "daemon-overloaded" and match.verdict == "full"
                cause = self._no_match(match) or (None if slow else stalled)
                self._record(trial, cause or obstacles.find(trial, job, match, deadline))

    def reason(self, trial: Trial) -> str:
        if trial.stage in _STAGES:
            return f"it has been {_STAGES[trial.stage][0]} for {span(time.time() - trial.marks[trial.stage])}"
        if trial.cause:
            return trial.cause.summary
        if trial.cluster is None:
            return "it was not submitted in time"
        if trial.result.reason.startswith(("it is held", "it was preempted")):
            return trial.result.reason
        waited = span(time.time() - (trial.result.submitted or 0))
        if trial.started:
            return f"it has started, and is unfinished after {waited}"
        return f"it has not started in {waited}; a healthy pool can take over a minute"

    def explain_unfinished(self, trial: Trial) -> None:
        """Give a pending canary its reason. A long stall may be load, so it only warns."""
        result = trial.result
        result.reason = self.reason(trial)
        if trial.stage not in _STAGES:
            return
        trial.cause = None
        if time.time() - trial.marks[trial.stage] > STALLED_SECONDS:
            symptom = _STAGES[trial.stage][1]
            if (trial.stage, trial.canary.mechanism) == ("input", "url"):
                symptom = "transfer-plugin-failed"
            nodes = [result.node] if result.node and symptom != "daemon-overloaded" else []
            trial.cause = self._session.observed(symptom, result.reason, "event log", "WARNING", nodes=nodes)

    def _record(self, trial: Trial, cause: Optional[Finding]) -> None:
        trial.cause = cause
        if cause is None or cause.symptom in ("pool-busy", "daemon-overloaded"):
            return
        self._looks[trial.sandbox, cause.symptom] += 1
        if self._looks[trial.sandbox, cause.symptom] >= LOOKS_TO_CONFIRM:
            self._judge.fail(trial, cause)

    def _no_match(self, match: Match) -> Optional[Finding]:
        if match.verdict in ("free", "full") or self._session.survey.refilling:
            return None
        if match.verdict == "closed":  # a desktop in use, or a node taken out of service
            return self._session.observed("no-match", match.explanation, "match analysis", "WARNING")
        return self._session.observed("no-match", match.explanation, "match analysis", nodes=match.machines)
