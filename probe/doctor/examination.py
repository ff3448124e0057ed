"""Check the set-up in the order in which `check` needs it, and stop at a failure that blocks the rest."""

import importlib.util
import shlex
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Callable, Optional

from msgspec import structs

from probe.bindings import fs_check
from probe.bindings.client import Bindings, CondorError
from probe.bindings.daemons import Collector, Queue
from probe.bindings.records import Job
from probe.canaries.running.description import LEASE_COMMANDS, shortest_lease, site_expressions
from probe.catalogue import load_catalogue
from probe.check import Clock, run_check
from probe.collect.reaching import ccb_calls_back
from probe.config import CanarySettings
from probe.config.request import Request
from probe.deadline import Deadline, OutOfTime
from probe.doctor import canary, credentials, quarantine, this_host
from probe.doctor.checklist import TOPICS, Checklist, Item, Topic, conclude
from probe.errors import ProbeError
from probe.judge import Timers
from probe.model import Finding
from probe.pool.collectors import collector_names
from probe.pool.session import Session
from probe.pool.survey import Machine
from probe.system.tokens import TOKEN_SETTINGS, find_tokens, idtoken_directory
from probe.wording import count

DAEMON_TIMEOUT_SECONDS = 10  # for one daemon, so that a silent one leaves time for the rest
_ONLY_FOR_CANARIES: tuple[Topic, ...] = ("submit", "quota", "workers")
_FIXES = {
    "authentication-failed": (
        "The {role}'s ALLOW_READ must admit this account. Where reading needs authentication, give the "
        "account a token with the scope READ."
    ),
    "daemon-unreachable": (
        "Check that the {role} runs, and that no firewall blocks its port, by default 9618. "
        "If this is the wrong {role}, name another with {flag}."
    ),
}


def examine(request: Request, clock: Clock, progress: Callable[[str], None] = lambda _: None) -> Checklist:
    items = [*this_host.configuration(request), this_host.account(request)]
    state_item, directory = this_host.state(request)
    items.append(state_item)
    may_submit = all(item.status != "UNKNOWN" for item in items) and not request.no_canaries
    with Bindings(request.account) as bindings, suppress(OutOfTime):
        session = Session(request, load_catalogue(), bindings, progress)
        for item in _Examination(session, clock).items(directory if may_submit else None):
            # The config was reported valid before the bindings could parse its expressions.
            if item.topic == "configuration" and item.status == "UNKNOWN":
                items = [kept for kept in items if (kept.topic, kept.status) != ("configuration", "OK")]
            items.append(item)
    if clock.interrupted:
        raise ProbeError("interrupted before the verdict")
    wanted = tuple(topic for topic in TOPICS if not request.no_canaries or topic not in _ONLY_FOR_CANARIES)
    return conclude(items, wanted)


