"""One run's work with canaries, from sweeping up after killed runs to its own clean-up."""

import secrets
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Optional

from msgspec import structs

from probe.bindings.client import ASK_SECONDS, Bindings, CondorError
from probe.bindings.daemons import Queue
from probe.bindings.expressions import NOT_CANARY, all_of
from probe.canaries.judging.attribution import attribute, weighed_together
from probe.canaries.planning import library
from probe.canaries.planning.plan import Extra, add_extras, plan
from probe.canaries.running.cleanup import clear_batch, sweep_orphans
from probe.canaries.running.runner import Runner
from probe.canaries.running.workspace import Workspace
from probe.collect.daemon_logs import log_size
from probe.config.canary import CONTROL, Canary
from probe.deadline import Deadline, OutOfTime
from probe.model import Finding
from probe.pool.session import Session
from probe.state.batch import Batch
from probe.state.model import State, Verdict
from probe.wording import count, span

MAX_SUSPECTS = 8
EXPIRY_MARGIN_SECONDS = 5.0
# How long past the age limit a batch can still be collected, or a verdict stand: enough for a daily cron job.
MEMORY_SECONDS = 25 * 3600.0


class Campaign:
    def __init__(self, session: Session, state: State, workspace: Workspace) -> None:
        self.notes: list[str] = []
        self.details: list[str] = []  # routine notes
        self._suspects: list[Extra] = []
        self._session = session
        self._request = session.request
        self._state = state
        self._workspace = workspace
        self._batch: Optional[Batch] = None

    @property
    def carries_over(self) -> bool:
        batch = self._batch
        return bool(batch and not batch.done and time.time() < batch.created + self._request.carry_over)

    def run(self, canaries: list[Canary], deadline: Deadline, extras: Sequence[Extra] = ()) -> None:
        """`extras` join a new batch, but not one that an earlier run left."""
        session = self._session
        self._batch = self._resume()
        reachable = session.in_parallel(
            session.queues, lambda queue, bindings: self._sweep(queue, bindings, deadline)
        )
        session.queues = [queue for queue, answers in zip(session.queues, reachable) if answers]
        if session.queues:
            self._batch = self._batch or self._new_batch(canaries, deadline, extras)
            self._drive(self._batch, deadline)

    def add_nodes(self, names: Iterable[str]) -> None:
        """Have `run_added` send a control canary to these nodes. Any thread may call it."""
        self._suspects += [Extra(CONTROL, name) for name in names]

    def run_added(self, deadline: Deadline) -> None:
        batch = self._batch
        if batch and batch.done and self._suspects:
            add_extras(batch, self._session, self._suspects[:MAX_SUSPECTS], self._workspace.root, deadline)
            self._drive(batch, deadline)

    def _drive(self, batch: Batch, deadline: Deadline) -> None:
        runner = Runner(self._session, batch, self._workspace, deadline)
        try:
            runner.run()
        finally:
            self._state.owners = sorted({*self._state.owners, *runner.owners})

    def verdict(self) -> tuple[Optional[Verdict], bool]:
        """The canaries' verdict, and whether it is from an earlier batch that stands for now."""
        if not self._batch:
            return None, False
        verdict = self._judge_batch(self._batch)
        if not self.carries_over:
            self._state.verdict = verdict if self._request.carry_over else None
            return verdict, False
        waiting = sum(not trial.done for trial in self._batch.trials)
        self.notes.append(
            f"{count(waiting, 'canary', 'canaries')} queued for {span(time.time() - self._batch.created)} "
            "will be collected by the next run"
        )
        for finding in verdict.findings:
            if finding.severity == "WARNING" and not self._has_failed(
                finding
            ):  # a wait is expected until the limit
                finding.severity = "INFO"
        earlier = self._state.verdict
        if not earlier or abs(time.time() - earlier.time) > self._request.carry_over + MEMORY_SECONDS:
            return verdict, False
        if any(finding.severity == "CRITICAL" for finding in verdict.findings):
            return verdict, False
        known = {finding.symptom for finding in earlier.findings}
        news = [finding for finding in verdict.findings if finding.symptom not in known]
        return structs.replace(earlier, findings=[*earlier.findings, *news]), True

    def finish(self, deadline: Deadline, *, keep: bool) -> None:
        """Leave the batch to the next run, or remove its jobs and files."""
        # Only now that their jobs have left: a running one that loses its files holds its slot until the
        # lease ends, and HTCondor remakes a folder to log a removal.
        self._workspace.discard_orphans()
        batch = self._batch
        if batch is None:
            return
        if keep:
            self._workspace.release(batch.id, keep_until=batch.expires + MEMORY_SECONDS)
            return
        try:
            if any(trial.sandbox for trial in batch.trials):
                self._session.in_parallel(
                    self._session.queues, lambda q, b: self._clear(q.through(b), batch, deadline)
                )
        finally:
            self._workspace.release(batch.id)

    def remember(self) -> None:
        self._state.batch = self._batch if self.carries_over else None

    def _resume(self) -> Optional[Batch]:
        batch = self._state.batch
        if batch and time.time() < batch.expires + MEMORY_SECONDS:
            with suppress(OSError):  # its files are gone, so the sweep will take its jobs
                self._workspace.claim(batch.id, existing=True)
                self._session.progress(
                    f"collecting the canaries submitted {span(time.time() - batch.created)} ago"
                )
                return batch
        return None

    def _owners(self) -> list[str]:
        return sorted({self._request.account.name, *self._state.owners})

    def _sweep(self, queue: Queue, bindings: Bindings, deadline: Deadline) -> bool:
        if len(self._session.queues) > 1:  # a hung schedd must leave time for the others
            deadline = deadline.within(max(ASK_SECONDS, deadline.remaining / 4))
        try:
            if swept := sweep_orphans(queue.through(bindings), self._workspace, self._owners(), deadline):
                self.notes.append(
                    f"removed {count(swept, 'canary', 'canaries')} that a killed run left in {queue.name}"
                )
        except CondorError as error:
            self._session.outage("schedd", queue.name, error)
            return False
        return True

    def _clear(self, queue: Queue, batch: Batch, deadline: Deadline) -> None:
        try:
            clear_batch(queue, batch, self._owners(), deadline)
        except (CondorError, OutOfTime):
            if not all(trial.result.outcome in ("passed", "skipped") for trial in batch.trials):
                self.notes.append(
                    f"canaries may remain in {queue.name}; they expire, and the next run sweeps them"
                )

    def _new_batch(self, canaries: list[Canary], deadline: Deadline, extras: Sequence[Extra]) -> Batch:
        def queue_has(constraint: str) -> bool:
            with suppress(CondorError):
                return any(
                    queue.jobs(all_of(constraint, NOT_CANARY), deadline, 1) for queue in self._session.queues
                )
            return False

        now = time.time()
        expires = now + self._request.carry_over + self._request.timeout + EXPIRY_MARGIN_SECONDS
        batch = Batch(id=secrets.token_hex(8), created=now, expires=expires)
        anywhere = {extra.canary for extra in extras if not extra.node}
        chosen, batch.details = library.choose(canaries, self._session, queue_has, anywhere)
        paths = (self._session.local[knob] for knob in ("SHADOW_LOG", "SCHEDD_LOG"))
        batch.log_offsets = {path: log_size(path) for path in paths}
        plan(batch, self._session, chosen, self._state.visits, self._workspace.root, deadline)
        add_extras(
            batch, self._session, [each for each in extras if each.node], self._workspace.root, deadline
        )
        self._workspace.claim(batch.id)
        return batch

    def _judge_batch(self, batch: Batch) -> Verdict:
        catalogue = self._session.catalogue
        findings = attribute(batch.trials, catalogue)
        trials = weighed_together(batch.trials, catalogue)
        results = [trial.result for trial in trials]
        judged = [t.result for t in trials if t.started and t.result.outcome in ("passed", "failed")]
        swept = [trial for trial in trials if not trial.extra]
        tested = {t.result.target for t in swept if t.started and t.result.outcome in ("passed", "failed")}
        spared = {t.result.target for t in swept} - {
            t.result.target for t in swept if t.result.outcome != "skipped"
        }
        # The plan's count includes targets past those that it lists as skipped.
        skipped = max(batch.coverage.skipped, len(spared))
        coverage = structs.replace(batch.coverage, tested=len(tested), skipped=skipped)
        closed = batch.coverage.skipped == coverage.targets or any(t.setback == "interrupted" for t in swept)
        if results and closed and all(result.outcome == "skipped" for result in results):
            findings.append(
                catalogue.finding("pool-busy", f"no canary can run, as {results[0].reason}", scope="pool")
            )
        ends = [(result.submitted or 0) + (result.turnaround or 0) for result in judged]
        when = (
            max(ends) if ends and len(judged) == sum(r.outcome != "skipped" for r in results) else time.time()
        )
        order = {canary.name: n for n, canary in enumerate(library.all_canaries(self._request.config))}
        results.sort(key=lambda result: (result.schedd, result.target, order.get(result.name, 0)))
        return Verdict(
            time=when,
            canaries=results,
            findings=findings,
            coverage=coverage,
            notes=batch.notes,
            details=batch.details,
        )

    def _has_failed(self, finding: Finding) -> bool:
        assert self._batch
        causes = ((trial.earlier or trial).result.symptom for trial in self._batch.trials)
        return finding.symptom in causes
