"""Ask the pool why canaries have not started or finished."""

import time
from contextlib import suppress
from typing import Optional

from probe.bindings.client import CondorError
from probe.bindings.daemons import Queue
from probe.bindings.expressions import all_of, one_of
from probe.bindings.records import Job, Match
from probe.canaries.judging import element_waits, waits
from probe.canaries.judging.rulings import Ruling
from probe.canaries.running.cleanup import own_jobs
from probe.canaries.running.judge import Judge
from probe.canaries.running.negotiator import NegotiatorWatch
from probe.canaries.running.obstacles import Obstacles
from probe.deadline import Deadline
from probe.model import Finding, Severity
from probe.pool.session import Session
from probe.pool.survey import take_survey
from probe.state.batch import Batch, Trial

LOOKS_TO_CONFIRM = 2
RESTART_SECONDS = 18.0  # a daemon that is absent for less may only be restarting
_PARENTS = "DynamicSlot isnt true"


class Inquiry:
    """Sets `Trial.waiting_on` on idle canaries, and fails them once another look confirms a fault."""

    def __init__(self, session: Session, judge: Judge) -> None:
        self._session = session
        self._judge = judge
        self._negotiator = NegotiatorWatch(session)
        self._looks: dict[tuple[str, str], list[float]] = {}
        self._flocks: dict[str, bool] = {}

    def examine(self, queue: Queue, idle: list[tuple[Trial, Job]], batch: Batch, deadline: Deadline) -> None:
        trials = [trial for trial, _ in idle]
        pinned = all(trial.pinned for trial in trials)
        nodes = one_of("Machine", {trial.result.target for trial in trials}) if pinned else ""
        matches = queue.call(
            "matches",
            dict[int, Match],
            deadline,
            constraint=own_jobs(batch, trials),
            pool=self._session.collector.address,
            slot_constraint=all_of(_PARENTS, nodes),
        )
        negotiated = any(job.first_job_match_date or job.last_rej_match_time for _, job in idle)
        stalled = self._negotiator.look(deadline, negotiated or any(trial.started for trial in batch.trials))
        unmatched = any(match.verdict not in ("free", "full") for match in matches.values())
        flocks = bool(stalled or unmatched) and self._may_flock(queue, deadline)
        more_may_come = unmatched and not pinned and (flocks or self._slots_may_come(deadline))
        obstacles = Obstacles(self._session, queue, idle, batch, self._judge.gatherer, self._negotiator.ad)
        for trial, job in idle:
            if match := matches.get(job.cluster_id):
                # On a full pool, a negotiator that is only slow is not what holds the canary up.
                slow = stalled and stalled.symptom == "daemon-overloaded" and match.verdict == "full"
                if (
                    trial.pinned and match.verdict == "unsatisfied" and trial.result.target in match.clause
                ):  # the collector does not list it now
                    self._judge.excused(trial, queue, trial.result.target)
                    continue
                if trial.pinned and match.verdict == "closed":
                    self._judge.rule(trial, Ruling("skipped", match.explanation, setback="interrupted"))
                    continue
                for_now = more_may_come and not trial.pinned
                cause = None if for_now else self._no_match(match)
                cause = cause or (None if slow or (flocks and not self._session.survey.slots) else stalled)
                self._record(trial, queue, cause or obstacles.find(trial, job, match, deadline))
                if (
                    for_now
                    and not trial.waiting_on
                    and not trial.done
                    and match.clause
                    and self._session.survey.slots
                ):
                    reason = f"{match.explanation}, but it may yet flock or find a node that joins the pool"
                    trial.setback, trial.result.reason = "unmatched", reason

    def examine_started(self, trial: Trial, queue: Queue) -> None:
        """A shadow can take minutes to learn that its worker was restarted."""
        stall = waits.stall(trial, time.time())
        if trial.stage == "disconnected" or (stall and stall.nodes):
            self._judge.excused(trial, queue, trial.result.node or "")

    def reason(self, trial: Trial) -> str:
        routed = any(queue.element and queue.name == trial.result.schedd for queue in self._session.queues)
        if routed and (reason := element_waits.pending_reason(trial, time.time())):
            return reason
        return waits.pending_reason(trial, time.time(), has_slots=bool(self._session.survey.slots))

    def explain_unfinished(self, trial: Trial, *, schedd_stalled: bool = False) -> None:
        """Give a pending canary its reason. A long stall may be load, so it only warns."""
        trial.result.reason, cause = self.reason(trial), trial.waiting_on
        silences = self._looks.get((trial.sandbox, "daemon-unreachable"))
        if waits.on_a_slot(trial):
            stall = waits.stall(trial, time.time(), schedd_stalled=schedd_stalled)
            trial.waiting_on = stall and self._session.observed(
                stall.symptom, trial.result.reason, "event log", "WARNING", nodes=stall.nodes
            )
        elif cause and cause.nodes and silences and silences[-1] - silences[0] < RESTART_SECONDS / 2:
            trial.waiting_on = None  # it may only be rebooting

    def _record(self, trial: Trial, queue: Queue, cause: Optional[Finding]) -> None:
        trial.waiting_on = cause
        if cause is None or cause.symptom in ("pool-busy", "daemon-overloaded"):
            return
        node = trial.result.target if trial.pinned else next(iter(cause.nodes), "")
        if node and self._judge.excused(trial, queue, node):
            return
        looks = self._looks.setdefault((trial.sandbox, cause.symptom), [])
        looks.append(time.monotonic())
        patience = RESTART_SECONDS if cause.symptom == "daemon-unreachable" else 0
        if len(looks) >= LOOKS_TO_CONFIRM and looks[-1] - looks[0] >= patience:
            self._judge.fail(trial, cause)

    def _no_match(self, match: Match) -> Optional[Finding]:
        if match.verdict == "unsatisfied" and match.machines:
            summary = "the node is open to jobs but has no working starter: its slots lack HasFileTransfer"
            return self._session.observed("starter-crashed", summary, "slot ads", nodes=match.machines)
        if match.verdict in ("free", "full"):
            return None
        # A policy is the site's own choice: a desktop in use, or a node that is kept for other work.
        severity: Optional[Severity] = None if match.verdict == "unsatisfied" else "WARNING"
        return self._session.observed("no-match", match.explanation, "match analysis", severity)

    def _slots_may_come(self, deadline: Deadline) -> bool:
        """Pilots start on demand, and nodes that have just left may be on their way back."""
        machines = self._session.survey.machines
        if not machines or any(machine.transient for machine in machines.values()):
            return True
        now = take_survey(self._session.collector, deadline, brief=True)
        return now.refilling or not set(machines) <= set(now.machines)

    def _may_flock(self, queue: Queue, deadline: Deadline) -> bool:
        if queue.name not in self._flocks:
            with suppress(CondorError):
                self._flocks[queue.name] = bool(queue.settings("FLOCK_(TO|COLLECTOR_HOSTS)", deadline))
        return self._flocks.get(queue.name, False)
