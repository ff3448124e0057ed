"""Drive a batch until every canary is judged or the time is up."""

import math
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Callable

from probe.bindings.client import CondorError
from probe.bindings.daemons import Queue
from probe.bindings.expressions import all_of
from probe.bindings.records import IDLE, Job
from probe.canaries.judging import waits
from probe.canaries.judging.second_tries import worth_a_retry
from probe.canaries.mechanisms import mechanism_of
from probe.canaries.running import follow_up
from probe.canaries.running.ce_routing import Routing
from probe.canaries.running.cleanup import of_batch, own_jobs
from probe.canaries.running.investigator import Investigator
from probe.canaries.running.judge import Judge
from probe.canaries.running.obstacles import is_slow
from probe.canaries.running.submission import Submitter
from probe.canaries.running.waiting import Inquiry
from probe.canaries.running.workspace import Workspace
from probe.catalogue.codes import SUBMITTED_ON_HOLD
from probe.config.canary import CONTROL
from probe.deadline import Deadline, OutOfTime
from probe.judge.timers import BLOCKED_SECONDS
from probe.model import grouped
from probe.pool.session import Session
from probe.state.batch import Batch, Trial
from probe.wording import count

TICK_SECONDS = 0.05
FIRST_INQUIRY_SECONDS = 5.0  # each further one comes four times as long after the submission
HEARTBEAT_SECONDS = 15.0
RESUBMIT_SECONDS = 240.0  # under the five minutes between cron's runs, and over the length of one
AT_LIMIT_SECONDS = 2.0  # between tries at a queue that is full, at first


def _waited(trial: Trial) -> float:
    return time.time() - (trial.result.submitted or time.time())


