"""One live run: survey the pool, send canaries and audit side by side, and report."""

import time
from concurrent.futures import Future
from contextlib import closing, suppress
from dataclasses import dataclass
from threading import Thread
from typing import Callable, Optional

from msgspec import structs

from probe.audit import audit
from probe.bindings.client import Bindings, CondorError
from probe.canaries.planning import library
from probe.canaries.running.campaign import Campaign
from probe.canaries.running.description import site_expressions
from probe.canaries.running.workspace import NoWorkspace, Workspace
from probe.check.verdict import conclude
from probe.config.canary import Canary
from probe.config.request import Request
from probe.deadline import Deadline, OutOfTime
from probe.errors import ProbeError
from probe.model import Finding, Node, Pool, Report, Schedd
from probe.pool.daemon_settings import read_settings
from probe.pool.session import Session
from probe.pool.survey import take_survey
from probe.state import history
from probe.state.model import State
from probe.state.store import Store, check_id
from probe.system.tomlfile import nearest
from probe.wording import count, span

Audit = tuple[list[Finding], bool]


class Clock:
    """A run's time, split so that cleaning up and printing always have their share."""

    def __init__(self, seconds: float, started: Optional[float] = None) -> None:
        end = (time.monotonic() if started is None else started) + seconds
        printing = min(2.0, 0.6 + seconds / 100)
        self.cleanup = Deadline(end - printing)
        self.work = Deadline(end - printing - min(5.0, seconds / 8), self.cleanup)
        self.interrupted = False

    def interrupt(self) -> None:
        """Stop working and clean up. Safe to call from a signal handler."""
        self.interrupted = True
        self.work.shorten(0)
        self.cleanup.shorten(4)


@dataclass
class Checked:
    report: Report
    news: bool  # it differs from the run before


def run_check(
    request: Request, clock: Optional[Clock] = None, progress: Callable[[str], None] = lambda _: None
) -> Checked:
    """Check the pool. Raises ProbeError for the probe's own trouble; the pool's is in the report."""
    clock = clock or Clock(request.timeout)
    if request.account.uid == 0 and not request.no_canaries:
        raise ProbeError("HTCondor does not let root own jobs: add --run-as USER, or use --no-canaries")
    canaries = [] if request.no_canaries else library.candidates(request)
    started = time.time()
    with closing(Store(request.state_dir, request.account, request.identity())) as store:
        alone = store.acquire(clock.work)
        state = store.load()
        last = state.report
        if not alone or (last and last.started + last.duration > started):
            return Checked(_overlapped(request, last, started), news=False)
        with Bindings(request.account) as bindings:
            session = Session(request, request.config.catalogue(), bindings, progress)
            report = _Run(session, clock, store, state, started).perform(canaries)
        return Checked(report, history.is_news(report, last) or bool(store.notes))


def _overlapped(request: Request, last: Optional[Report], started: float) -> Report:
    """Another run of this check is or was at work, and its canaries serve for both."""
    if last is None or started - last.started - last.duration > request.config.state.max_age:
        summary = "no verdict yet: another run of this check is still at work"
        return Report(status="UNKNOWN", summary=summary, started=started, check=check_id(request.identity()))
    ended = last.started + last.duration
    note = f"another run of this check was at work, so this is the verdict of {span(time.time() - ended)} ago"
    return structs.replace(last, notes=[*last.notes, note], verdict_time=last.verdict_time or ended)


