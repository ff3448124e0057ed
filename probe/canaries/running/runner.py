"""Drive a batch until every canary is judged or the time is up."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Optional

from probe.bindings.client import CondorError
from probe.bindings.daemons import Queue
from probe.bindings.expressions import all_of
from probe.bindings.records import IDLE, Job
from probe.canaries.judging.element import for_routing
from probe.canaries.running import follow_up
from probe.canaries.running.cleanup import of_batch, own_jobs
from probe.canaries.running.element import Routing
from probe.canaries.running.investigator import Investigator
from probe.canaries.running.judge import Judge
from probe.canaries.running.submission import Submitter
from probe.canaries.running.waiting import Inquiry
from probe.canaries.running.workspace import Workspace
from probe.catalogue.codes import SUBMITTED_ON_HOLD
from probe.deadline import Deadline, OutOfTime
from probe.pool.session import Session
from probe.state.batch import Batch, Trial
from probe.wording import count

TICK_SECONDS = 0.05
FIRST_INQUIRY_SECONDS = 5.0
SECOND_TRY_SECONDS = 75.0  # one negotiation cycle on stock timers, and a little more
HEARTBEAT_SECONDS = 15.0
SCHEDD_STALL_SECONDS = 10.0
AT_LIMIT_SECONDS = 2.0  # between tries at a queue that is full


class Runner:
    def __init__(self, session: Session, batch: Batch, workspace: Workspace, deadline: Deadline) -> None:
        self.owners: set[str] = set()  # what the schedds call this user
        self._session = session
        self._batch = batch
        self._deadline = deadline
        for trial in batch.trials:
            if trial.cause and not trial.done:  # a stored trial may have one field for both
                trial.cause, trial.waiting_on = None, trial.cause
        self._resumed = any(trial.cluster for trial in batch.trials)
        self._queues = {queue.name: queue for queue in session.queues}
        self._judge = Judge(session, batch, deadline)
        self._submitter = Submitter(session, batch, workspace, self._judge, deadline)
        self._inquiry = Inquiry(session, self._judge)
        self._routing = Routing(session, batch, self._judge, deadline)
        self._investigator = Investigator(session, batch, workspace, self._judge, deadline)
        self._trouble: dict[str, CondorError] = {}
        self._idle: dict[tuple[str, int], Job] = {}
        self._prepared: dict[str, dict[str, str]] = {}  # by sandbox, until it is submitted
        self._full_until: dict[str, float] = {}  # by schedd
        self._began = self._last_news = time.monotonic()
        self._last_poll = self._began - (60 if self._resumed else 0)
        self._next_inquiry = self._began + FIRST_INQUIRY_SECONDS

    def run(self) -> None:
        # The last seconds go to asking why canaries still wait.
        watching = self._deadline.early(min(3.0, self._deadline.remaining / 5))
        with suppress(OutOfTime):
            while self._open() and not watching.expired:
                self._step()
                if self._open():
                    watching.sleep(TICK_SECONDS)
            if self._open():
                self._poll()
                self._inquire(self._deadline)
        self._wrap_up()
        self._investigator.finish()

    def _open(self) -> list[Trial]:
        return [t for t in self._batch.trials if not t.done and t.result.schedd in self._queues]

    def _step(self) -> None:
        self._judge.gatherer.forget_logs()
        self._submit_waiting()
        for trial in self._open():
            if trial.queued:
                self._judge.follow_events(trial, self._queues[trial.result.schedd])
        if time.monotonic() - self._last_poll >= self._poll_interval():
            self._poll()
        if time.monotonic() >= self._next_inquiry:
            self._poll()
            self._inquire(self._deadline.within(10))
            pause = min(60.0, max(3.0, (time.monotonic() - self._began) / 2))
            self._next_inquiry = time.monotonic() + pause
        self._investigator.step()
        self._react()
        if time.monotonic() - self._last_news > HEARTBEAT_SECONDS and (left := self._open()):
            self._say(
                f"waiting for {count(len(left), 'canary', 'canaries')}: {self._inquiry.reason(left[0])}"
            )

    def _submit_waiting(self) -> None:
        trials = self._open()
        room = self._session.request.config.canaries.max_in_flight - sum(trial.queued for trial in trials)
        waiting = sorted((trial for trial in trials if trial.waiting), key=lambda trial: not trial.optional)
        prepared = [
            (trial, self._commands(trial)) for trial in waiting[: max(0, room)] if self._has_room(trial)
        ]
        for trial, commands in prepared:
            if commands and self._has_room(trial) and (queue := self._queues.get(trial.result.schedd)):
                self._submit(trial, commands, queue)
        if submitted := [trial for trial, _ in prepared if trial.cluster is not None]:
            self._release(submitted)
            self._say(f"submitted {count(len(submitted), 'canary', 'canaries')}")

    def _has_room(self, trial: Trial) -> bool:
        return time.monotonic() >= self._full_until.get(trial.result.schedd, 0)

    def _commands(self, trial: Trial) -> dict[str, str]:
        commands = self._prepared.get(trial.sandbox) or self._submitter.prepare(trial)
        self._prepared[trial.sandbox] = commands
        return {key: value for key, value in commands.items() if key != "hold" or self._batch.may_hold}

    def _submit(self, trial: Trial, commands: dict[str, str], queue: Queue) -> None:
        try:
            self._submitter.submit(trial, for_routing(commands) if queue.element else commands, queue)
        except CondorError as error:
            self._session.outage("schedd", queue.name, error)
            del self._queues[queue.name]
        if trial.waiting and trial.waiting_on:  # at a limit: the rest go in as places come free
            self._full_until[queue.name] = time.monotonic() + AT_LIMIT_SECONDS
            for other in self._open():
                if other.waiting and other.result.schedd == queue.name:
                    other.waiting_on = trial.waiting_on

    def _release(self, trials: list[Trial]) -> None:
        """Canaries go in on hold and are released together.

        They then share one negotiation cycle, which the first would otherwise start without the rest. And
        a schedd always asks for a cycle after a release, but not always after a submission.
        """
        for name, queue in self._queues.items():
            if own := [t for t in trials if t.result.schedd == name and t.sent_on_hold and not t.done]:
                constraint = all_of(own_jobs(self._batch, own), f"HoldReasonCode == {SUBMITTED_ON_HOLD}")
                with self._tolerating(queue):
                    queue.call("release", type(None), self._deadline, constraint=constraint)

    def _poll_interval(self) -> float:
        """Events cost the schedd nothing, so only spooled jobs need frequent looks at the queue."""
        quiet = time.monotonic() - self._last_news
        spooled = [trial.spooled for trial in self._batch.trials if trial.queued]
        shortest = 2.0
        if any(spooled):
            shortest = 0.1 if all(spooled) else 0.3  # with only those left, the run waits for this look
        return min(10.0, max(shortest, quiet / 10))

    def _poll(self) -> None:
        for name, queue in self._queues.items():
            trials = [trial for trial in self._open() if trial.queued and trial.result.schedd == name]
            if not trials:
                continue
            with self._tolerating(queue):
                jobs = {job.cluster_id: job for job in queue.jobs_once(of_batch(self._batch), self._deadline)}
                children = {job.dagman_job_id: job for job in jobs.values() if job.job_status == IDLE}
                for trial in trials:
                    self._take_ad(
                        trial, queue, jobs.get(trial.cluster or 0), children.get(trial.cluster or -1)
                    )
                self._trouble.pop(name, None)
                unreleased = {n for n, job in jobs.items() if job.hold_reason_code == SUBMITTED_ON_HOLD}
                self._release([trial for trial in trials if trial.cluster in unreleased])
        self._last_poll = time.monotonic()

    def _take_ad(self, trial: Trial, queue: Queue, job: Optional[Job], idle_child: Optional[Job]) -> None:
        """A canary that submits jobs of its own, as a DAG does, waits when one of those does."""
        key = (queue.name, trial.cluster or 0)
        self._idle.pop(key, None)
        if job:
            self.owners.add(job.owner)
            if idle_child or job.job_status == IDLE:
                self._idle[key] = idle_child or job
            else:
                trial.waiting_on = None
        (self._routing.follow if queue.element else self._judge.follow_ad)(trial, queue, job)

    @contextmanager
    def _tolerating(self, queue: Queue) -> Iterator[None]:
        """Canaries outlive a schedd's restart, so its trouble counts only if it lasts."""
        try:
            yield
        except CondorError as error:
            self._trouble[queue.name] = error
            queue.relocate(self._deadline)

    def _inquire(self, deadline: Deadline) -> None:
        for name, queue in self._queues.items():
            idle = [
                (trial, self._idle[name, trial.cluster or 0])
                for trial in self._open()
                if trial.result.schedd == name and (name, trial.cluster or 0) in self._idle
            ]
            if name in self._trouble:
                continue
            with suppress(CondorError, OutOfTime):
                if queue.element:
                    self._routing.examine(
                        queue, [t for t in self._open() if t.result.schedd == name], deadline
                    )
                    continue
                if idle := [(trial, job) for trial, job in idle if trial.state != "failing"]:
                    self._inquiry.examine(queue, idle, self._batch, deadline)
                for trial in self._open():
                    if trial.state == "started" and trial.result.schedd == name:
                        deadline.check()
                        self._inquiry.examine_started(trial, queue)

    def _react(self) -> None:
        """Act on new verdicts: follow failures up, and free the queue and the disk."""
        self._let_extras_give_way(ending=False)
        judged = [trial for trial in self._batch.trials if trial.state == "judged"]
        for trial in judged:
            trial.advance("closed")
            follow_up.after_verdict(trial, self._batch, self._session, self._deadline.remaining)
            result = trial.result
            detail = f": {result.symptom or result.reason}" if result.outcome != "passed" else ""
            done = f"({sum(each.done for each in self._batch.trials)} of {len(self._batch.trials)})"
            self._say(f"{done} {result.name} {result.outcome} on {result.node or result.target}{detail}")
            if result.outcome == "passed" and not self._resumed:  # a killed run's successor needs the files
                with self._session.request.account.files():
                    shutil.rmtree(trial.sandbox, ignore_errors=True)
        dropped = [trial for trial in self._batch.trials if trial.optional and self._not_worth_it(trial)]
        for trial in dropped:
            follow_up.give_up(trial, self._batch)
        self._remove(
            [t for t in (*judged, *dropped) if t.cluster and (t.spooled or t.result.outcome != "passed")]
        )

    def _let_extras_give_way(self, *, ending: bool) -> None:
        """A canary that only takes a node's turn does not wait for room, or keep the run going."""
        trials = self._open()
        yielding = [trial for trial in trials if not trial.insist and not trial.started]
        alone = len(yielding) == len(trials)
        for trial in yielding:
            waited = time.time() - (trial.result.submitted or time.time())
            overdue = (ending and (alone or not self._session.request.carry_over)) or (
                alone and waited > SECOND_TRY_SECONDS
            )
            if trial.waiting_on.symptom == "pool-busy" if trial.waiting_on else overdue:
                self._judge.conclude(
                    trial, "skipped", f"the node waits for its next turn: {self._inquiry.reason(trial)}"
                )

    def _not_worth_it(self, trial: Trial) -> bool:
        if trial.done:  # only running it again says anything about the first failure
            return trial.result.outcome not in ("passed", "failed") or not trial.started
        earlier = trial.earlier
        if earlier and not follow_up.deserves_retry(earlier, self._batch, self._session):
            return True
        waited = time.time() - (trial.result.submitted or time.time())
        return not trial.started and (waited > SECOND_TRY_SECONDS or trial.waiting_on is not None)

    def _remove(self, trials: list[Trial]) -> None:
        for name, queue in self._queues.items():
            if own := [trial for trial in trials if trial.result.schedd == name]:
                with self._tolerating(queue):
                    queue.remove(own_jobs(self._batch, own), "the canary has been judged", self._deadline)

    def _wrap_up(self) -> None:
        for trial in self._open():
            self._judge.settle_now(trial, self._queues[trial.result.schedd])
        self._let_extras_give_way(ending=True)
        judged = [trial for trial in self._batch.trials if trial.state == "judged"]
        for trial in judged:
            trial.advance("closed")
            follow_up.after_verdict(trial, self._batch, self._session, 0)
        for trial in list(self._batch.trials):
            if trial.optional and (not trial.done or self._not_worth_it(trial)):
                follow_up.give_up(trial, self._batch)
        trouble = dict(self._trouble)
        for trial in self._batch.trials:
            if not trial.done:
                queue = self._queues.get(trial.result.schedd)
                stalled = not queue or queue.name in trouble or queue.slowest > SCHEDD_STALL_SECONDS
                self._inquiry.explain_unfinished(trial, schedd_stalled=stalled)
                if trial.result.schedd in self._trouble:
                    self._session.outage(
                        "schedd", trial.result.schedd, self._trouble.pop(trial.result.schedd)
                    )

    def _say(self, message: str) -> None:
        self._last_news = time.monotonic()
        self._session.progress(message)
