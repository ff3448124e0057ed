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
from probe.bindings.expressions import all_of, of_sandbox, quote
from probe.bindings.records import COMPLETED, REMOVED
from probe.canaries.judging.events import ad_tells_of_failure
from probe.canaries.judging.verify import text_in
from probe.canaries.mechanisms.sandbox import STDIN, STDOUT, Sandbox
from probe.canaries.running.cleanup import of_batch
from probe.canaries.running.description import describe, literal
from probe.collect.evidence import from_ad
from probe.collect.inspection import END, Inspection, Questions, read_answers, script_for
from probe.config.canary import Canary
from probe.deadline import Deadline, OutOfTime
from probe.judge.timers import SLACK_SECONDS
from probe.model import Evidence
from probe.pool.session import Session
from probe.state.batch import Batch, Manifest, Trial

NAME = "inspection"
# Naming FileSystemDomain stops HTCondor from asking for the access point's own.
_ANY_FILE_SYSTEM = "TARGET.FileSystemDomain isnt undefined"


class InspectionResult(NamedTuple):
    inspection: Optional[Inspection] = None
    failure: tuple[Evidence, ...] = ()

    @property
    def clears_account(self) -> Optional[bool]:
        """Whether a missing account is ruled out: it exists, or a job that needs none failed too."""
        return True if self.failure else self.inspection.has_account if self.inspection else None


def inspect_node(
    failed: Trial, questions: Questions, session: Session, batch: Batch, home: str, deadline: Deadline
) -> InspectionResult:
    """Inspect the node on which a canary failed. The job is in the batch, and is cleared with it."""
    queue = next(each for each in session.queues if each.name == failed.result.schedd)
    folder = Path(failed.sandbox).with_name(f"{NAME}-{secrets.token_hex(4)}")
    own, script = all_of(of_batch(batch), of_sandbox(str(folder))), script_for(questions)
    with session.request.account.files():
        folder.mkdir(mode=0o700)
        (folder / STDIN).write_text(script, encoding="utf-8")
    seconds = session.timers.cycle + session.timers.restart
    brief = structs.replace(batch, expires=min(batch.expires, time.time() + seconds + SLACK_SECONDS))
    commands, patience = _description(failed, folder, session, brief, home), deadline.within(seconds)

    def whole_output() -> str:
        with session.request.account.files():
            output = text_in(folder, STDOUT)
        return output if END in output.split("\n") else ""

    job, pause = None, 0.3
    try:
        queue.call("submit", int, patience, commands=commands, spool=failed.spooled)
        session.bindings.load.jobs += 1
        if "hold" in commands:  # a release always brings a negotiation cycle
            queue.call("release", type(None), patience, constraint=own)
        while not whole_output():
            job = next(iter(queue.jobs_once(own, patience)), None)
            if not job or job.job_status in (COMPLETED, REMOVED) or ad_tells_of_failure(job, 0):
                break
            patience.sleep(pause)
            pause *= 1.5
        if job and job.job_status == COMPLETED and failed.spooled:
            queue.call("retrieve", type(None), patience, constraint=own)
    finally:
        with suppress(CondorError, OutOfTime):
            queue.remove(own, "the node has been inspected", deadline)
    if output := whole_output():
        return InspectionResult(read_answers(output, questions))
    # Output that merely did not come back says nothing about the node.
    return InspectionResult(failure=tuple(from_ad(job)) if job and job.job_status != COMPLETED else ())


def _description(failed: Trial, folder: Path, session: Session, batch: Batch, home: str) -> dict[str, str]:
    where = all_of(f"TARGET.Machine == {quote(failed.result.node or '')}", _ANY_FILE_SYSTEM)
    trial = Trial(canary=Canary(name=NAME), result=failed.result, constraint=where, spooled=failed.spooled)
    sandbox = Sandbox(folder, Manifest(nonce=""))
    commands = describe(trial, sandbox, batch, home, session.request.config, session.timers)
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
