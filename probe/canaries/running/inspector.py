"""Send a job to look at a node from the inside.

It needs as little as a job can: no file transfer, no room on the disk and no account of its own.
"""

import secrets
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Optional

from msgspec import structs

from probe.bindings.client import CondorError
from probe.bindings.daemons import Queue
from probe.bindings.expressions import all_of, quote
from probe.bindings.records import COMPLETED, REMOVED, Job
from probe.canaries.judging.events import ad_tells_of_failure
from probe.canaries.mechanisms.sandbox import STDIN, STDOUT, Sandbox
from probe.canaries.running.cleanup import of_batch
from probe.canaries.running.description import describe, literal
from probe.collect.evidence import from_ad
from probe.collect.inspection import END, Inspection, Questions, read_answers, script_for
from probe.config.canary import Canary
from probe.deadline import Deadline, OutOfTime
from probe.judge.timers import SLACK_SECONDS
from probe.model import CanaryResult, Evidence
from probe.pool.session import Session
from probe.state.batch import Batch, Manifest, Trial
from probe.system.untrusted import read_inside

NAME = "inspection"
# Naming FileSystemDomain stops HTCondor from asking for the access point's own.
_ANY_FILE_SYSTEM = "TARGET.FileSystemDomain isnt undefined"


class InspectionResult(NamedTuple):
    inspection: Optional[Inspection] = None
    failure: tuple[Evidence, ...] = ()

    @property
    def clears_account(self) -> Optional[bool]:
        """The node has the account, or fails a job that asks for none. None if that is not known."""
        return True if self.failure else self.inspection.has_account if self.inspection else None


class Inspector:
    def __init__(self, session: Session, queue: Queue, batch: Batch, home: str) -> None:
        self._session = session
        self._account = session.request.account
        self._queue = queue
        self._batch = batch
        self._home = home
        self._seconds = session.timers.cycle + session.timers.restart

    def inspect(self, failed: Trial, questions: Questions, deadline: Deadline) -> InspectionResult:
        """Inspect the node on which a canary failed. The job is in the batch, and is cleared with it."""
        folder = Path(failed.sandbox).with_name(f"{NAME}-{secrets.token_hex(4)}")
        own = all_of(of_batch(self._batch), f"HTCondorProbeSandbox == {quote(folder.name)}")
        script = script_for(questions)
        with self._account.files():
            folder.mkdir(mode=0o700)
            (folder / STDIN).write_text(script, encoding="utf-8")
        commands, patience = self._description(failed, folder), deadline.within(self._seconds)
        try:
            self._queue.call("submit", int, patience, commands=commands, spool=failed.spooled)
            self._session.bindings.load.jobs += 1
            if "hold" in commands:  # a release always brings a negotiation cycle
                self._queue.call("release", type(None), patience, constraint=own)
            job = self._await(own, folder, patience)
            if job and job.job_status == COMPLETED and failed.spooled:
                self._queue.call("retrieve", type(None), patience, constraint=own)
        finally:
            with suppress(CondorError, OutOfTime):
                self._queue.remove(own, "the node has been inspected", deadline)
        if output := self._whole_output(folder):
            return InspectionResult(read_answers(output, questions))
        # Output that merely did not come back says nothing about the node.
        return InspectionResult(failure=tuple(from_ad(job)) if job and job.job_status != COMPLETED else ())

    def _description(self, failed: Trial, folder: Path) -> dict[str, str]:
        trial = Trial(
            canary=Canary(name=NAME),
            result=CanaryResult(name=NAME, schedd=failed.result.schedd),
            constraint=all_of(f"TARGET.Machine == {quote(failed.result.node or '')}", _ANY_FILE_SYSTEM),
            spooled=failed.spooled,
        )
        brief = structs.replace(
            self._batch, expires=min(self._batch.expires, time.time() + self._seconds + SLACK_SECONDS)
        )
        sandbox = Sandbox(folder, Manifest(nonce=""))
        commands = describe(
            trial, sandbox, brief, self._home, self._session.request.config, self._session.timers
        )
        for name in ("starter_log", "starter_debug", "when_to_transfer_output", "error"):
            commands.pop(name, None)
        return {
            **commands,
            "executable": "/bin/sh",
            "transfer_executable": "false",
            "should_transfer_files": "NO",
            "remote_initialdir": "/",
            "input": literal(str(folder / STDIN), "input"),
            "stream_input": "true",
            "stream_output": "true",
            "run_as_owner": "false",
        }

    def _await(self, own: str, folder: Path, deadline: Deadline) -> Optional[Job]:
        """Its last ad, or None if it has done its work or left the queue."""
        pause = 0.3
        while not self._whole_output(folder):
            job = next(iter(self._queue.jobs_once(own, deadline)), None)
            if not job or job.job_status in (COMPLETED, REMOVED) or ad_tells_of_failure(job, 0):
                return job
            deadline.sleep(pause)
            pause *= 1.5
        return None

    def _whole_output(self, folder: Path) -> str:
        with suppress(OSError), self._account.files():
            output = read_inside(folder, STDOUT)
            return output if END in output.split("\n") else ""
        return ""
