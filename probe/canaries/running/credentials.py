"""Store canaries' credentials with the credd, as condor_submit does before it queues a job."""

import re
from collections.abc import Mapping
from typing import Union

from probe.bindings.client import CondorError, with_retries
from probe.bindings.daemons import Queue
from probe.bindings.expressions import quote
from probe.canaries.mechanisms.credential import needs_credentials
from probe.canaries.mechanisms.sandbox import Unprepared, Unsupported
from probe.deadline import Deadline
from probe.judge import Timers

# These programs run on this host, with the caller's own ticket or login.
_OWN_PROGRAM_FAILED = re.compile(r"Failed to (launch|read any data from|run) |' failed: exit code")


class Credentials:
    def __init__(self, local: Mapping[str, str], timers: Timers, deadline: Deadline) -> None:
        self._local = local
        self._timers = timers
        self._deadline = deadline
        # A producer or a credmon can take seconds, so each request is made once in a run.
        self._answers: dict[tuple[str, str], Union[Exception, bool]] = {}

    def added_to(self, commands: dict[str, str], queue: Queue, *, required: bool = False) -> dict[str, str]:
        """Raises CondorError if the credd fails, and Unprepared if the account has no credential to give."""
        if queue.element or not needs_credentials(commands, self._local):
            return commands
        request = {name: value for name, value in commands.items() if "_oauth_" in name}
        key = queue.name, str(request)
        if key not in self._answers:
            patience = min(self._timers.restart, self._deadline.remaining / 4)
            try:  # storing a credential twice does no harm
                self._answers[key] = with_retries(
                    lambda: self._issue(request, queue), self._deadline, patience=patience
                )
            except (CondorError, Unprepared) as error:
                self._answers[key] = error
        stored = self._answers[key]
        if isinstance(stored, Exception):
            raise stored
        if required and not stored:
            raise Unsupported("the schedd is remote, and no credd is known for it")
        sends_ticket = stored and self._local.get("SEC_CREDENTIAL_PRODUCER")
        return {**commands, "MY.SendCredential": "true"} if sends_ticket else commands

    def _issue(self, request: dict[str, str], queue: Queue) -> bool:
        """False if the schedd has no credd."""
        credd = ""
        if not queue.configured:
            # A schedd names its credd only if that was up before it.
            beside = f'MyType == "CredD" && Machine == {quote(queue.ad.machine)}'
            listed = queue.collector.daemons("Any", self._deadline, beside)
            credd = listed[0].my_address if listed else queue.ad.credd_address
            if not (credd or queue.local or self._local.get("CREDD_HOST")):
                return False
        try:
            login_url = queue.call("issue_credentials", str, self._deadline, commands=request, credd=credd)
        except CondorError as error:
            if _OWN_PROGRAM_FAILED.search(str(error)):
                advice = "give it what users have, such as a Kerberos ticket from a keytab"
                raise Unprepared(f"the probe's account has no credential; {advice}: {error}") from None
            raise
        if login_url:
            raise Unprepared(
                "the probe's account has no OAuth token yet; run condor_submit as that account once"
            )
        return True
