"""Look into failures beside the run, and give the trials their causes when it ends."""

import time
from collections.abc import Iterator
from concurrent.futures import Future
from typing import Optional

from probe.bindings.daemons import Queue
from probe.canaries.judging import cases
from probe.canaries.running.dossier import Dossier
from probe.canaries.running.gatherer import MAX_EVIDENCE, FailedAttempt, logs_of
from probe.canaries.running.inspector import Inspector, Visit
from probe.canaries.running.judge import Judge
from probe.canaries.running.silences import Silences
from probe.canaries.running.workspace import Workspace
from probe.collect.background import Background
from probe.collect.inspection import inspect_here
from probe.collect.reaching import endpoint
from probe.deadline import Deadline
from probe.investigation import workers
from probe.investigation.cause import Cause, kind_of, restated
from probe.investigation.workers import Case
from probe.model import Finding, Unread
from probe.pool.session import Session
from probe.state.batch import Batch, Trial

MAX_NODES = 8
STEP_SECONDS = 0.25
LOCAL_SECONDS = 8.0


class Investigator:
    def __init__(
        self, session: Session, batch: Batch, workspace: Workspace, judge: Judge, deadline: Deadline
    ) -> None:
        self._session = session
        self._batch = batch
        self._home = workspace.home
        self._attempts = judge.gatherer.attempts
        self._background = Background(session, deadline)
        self._silences = Silences(session, judge, self._background)
        self._queues = {queue.name: queue for queue in session.queues if not queue.element}
        self._old = {t.sandbox for trial in batch.trials for t in (trial, trial.earlier) if t and t.done}
        self._dossiers: dict[str, Dossier] = {}  # by node, like the next
        self._reading: dict[str, Future[None]] = {}
        self._visits_left = session.request.config.investigation.inspect_nodes
        self._next_step = 0.0

    def step(self) -> None:
        """Start on what is new. It waits for nothing."""
        if time.monotonic() >= self._next_step:
            self._next_step = time.monotonic() + STEP_SECONDS
            self._open_dossiers()
            for trial, queue in self._trials():
                if not trial.done:
                    self._silences.follow(trial, queue)

    def finish(self) -> None:
        """Wait for what is being read about nodes that still fail, and name the causes."""
        self._open_dossiers()
        failing = {trial.result.node for trial in self._batch.trials if trial.result.outcome == "failed"}
        self._background.stop([work for node, work in self._reading.items() if node in failing])
        alike = cases.failing_alike(self._batch.trials)
        causes = [(trial, self._cause(trial, queue, alike)) for trial, queue in self._trials()]
        for trial, cause in causes:
            self._note_logs(trial)
            if cause:
                self._restate(trial, cause)

    def _trials(self) -> Iterator[tuple[Trial, Queue]]:
        """With their earlier tries, and without those that an earlier run judged."""
        for latest in self._batch.trials:
            for trial in filter(None, (latest.earlier, latest)):
                if trial.sandbox not in self._old and (queue := self._queues.get(trial.result.schedd)):
                    yield trial, queue

    def _attempt(self, trial: Trial, queue: Queue) -> FailedAttempt:
        attempt = self._attempts.get(trial.sandbox, FailedAttempt(executed=True))
        domain = self._session.local["UID_DOMAIN"] if queue.local else ""
        return attempt._replace(user=attempt.user or f"{self._session.request.account.name}@{domain}")

    def _open_dossiers(self) -> None:
        for trial, queue in self._trials():
            machine = self._session.survey.machines.get(trial.result.node or "")
            if not machine or machine.name in self._dossiers or len(self._dossiers) >= MAX_NODES:
                continue
            if (
                trial.cause
                and trial.started
                and workers.may_be_the_hosts(trial.cause, self._session.catalogue)
            ):
                self._open(Dossier(machine, trial, self._attempt(trial, queue).slot), queue, trial.cause)

    def _open(self, dossier: Dossier, queue: Queue, finding: Finding) -> None:
        request, deadline = self._session.request, self._background.deadline
        here, attempt = dossier.machine.is_this_host, self._attempt(dossier.trial, queue)
        visit = not here and self._visits_left > 0 and workers.may_run_a_job(finding, attempt.exit_code)
        self._visits_left -= visit
        peer = endpoint(queue.ad.my_address) if finding.symptom == "network-blocked" else None

        def read(session: Session) -> None:
            dossier.read_settings(session, deadline)
            questions = dossier.questions(attempt.user.partition("@")[0], peer)
            if here:  # its logs have been read already
                found = inspect_here(
                    questions._replace(logs={}), request.account, deadline.within(LOCAL_SECONDS)
                )
                dossier.visit = Visit(found)
            elif request.config.investigation.fetch_logs:
                dossier.fetch_logs(session, deadline)
            if visit and dossier.settings:
                inspector = Inspector(session, queue.through(session.bindings), self._batch, self._home)
                dossier.visit = inspector.visit(dossier.trial, questions, deadline)
                if dossier.visit.inspection:
                    dossier.take_logs(dossier.visit.inspection.logs.get, session)

        self._dossiers[dossier.machine.name] = dossier
        self._reading[dossier.machine.name] = self._background.start(read)

    def _cause(self, trial: Trial, queue: Queue, alike: dict[tuple[str, str], set[str]]) -> Optional[Cause]:
        finding = trial.cause or trial.waiting_on
        if not finding or kind_of(finding):
            return None
        cause = self._silences.cause(trial, queue, finding)
        if cause or not (trial.cause and trial.started):
            return cause
        case = self._case(trial, queue, finding, alike.get((queue.name, finding.symptom), set()))
        return workers.explain(case, self._session.catalogue)

    def _case(self, trial: Trial, queue: Queue, finding: Finding, alike: set[str]) -> Case:
        survey, config = self._session.survey, self._session.request.config
        node, attempt = trial.result.node or "", self._attempt(trial, queue)
        machine, dossier = survey.machines.get(node), self._dossiers.get(node)
        account, _, domain = attempt.user.partition("@")
        shared = bool(machine and domain and machine.ad.uid_domain.lower() == domain.lower())
        users_run = cases.users_run_on(alike, survey)
        accounts = {each.visit.clears_account for each in self._dossiers.values()} - {None}
        return Case(
            finding,
            node,
            access_point=queue.ad.machine or queue.name,
            account=account,
            exit_code=attempt.exit_code,
            executed=attempt.executed,
            needed_bytes=cases.bytes_needed(trial.canary, config.canaries),
            as_owner=shared and cases.asks_to_run_as_owner(trial.canary, config),
            settings=dossier.settings if dossier else {},
            inspection=dossier.visit.inspection if dossier else None,
            inspection_failure=dossier.visit.failure if dossier else (),
            logs=dossier.logs if dossier and dossier.trial.result.symptom == finding.symptom else (),
            everywhere=len(alike) > 1 or users_run,
            users_run=users_run,
            account_elsewhere=True in accounts if accounts else None,
        )

    def _restate(self, trial: Trial, cause: Cause) -> None:
        result, slot = trial.result, self._attempts.get(trial.sandbox, FailedAttempt()).slot
        catalogue = self._session.catalogue.at(schedd=result.schedd, job_left=True)
        if trial.cause:
            trial.cause = restated(trial.cause, cause, catalogue, slot=slot)
            result.symptom, result.reason = cause.symptom, cause.summary
            result.evidence = cases.with_cause(result.evidence, trial.cause)
        elif trial.waiting_on:
            trial.waiting_on = restated(trial.waiting_on, cause, catalogue)

    def _note_logs(self, trial: Trial) -> None:
        result, dossier = trial.result, self._dossiers.get(trial.result.node or "")
        if not (trial.cause and dossier and (dossier.logs or dossier.no_logs)):
            return
        what = logs_of(dossier.machine.name)
        result.unread = [each for each in result.unread if each.what != what]
        result.unread += [] if dossier.logs else [Unread(what, dossier.no_logs)]
        if trial is dossier.trial:
            result.evidence = [*result.evidence, *dossier.logs[:MAX_EVIDENCE]]
