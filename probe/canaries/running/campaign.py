"""One run's work with canaries, from sweeping up after killed runs to its own clean-up."""

import secrets
import time
from collections.abc import Collection
from contextlib import suppress
from typing import Callable, Optional

from msgspec import structs

from probe.bindings.client import ASK_SECONDS, Bindings, CondorError
from probe.bindings.daemons import Queue
from probe.canaries.judging.attribution import weighed_together
from probe.canaries.judging.summary import verdict_of
from probe.canaries.planning import coverage, library
from probe.canaries.planning.plan import Extra, add_extras, plan
from probe.canaries.running.cleanup import clear_batch, sweep_orphans
from probe.canaries.running.follow_up import MIN_SECONDS_LEFT
from probe.canaries.running.runner import Runner
from probe.canaries.running.workspace import Workspace
from probe.collect.daemon_logs import log_size
from probe.config.canary import Canary
from probe.deadline import Deadline, OutOfTime
from probe.pool.session import Session
from probe.state.batch import Batch, Trial
from probe.state.model import State, Verdict
from probe.wording import count, span

EXPIRY_MARGIN_SECONDS = 5.0
# How long past the age limit a batch can still be collected: enough for a daily cron job.
MEMORY_SECONDS = 25 * 3600.0


class Campaign:
    def __init__(self, session: Session, state: State, workspace: Workspace) -> None:
        self.notes: list[str] = []
        self.details: list[str] = []  # routine notes
        self.chosen: list[str] = []  # the canaries of this run's set
        self.suspects: Callable[[], list[str]] = list  # the audit names them while the canaries run
        self._followed_up: list[str] = []
        self._session = session
        self._request = session.request
        self._state = state
        self._workspace = workspace
        self._batch: Optional[Batch] = None

    @property
    def trials(self) -> list[Trial]:
        return weighed_together(self._batch.trials, self._session.catalogue) if self._batch else []

    @property
    def carries_over(self) -> bool:
        return bool(self._carried())

    @property
    def last_passed(self) -> Optional[float]:
        return self._state.verdict.time if self._state.verdict else None

    def run(
        self,
        canaries: list[Canary],
        deadline: Deadline,
        wanted: Collection[str] = (),
        extras: Callable[[list[str]], list[Extra]] = lambda _: [],
        broken: Collection[str] = (),
    ) -> None:
        """Collect what an earlier run left, and send whatever is not still waiting.

        Canaries that are `wanted` go even if the site seems not to use their feature. `extras` takes the
        names of the chosen canaries, and adds pinned ones. The others avoid the `broken` nodes.
        """
        session = self._session
        self._batch = self._resume()
        reachable = session.in_parallel(
            session.queues, lambda queue, bindings: self._sweep(queue, bindings, deadline)
        )
        session.queues = [queue for queue, answers in zip(session.queues, reachable) if answers]
        if all(queue.optional for queue in session.queues):
            session.queues = []
            return
        batch = self._batch = self._renewed(self._batch)
        runner = self._runner(batch, deadline)
        runner.collect()
        chosen, batch.details = library.choose(
            canaries, session, library.queue_scanner(session, deadline), wanted
        )
        self.chosen = [canary.name for canary in chosen]
        plan(batch, session, chosen, self._state.visits, self._workspace.root, deadline, broken)
        further = [e for e in extras(self.chosen) if e.canary in self.chosen or not e.only_if_chosen]
        add_extras(batch, session, further, self._workspace.root, deadline)
        self._drive(runner)

    def run_for_suspects(self, deadline: Deadline) -> None:
        """Send canaries to the nodes that the audit suspected only after the other canaries had ended."""
        due = self.suspects() != self._followed_up and deadline.remaining > MIN_SECONDS_LEFT
        if due and self._batch and self._session.queues:
            self._drive(self._runner(self._batch, deadline))

    def verdict(self) -> tuple[Optional[Verdict], bool]:
        """What this run's canaries have shown. The flag, which meant "from an earlier run", is False."""
        if not self._batch:
            return None, False
        carried = self._carried()
        for trial in carried:
            trial.result.carried_over = True
        config, catalogue = self._request.config, self._session.catalogue
        verdict = verdict_of(self._batch, config, catalogue, self._session.survey.silenced, time.time())
        for trial in carried:
            trial.result.carried_over = False
        if carried:
            oldest = min(trial.result.submitted or time.time() for trial in carried)
            waiting = f"{count(len(carried), 'canary', 'canaries')} queued for {span(time.time() - oldest)}"
            self.details.append(f"{waiting} will be collected by the next run")
        if passed := [result for result in verdict.canaries if result.outcome == "passed"]:
            latest = max(result.ended or 0 for result in passed)
            self._state.verdict = Verdict(time=latest, canaries=[], findings=[], coverage=verdict.coverage)
        elif self._state.verdict and self._state.verdict.canaries:  # an earlier release stored it whole
            ends = [each.ended or 0 for each in self._state.verdict.canaries if each.outcome == "passed"]
            self._state.verdict = structs.replace(self._state.verdict, time=max(ends)) if ends else None
        return verdict, False

    def finish(self, deadline: Deadline, *, keep: bool) -> None:
        """Leave the waiting canaries to the next run if they are to be kept, and remove the rest."""
        # Killed runs' folders go only after their jobs. A running job that loses its files holds its slot
        # until the lease ends, and HTCondor would recreate the folder to log the removal.
        self._workspace.discard_orphans()
        batch, kept = self._batch, self._carried() if keep else []
        if batch is None:
            return
        try:
            if any(trial.sandbox for trial in batch.trials):
                self._session.in_parallel(
                    self._session.queues, lambda q, b: self._clear(q.through(b), batch, kept, deadline)
                )
        finally:
            self._workspace.keep_only(batch.id, [trial.sandbox for trial in kept])
            self._workspace.release(batch.id, keep_until=batch.expires + MEMORY_SECONDS if kept else None)

    def remember(self) -> None:
        carried = self._carried()
        self._state.batch = structs.replace(self._batch, trials=carried) if self._batch and carried else None

    def _carried(self) -> list[Trial]:
        """The queued canaries that the next run may still collect."""
        oldest = time.time() - self._request.carry_over
        trials = self._batch.trials if self._batch and self._request.carry_over else []
        return [trial for trial in trials if trial.queued and (trial.result.submitted or 0) > oldest]

    def _runner(self, batch: Batch, deadline: Deadline) -> Runner:
        def add_suspects() -> None:
            if (nodes := self.suspects()) != self._followed_up:
                self._followed_up = nodes
                extras = coverage.for_suspects(nodes, self.chosen, self._request)
                add_extras(batch, self._session, extras, self._workspace.root, deadline)

        return Runner(self._session, batch, self._workspace, deadline, add_suspects)

    def _drive(self, runner: Runner) -> None:
        try:
            runner.run()
        finally:
            self._state.owners = sorted({*self._state.owners, *runner.owners})

    def _resume(self) -> Optional[Batch]:
        batch = self._state.batch
        if batch and time.time() < batch.expires + MEMORY_SECONDS:
            with suppress(OSError):  # its files are gone, so the sweep will take its jobs
                self._workspace.claim(batch.id, existing=True)
                self._session.progress(f"collecting {count(len(batch.trials), 'canary', 'canaries')}")
                for trial in batch.trials:
                    trial.expires = trial.expires or batch.expires
                return batch
        return None

    def _renewed(self, batch: Optional[Batch]) -> Batch:
        """The batch that this run's canaries join."""
        now = time.time()
        expires = now + self._request.carry_over + self._request.timeout + EXPIRY_MARGIN_SECONDS
        if batch:
            return structs.replace(batch, created=now, expires=expires, notes=[])
        batch = Batch(id=secrets.token_hex(8), created=now, expires=expires)
        paths = (self._session.local[knob] for knob in ("SHADOW_LOG", "SCHEDD_LOG"))
        batch.log_offsets = {path: log_size(path) for path in paths}
        self._workspace.claim(batch.id)
        return batch

    def _owners(self) -> list[str]:
        return sorted({self._request.account.name, *self._state.owners})

    def _sweep(self, queue: Queue, bindings: Bindings, deadline: Deadline) -> bool:
        if len(self._session.queues) > 1:  # a hung schedd must leave time for the others
            deadline = deadline.within(max(ASK_SECONDS, deadline.remaining / 4))
        try:
            if swept := sweep_orphans(
                queue.through(bindings), self._workspace, self._owners(), deadline, self._batch
            ):
                self.notes.append(
                    f"removed {count(swept, 'canary', 'canaries')} that a killed run left in {queue.name}"
                )
        except CondorError as error:
            if not queue.optional:  # the audit reports an optional schedd that is down
                self._session.outage("schedd", queue.name, error)
            return False
        return True

    def _clear(self, queue: Queue, batch: Batch, kept: list[Trial], deadline: Deadline) -> None:
        try:
            clear_batch(queue, batch, self._owners(), deadline, kept, self._session.timers)
        except (CondorError, OutOfTime):
            if not kept and not all(trial.result.outcome in ("passed", "skipped") for trial in batch.trials):
                self.notes.append(
                    f"canaries may remain in {queue.name}; they expire, and the next run sweeps them"
                )
