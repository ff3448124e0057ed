"""Read what a failing node can tell. This runs in the background, beside the other canaries."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Callable, Optional

from msgspec import structs

from probe.bindings.client import ASK_SECONDS, CondorError
from probe.bindings.daemons import UNSET
from probe.canaries.running.inspector import InspectionResult
from probe.collect.daemon_logs import Log
from probe.collect.evidence import START_LOG, from_worker_logs, shortened, worker_log_path
from probe.collect.fetching import fetch_log
from probe.collect.inspection import Questions
from probe.deadline import Deadline, OutOfTime
from probe.investigation.workers import HOOK, SLOT_USER, WRAPPER
from probe.model import Evidence
from probe.pool.session import Session
from probe.pool.survey import Machine
from probe.state.batch import Trial

FETCH_SECONDS = 20.0
_OF_ACCOUNTS = f"SOFT_UID_DOMAIN|STARTER_ALLOW_RUNAS_OWNER|{SLOT_USER.pattern}"
_SETTINGS = rf"(SLOT\d+_)?EXECUTE|LOG|START(D|ER)_LOG|{_OF_ACCOUNTS}|{WRAPPER.pattern}|{HOOK.pattern}"


@dataclass
class NodeDiagnostics:
    """One node's facts. They are filled in as they come, so a run that ends early uses what there is."""

    machine: Machine
    trial: Trial  # the failure that opened it
    slot: str
    settings: Mapping[str, str] = field(default_factory=dict)
    inspected: InspectionResult = field(default_factory=InspectionResult)
    logs: list[Evidence] = field(default_factory=list)
    no_logs: str = ""  # why they could not be fetched

    def read_settings(self, session: Session, deadline: Deadline) -> None:
        with suppress(CondorError, OutOfTime):
            patience = deadline.within(4 * ASK_SECONDS)
            found = session.bindings.settings(self.machine.ad.my_address, _SETTINGS, patience)
            found = {name: value for name, value in found.items() if value != UNSET}
            own = found.get(f"{self.slot.partition('@')[0].partition('_')[0].upper()}_EXECUTE")
            self.settings = {**found, "EXECUTE": own} if own else found

    def fetch_logs(self, session: Session, deadline: Deadline) -> None:
        startd = self.slot.partition("@")[2] or self.machine.ad.startd
        patience = deadline.within(FETCH_SECONDS)

        def fetch(name: str) -> Optional[Log]:
            try:
                return fetch_log(session, startd, name, patience)
            except OSError as error:
                self.no_logs = str(error.strerror) if name == START_LOG else ""
                return None

        self.take_logs(fetch, session)

    def take_logs(self, read: Callable[[str], Optional[Log]], session: Session) -> None:
        node, job = self.machine.name, self.trial.result.job

        def named(name: str) -> Optional[tuple[str, Log]]:
            log = read(name)
            return (f"{name} on {node}", log) if log else None

        # Only a log's end is read, so its line numbers are not known.
        self.logs = self.logs or [
            structs.replace(item, text=shortened(item.text), line=None, job=job, node=node)
            for item in from_worker_logs(named, job, self.slot, session.catalogue)
        ]

    def questions(self, account: str, peer: Optional[tuple[str, int]]) -> Questions:
        own = self.slot.partition("@")[0]
        logs = {name: worker_log_path(name, self.settings) for name in (START_LOG, f"StarterLog.{own}")}
        directories = {name: self.settings.get(name, "") for name in ("EXECUTE", "LOG")}
        return Questions(directories, logs, account, peer, files=directories)
