"""One live run: survey the pool, send canaries and audit side by side, and report."""

import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Callable, Optional

from msgspec import structs

from probe import quarantine
from probe.bindings.client import Bindings
from probe.canaries.planning import library
from probe.canaries.running.description import site_expressions
from probe.canaries.running.workspace import NoWorkspace
from probe.check import auditing, inventory
from probe.check.clock import Clock
from probe.check.manager_reboot import allow_for_reboot
from probe.check.pool_state import Memory
from probe.check.surveying import survey_pool
from probe.check.verdict import decide
from probe.config.canary import Canary
from probe.config.request import Request
from probe.deadline import OutOfTime
from probe.errors import ProbeError
from probe.model import Finding, Report
from probe.pool.outages import is_silent_schedd
from probe.pool.session import Session
from probe.privacy import scrub_report
from probe.state import history
from probe.state.memory.quarantines import in_force
from probe.state.memory.records import PoolState
from probe.state.memory.work import NodeWork
from probe.state.model import State
from probe.state.store import Store, check_id
from probe.wording import span

if TYPE_CHECKING:
    from probe.canaries.running.campaign import Campaign
    from probe.check.sending import CanaryStep

__all__ = ["Audit", "Checked", "Clock", "run_check"]

Audit = tuple[list[Finding], bool]


@dataclass
class Checked:
    report: Report
    news: bool  # it differs from the run before


def run_check(
    request: Request,
    clock: Optional[Clock] = None,
    progress: Callable[[str], None] = lambda _: None,
    bindings: Optional[Bindings] = None,
) -> Checked:
    """Check the pool. Raises ProbeError for the probe's own trouble; the pool's is in the report."""
    clock = clock or Clock(request.timeout)
    if request.account.uid == 0 and not request.no_canaries:
        raise ProbeError("HTCondor does not let root own jobs: add --run-as USER, or use --no-canaries")
    canaries = [] if request.no_canaries else library.candidates(request)
    clock.work.shorten(clock.work.remaining - quarantine.reserve_seconds(request))
    started = time.time()
    with closing(Store(request.state_dir, request.account, request.identity())) as store:
        state, overlapped = store.take_turn(clock.work)
        last = state.report
        if overlapped:
            return Checked(scrub_report(_overlapped(request, last, started)), news=False)
        with bindings or Bindings(request.account) as worker:
            session = Session(request, request.config.catalogue(), worker, progress)
            memory = Memory(store, request, clock.cleanup, last)
            report = scrub_report(_Run(session, clock, store, state, memory, started).perform(canaries))
        untold = {*store.notes, *memory.notes}.difference(last.notes if last else ())
        return Checked(report, history.is_news(report, last) or bool(untold))


def _overlapped(request: Request, last: Optional[Report], started: float) -> Report:
    """Another run of this check is or was at work, and its canaries serve for both."""
    ended = last.ended if last else 0
    if last is None or not history.is_current(ended, time.time(), request.config.state.max_age):
        summary = "no verdict yet: another run of this check is still at work"
        return Report(status="UNKNOWN", summary=summary, started=started, check=check_id(request.identity()))
    note = f"another run of this check was at work, so this is the verdict of {span(time.time() - ended)} ago"
    return structs.replace(last, notes=[*last.notes, note], verdict_time=last.verdict_time or ended)


def _suspects(audit: "Future[auditing.AuditStep]") -> list[str]:
    audited = audit.result().audited if audit.done() and not audit.exception() else None
    return audited.suspects if audited else []