class _Run:
    def __init__(self, session: Session, clock: Clock, store: Store, state: State, started: float) -> None:
        self._session = session
        self._request = request = session.request
        self._clock = clock
        self._store = store
        self._state = state
        self._campaign: Optional[Campaign] = None
        self._audit: Future[Audit] = Future()
        self._report = Report(
            status="UNKNOWN",
            summary="",
            command=request.command,
            check=check_id(request.identity()),
            profile="" if request.no_canaries or request.canaries else request.profile,
            started=started,
            warning=request.warning,
            critical=request.critical,
            load=session.bindings.load,
        )

    def perform(self, canaries: list[Canary]) -> Report:
        keep = False
        try:
            with suppress(OutOfTime):
                self._work(canaries)
            self._assemble()
            if self._clock.interrupted:
                raise ProbeError("interrupted before the verdict")
            if self._campaign:
                self._campaign.remember()
            history.add_run(self._state, self._report, self._request.config.state.confirm)
            keep = self._store.save(self._state) and bool(self._campaign and self._campaign.carries_over)
        finally:
            if self._campaign:
                self._campaign.finish(self._clock.cleanup, keep=keep)
        late = self._campaign.notes if self._campaign else []
        notes = list(dict.fromkeys([*self._report.notes, *late, *self._store.notes]))
        return structs.replace(
            self._report, notes=notes, duration=round(time.time() - self._report.started, 2)
        )

    def _work(self, canaries: list[Canary]) -> None:
        session, deadline = self._session, self._clock.work
        session.read_local_settings(deadline)
        for where, expression in site_expressions(self._request.config):
            if not session.bindings.local("parses", bool, deadline, expression=expression):
                raise ProbeError(f"{where}: {expression!r} is not a ClassAd expression")
        try:
            session.survey = take_survey(session.collector, deadline)
        except CondorError as error:
            session.outage("collector", session.pool_name, error)
            return
        session.progress(f"pool {session.pool_name}: {count(len(session.survey.machines), 'node')}")
        session.find_queues(deadline)
        if not canaries:
            self._audit.set_result(audit(session, deadline))
            return
        auditor = Thread(
            target=self._audit_alongside, args=[session.through(session.bindings.another())], daemon=True
        )
        auditor.start()
        try:
            workspace = Workspace(
                self._request.account, self._store.folder, self._request.config.canaries.shared_dir
            )
            self._campaign = Campaign(session, self._state, workspace)
            self._campaign.run(canaries, deadline)
        except NoWorkspace as error:
            self._report.notes.append(str(error))
        except ProbeError:
            deadline.shorten(0)
            raise
        finally:
            auditor.join(deadline.remaining + 0.3)

    def _audit_alongside(self, session: Session) -> None:
        try:
            with session.bindings:
                result = audit(session, self._clock.work)
                if self._request.read_settings:
                    self._report.settings = read_settings(session, self._clock.work)
            self._audit.set_result(result)
        except Exception as error:
            self._audit.set_exception(error)

    def _assemble(self) -> None:
        session, report, survey = self._session, self._report, self._session.survey
        audit_findings, audited = self._audit.result() if self._audit.done() else ([], False)
        report.findings = [*session.outages.values(), *self._absent_nodes()]
        verdict, standing = self._campaign.verdict() if self._campaign else (None, False)
        if verdict:
            report.canaries, report.coverage = verdict.canaries, verdict.coverage
            report.findings += [structs.replace(finding) for finding in verdict.findings]
            report.verdict_time = verdict.time if standing or verdict.time < report.started else None
            report.notes += verdict.notes
        report.findings += audit_findings
        report.notes += self._campaign.notes if self._campaign else []
        report.unread = list({unread.what: unread for unread in session.unread}.values())
        report.nodes = [
            Node(
                name=name,
                version=machine.version,
                os=machine.os,
                cores=machine.cores,
                skipped=session.skips[name],
            )
            for name, machine in survey.machines.items()
        ]
        report.pool = Pool(
            name=session.pool_name,
            nodes=len(survey.machines),
            slots=len(survey.slots),
            cores=sum(node.cores for node in report.nodes),
            schedds=[Schedd(name=q.name, version=q.ad.version, remote=not q.local) for q in session.queues],
        )
        conclude(report, session.catalogue, wanted_canaries=not self._request.no_canaries, audited=audited)
        report.duration = round(time.time() - report.started, 2)

    def _absent_nodes(self) -> list[Finding]:
        survey = self._session.survey
        known = list(survey.machines)
        return [
            self._session.catalogue.finding(
                "daemon-unreachable",
                f"the collector lists no startd on {name}; {nearest(name, known)}",
                severity="WARNING" if survey.refilling else None,
                nodes=[name],
                scope="node",
            )
            for name in self._request.nodes
            if survey.slots and not survey.machine(name)
        ]
