"""What every stage of a live run shares: the request, the connections, and the first look at the pool."""

import os
import queue as work_queue
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Callable, Optional, TypeVar

from msgspec import structs

from probe.bindings.client import Bindings, CondorError, NoAnswer
from probe.bindings.daemons import Collector, Queue
from probe.bindings.records import Daemon
from probe.catalogue import Catalogue
from probe.config.request import Request
from probe.deadline import Deadline
from probe.errors import ProbeError
from probe.model import Evidence, Finding, Severity, Unread
from probe.pool.availability import skip_reason
from probe.pool.survey import UPDATE_SECONDS, Survey
from probe.wording import some

T = TypeVar("T")
R = TypeVar("R")
LANES = 4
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

    @property
    def collector(self) -> Collector:
        return Collector(self.bindings, self.request.pool)

    @property
    def pool_name(self) -> str:
        return self.request.pool or self.local.get("COLLECTOR_HOST", "")

    @cached_property
    def skips(self) -> dict[str, str]:
        stale = self.request.config.audit.stale_ad
        return {
            name: skip_reason(machine, self.survey, stale) for name, machine in self.survey.machines.items()
        }

    def read_local_settings(self, deadline: Deadline) -> None:
        named = os.environ.get("CONDOR_CONFIG", "")
        if named and named != "ONLY_ENV" and not named.rstrip().endswith("|") and not os.path.exists(named):
            raise ProbeError(f"CONDOR_CONFIG names {named}, which does not exist")
        self.local = self.bindings.local("local_settings", dict[str, str], deadline, names=LOCAL_SETTINGS)
        if not self.pool_name.strip():
            raise ProbeError(
                "HTCondor's configuration names no COLLECTOR_HOST; set CONDOR_CONFIG or use --pool"
            )

    def find_queues(self, deadline: Deadline) -> None:
        """The schedds named, else this machine's, else the pool's only one."""
        advertised = self.survey.of_type("Scheduler")
        ads = [self._named_schedd(name, advertised) for name in dict.fromkeys(self.request.schedds)]
        if not ads and not self.request.pool and self._configures_schedd():
            try:
                ads = [self.bindings.call("local_schedd", Daemon, deadline)]
            except CondorError as error:
                self.outage("schedd", self.local["SCHEDD_HOST"] or self.local["FULL_HOSTNAME"], error)
                return
        elif not ads:
            ads = [self._default_schedd(advertised)]
        for ad in {ad.name: ad for ad in ads if ad}.values():
            own = not self.request.pool and ad.my_address == self._own_schedd_address
            local = (own or self._is_here(ad)) and not self.request.remote
            self.queues.append(Queue(self.collector, structs.replace(ad), local, configured=own))

    def outage(self, role: str, name: str, error: CondorError, severity: Optional[Severity] = None) -> None:
        """Record that a daemon could not be asked."""
        daemon = f"{role} {name}".strip()
        symptom, verb = "daemon-unreachable", "cannot be reached"
        if error.denied:
            symptom, verb = "authentication-failed", f"refuses user {self.request.account.name}"
        elif isinstance(error, NoAnswer) and role == "schedd" and self._known_to_be_busy(name):
            symptom, verb, severity = "daemon-overloaded", "is too busy to answer", None
        self.unread.append(Unread(daemon, str(error)))
        self.outages.setdefault(
            daemon,
            self.catalogue.finding(
                symptom,
                f"{daemon} {verb}: {error}",
                severity=severity,
                schedds=[name] if role == "schedd" and name else [],
                scope="access-point" if role == "schedd" else "pool",
                evidence=[Evidence(text=str(error), source=daemon, kind="reply")],
            ),
        )

    def observed(
        self, symptom: str, summary: str, source: str, severity: Optional[Severity] = None, **fields: Any
    ) -> Finding:
        """A finding whose evidence is the probe's own observation."""
        evidence = [Evidence(text=summary, source=source, symptom=symptom)]
        return self.catalogue.finding(symptom, summary, severity=severity, evidence=evidence, **fields)

    def in_parallel(self, items: Sequence[T], work: Callable[[T, Bindings], R]) -> list[R]:
        """Work on several daemons at once, so that a hung one does not hold up the others."""
        todo: work_queue.SimpleQueue[int] = work_queue.SimpleQueue()
        for index in range(len(items)):
            todo.put(index)
        results: dict[int, R] = {}
        errors: list[Exception] = []

        def lane(bindings: Bindings) -> None:
            try:
                with suppress(work_queue.Empty):
                    while True:
                        index = todo.get_nowait()
                        results[index] = work(items[index], bindings)
            except Exception as error:
                errors.append(error)

        def extra_lane() -> None:
            with self.bindings.another() as bindings:
                lane(bindings)

        threads = [
            threading.Thread(target=extra_lane, daemon=True) for _ in range(min(LANES, len(items)) - 1)
        ]
        for thread in threads:
            thread.start()
        lane(self.bindings)
        for thread in threads:
            thread.join()
        if errors:
            raise errors[0]
        return [results[index] for index in range(len(items))]

    def through(self, bindings: Bindings) -> "Session":
        """The same session for another thread, which needs a worker process of its own."""
        return replace(self, bindings=bindings, queues=[queue.through(bindings) for queue in self.queues])

    @cached_property
    def _own_schedd_address(self) -> str:
        try:
            return Path(self.local["SCHEDD_ADDRESS_FILE"]).read_text(errors="replace").partition("\n")[0]
        except OSError:
            return ""

    def _configures_schedd(self) -> bool:
        daemons = self.local["DAEMON_LIST"].upper().replace(",", " ").split()
        runs_here = "SCHEDD" in daemons and os.path.isdir(os.path.dirname(self.local["SCHEDD_ADDRESS_FILE"]))
        return bool(runs_here or self.local["SCHEDD_HOST"] or self._own_schedd_address)

    def _is_here(self, ad: Daemon) -> bool:
        return ad.machine.lower() == self.local["FULL_HOSTNAME"].lower()

    def _named_schedd(self, name: str, advertised: list[Daemon]) -> Optional[Daemon]:
        wanted = name.lower()
        found = [ad for ad in advertised if ad.name.lower() == wanted]
        found = found or [
            ad for ad in advertised if wanted in (ad.machine.lower(), ad.machine.lower().split(".")[0])
        ]
        if len(found) > 1:
            raise ProbeError(f"--schedd {name} could be any of {some([ad.name for ad in found])}")
        if not found:
            self._no_schedd(
                name, f"the collector lists only: {some([ad.name for ad in advertised]) or 'none'}"
            )
        return found[0] if found else None

    def _default_schedd(self, advertised: list[Daemon]) -> Optional[Daemon]:
        found = [ad for ad in advertised if self._is_here(ad)] or advertised
        if not found:
            self._no_schedd("", "the collector lists none")
        elif len(found) == 1:
            return found[0]
        elif not self.request.no_canaries:
            raise ProbeError(f"choose a schedd with --schedd: {some(sorted(ad.name for ad in found), 5)}")
        return None

    def _no_schedd(self, name: str, reason: str) -> None:
        if self.survey.refilling:
            self.outage("schedd", name, CondorError(f"{reason}, but it has just restarted"), "WARNING")
        else:
            self.outage("schedd", name, CondorError(reason))

    def _known_to_be_busy(self, name: str) -> bool:
        return any(
            ad.name == name
            and ad.recent_daemon_core_duty_cycle >= self.request.config.audit.duty_cycle
            and self.survey.clock - ad.last_heard_from < UPDATE_SECONDS
            for ad in self.survey.of_type("Scheduler")
        )
