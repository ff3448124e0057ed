"""One run's connection to the pool, and what it could not reach."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Callable, Optional

from probe.bindings import lanes
from probe.bindings.client import ASK_SECONDS, Bindings, CondorError
from probe.bindings.daemons import Collector, Queue
from probe.bindings.lanes import R, T
from probe.catalogue import Catalogue
from probe.config.request import Request
from probe.deadline import Deadline, OutOfTime
from probe.errors import ProbeError
from probe.judge import Timers
from probe.judge.timers import SETTINGS as TIMER_SETTINGS
from probe.model import Evidence, Excuse, Finding, Severity, Unread
from probe.pool import ce_router, schedds
from probe.pool.availability import skip_reasons
from probe.pool.collectors import RollCall, collector_names
from probe.pool.outages import outage_finding
from probe.pool.survey import Survey, take_survey
from probe.system.tokens import TOKEN_SETTINGS

LOCAL_SETTINGS = [
    "COLLECTOR_HOST",
    "DAEMON_LIST",
    "FILESYSTEM_DOMAIN",
    "FULL_HOSTNAME",
    "SCHEDD_ADDRESS_FILE",
    "SCHEDD_HOST",
    "SCHEDD_LOG",
    "SHADOW_LOG",
    "UID_DOMAIN",
    "LOG",
    "MASTER_LOG",
    "SPOOL",
    "SBIN",
    "COLLECTOR_PORT",
    "FS_LOCAL_DIR",
    "TRUST_DOMAIN",
    "BIN",
    "CREDD_HOST",
    "CONTAINER_SHARED_FS",
    "SEC_CREDENTIAL_PRODUCER",
    "SUBMIT_ADD_LOCAL_CREDMON_PROVIDERS",
    "SUBMIT_ADD_LOCAL_CREDMON_PROVIDER_NAMES",
    "LOCAL_CREDMON_PROVIDER_NAME",
    "LOCAL_CREDMON_PROVIDER_NAMES",
    "CLIENT_CREDMON_PROVIDER_NAMES",
    *TOKEN_SETTINGS,
    *TIMER_SETTINGS,
]


@dataclass
class Session:
    request: Request
    catalogue: Catalogue
    bindings: Bindings
    progress: Callable[[str], None] = lambda _: None
    local: dict[str, str] = field(default_factory=dict)  # HTCondor's configuration on this machine
    survey: Survey = field(default_factory=lambda: Survey([], []))
    queues: list[Queue] = field(default_factory=list)  # the schedds that canaries go through
    outages: dict[str, Finding] = field(default_factory=dict)  # by daemon, so each is reported once
    unread: list[Unread] = field(default_factory=list)
    timers: Timers = field(default_factory=Timers)
    excuses: list[Excuse] = field(default_factory=list)  # any thread may add to these
    _roll_call: Optional[RollCall] = None
    _chosen_collector: Optional[str] = None  # of several
    _skips: tuple[Optional[Survey], dict[str, str]] = (None, {})

    def __post_init__(self) -> None:
        self.catalogue = self.catalogue.at(pool=self.request.pool)

    @property
    def collector(self) -> Collector:
        return Collector(self.bindings, self._chosen_collector or self.request.pool)

    @property
    def pool_name(self) -> str:
        return self.request.pool or self.local.get("COLLECTOR_HOST", "")

    @property
    def behind_element(self) -> bool:
        """Whether the nodes are out of sight, as every canary goes through a compute element."""
        return bool(self.queues) and all(queue.element for queue in self.queues)

    @property
    def skips(self) -> dict[str, str]:
        """By node, why it takes no canaries now."""
        if self._skips[0] is not self.survey:
            self._skips = self.survey, skip_reasons(self.survey, self.request.config.audit.stale_ad)
        return self._skips[1]

    def read_local_settings(self, deadline: Deadline) -> None:
        named = os.environ.get("CONDOR_CONFIG", "")
        if named and named != "ONLY_ENV" and not named.rstrip().endswith("|") and not os.path.exists(named):
            raise ProbeError(f"CONDOR_CONFIG names {named}, which does not exist")
        self.local = self.bindings.local("local_settings", dict[str, str], deadline, names=LOCAL_SETTINGS)
        if not self.pool_name.strip():
            raise ProbeError(
                "HTCondor's configuration names no COLLECTOR_HOST; set CONDOR_CONFIG or use --pool"
            )

    def take_survey(self, deadline: Deadline) -> None:
        """Raises CondorError only if no collector answers."""
        if len(names := collector_names(self.pool_name)) > 1:
            self._roll_call = RollCall(names, self.bindings, self.timers, deadline)
            self._chosen_collector = self._roll_call.first()
        self.survey = take_survey(self.collector, deadline, self.request.config.nodes.transient, brief=True)
        self.survey.timers = self.timers

    def note_collectors_down(self) -> None:
        """Call it late in the run, as it waits for the collectors that have not answered yet."""
        if self._roll_call and self._chosen_collector:
            for name, error in self._roll_call.down().items():
                self.outage("collector", name, error, "WARNING")

    def ask_collectors_again(self, deadline: Deadline) -> None:
        """A schedd answers nobody while it calls a collector that has gone since the survey."""
        names = collector_names(self.pool_name)

        def ask(name: str, bindings: Bindings) -> None:
            try:
                with suppress(OutOfTime):
                    Collector(bindings, name).daemons("Collector", deadline.within(2 * ASK_SECONDS))
            except CondorError as error:
                self.outage("collector", name, error, "WARNING" if len(names) > 1 else None)

        self.in_parallel([name for name in names if f"collector {name}" not in self.outages], ask)

    def find_queues(self, deadline: Deadline) -> None:
        """The schedds named, else this machine's, else the pool's only one."""
        advertised, found = self.survey.of_type("Scheduler"), {}
        for name in dict.fromkeys(self.request.schedds or [""]):
            try:
                if queue := schedds.find_queue(
                    name, advertised, self.collector, self.request, self.local, self.timers, deadline
                ):
                    found[queue.name] = ce_router.recognised(queue, self.survey, deadline)
            except schedds.NotAdvertised as error:
                if self.survey.refilling:
                    excused = CondorError(f"{error}, but it has just restarted")
                    self.outage("schedd", name, excused, "WARNING").grace = self.timers.refill
                else:
                    self.outage("schedd", name, error)
            except CondorError as error:
                self.outage("schedd", name or self.local["SCHEDD_HOST"] or self.local["FULL_HOSTNAME"], error)
        self.queues += found.values()
        if self.behind_element:  # any slots in its collector are pilots' own, which take no routed job
            self.survey = replace(self.survey, slots=[])

    def outage(
        self, role: str, name: str, error: CondorError, severity: Optional[Severity] = None
    ) -> Finding:
        """Record that a daemon could not be asked."""
        daemon = f"{role} {name}".strip()
        self.unread.append(Unread(daemon, str(error)))
        finding = outage_finding(role, name, error, severity, self.request, self.survey, self.catalogue)
        return self.outages.setdefault(daemon, finding)

    def observed(
        self, symptom: str, summary: str, source: str, severity: Optional[Severity] = None, **fields: Any
    ) -> Finding:
        """A finding whose evidence is the probe's own observation."""
        evidence = [Evidence(text=summary, source=source, symptom=symptom)]
        return self.catalogue.finding(symptom, summary, severity=severity, evidence=evidence, **fields)

    def in_parallel(self, items: Sequence[T], work: Callable[[T, Bindings], R]) -> list[R]:
        return lanes.in_parallel(self.bindings, items, work)

    def through(self, bindings: Bindings) -> "Session":
        """The same session for another thread, which needs a worker process of its own."""
        return replace(self, bindings=bindings, queues=[queue.through(bindings) for queue in self.queues])
