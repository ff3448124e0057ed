"""Look into failures beside the run, and give the trials their causes when it ends."""

import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import suppress
from functools import cached_property
from typing import Optional

from probe.bindings.client import CondorError
from probe.bindings.daemons import Queue
from probe.canaries.judging import cases, waits
from probe.canaries.mechanisms.sandbox import size_of
from probe.canaries.running.gatherer import MAX_EVIDENCE, FailedAttempt, logs_of
from probe.canaries.running.inspector import InspectionResult, inspect_node
from probe.canaries.running.judge import Judge
from probe.canaries.running.node_diagnostics import NodeDiagnostics
from probe.canaries.running.startd_watcher import StartdWatcher
from probe.canaries.running.workspace import Workspace
from probe.collect import daemon_logs
from probe.collect.background import Background
from probe.collect.inspection import Inspection, Questions, inspect_here
from probe.collect.reaching import endpoint
from probe.deadline import OutOfTime
from probe.investigation import access_points, exits, workers
from probe.investigation.cause import Cause, restated, with_errno_explained
from probe.investigation.workers import Case
from probe.model import Evidence, Finding, Unread
from probe.pool.session import Session
from probe.state.batch import Trial

MAX_NODES = 8
STEP_SECONDS = 0.25
LOCAL_SECONDS = 8.0


