"""The step after a run's verdict: list the quarantines, carry out the policy, and complete the remedies."""

import secrets
import time
from typing import Callable, Optional

from msgspec.structs import replace

from probe.bindings.ads.quarantine import QuarantineAd
from probe.bindings.client import CondorError
from probe.config.request import Request
from probe.deadline import Deadline, OutOfTime
from probe.model import Finding, Report, Unread
from probe.pool.session import Session
from probe.quarantine import policy, records, remedies, startds
from probe.state.memory.quarantines import AUTOMATIC_PREFIX, QuarantineRecord, in_force
from probe.state.memory.records import PoolState
from probe.wording import some

ACTING_SECONDS = 12.0  # the most that a run spends here; a worker needs about three
UpdateMemory = Callable[[Callable[[PoolState], PoolState]], object]


def reserve_seconds(request: Request) -> float:
    """How much of its time a run must keep for `after_verdict`."""
    return min(ACTING_SECONDS, request.timeout / 6) if _is_automatic(request) else 0


def after_verdict(
    session: Session, report: Report, known: PoolState, update_memory: UpdateMemory, deadline: Deadline
) -> Report:
    """Whatever goes wrong here is a note in the report, and takes nothing from it."""
    step = _Step(session, replace(report, notes=[*report.notes]), known, update_memory)
    try:
        step.run(deadline.within(ACTING_SECONDS))
    except (CondorError, OutOfTime) as error:
        if step.known.quarantines or _is_automatic(session.request):
            step.report.unread = [*report.unread, Unread("the quarantines", str(error) or "no time was left")]
    except Exception as error:
        step.report.notes.append(f"quarantines were not handled: {type(error).__name__}: {error}")
    closed = in_force(step.known.quarantines, time.time())
    nodes = {each.node for each in closed}
    findings = [remedies.completed(each, nodes, session) for each in report.findings]
    if step.at_limit:
        findings.insert(sum(each.severity == "CRITICAL" for each in findings), step.at_limit)
    return replace(step.report, findings=findings, quarantines=closed)


def _is_automatic(request: Request) -> bool:
    return request.config.quarantine.automatic and request.command == "check"


class _Step:
    def __init__(self, session: Session, report: Report, known: PoolState, update: UpdateMemory) -> None:
        self.report = report
        self.known = known
        self.at_limit: Optional[Finding] = None
        self._session = session
        self._update_memory = update
        self._plan = policy.Plan()
        self._before: records.Records = {}
        self._lease = max(session.request.config.state.max_age, 2 * session.timers.matching)

    def run(self, deadline: Deadline) -> None:
        session, now = self._session, time.time()
        automatic = _is_automatic(session.request)
        accused = policy.accusations(self.report.findings) if automatic else {}
        closed = [each.node for each in in_force(self.known.quarantines, now)]
        ads = startds.advertised(session, {*accused, *closed}, deadline)

        def look(known: PoolState) -> records.Records:
            current = records.reconciled(known.quarantines, ads, session.survey.now - time.time(), now)
            return self._decide(replace(known, quarantines=current), ads, now) if automatic else current

        if ads:
            self._update(look)
        if automatic:
            self._act(deadline)

    def _update(self, change: Callable[[PoolState], records.Records]) -> None:
        def apply(known: PoolState) -> PoolState:
            self.known = replace(known, quarantines=change(known))
            return self.known

        self._update_memory(apply)

    def _decide(self, known: PoolState, ads: list[QuarantineAd], now: float) -> records.Records:
        """The plan is stored before it is carried out.

        So a check that overlaps this one counts these nodes against the limit, and one that follows a
        killed run knows their quarantines for its own.
        """
        session = self._session
        self._before, planned = known.quarantines, dict(known.quarantines)
        self._plan = policy.plan(
            policy.Situation(
                findings=self.report.findings,
                known=known,
                nodes=session.survey.machines,
                working=self._working(known, now),
                equipped={ad.machine for ad in ads if ad.quarantined_until is not None},
                max_fraction=session.request.config.quarantine.max_fraction,
                lease=self._lease,
                timers=session.timers,
                now=now,
                silenced={silence.node for silence in self.report.silences},
            )
        )
        for node, finding in self._plan.close.items():
            new = QuarantineRecord(
                until=now + self._lease,
                since=now,
                changed=int(now),
                planned=True,
                id=AUTOMATIC_PREFIX + secrets.token_hex(6),
                by=f"check@{session.local.get('FULL_HOSTNAME', '')}",
                # Anyone can read the worker's ad, and a summary may name users and their files.
                reason=finding.symptom + (f" (canary {some(finding.canaries)})" if finding.canaries else ""),
            )
            record = records.superseded(planned.get(node, QuarantineRecord()), node, new, now)
            planned[node] = replace(record, own_id=new.id, relapses=policy.relapses(planned.get(node), now))
        for node, canaries in self._plan.canaries.items():
            once = self._plan.passed_once.get(node, 0)
            planned[node] = replace(planned[node], canaries=canaries, passed_once=once)
        return planned

    def _working(self, known: PoolState, now: float) -> set[str]:
        """The nodes on which a canary or a user's job has just worked, or a job has long been running."""
        session, timers = self._session, self._session.timers
        proved = {name for name, node in known.nodes.items() if now - node.proved < timers.refill}
        worked = {node.name for node in self.report.nodes if now - (node.last_worked or 0) < timers.refill}
        busy = {
            slot.machine
            for slot in session.survey.slots
            if slot.activity == "Busy" and session.survey.now - slot.entered_current_activity > timers.step
        }
        return {node for node in proved | worked | busy if session.skips.get(node) == ""}

    def _act(self, deadline: Deadline) -> None:
        plan, planned, notes = self._plan, self.known.quarantines, self.report.notes
        if plan.spared:
            self.at_limit = remedies.at_limit(plan.spared, plan.limit, self._session)
        if plan.unequipped:
            notes.append(f"could not close {some(plan.unequipped)}: {startds.NOT_INSTALLED}")
        # These include any that a killed run left undone.
        closing = [node for node in plan.canaries if planned[node].planned]
        wishes = {
            **{node: _if_still(planned[node], until=0) for node in plan.open},
            **{node: _if_still(planned[node], until=time.time() + self._lease) for node in plan.renew},
            **{node: _if_open(planned[node]) for node in closing},
        }
        if not wishes:
            return
        outcome = startds.Changes()
        try:
            outcome = startds.change(self._session, wishes, deadline)
        finally:
            # `own_id` stays, in case the worker took a change that it did not confirm in time.
            undone = {
                node: replace(
                    self._before.get(node, QuarantineRecord()), own_id=planned[node].id, refused=time.time()
                )
                for node in plan.close.keys() - outcome.changed
            }
            self._update(lambda known: outcome.applied_to({**known.quarantines, **undone}))
        for node in wishes:
            verb = "close" if node in closing else "open" if node in plan.open else "renew the quarantine of"
            if node in outcome.problems:
                notes.append(f"could not {verb} {node}: {outcome.problems[node]}")
            elif node in outcome.changed and node in plan.open and node not in closing:
                notes.append(f"opened {node} to users: {plan.open[node]}")


def _if_open(wanted: QuarantineRecord) -> startds.Wish:
    """A person may have closed the node since the collector last heard from it."""
    return lambda ad: None if ad.closed else wanted


def _if_still(record: QuarantineRecord, until: float) -> startds.Wish:
    """A person may have lifted the quarantine meanwhile, or put their own in its place."""
    return lambda ad: replace(record, until=until) if ad.closed and ad.quarantine_id == record.id else None
