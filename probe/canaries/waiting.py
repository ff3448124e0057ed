"""Why canaries do not start or finish: tell a busy pool from a broken one."""

import re
import time
from collections import Counter
from contextlib import suppress
from typing import Any, Optional

from probe.bindings.client import CondorError
from probe.bindings.daemons import Collector, Queue
from probe.bindings.records import Daemon, Job, Match, machine_of
from probe.canaries import daemon_logs
from probe.canaries.batch import Batch, Trial
from probe.canaries.cleanup import own_jobs
from probe.canaries.judge import Judge
from probe.deadline import Deadline, OutOfTime
from probe.expressions import all_of, one_of
from probe.formats.wording import span
from probe.model import Evidence, Finding, Severity
from probe.session import Session

ASK_SECONDS = 2.5
MAX_NODES_ASKED = 8
LOOKS_TO_CONFIRM = 2
SILENT_NEGOTIATOR_SECONDS = 20.0
NO_CYCLE_SECONDS = 900.0
STALLED_SECONDS = 20.0
_STAGES = {
    "input-queued": ("waiting in the input transfer queue", "daemon-overloaded"),
    "input": ("transferring input", "input-transfer-failed"),
    "input-done": ("being set up on its worker", "exec-failed"),
    "run": ("running", "unclassified"),
    "output-queued": ("waiting in the output transfer queue", "daemon-overloaded"),
    "output": ("transferring output", "output-transfer-failed"),
    "disconnected": ("cut off from its worker", "shadow-connection-lost"),
}