class _Examination:
    def __init__(self, session: Session, clock: Clock) -> None:
        self._session = session
        self._request = session.request
        self._bindings = session.bindings
        self._clock = clock
        self._settings: dict[str, str] = {}

    @property
    def _call_deadline(self) -> Deadline:
        return self._clock.work.within(DAEMON_TIMEOUT_SECONDS)

    def items(self, directory: Optional[Path]) -> Iterator[Item]:
        """A test job is sent only if there is a directory for its files."""
        yield (item := self._load_bindings())
        if item.status != "OK":
            return
        problems = list(self._bad_expressions())
        yield from problems
        yield from self._short_leases()
        yield from (collectors := list(self._collectors()))
        yield from self._tokens()
        if problems or all(item.status != "OK" for item in collectors):
            return
        yield from (schedds := list(self._schedds()))
        if any(queue.local for queue in self._session.queues):
            yield this_host.local_logs(self._settings, self._request.account)
        else:
            yield Item("logs", "INFO", "the schedd's logs are on another machine, and are not read")
        yield from self._ccb_callbacks()
        yield from quarantine.examine(self._session, self._call_deadline)
        if directory and all(item.status == "OK" for item in schedds):
            for queue in self._session.queues:
                yield from self._send_test_job(queue, directory)

    def _load_bindings(self) -> Item:
        names = ["CONDOR_VERSION", *TOKEN_SETTINGS, *this_host.LOGS.values()]
        try:
            self._session.read_local_settings(self._clock.work)
            self._settings = self._bindings.local(
                "local_settings", dict[str, str], self._call_deadline, names=names
            )
        except ProbeError as error:
            if importlib.util.find_spec("htcondor2") is None:
                install = shlex.join([sys.executable, "-m", "pip", "install", "htcondor>=24"])
                summary = f"{sys.executable} has no module htcondor2"
                return Item("bindings", "UNKNOWN", summary, "Install HTCondor's bindings.", [install])
            fix = "Make condor_status work for this account, or name the collector with -H."
            return Item("bindings", "UNKNOWN", str(error), fix)
        version = self._settings["CONDOR_VERSION"]
        return Item("bindings", "OK", f"version {version} loads, and reads HTCondor's configuration")

    def _bad_expressions(self) -> Iterator[Item]:
        with suppress(ProbeError):  # `this_host.configuration` has already reported it
            transient = self._request.config.nodes.transient
            for where, text in [*site_expressions(self._request.config), ("nodes.transient", transient)]:
                if text and not self._bindings.local("parses", bool, self._call_deadline, expression=text):
                    yield this_host.bad_configuration(
                        ProbeError(f"{where}: {text!r} is not a ClassAd expression")
                    )

    def _short_leases(self) -> Iterator[Item]:
        config, floor = self._request.config, shortest_lease(Timers.from_settings(self._session.local))
        leases = {f"submit.{k}": v for k, v in config.submit.items() if k.lower() in LEASE_COMMANDS}
        if config.canaries.lease != CanarySettings().lease:
            leases["canaries.lease"] = config.canaries.lease
        for where, lease in leases.items():
            if str(lease).isdecimal() and 0 < int(lease) < floor:
                summary = (
                    f"{where} is {lease}, and canaries get {floor} instead: a shorter lease would make "
                    "the schedd renew every job's more often"
                )
                fix = "Remove that setting. If an earlier release has used it, restart the schedd once."
                yield Item("configuration", "INFO", summary, fix)

    def _collectors(self) -> Iterator[Item]:
        def ask(name: str, bindings: Bindings) -> Optional[CondorError]:
            try:
                Collector(bindings, name).daemons("Negotiator", self._call_deadline)
            except CondorError as error:
                return error
            return None

        names = collector_names(self._session.pool_name)
        self._session.progress(f"asking {count(len(names), 'collector')}")
        errors = self._session.in_parallel(names, ask)
        for name, error in zip(names, errors):
            if error is None:
                yield Item("collector", "OK", f"{name} answers")
            else:
                item = self._unanswered("collector", name, error)
                yield item if all(errors) else structs.replace(item, status="WARNING")

    def _tokens(self) -> Iterator[Item]:
        account = self._request.account
        directory = idtoken_directory(account, self._settings)
        return credentials.judge(find_tokens(account, self._settings), directory, account.name, time.time())

    def _schedds(self) -> Iterator[Item]:
        session = self._session
        try:
            session.take_survey(self._clock.work)
            session.find_queues(self._call_deadline)
        except CondorError as error:
            yield self._unanswered("collector", session.pool_name, error)
        except ProbeError as error:
            yield Item(
                "schedd", "UNKNOWN", str(error), "Name one with --schedd, or with schedds in the file."
            )
        else:
            yield from (_outage("schedd", finding) for finding in session.outages.values())
            yield from map(self._schedd, session.queues)
            if not session.queues and not session.outages:
                yield Item("schedd", "OK", "none is needed without canaries")

    def _schedd(self, queue: Queue) -> Item:
        try:
            queue.jobs_once("false", self._call_deadline)
        except CondorError as error:
            return self._unanswered("schedd", queue.name, error)
        where = "on this machine" if queue.local else "elsewhere, so canaries are spooled"
        return Item("schedd", "OK", f"{queue.name} answers; it is {where}")

    def _ccb_callbacks(self) -> Iterator[Item]:
        ads = (machine.ad for machine in self._session.survey.machines.values())
        if works := ccb_calls_back(ads, self._bindings, self._clock.work):
            yield Item("logs", "OK", "workers behind CCB can call the probe back")
        elif works is not None:
            summary = (
                "workers behind CCB cannot call the probe back; canaries still run there, but their "
                "history and settings cannot be read, and a lost one is noticed later"
            )
            fix = (
                "They connect to a port of the probe's own, and not to 9618. Set IN_LOWPORT and "
                "IN_HIGHPORT on this host, and open that range to the workers."
            )
            yield Item("logs", "INFO", summary, fix)

    def _send_test_job(self, queue: Queue, directory: Path) -> Iterator[Item]:
        domain = ""
        with suppress(CondorError):
            settings = self._bindings.settings(queue.ad.my_address, "UID_DOMAIN", self._call_deadline)
            domain = settings.get("UID_DOMAIN", "")
        skips = self._session.skips
        workers = [machine for name, machine in self._session.survey.machines.items() if not skips[name]]
        plan = canary.plan(self._request, queue.ad, domain, workers, directory)
        try:
            report = run_check(plan.request, self._clock, self._session.progress).report
        except ProbeError as error:
            yield Item("submit", "UNKNOWN", str(error), "Correct [submit] in the configuration file.")
            return
        yield from canary.judge(report, plan)
        # A startd that has never run a job has no history file and gives an error, so ask one that has.
        ran_on = {result.node for result in report.canaries if result.outcome == "passed"}
        yield from map(self._startd_history, [worker for worker in workers if worker.name in ran_on][:1])

    def _startd_history(self, worker: Machine) -> Item:
        what = f"the startd's job history on {worker.name}"
        query = {"address": worker.ad.my_address, "constraint": "true", "limit": 1, "since": "ClusterId < 0"}
        try:
            self._bindings.call("startd_history", list[Job], self._call_deadline, **query)
        except CondorError as error:
            fix = "It tells why a starter died. Leave STARTD_HISTORY set, and allow READ from this machine."
            return Item("logs", "INFO", f"{what} cannot be read: {error}", fix)
        return Item("logs", "OK", f"{what} can be read")

    def _unanswered(self, role: Topic, name: str, error: CondorError) -> Item:
        self._session.outage(role, name, error)
        return _outage(role, self._session.outages.pop(f"{role} {name}"))


def _outage(role: Topic, finding: Finding) -> Item:
    fix = _FIXES.get(finding.symptom, "").format(role=role, flag="-H" if role == "collector" else "--schedd")
    if fs_check.refused_in(finding.evidence):
        fix = fs_check.FIX
    return Item(role, "CRITICAL", finding.summary, fix or finding.remedy)
