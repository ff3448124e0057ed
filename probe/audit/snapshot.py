"""All that the audit's rules may know. It is plain data, read before any rule runs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from probe.audit.host import HostFacts
from probe.audit.queues import QueueView
from probe.audit.witnesses import Witness, witnesses_in
from probe.bindings.records import Slot
from probe.catalogue import Catalogue
from probe.config import AuditSettings
from probe.judge import Timers
from probe.model import CanaryResult
from probe.pool.starts import Start, starts_in
from probe.pool.survey import Survey

ANY_HOST = ""  # a pool needs one negotiator, wherever it runs


class JoblessClaim(NamedTuple):
    """A slot for which its schedd had no job, at the first look and at a second."""

    slot: Slot
    seconds: float  # for how long that is proved
    direct: bool  # its startd was asked, and not only the collector


@dataclass(frozen=True)
class Snapshot:
    survey: Survey
    settings: AuditSettings
    catalogue: Catalogue
    now: float  # by the collector's clock
    pool: str = ""  # the collector, if commands must name it
    claim_grace: float = 0
    queues: Sequence[QueueView] = ()
    claims: Sequence[JoblessClaim] = ()
    host: HostFacts = field(default_factory=HostFacts)
    starts: Sequence[Start] = ()  # remembered from earlier runs
    canaries: Sequence[CanaryResult] = ()  # this run's, once they have been judged
    returned: frozenset[tuple[str, str]] = frozenset()  # role and host of what only a second look found
    timers: Timers = field(default_factory=Timers)

    @cached_property
    def witnesses(self) -> list[Witness]:
        return witnesses_in(self.queues, self.survey, self.catalogue)

    @cached_property
    def lives(self) -> dict[str, list[Start]]:
        """Each daemon's starts, remembered and present, oldest first."""
        latest = {(start.daemon, start.started): start for start in (*self.starts, *starts_in(self.survey))}
        lives: dict[str, list[Start]] = {}
        for start in sorted(latest.values(), key=lambda start: (start.seen, start.started)):
            lives.setdefault(start.daemon, []).append(start)
        return lives
