"""Look into failures and silences beside the run, and give the trials their causes when it ends."""

import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Callable, Optional

from probe.bindings.client import CondorError
from probe.bindings.daemons import Queue
from probe.canaries.judging import cases, waits
from probe.canaries.running.dossier import Dossier
from probe.canaries.running.gatherer import MAX_EVIDENCE, FailedAttempt, logs_of
from probe.canaries.running.inspector import Inspector, Visit
from probe.canaries.running.judge import Judge
from probe.canaries.running.workspace import Workspace
from probe.collect.inspection import inspect_here
from probe.collect.reaching import Silence, endpoint
from probe.collect.watching import WATCH_SECONDS, watch_startd
from probe.deadline import Deadline, OutOfTime
from probe.investigation import exits, network, workers
from probe.investigation.cause import Cause, restated
from probe.investigation.workers import Case
from probe.model import Finding, Unread
from probe.pool.session import Session
from probe.pool.survey import Machine
from probe.state.batch import Batch, Trial

MAX_NODES = 8  # of each kind: those that fail, and those that may be silent
THREADS = 4  # likewise
STEP_SECONDS = 0.25
_UNREACHABLE = "daemon-unreachable"


class Investigator:
    def __init__(
        self, session: Session, batch: Batch, workspace: Workspace, judge: Judge, deadline: Deadline
    ) -> None:
        self._session = session
        self._batch = batch
        self._home = workspace.home
        self._judge = judge
        self._deadline = deadline.within(deadline.remaining)
        self._settings = session.request.config.investigation
        self._queues = {queue.name: queue for queue in session.queues if not queue.element}
        self._interval = network.update_interval(session.local.get("UPDATE_INTERVAL", ""))
        self._readers, self._watchers = ThreadPoolExecutor(THREADS), ThreadPoolExecutor(THREADS)
        self._old = {trial.sandbox for trial in self._trials() if trial.done}  # from an earlier run
        self._dossiers: dict[str, tuple[Dossier, Future[None]]] = {}  # by node, like the next two
        self._watches: dict[str, tuple[float, Future[None]]] = {}
        self._silences: dict[str, Optional[Silence]] = {}
        self._visits = 0
        self._next_step = 0.0

    def step(self) -> None:
        """Start on what is new. It waits for nothing."""
        if time.monotonic() >= self._next_step:
            self._next_step = time.monotonic() + STEP_SECONDS
            self._open_dossiers()
            for trial in self._batch.trials:
                if not trial.done and (machine := self._may_be_silent(trial)):
                    self._watch(machine)
                    self._fail_if_lost(trial, machine)

    def finish(self) -> None:
        """Wait for what is still being read about nodes that still fail, and name the causes."""
        self._open_dossiers()
        failing = {trial.result.node for trial in self._batch.trials if trial.result.outcome == "failed"}
        wanted = [work for node, (_, work) in self._dossiers.items() if node in failing]
        while self._deadline.remaining > 0.3 and wait(wanted, 0.1).not_done:
            pass
        self._deadline.shorten(0)
        for threads in (self._readers, self._watchers):
            threads.shutdown(wait=False, cancel_futures=True)
        works = [
            work for _, work in (*self._dossiers.values(), *self._watches.values()) if not work.cancelled()
        ]
        for work in wait(works, 0.3).done:
            work.result()
        trials = [trial for trial in self._trials() if trial.sandbox not in self._old]
        alike = cases.failing_alike(self._batch.trials)
        for trial, cause in [(trial, self._cause(trial, alike)) for trial in trials]:
            self._conclude(trial, cause)

    def _trials(self) -> Iterator[Trial]:
        return (each for trial in self._batch.trials for each in (trial.earlier, trial) if each)

    def _attempt(self, trial: Trial) -> FailedAttempt:
        return self._judge.gatherer.attempts.get(trial.sandbox, FailedAttempt(executed=True))

    def _in_background(self, threads: ThreadPoolExecutor, work: Callable[[Session], None]) -> "Future[None]":
        def run() -> None:
            with self._session.bindings.another() as bindings, suppress(CondorError, OutOfTime, OSError):
                work(self._session.through(bindings))

        return threads.submit(run)

    # Nodes on which a canary failed

    def _open_dossiers(self) -> None:
        for trial in self._trials():
            node, cause = trial.result.node or "", trial.cause
            if node in self._dossiers or len(self._dossiers) >= MAX_NODES or trial.sandbox in self._old:
                continue
            if cause and trial.started and workers.may_be_the_hosts(cause, self._session.catalogue):
                machine, queue = (
                    self._session.survey.machines.get(node),
                    self._queues.get(trial.result.schedd),
                )
                if machine and queue:
                    self._open(Dossier(machine, trial, self._attempt(trial).slot), queue, cause)

    def _open(self, dossier: Dossier, queue: Queue, cause: Finding) -> None:
        here, status = dossier.machine.is_this_host, self._attempt(dossier.trial).starter_status
        no_starter = status is not None and exits.exit_code(status) in (
            exits.NOT_EXECUTABLE,
            exits.NOT_LOADED,
        )
        visit = not here and not no_starter and self._visits < self._settings.inspect_nodes
        self._visits += visit
        account = self._session.request.account
        peer = endpoint(queue.ad.my_address) if cause.symptom == "network-blocked" else None

        def read(session: Session) -> None:
            dossier.read_settings(session, self._deadline)
            # A remote schedd may know the probe by another name.
            questions = dossier.questions(
                self._attempt(dossier.trial).user.partition("@")[0] or account.name, peer
            )
            if here:
                dossier.visit = Visit(
                    inspect_here(questions._replace(logs={}), account, self._deadline.within(8))
                )
            elif self._settings.fetch_logs:
                dossier.fetch_logs(session, self._deadline)
            if visit and dossier.settings:
                inspector = Inspector(session, queue.through(session.bindings), self._batch, self._home)
                dossier.visit = inspector.visit(dossier.trial, questions, self._deadline)
                if dossier.visit.inspection:
                    dossier.take_logs(dossier.visit.inspection.logs.get, session)

        self._dossiers[dossier.machine.name] = dossier, self._in_background(self._readers, read)

    def _case(self, trial: Trial, finding: Finding, alike: set[str]) -> Case:
        result, attempt, survey = trial.result, self._attempt(trial), self._session.survey
        node, queue = result.node or "", self._queues.get(result.schedd)
        machine = survey.machines.get(node)
        dossier = self._dossiers[node][0] if node in self._dossiers else None
        visits = (each.visit.inspection for each, _ in self._dossiers.values())
        users_run = cases.users_run_on(alike, survey)
        domain = attempt.user.partition("@")[2] or (
            self._session.local.get("UID_DOMAIN") if queue and queue.local else ""
        )
        same = dossier and dossier.trial.result.symptom == finding.symptom
        return Case(
            finding,
            node,
            access_point=(queue.ad.machine if queue else "") or result.schedd,
            account=attempt.user.partition("@")[0] or self._session.request.account.name,
            exit_code=None if attempt.starter_status is None else exits.exit_code(attempt.starter_status),
            executed=attempt.executed,
            needed_bytes=cases.bytes_needed(trial.canary, self._session.request.config.canaries),
            as_owner=bool(machine and domain and machine.ad.uid_domain.lower() == domain.lower()),
            settings=dossier.settings if dossier else {},
            inspection=dossier.visit.inspection if dossier else None,
            inspection_failure=dossier.visit.failure if dossier else (),
            logs=dossier.logs if dossier and same else (),
            everywhere=len(alike) > 1 or users_run,
            users_run=users_run,
            account_missing_elsewhere=any(each and each.has_account is False for each in visits),
        )

    # Nodes that have fallen silent

    def _may_be_silent(self, trial: Trial) -> Optional[Machine]:
        waiting_on, stall = trial.waiting_on, waits.stall(trial, time.time())
        nodes = waiting_on.nodes if waiting_on and waiting_on.symptom == _UNREACHABLE else []
        nodes = nodes or (stall.nodes if stall else [])
        return self._session.survey.machines.get(nodes[0]) if nodes else None

    def _watch(self, machine: Machine) -> None:
        def watch(session: Session) -> None:
            for silence in watch_startd(session, machine, self._deadline):
                self._silences[machine.name] = silence

        began, work = self._watches.get(machine.name, (0.0, None))
        again = work and work.done() and time.monotonic() - began > WATCH_SECONDS
        if again or (not work and len(self._watches) < MAX_NODES):
            self._watches[machine.name] = time.monotonic(), self._in_background(self._watchers, watch)

    def _why_silent(self, trial: Trial, node: str) -> Optional[Cause]:
        silence, queue = self._silences.get(node), self._queues.get(trial.result.schedd)
        # The probe's own path to a worker is the access point's only if it runs there.
        if not silence or not queue or not (queue.local or network.is_overdue(silence, self._interval)):
            return None
        return network.why_silent(
            silence, "startd", node, self._session.local["FULL_HOSTNAME"], self._interval
        )

    def _fail_if_lost(self, trial: Trial, machine: Machine) -> None:
        """A shadow can take minutes to notice that its worker is gone."""
        silence = self._silences.get(machine.name)
        if not (trial.started and silence and silence.seconds >= WATCH_SECONDS and silence.knock != "open"):
            return
        queue = self._queues.get(trial.result.schedd)
        if (
            queue
            and self._why_silent(trial, machine.name)
            and not self._judge.excused(trial, queue, machine.name)
        ):
            self._judge.fail_with(trial, _UNREACHABLE, waits.pending_reason(trial, time.time()), "event log")

    # Both

    def _cause(self, trial: Trial, alike: dict[tuple[str, str], set[str]]) -> Optional[Cause]:
        if not (finding := trial.cause or trial.waiting_on):
            return None
        silent = finding.symptom in (_UNREACHABLE, "shadow-connection-lost") or (
            trial.started and not trial.done
        )
        if silent and finding.nodes and (cause := self._why_silent(trial, finding.nodes[0])):
            return cause
        if not (trial.cause and trial.started):
            return None
        case = self._case(trial, finding, alike.get((trial.result.schedd, finding.symptom), set()))
        return workers.explain(case, self._session.catalogue)

    def _conclude(self, trial: Trial, cause: Optional[Cause]) -> None:
        result, finding = trial.result, trial.cause or trial.waiting_on
        if result.node in self._dossiers and trial.cause:
            self._note_logs(trial, self._dossiers[result.node][0])
        if not cause or not finding:
            return
        catalogue, slot = (
            self._session.catalogue.at(schedd=result.schedd, job_left=True),
            self._attempt(trial).slot,
        )
        finding = restated(finding, cause, catalogue, slot=slot, startd=slot.partition("@")[2])
        if trial.cause:
            trial.cause, result.symptom, result.reason = finding, finding.symptom, finding.summary
            result.evidence = cases.with_cause(result.evidence, finding)
        else:
            trial.waiting_on = finding

    def _note_logs(self, trial: Trial, dossier: Dossier) -> None:
        result, what = trial.result, logs_of(dossier.machine.name)
        if trial is dossier.trial:
            result.evidence = [*result.evidence, *dossier.logs[:MAX_EVIDENCE]]
        if dossier.logs or dossier.no_logs:
            result.unread = [each for each in result.unread if each.what != what]
            result.unread += [] if dossier.logs else [Unread(what, dossier.no_logs)]
