"""Store canaries' credentials with the credd, as condor_submit does before it queues a job."""

from collections.abc import Mapping
from typing import Union

from probe.bindings.client import CondorError, with_retries
from probe.bindings.daemons import Queue
from probe.canaries.mechanisms.credential import has_credd, needs_credentials
from probe.canaries.mechanisms.sandbox import Unprepared
from probe.deadline import Deadline

CREDD_RESTART_SECONDS = 10.0


class Credentials:
    def __init__(self, local: Mapping[str, str], deadline: Deadline) -> None:
        self._local = local
        self._deadline = deadline
        # A producer or a credmon can take seconds, so each request is made once in a run.
        self._answers: dict[tuple[str, str], Union[str, CondorError]] = {}

    def added_to(self, commands: dict[str, str], queue: Queue) -> dict[str, str]:
        """Raises CondorError where condor_submit would fail, and Unprepared if the account must log in."""
        if not (needs_credentials(commands, self._local) and has_credd(queue, self._local)):
            return commands
        request = {name: value for name, value in commands.items() if "_oauth_" in name}
        key = queue.name, str(request)
        if key not in self._answers:
            self._answers[key] = self._issue(request, queue)
        answer = self._answers[key]
        if isinstance(answer, CondorError):
            raise answer
        if answer:
            raise Unprepared(
                "the probe's account has no OAuth token yet; run condor_submit as that account once"
            )
        return (
            {**commands, "MY.SendCredential": "true"}
            if self._local.get("SEC_CREDENTIAL_PRODUCER")
            else commands
        )

    def _issue(self, request: dict[str, str], queue: Queue) -> Union[str, CondorError]:
        credd = "" if queue.configured else queue.ad.credd_address
        try:
            return with_retries(  # storing a credential twice does no harm
                lambda: queue.call("issue_credentials", str, self._deadline, commands=request, credd=credd),
                self._deadline,
                patience=min(CREDD_RESTART_SECONDS, self._deadline.remaining / 4),
            )
        except CondorError as error:
            return error