class Inquiry:
    """Sets `Trial.cause` on idle canaries. A CRITICAL cause that a second look confirms fails them."""

    def __init__(self, session: Session, judge: Judge) -> None:
        self._session = session
        self._judge = judge
        self._looks: Counter[tuple[str, str]] = Counter()
        self._silent_since: Optional[float] = None
        self._startds: dict[str, Optional[CondorError]] = {}
        self._negotiator: Optional[Daemon] = None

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
        self._startds.clear()
        self._negotiator = None
        # A start proves that a negotiator works, if there has been one since the earliest of these waits.
        matched = any(job.first_job_match_date for _, job in idle) or any(t.started for t in batch.trials)
        negotiator = self._negotiator_trouble(deadline, matched)
        for trial, job in idle:
            if match := matches.get(job.cluster_id):
                peers = [peer for other, peer in idle if other.result.target == trial.result.target]
                cause = self._no_match(match) or negotiator
                cause = cause or self._obstacle(trial, job, peers, match, queue, batch, deadline)
                self._record(trial, cause)

    def reason(self, trial: Trial) -> str:
        if trial.cause:
            return trial.cause.summary
        if trial.cluster is None:
            return "it was not submitted in time"
        if trial.stage in _STAGES:
            return f"it has been {_STAGES[trial.stage][0]} for {span(time.time() - trial.marks[trial.stage])}"
        if trial.result.reason.startswith(("it is held", "it was preempted")):
            return trial.result.reason
        waited = span(time.time() - (trial.result.submitted or 0))
        if trial.started:
            return f"it has started, and is unfinished after {waited}"
        return f"it has not started in {waited}; a healthy pool can take over a minute"

    def explain_unfinished(self, trial: Trial) -> None:
        """Give a pending canary its reason. A long stall may be load, so it only warns."""
        if trial.stage in _STAGES:
            trial.cause = None
        trial.result.reason = self.reason(trial)
        if trial.stage in _STAGES and time.time() - trial.marks[trial.stage] > STALLED_SECONDS:
            symptom = _STAGES[trial.stage][1]
            if (trial.stage, trial.canary.mechanism) == ("input", "url"):
                symptom = "transfer-plugin-failed"
            nodes = [trial.result.node] if trial.result.node and symptom != "daemon-overloaded" else []
            trial.cause = self._finding(symptom, trial.result.reason, "event log", "WARNING", nodes=nodes)

    def _record(self, trial: Trial, cause: Optional[Finding]) -> None:
        trial.cause = cause
        if cause is None or (cause.severity != "CRITICAL" and cause.symptom != "no-match"):
            return
        key = (trial.sandbox, cause.symptom)
        self._looks[key] += 1
        if self._looks[key] >= LOOKS_TO_CONFIRM:
            self._judge.fail(trial, cause)

    def _no_match(self, match: Match) -> Optional[Finding]:
        if match.verdict in ("free", "full") or self._session.survey.refilling:
            return None
        if match.verdict == "closed":  # a desktop in use, or a node taken out of service
            return self._finding("no-match", match.explanation, "match analysis", "WARNING")
        return self._finding("no-match", match.explanation, "match analysis", nodes=match.machines)

    def _negotiator_trouble(self, deadline: Deadline, matched: bool) -> Optional[Finding]:
        ads = self._session.collector.daemons("Negotiator", deadline)
        if not ads:
            if matched or self._session.survey.refilling:
                return None
            summary = "no negotiator is advertised, so nothing matches jobs to slots"
            return self._finding("daemon-unreachable", summary, "collector", scope="pool")
        ad = max(ads, key=lambda ad: ad.last_negotiation_cycle_end0)
        try:
            answer = Collector(self._session.bindings, ad.my_address).daemons(
                "Negotiator", deadline.within(ASK_SECONDS)
            )
            self._negotiator, self._silent_since = (answer or [ad])[0], None
        except OutOfTime:
            return None
        except CondorError as error:
            return None if matched or error.denied else self._silent_negotiator(ad, error)
        ad = self._negotiator
        idle_for = ad.my_current_time - (ad.last_negotiation_cycle_end0 or ad.daemon_start_time)
        if idle_for > NO_CYCLE_SECONDS and not matched:
            summary = f"negotiator {ad.name} has stalled: no cycle has ended for {span(idle_for)}"
            return self._finding("daemon-unreachable", summary, "negotiator ad", scope="pool")
        return None

    def _silent_negotiator(self, ad: Daemon, error: CondorError) -> Finding:
        """A negotiator answers nobody during a cycle, so silence counts only beyond its usual cycle."""
        self._silent_since = self._silent_since or time.monotonic() - ASK_SECONDS
        silent = time.monotonic() - self._silent_since
        usual = ad.last_negotiation_cycle_duration0
        if silent > SILENT_NEGOTIATOR_SECONDS / LOOKS_TO_CONFIRM + 5 * usual:
            summary = (
                f"negotiator {ad.name} has stalled: silent for {span(silent)}, and no canary was matched"
            )
            return self._finding("daemon-unreachable", f"{summary} ({error})", ad.name, scope="pool")
        summary = f"negotiator {ad.name} does not answer ({error}); its last cycle took {span(usual)}"
        return self._finding("daemon-overloaded", summary, ad.name, scope="pool")

    def _obstacle(
        self,
        trial: Trial,
        job: Job,
        peers: list[Job],
        match: Match,
        queue: Queue,
        batch: Batch,
        deadline: Deadline,
    ) -> Optional[Finding]:
        if match.verdict == "full":
            return self._finding("pool-busy", match.explanation, "slot ads")
        if match.verdict != "free":
            return None
        refusals = self._refusals(job, queue)
        matched = min((peer.first_job_match_date for peer in peers if peer.first_job_match_date), default=0)
        ran_on = {other.result.node for other in batch.trials if other.started}
        suspects = [node for node in [*map(machine_of, refusals), *match.machines] if node not in ran_on]
        if (matched or refusals) and suspects and (refusals or len(match.machines) == 1):
            if error := self._ask_startd(suspects[0], deadline):
                summary = f"the startd is advertised but does not answer ({error})"
                return self._finding("daemon-unreachable", summary, suspects[0], nodes=suspects[:1])
        for slot, lines in refusals.items():
            if refused := self._refused_claim(slot, lines, ran_on):
                return refused
        rejected = max(peers, key=lambda peer: peer.last_rej_match_time)
        if rejected.last_rej_match_time > matched:
            summary = f"the negotiator has no slot for it now: {rejected.last_rej_match_reason.strip()}"
            return self._finding("pool-busy", summary, f"job {rejected.id}")
        cycles_since = self._negotiator and self._negotiator.last_negotiation_cycle_time1 > matched + 3
        if matched and cycles_since and len(suspects) == len(match.machines) and not trial.started:
            summary = "it is matched to a free slot, cycle after cycle, but no claim follows"
            nodes = match.machines if len(match.machines) == 1 else []
            likely = "The startd refuses the schedd's claim; SchedLog and StartLog say why."
            return self._finding(
                "claim-activation-failed", summary, f"job {job.id}", nodes=nodes, likely=likely
            )
        return self._schedd_obstacle(job, queue)

    def _refusals(self, job: Job, queue: Queue) -> dict[str, daemon_logs.Excerpt]:
        with suppress(OSError):
            if queue.local:
                return daemon_logs.refused_claims(self._judge.gatherer.access_point_log("SCHEDD_LOG"), job.id)
        return {}

    def _refused_claim(
        self, slot: str, lines: daemon_logs.Excerpt, ran_on: set[Optional[str]]
    ) -> Optional[Finding]:
        last = list(lines.values())[-1]
        # A startd also turns a claim down when another took the slot first, but not time after time.
        persistent = len({line[:18] for line in lines.values()}) > 2 and machine_of(slot) not in ran_on
        if not persistent and not re.search(r"DENIED|AUTHENTICATE", last):
            return None
        source = self._session.local["SCHEDD_LOG"]
        summary = f"the startd refuses the schedd's claim: {re.split(r'> for [^ :]+: ', last)[-1].strip()}"
        return self._session.catalogue.finding(
            "claim-activation-failed",
            summary,
            nodes=[machine_of(slot)],
            proved="The negotiator matched the job, and the claim on the slot failed.",
            evidence=[
                Evidence(
                    text=text, source=source, line=number, kind="SchedLog", symptom="claim-activation-failed"
                )
                for number, text in list(lines.items())[-2:]
            ],
        )

    def _schedd_obstacle(self, job: Job, queue: Queue) -> Optional[Finding]:
        failed = self._negotiator.last_negotiation_cycle_submitters_failed0 if self._negotiator else ""
        if job.user and job.user in re.split(r"[,\s]+", failed):
            summary = f"the negotiator cannot negotiate with schedd {queue.name} for {job.user}"
            return self._finding("daemon-unreachable", summary, "negotiator ad", scope="access-point")
        ad = next((ad for ad in self._session.survey.of_type("Scheduler") if ad.name == queue.name), queue.ad)
        if ad.max_jobs_running is not None and ad.shadows_running >= ad.max_jobs_running:
            summary = f"schedd {queue.name} is at its MAX_JOBS_RUNNING of {ad.max_jobs_running}"
            return self._finding("pool-busy", summary, "schedd ad")
        return None

    def _ask_startd(self, node: str, deadline: Deadline) -> Optional[CondorError]:
        machine = self._session.survey.machine(node)
        if machine and node not in self._startds and len(self._startds) < MAX_NODES_ASKED:
            self._startds[node] = None
            try:
                Collector(self._session.bindings, machine.ad.my_address).slots(
                    deadline.within(ASK_SECONDS), "false"
                )
            except CondorError as error:
                self._startds[node] = None if error.denied else error
        return self._startds.get(node)

    def _finding(
        self, symptom: str, summary: str, source: str, severity: Optional[Severity] = None, **fields: Any
    ) -> Finding:
        evidence = [Evidence(text=summary, source=source, symptom=symptom)]
        return self._session.catalogue.finding(
            symptom, summary, severity=severity, evidence=evidence, **fields
        )