class Runner:
    def __init__(
        self,
        session: Session,
        batch: Batch,
        workspace: Workspace,
        deadline: Deadline,
        add_trials: Callable[[], None] = lambda: None,
    ) -> None:
        self.owners: set[str] = set()  # what the schedds call this user
        self._session = session
        self._batch = batch
        self._deadline = deadline
        self._add_trials = add_trials
        for trial in batch.trials:
            if trial.cause and not trial.done:  # a stored trial may have one field for both
                trial.cause, trial.waiting_on = None, trial.cause
        self._carried = {trial.sandbox for trial in batch.trials if trial.cluster}
        self._queues = {queue.name: queue for queue in session.queues}
        self._judge = Judge(session, batch, deadline)
        self._submitter = Submitter(session, batch, workspace, self._judge, deadline)
        self._investigator = Investigator(self._judge, workspace)
        self._inquiry = Inquiry(session, self._judge, self._investigator.background)
        self._routing = Routing(self._judge)
        # How long an optional canary may wait: one negotiation cycle, and one stall of a daemon.
        self._patience = session.timers.cycle + BLOCKED_SECONDS
        self._trouble: dict[str, CondorError] = {}
        self._idle: dict[str, Job] = {}  # by sandbox
        self._prepared: dict[str, dict[str, str]] = {}  # by sandbox, until it is submitted
        self._full: set[str] = set()  # the schedds whose canaries have found no slot since an earlier run
        self._full_until: dict[str, float] = {}  # by schedd
        self._last_submission = self._last_news = self._last_said = self._last_poll = time.time()
        self._last_inquiry = self._poll_took = 0.0

    def collect(self) -> None:
        """Judge the canaries that have ended since an earlier run left them."""
        if not self._carried:
            return
        self._poll()
        self._react()
        recently = time.time() - self._session.timers.cycle
        for trial in self._batch.trials:
            ended = trial.result.ended or 0
            trial.outdated = trial.done and trial.result.outcome != "failed" and ended < recently
        self._withdraw_controls()

    def _withdraw_controls(self) -> None:
        """Only a new job shows that a schedd still takes jobs, so one that a full pool keeps is replaced."""
        controls = (t for t in self._open() if t.canary.name == CONTROL and t.result.target == "pool")
        old = [t for t in controls if t.is_kept_waiting and not t.started and _waited(t) > RESUBMIT_SECONDS]
        for queue, own in self._by_schedd(old):
            with self._tolerating(queue):
                queue.remove(own_jobs(self._batch, own), "a new canary takes its place", self._deadline)
                self._batch.trials = [trial for trial in self._batch.trials if trial not in own]
                self._full.add(queue.name)

    def run(self) -> None:
        # The last seconds go to asking why canaries still wait.
        watching = self._deadline.early(min(3.0, self._deadline.remaining / 5))
        with suppress(OutOfTime):
            self._add_trials()
            while self._is_worth_watching() and not watching.expired:
                self._step()
                if self._open():
                    watching.sleep(TICK_SECONDS)
            if self._open() and time.time() - self._last_inquiry > 1:
                self._poll()
                self._inquire(self._deadline)
        self._wrap_up()
        self._investigator.finish()

    def _open(self) -> list[Trial]:
        return [t for t in self._batch.trials if not t.done and t.result.schedd in self._queues]

    def _by_schedd(self, trials: Iterable[Trial]) -> list[tuple[Queue, list[Trial]]]:
        own = grouped(trials, lambda trial: trial.result.schedd)
        return [(queue, own[name]) for name, queue in self._queues.items() if name in own]

    def _is_worth_watching(self) -> bool:
        """False once only canaries are left that need no slot now, or that a full pool keeps waiting."""

        def can_be_left(trial: Trial) -> bool:
            silent_since = waits.silent_since(trial.suspected, waits.watched_node(trial)) or math.inf
            if silent_since + self._session.timers.reboot < time.time() + self._deadline.remaining:
                return False  # this run can still see its node's silence outlast a reboot
            unhurried = not trial.wait_for_slot and not trial.started and _waited(trial) > self._patience
            known_to_wait = trial.sandbox in self._carried or trial.result.schedd in self._full
            return unhurried or (known_to_wait and trial.is_kept_waiting)

        return not all(self._last_inquiry and can_be_left(trial) for trial in self._open())

    def _step(self) -> None:
        self._judge.gatherer.forget_logs()
        self._add_trials()
        self._submit_waiting()
        for trial in self._open():
            if trial.queued:
                self._judge.follow_events(trial, self._queues[trial.result.schedd])
        if time.time() >= self._next_inquiry():
            self._poll()
            self._inquire(self._deadline.within(10))
        elif abs(time.time() - self._last_poll) >= self._poll_interval():
            self._poll()
        self._investigator.step()
        self._react()
        if time.time() - self._last_said > HEARTBEAT_SECONDS and (left := self._open()):
            self._last_said, waiting = time.time(), count(len(left), "canary", "canaries")
            self._session.progress(f"waiting for {waiting}: {self._inquiry.reason(left[0])}")

    def _next_inquiry(self) -> float:
        """An inquiry costs the pool several requests, so they grow rare unless the judge has set a time."""
        since = self._last_submission
        planned = since + max(FIRST_INQUIRY_SECONDS, 4 * (self._last_inquiry - since))
        trials = (trial for trial in self._open() if trial.state != "failing")
        asked = (self._judge.look_again.get(trial.sandbox, 0) for trial in trials)
        return min([planned, *(max(at, self._last_inquiry + 1) for at in asked if at > self._last_inquiry)])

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
            self._last_submission = time.time()
            for trial in submitted:
                trial.expires = self._batch.expires
            self._say(f"submitted {count(len(submitted), 'canary', 'canaries')}")

    def _has_room(self, trial: Trial) -> bool:
        return time.time() >= self._full_until.get(trial.result.schedd, 0)

    def _commands(self, trial: Trial) -> dict[str, str]:
        commands = self._prepared.get(trial.sandbox) or self._submitter.prepare(trial)
        self._prepared[trial.sandbox] = commands
        return {key: value for key, value in commands.items() if key != "hold" or self._batch.may_hold}

    def _submit(self, trial: Trial, commands: dict[str, str], queue: Queue) -> None:
        try:
            self._submitter.submit(trial, commands, queue)
        except CondorError as error:
            self._outage(queue, error)
            del self._queues[queue.name]
        if trial.waiting and trial.waiting_on:  # at a limit: the rest go in as places come free
            self._full_until[queue.name] = time.time() + max(AT_LIMIT_SECONDS, time.time() - self._last_news)
            for other in self._open():
                if other.waiting and other.result.schedd == queue.name:
                    other.waiting_on = trial.waiting_on

    def _release(self, trials: list[Trial]) -> None:
        """Canaries go in on hold and are released together.

        They then share one negotiation cycle, which the first would otherwise start without the rest. And
        a schedd always asks for a cycle after a release, but not always after a submission.
        """
        for queue, own in self._by_schedd(t for t in trials if t.sent_on_hold and not t.done):
            constraint = all_of(own_jobs(self._batch, own), f"HoldReasonCode == {SUBMITTED_ON_HOLD}")
            with self._tolerating(queue):
                queue.call("release", type(None), self._deadline, constraint=constraint)

    def _poll_interval(self) -> float:
        """Each poll makes the schedd scan its queue. Events cost it nothing, and tell most of the news."""
        queued = [trial for trial in self._batch.trials if trial.queued]
        if not any(trial.spooled or trial.started for trial in queued):
            return math.inf
        # Spooled canaries have no event log here, so only a poll shows that they have ended.
        soonest = 0.15 if all(trial.spooled for trial in queued) else 2.0
        return max(soonest, self._last_poll - self._last_news, 5 * self._poll_took)

    def _poll(self) -> None:
        for queue, trials in self._by_schedd(trial for trial in self._open() if trial.queued):
            with self._tolerating(queue):
                began = time.monotonic()
                jobs = {job.cluster_id: job for job in queue.jobs_once(of_batch(self._batch), self._deadline)}
                self._poll_took = min(time.monotonic() - began, 2.0)
                # A canary that submits jobs of its own, as a DAG does, waits when one of those does.
                idle = {number: job for number, job in jobs.items() if job.job_status == IDLE}
                idle.update({job.dagman_job_id: job for job in idle.values()})
                for trial in trials:
                    self._idle.pop(trial.sandbox, None)
                    if job := jobs.get(trial.cluster or 0):
                        self.owners.add(job.owner)
                        if job.cluster_id in idle:
                            self._idle[trial.sandbox] = idle[job.cluster_id]
                        else:
                            trial.waiting_on = None
                    (self._routing.follow if queue.element else self._judge.follow_ad)(trial, queue, job)
                self._trouble.pop(queue.name, None)
                unreleased = {n for n, job in jobs.items() if job.hold_reason_code == SUBMITTED_ON_HOLD}
                self._release([trial for trial in trials if trial.cluster in unreleased])
        self._last_poll = time.time()

    @contextmanager
    def _tolerating(self, queue: Queue) -> Iterator[None]:
        """Canaries outlive a schedd's restart, so its trouble counts only if it lasts."""
        try:
            yield
        except CondorError as error:
            self._trouble[queue.name] = error
            queue.relocate(self._deadline)

    def _inquire(self, deadline: Deadline) -> None:
        self._last_inquiry = time.time()
        for queue, trials in self._by_schedd(t for t in self._open() if t.result.schedd not in self._trouble):
            with suppress(CondorError, OutOfTime):
                if queue.element:
                    self._routing.examine(queue, trials, deadline)
                    continue
                idle = [t for t in trials if t.sandbox in self._idle and t.state != "failing"]
                if idle:
                    ads = [(trial, self._idle[trial.sandbox]) for trial in idle]
                    self._inquiry.examine(queue, ads, self._batch, deadline)
                for trial in trials:
                    if trial.state == "started":
                        deadline.check()
                        self._inquiry.examine_started(trial, queue)

    def _react(self) -> None:
        """Act on new verdicts, and free the queue and the disk."""
        closed = self._follow_up(ending=False)
        for trial in closed:
            result = trial.result
            self._full_until[result.schedd] = 0  # its place in the queue is coming free
            detail = f": {result.symptom or result.reason}" if result.outcome != "passed" else ""
            done = f"({sum(each.done for each in self._batch.trials)} of {len(self._batch.trials)})"
            self._say(f"{done} {result.name} {result.outcome} on {result.node or result.target}{detail}")
            # Should this run be killed, the next one needs the files of those that it collects again.
            if result.outcome == "passed" and trial.sandbox not in self._carried:
                with self._session.request.account.files():
                    shutil.rmtree(trial.sandbox, ignore_errors=True)
        gone = (*closed, *self._drop_retries(ending=False))
        staying = (t for t in gone if t.cluster and (t.spooled or t.result.outcome != "passed"))
        for queue, own in self._by_schedd(staying):
            with self._tolerating(queue):
                queue.remove(own_jobs(self._batch, own), "the canary has been judged", self._deadline)

    def _follow_up(self, *, ending: bool) -> list[Trial]:
        """Close the trials that have been judged, and return them.

        A canary of the rotation is skipped if its node stays full, and a later run tries that node again.
        """
        no_later_run = ending and not self._session.request.carry_over
        for trial in self._open():
            if not trial.wait_for_slot and not trial.started and (no_later_run or self._is_shut_out(trial)):
                reason = f"the node keeps its turn: {self._inquiry.reason(trial)}"
                self._judge.conclude(trial, "skipped", mechanism_of(trial.canary).busy or reason)
                trial.result.waits_for = "pool-busy"
        judged = [trial for trial in self._batch.trials if trial.state == "judged"]
        for trial in judged:
            trial.advance("closed")
            follow_up.after_verdict(
                trial, self._batch, self._session, 0 if ending else self._deadline.remaining
            )
        return judged

    def _is_shut_out(self, trial: Trial) -> bool:
        """Whether users' jobs have kept it, and every other canary, off its node for a whole cycle."""
        on_its_node = (t for t in self._batch.trials if t.started and t.result.node == trial.result.target)
        return trial.is_kept_waiting and _waited(trial) >= self._session.timers.cycle and not any(on_its_node)

    def _drop_retries(self, *, ending: bool) -> list[Trial]:
        """Give up and return the retries and contrasts that will say nothing about their first failure."""

        def is_useless(trial: Trial) -> bool:
            if trial.done:
                return trial.result.outcome not in ("passed", "failed") or not trial.started
            if ending or (trial.earlier and not worth_a_retry(trial.earlier, self._batch.trials)):
                return True
            return not trial.started and (_waited(trial) > self._patience or trial.waiting_on is not None)

        dropped = [trial for trial in self._batch.trials if trial.optional and is_useless(trial)]
        for trial in dropped:
            follow_up.give_up(trial, self._batch)
        return dropped

    def _wrap_up(self) -> None:
        for trial in self._open():
            self._judge.settle_now(trial, self._queues[trial.result.schedd])
        self._follow_up(ending=True)
        self._drop_retries(ending=True)
        for trial in self._batch.trials:
            if not trial.done:
                queue = self._queues.get(trial.result.schedd)
                stalled = not queue or queue.name in self._trouble or is_slow(queue)
                self._inquiry.explain_unfinished(trial, schedd_stalled=stalled)
        for queue, _ in self._by_schedd(self._open()):
            if queue.name in self._trouble:
                self._outage(queue, self._trouble.pop(queue.name))

    def _outage(self, queue: Queue, error: CondorError) -> None:
        self._session.outage("schedd", queue.name, error, "WARNING" if queue.optional else None)

    def _say(self, message: str) -> None:
        self._last_news = self._last_said = time.time()
        self._session.progress(message)