class Investigator:
    def __init__(self, judge: Judge, workspace: Workspace) -> None:
        self._session, self._batch, self._deadline = judge.session, judge.batch, judge.deadline
        self._home = workspace.home
        self._gatherer = judge.gatherer
        self.background = Background(judge.session, judge.deadline)
        self._watcher = StartdWatcher(judge, self.background)
        self._queues = {queue.name: queue for queue in judge.session.queues if not queue.element}
        self._judged_earlier = {
            t.sandbox for trial in judge.batch.trials for t in (trial, trial.earlier) if t and t.done
        }
        self._nodes: dict[str, NodeDiagnostics] = {}  # by node
        self._reading: dict[str, Future[None]] = {}  # by node
        self._inspections_left = judge.session.request.config.investigation.inspect_nodes
        self._shadow_causes: dict[str, Optional[Cause]] = {}  # by sandbox
        self._next_step = 0.0

    def step(self) -> None:
        """Start background reads for new failures and stalls, without waiting for any."""
        if time.monotonic() >= self._next_step:
            self._next_step = time.monotonic() + STEP_SECONDS
            self._start_reading()
            for trial, queue in self._trials():
                with suppress(CondorError):
                    self._watcher.follow(trial, queue)

    def finish(self) -> None:
        """Wait for what is being read about nodes that still fail, and name the causes."""
        self._start_reading()
        failing = {trial.result.node for trial in self._batch.trials if trial.result.outcome == "failed"}
        reading = [work for node, work in self._reading.items() if node in failing]
        self.background.stop([*reading, *self._watcher.looks_at(failing)])
        alike = cases.failing_alike(self._batch.trials)
        causes = [(trial, self._cause(trial, queue, alike)) for trial, queue in self._trials()]
        for trial, cause in causes:
            self._note_logs(trial)
            if cause:
                self._restate(trial, cause)
            elif trial.cause:
                trial.cause.summary = with_errno_explained(trial.cause.summary)

    def _trials(self) -> Iterator[tuple[Trial, Queue]]:
        """Each trial and its earlier try, unless an earlier run has judged it."""
        for latest in self._batch.trials:
            for trial in filter(None, (latest.earlier, latest)):
                if trial.sandbox not in self._judged_earlier and (
                    queue := self._queues.get(trial.result.schedd)
                ):
                    yield trial, queue

    def _attempt(self, trial: Trial, queue: Queue) -> FailedAttempt:
        attempt = self._gatherer.attempts.get(trial.sandbox, FailedAttempt(executed=True))
        domain = self._session.local["UID_DOMAIN"] if queue.local else ""
        return attempt._replace(user=attempt.user or f"{self._session.request.account.name}@{domain}")

    def _start_reading(self) -> None:
        for trial, queue in self._trials():
            machine, finding = self._session.survey.machines.get(trial.result.node or ""), trial.cause
            if not machine or machine.name in self._nodes or len(self._nodes) >= MAX_NODES:
                continue
            started = trial.started and not self._shadow_cause(trial, queue)
            if finding and started and workers.worker_may_explain(finding, self._session.catalogue):
                self._open(NodeDiagnostics(machine, trial, self._attempt(trial, queue).slot), queue, finding)

    def _open(self, facts: NodeDiagnostics, queue: Queue, finding: Finding) -> None:
        request, deadline = self._session.request, self.background.deadline
        here, attempt = facts.machine.is_this_host, self._attempt(facts.trial, queue)
        may_send = not here and self._inspections_left > 0
        send_job = may_send and workers.may_run_a_job(finding, attempt.exit_code)
        self._inspections_left -= send_job
        peer = endpoint(queue.ad.my_address) if finding.symptom == "network-blocked" else None

        def read(session: Session) -> None:
            facts.read_settings(session, deadline)
            questions = facts.questions(attempt.user.partition("@")[0], peer)
            if here:  # its logs have been read already
                questions, patience = questions._replace(logs={}), deadline.within(LOCAL_SECONDS)
                facts.inspected = InspectionResult(inspect_here(questions, request.account, patience))
            elif request.config.investigation.fetch_logs:
                facts.fetch_logs(session, deadline)
            if send_job and facts.settings:
                facts.inspected = inspect_node(
                    facts.trial, questions, session, self._batch, self._home, deadline
                )
                if facts.inspected.inspection:
                    facts.take_logs(facts.inspected.inspection.logs.get, session)

        self._nodes[facts.machine.name] = facts
        self._reading[facts.machine.name] = self.background.start(read)

    def _cause(self, trial: Trial, queue: Queue, alike: dict[tuple[str, str], set[str]]) -> Optional[Cause]:
        finding = trial.cause
        cause = self._shadow_cause(trial, queue) or self._watcher.cause(trial, queue)
        if cause or not finding or finding.cause or not trial.started:
            return cause
        case = self._case(trial, queue, finding, alike.get((queue.name, finding.symptom), set()))
        return workers.explain(case, self._session.catalogue) or cases.never_reached_a_worker(
            trial, self._batch.trials, case, queue.name
        )

    def _shadow_cause(self, trial: Trial, queue: Queue) -> Optional[Cause]:
        """A shadow that dies at once leaves no event, and looks like a worker that does not start jobs."""
        if not (trial.cause and trial.started and queue.local):
            return None
        if trial.sandbox not in self._shadow_causes:
            self._shadow_causes[trial.sandbox] = None
            with suppress(OSError, OutOfTime):
                self._shadow_causes[trial.sandbox] = self._read_shadows_end(trial, queue)
        return self._shadow_causes[trial.sandbox]

    def _read_shadows_end(self, trial: Trial, queue: Queue) -> Optional[Cause]:
        log, source = self._gatherer.access_point_log("SCHEDD_LOG"), self._session.local["SCHEDD_LOG"]
        code, lines = daemon_logs.shadow_exit(log, trial.result.job) or (0, {})
        spoke = trial.stage or any(item.kind in ("ShadowLog", "event") for item in trial.result.evidence)
        if not exits.shadow_died_silently(code) and (code != exits.EXCEPTION or spoke):
            return None
        said = [Evidence(text=text, source=source, line=n, kind="SchedLog") for n, text in lines.items()]
        return access_points.why_shadow_died(queue.ad.machine or queue.name, code, said, self._shadows_files)

    @cached_property
    def _shadows_files(self) -> Inspection:
        session, deadline = self._session, self._deadline.within(LOCAL_SECONDS)
        names = ["SHADOW", "SHADOW_LOG", "LOCK"]
        paths = session.bindings.local("local_settings", dict[str, str], deadline, names=names)
        questions = Questions({"LOG": session.local["LOG"]}, {}, files=paths, program=paths["SHADOW"])
        return inspect_here(questions, session.request.account, deadline)

    def _case(self, trial: Trial, queue: Queue, finding: Finding, alike: set[str]) -> Case:
        survey, config = self._session.survey, self._session.request.config
        node, attempt = trial.result.node or "", self._attempt(trial, queue)
        machine, facts = survey.machines.get(node), self._nodes.get(node)
        account, _, domain = attempt.user.partition("@")
        shared = bool(machine and domain and machine.ad.uid_domain.lower() == domain.lower())
        users_run = cases.users_run_on(alike, survey)
        accounts = {each.inspected.clears_account for each in self._nodes.values()} - {None}
        return Case(
            finding,
            node,
            access_point=queue.ad.machine or queue.name,
            account=account,
            exit_code=attempt.exit_code,
            executed=attempt.executed,
            stage=trial.stage,
            needed_bytes=size_of(config.canaries, *trial.canary.inputs, *trial.canary.outputs),
            as_owner=shared and cases.asks_to_run_as_owner(trial.canary, config),
            settings=facts.settings if facts else {},
            inspection=facts.inspected.inspection if facts else None,
            inspection_failure=facts.inspected.failure if facts else (),
            logs=facts.logs if facts and facts.trial.result.symptom == finding.symptom else (),
            everywhere=len(alike) > 1 or users_run,
            users_run=users_run,
            account_elsewhere=True in accounts if accounts else None,
        )

    def _restate(self, trial: Trial, cause: Cause) -> None:
        result, slot = trial.result, self._gatherer.attempts.get(trial.sandbox, FailedAttempt()).slot
        catalogue = self._session.catalogue.at(schedd=result.schedd, job_left=True)
        if trial.cause:
            trial.cause = restated(trial.cause, cause, catalogue, slot=slot)
            result.symptom, result.reason = cause.symptom, cause.summary
            result.evidence = cases.with_cause(result.evidence, trial.cause)
        elif not trial.done:
            waiting_on = catalogue.finding(
                cause.symptom, "", severity="WARNING", nodes=[waits.watched_node(trial)]
            )
            trial.waiting_on = restated(waiting_on, cause, catalogue)
            result.reason = cause.summary

    def _note_logs(self, trial: Trial) -> None:
        result, facts = trial.result, self._nodes.get(trial.result.node or "")
        if not (trial.cause and facts and (facts.logs or facts.no_logs)):
            return
        what = logs_of(facts.machine.name)
        result.unread = [each for each in result.unread if each.what != what]
        result.unread += [] if facts.logs else [Unread(what, facts.no_logs)]
        if trial is facts.trial:
            result.evidence = [*result.evidence, *facts.logs[:MAX_EVIDENCE]]