class _Run:
    def __init__(
        self, session: Session, clock: Clock, store: Store, state: State, memory: Memory, started: float
    ) -> None:
        self._session = session
        self._request = request = session.request
        self._clock = clock
        self._store = store
        self._state = state
        self._memory = memory
        self._sending: Optional[CanaryStep] = None
        self._audit = auditing.AuditStep()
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

    @property
    def _campaign(self) -> "Optional[Campaign]":
        return self._sending.campaign if self._sending else None

    def perform(self, canaries: list[Canary]) -> Report:
        keep = False
        try:
            with suppress(OutOfTime):
                self._work(canaries)
            if self._clock.interrupted:
                raise ProbeError("interrupted before the verdict")
            report = self._conclude()
            if self._campaign:
                self._campaign.remember()
            report.notes += self._memory.notes  # stored, so that trouble which lasts is mailed once
            confirm, quiet, memory = self._request.config.state.confirm, self._request.quiet, self._memory
            history.add_run(self._state, report, confirm, memory.known.episodes, memory.ended, quiet=quiet)
            keep = self._store.save(self._state) and bool(self._campaign and self._campaign.carries_over)
        finally:
            if self._campaign:
                self._campaign.finish(self._clock.cleanup, keep=keep)
        late = self._campaign.notes if self._campaign else []
        notes = list(dict.fromkeys([*report.notes, *late, *self._store.notes, *self._memory.notes]))
        return structs.replace(report, notes=notes, duration=round(time.time() - report.started, 2))

    def _work(self, canaries: list[Canary]) -> None:
        session, deadline = self._session, self._clock.work
        session.read_local_settings(deadline)
        self._memory.name_pool(session.pool_name)
        self._check_expressions()
        if not survey_pool(session, self._memory, self._state.report, deadline):
            self._memory.update(lambda known: known)  # a survey would have loaded it
            return
        self._note_collectors()
        known = self._memory.known
        if not canaries:
            self._audit = auditing.audit(auditing.own_session(session, session.bindings), known, deadline)
            return
        threads = ThreadPoolExecutor(1)
        own = auditing.own_session(session, session.bindings.another())
        audit = threads.submit(auditing.audit_and_close, own, known, deadline)
        threads.shutdown(wait=False)
        try:
            self._send(canaries, audit)
        except NoWorkspace as error:
            self._report.notes.append(str(error))
        except ProbeError:
            deadline.shorten(0)
            raise
        finally:
            if wait([audit], deadline.remaining + 0.3).done:
                self._audit = audit.result()
        if self._campaign:
            self._campaign.run_for_suspects(deadline)

    def _note_collectors(self) -> None:
        """Remember their addresses, so that a later run can tell if the manager's name resolves wrongly."""
        addresses = sorted(ad.my_address for ad in self._session.survey.of_type("Collector"))
        if addresses and addresses != self._memory.known.pool.collector_addresses:
            self._memory.update(
                lambda known: structs.replace(
                    known, pool=structs.replace(known.pool, collector_addresses=addresses)
                )
            )

    def _check_expressions(self) -> None:
        for where, expression in site_expressions(self._request.config):
            if not self._session.bindings.local("parses", bool, self._clock.work, expression=expression):
                raise ProbeError(f"{where}: {expression!r} is not a ClassAd expression")

    def _send(self, canaries: list[Canary], audit: "Future[auditing.AuditStep]") -> None:
        from probe.check.sending import CanaryStep  # an audit alone need not wait for these imports

        self._sending = CanaryStep(self._session, self._store, self._state, self._memory, self._report.check)
        self._sending.campaign.suspects = lambda: _suspects(audit)
        self._sending.send(canaries, self._clock.work)

    def _conclude(self) -> Report:
        session, memory, report, audit = self._session, self._memory, self._report, self._audit
        surveyed = bool(session.survey.daemons or session.survey.slots)
        report.nodes = inventory.nodes(session)
        if audit.audited:
            memory.update(audit.audited.remember)
            report.users_jobs = audit.audited.users_jobs
            report.notes += audit.audited.notes
        for node in report.nodes:
            node.last_worked = memory.known.work.get(node.name, NodeWork()).last_worked or None
        if self._sending:
            self._sending.add_results(report)
        session.note_collectors_down()
        silent = any(map(is_silent_schedd, [*audit.outages.values(), *session.outages.values()]))
        if silent and surveyed and self._request.carry_over:
            session.ask_collectors_again(self._clock.cleanup.early(self._clock.cleanup.remaining / 2))
        # Where both threads met one outage, the canaries' finding wins, whichever came first.
        outages = {**audit.outages, **session.outages}
        audited = audit.audited.settled(report.canaries) if audit.audited else []
        lost = inventory.lost(session, memory.known, audited) if surveyed else []
        report.findings = [*outages.values(), *lost, *report.findings, *audited]
        if any(finding.severity != "INFO" for finding in report.findings):
            from probe.investigation.outages import explain_outages  # a healthy pool need not wait for this

            report.findings = explain_outages(
                report.findings, session, self._clock.cleanup, memory.known.pool.collector_addresses
            )
        if self._request.carry_over:
            report.findings = allow_for_reboot(
                report.findings, session.survey, memory.known, session.catalogue, report.started, memory.now()
            )
        report.excuses = list(session.excuses)
        report.settings = audit.settings
        report.unread = list({each.what: each for each in (*audit.unread, *session.unread)}.values())
        report.pool = inventory.pool(session, report.nodes, memory.known if surveyed else PoolState())
        report.notes += inventory.absence_notes(report.pool, {n for f in report.findings for n in f.nodes})
        report.coverage = structs.replace(
            report.coverage, proved_in_last_day=memory.known.proved_in_last_day(time.time())
        )
        report.duration = round(time.time() - report.started, 2)
        terms = {"wanted_canaries": not self._request.no_canaries, "audited": audit.complete}
        unsilenced = decide(report, session.catalogue, **terms).findings
        report = decide(structs.replace(report, silences=memory.silences), session.catalogue, **terms)
        saw_all = audit.complete and report.status != "UNKNOWN"
        if surveyed:
            share = self._clock.cleanup.early(self._clock.cleanup.remaining / 4)  # the rest removes canaries
            report = quarantine.after_verdict(session, report, memory.known, memory.update, share)
        else:
            report.quarantines = in_force(memory.known.quarantines, memory.now())
        memory.note_run(report, unsilenced, report.canaries, saw_all=saw_all)
        return report
