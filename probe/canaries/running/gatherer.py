"""Gather what HTCondor has to say about a failed canary."""

import os
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Optional

from msgspec import structs

from probe.bindings.client import CondorError
from probe.bindings.records import Job
from probe.canaries.judging import preemption
from probe.canaries.judging.disruptions import NodeLook
from probe.canaries.judging.verify import text_in
from probe.canaries.mechanisms.sandbox import EVENTS, STARTER_LOG
from probe.canaries.running.cleanup import own_jobs
from probe.canaries.running.second_look import under_way_on
from probe.collect import daemon_logs
from probe.collect.daemon_logs import Log
from probe.collect.evidence import (
    START_LOG,
    from_ad,
    from_epochs,
    from_excerpt,
    from_worker_logs,
    shortened,
    worker_log_path,
)
from probe.deadline import Deadline, OutOfTime
from probe.investigation.exits import exit_code
from probe.logs import read_log_text
from probe.model import Evidence, Unread
from probe.pool.attempts import has_executed
from probe.pool.session import Session
from probe.pool.survey import Machine
from probe.state.batch import Batch, Trial

MAX_EVIDENCE = 40
MAX_ASKS = 3
CLOCK_MARGIN_SECONDS = 300


class FailedAttempt(NamedTuple):
    slot: str = ""
    exit_code: Optional[int] = None  # the starter's; negative for a signal
    executed: bool = False
    user: str = ""  # with its domain, where the job's ad was read


class Gatherer:
    def __init__(self, session: Session, batch: Batch, deadline: Deadline) -> None:
        self.attempts: dict[str, FailedAttempt] = {}  # by sandbox
        self._session = session
        self._catalogue = session.catalogue
        self._batch = batch
        self._deadline = deadline
        self._logs: dict[tuple[str, str], Log] = {}
        self._worker_paths: dict[str, dict[str, str]] = {}
        self._asked: Counter[str] = Counter()

    def forget_logs(self) -> None:
        self._logs.clear()

    def access_point_log(self, knob: str) -> Log:
        return self._log(self._session.local[knob])

    def gather(
        self, trial: Trial, job: Optional[Job], slot: str, *, logs_here: bool, look: Optional[NodeLook] = None
    ) -> None:
        """Fill in the result's evidence, and what could not be read."""
        result = trial.result
        status = look.runs[0].starter_exit_status if look and look.runs else None
        executed = "run" in trial.marks or bool(job and has_executed(job))
        code = None if status is None else exit_code(status)
        self.attempts[trial.sandbox] = FailedAttempt(slot, code, executed, job.user if job else "")
        found = from_ad(job) if job else []
        returned = ""
        if not trial.spooled or trial.retrieved:
            with self._session.request.account.files():
                events, returned = (text_in(Path(trial.sandbox), name) for name in (EVENTS, STARTER_LOG))
            found += read_log_text(events, EVENTS, catalogue=self._catalogue)
            found += read_log_text(returned, "starter_log", catalogue=self._catalogue)
        elif not found:  # a new start wipes the reason from the ad
            found = self._from_epochs(trial)
        for knob, name in (("SHADOW_LOG", "ShadowLog"), ("SCHEDD_LOG", "SchedLog")):
            try:
                if not logs_here:
                    raise OSError(0, f"it is on the remote access point {result.schedd}")
                lines = daemon_logs.job_lines(self.access_point_log(knob), result.job)
                found += from_excerpt(lines, self._session.local[knob], self._catalogue)
            except OSError as error:
                result.unread.append(Unread(name, str(error.strerror)))
        if machine := self._session.survey.machine(result.node or ""):
            try:
                found += self._from_worker(machine, result.job, slot, want_starter=not returned)
            except (OSError, CondorError, OutOfTime) as error:
                reason = getattr(error, "strerror", None) or str(error) or "no time was left"
                result.unread.append(Unread(logs_of(machine.name), reason))
        result.evidence = [
            structs.replace(item, text=shortened(item.text), job=result.job, node=result.node or item.node)
            for item in _fairly_cut(found)
        ]

    def shows_preemption(self, trial: Trial, slot: str) -> bool:
        """By the worker's log if it can be read, else by what its startd says of itself."""
        machine = self._session.survey.machine(trial.result.node or "")
        if not machine:
            return False
        with suppress(OSError, CondorError, OutOfTime):
            start_log = self._log(worker_log_path(START_LOG, self._log_paths(machine)), machine.name)
            lines, _, pid = daemon_logs.starter_lines(start_log, trial.result.job, slot.partition("@")[0])
            if pid:
                return preemption.shown_in(lines)
        return under_way_on(machine, self._session, self._deadline)

    def _log_paths(self, machine: Machine) -> dict[str, str]:
        if not machine.is_this_host:
            raise OSError(0, "they are on the worker")
        if machine.name not in self._worker_paths:
            self._asked[machine.name] += 1
            if self._asked[machine.name] > MAX_ASKS:
                raise OSError(0, "its startd does not say where they are")
            self._worker_paths[machine.name] = self._session.bindings.settings(
                machine.ad.my_address, "START(D|ER)_LOG", self._deadline.within(2)
            )
        return self._worker_paths[machine.name]

    def _from_epochs(self, trial: Trial) -> list[Evidence]:
        queue = next((each for each in self._session.queues if each.name == trial.result.schedd), None)
        since = (trial.result.submitted or 0) - CLOCK_MARGIN_SECONDS
        constraint = own_jobs(self._batch, [trial])
        return from_epochs(queue, constraint, since, self._deadline.within(2))[-1:] if queue else []

    def _from_worker(self, machine: Machine, job: str, slot: str, *, want_starter: bool) -> list[Evidence]:
        paths = self._log_paths(machine)

        def read(name: str) -> Optional[tuple[str, Log]]:
            path = worker_log_path(name, paths)
            wanted = name == START_LOG or (want_starter and os.path.exists(path))
            return (path, self._log(path, machine.name)) if wanted else None

        return from_worker_logs(read, job, slot, self._catalogue)

    def _log(self, path: str, worker: str = "") -> Log:
        """Every worker has its logs at the same paths, and the batch's offsets are the access point's."""
        if (worker, path) not in self._logs:
            offset = 0 if worker else self._batch.log_offsets.get(path, 0)
            self._logs[worker, path] = daemon_logs.read_log(path, self._session.request.account, offset)
        return self._logs[worker, path]


def logs_of(node: str) -> str:
    """How a result's `unread` names them."""
    return f"the logs of {node}"


def _fairly_cut(found: list[Evidence]) -> list[Evidence]:
    """The first of each source, so that one noisy log cannot crowd out the one with the cause."""
    by_source: dict[str, list[Evidence]] = {}
    for item in found:
        by_source.setdefault(item.source, []).append(item)
    return [item for items in by_source.values() for item in items[: MAX_EVIDENCE // len(by_source)]]
