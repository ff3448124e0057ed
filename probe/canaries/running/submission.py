"""Put trials in the queue, and make sense of a submission that fails."""

import re
import time

from probe.bindings.client import CondorError, NoAnswer
from probe.bindings.daemons import Queue
from probe.bindings.expressions import all_of, of_sandbox
from probe.bindings.records import HELD
from probe.canaries.judging.ce_jobs import for_routing
from probe.canaries.mechanisms import mechanism_of
from probe.canaries.mechanisms.base import limit_named
from probe.canaries.mechanisms.credential import UNAVAILABLE, Credential
from probe.canaries.mechanisms.sandbox import Unprepared, Unsupported
from probe.canaries.running.cleanup import of_batch
from probe.canaries.running.credentials import Credentials
from probe.canaries.running.description import describe
from probe.canaries.running.judge import Judge
from probe.canaries.running.sandbox import SandboxBuilder, writing
from probe.canaries.running.workspace import Workspace
from probe.deadline import Deadline
from probe.errors import ProbeError
from probe.pool.session import Session
from probe.state.batch import Batch, Trial

_NOT_CONNECTED = re.compile(r"Failed to connect|CEDAR:|[Ss]ocket closed|Connection re")
_NOT_AUTHORIZED = re.compile(r"AUTHENTICATE:\d|SECMAN:\d+:.*DENIED|PERMISSION DENIED")
_REFUSED = re.compile(r"SCHEDD:\d+:")
_BAD_DESCRIPTION = re.compile(r"Failed to create (a )?(cluster|proc|job) ad|Parse error", re.IGNORECASE)


class Submitter:
    def __init__(
        self, session: Session, batch: Batch, workspace: Workspace, judge: Judge, deadline: Deadline
    ):
        self._session = session
        self._batch = batch
        self._home = workspace.home
        self._judge = judge
        self._deadline = deadline
        self._credentials = Credentials(session.local, session.timers, deadline)
        self._account = workspace.account
        settings = session.request.config.canaries
        self._builder = SandboxBuilder(batch, workspace, settings, deadline, session.local)

    def prepare(self, trial: Trial) -> dict[str, str]:
        """Build the trial's sandbox and return its submit description, or conclude it and return nothing."""
        config, timers = self._session.request.config, self._session.timers
        element = next((q for q in self._session.queues if q.element and q.name == trial.result.schedd), None)
        try:
            sandbox = self._builder.build(trial, element)
            with writing(self._account):
                commands = describe(trial, sandbox, self._batch, self._home, config, timers)
        except (Unsupported, Unprepared) as error:
            self._give_up(trial, error)
            return {}
        trial.sandbox, trial.manifest = str(sandbox.folder), sandbox.manifest
        return for_routing(commands) if element else commands

    def submit(self, trial: Trial, commands: dict[str, str], queue: Queue, *, again: bool = False) -> None:
        """Raises CondorError only if the schedd cannot be asked at all."""
        try:
            # Other canaries go without credentials to a schedd that has no credd.
            required = isinstance(mechanism_of(trial.canary), Credential)
            commands = self._credentials.added_to(commands, queue, required=required)
        except (Unsupported, Unprepared) as reason:
            self._give_up(trial, reason)
            return
        except CondorError as refusal:
            text = f"the credentials of user {self._account.name} cannot be stored: {refusal}"
            self._judge.fail_with(trial, UNAVAILABLE, text, queue.name)
            return
        submitted, trial.sent_on_hold, trial.waiting_on = time.time(), "hold" in commands, None
        try:
            cluster = queue.call("submit", int, self._deadline, commands=commands, spool=trial.spooled)
            self._queued(trial, cluster, submitted)
            return
        except CondorError as failure:
            error = failure
        if limit := limit_named(str(error)):
            summary = f"schedd {queue.name} is at its {limit}"
            trial.waiting_on = self._session.observed("pool-busy", summary, queue.name, scope="access-point")
            return
        if self._deadline.expired:
            raise error
        # The job may be in the queue all the same, and must not go in twice.
        tag = of_sandbox(trial.sandbox)
        found = queue.jobs(all_of(of_batch(self._batch), tag), self._deadline)
        lost = isinstance(error, NoAnswer) or _NOT_CONNECTED.search(str(error))
        if found:
            self._queued(trial, found[0].cluster_id, submitted)
            symptom = "proxy-delegation-failed" if "delegation" in str(error) else "input-transfer-failed"
            if trial.spooled and found[0].job_status == HELD:
                self._judge.fail_at_schedd(trial, queue, symptom, f"the input could not be spooled: {error}")
        # SECMAN:2007 is a closed connection: a schedd refusing an anonymous client, or one that is dying.
        elif _NOT_AUTHORIZED.search(str(error)) or (again and "SECMAN:2007" in str(error)):
            user = self._session.request.account.name
            self._judge.fail_with(
                trial, "authentication-failed", f"user {user} may not submit: {error}", queue.name
            )
        elif not again and (lost or not _REFUSED.search(str(error))):  # the schedd may have been restarting
            self.submit(trial, commands, queue, again=True)
        elif _BAD_DESCRIPTION.search(str(error)) and (
            self._session.request.config.submit or trial.canary.submit
        ):
            raise ProbeError(f"HTCondor cannot use the configured submit settings: {error}")
        else:
            self._judge.fail_with(trial, "submit-refused", f"the schedd said: {error}", queue.name)

    def _give_up(self, trial: Trial, reason: Exception) -> None:
        self._judge.conclude(trial, "skipped" if isinstance(reason, Unsupported) else "pending", str(reason))

    def _queued(self, trial: Trial, cluster: int, submitted: float) -> None:
        trial.cluster, trial.result.job, trial.result.submitted = cluster, f"{cluster}.0", submitted
        trial.result.attempts += 1
        trial.advance("queued")
        self._session.bindings.load.jobs += 1
