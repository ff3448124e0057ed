"""Read a snapshot, and have the rules judge it."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Callable, Optional, TypeVar

from probe.audit import black_holes, daemons, queues, second_look
from probe.audit.host import HostFacts, read_host
from probe.audit.returns import daemons_that_return
from probe.audit.snapshot import Snapshot
from probe.audit.table import RULES, bug, judge
from probe.bindings.client import CondorError
from probe.bindings.records import Daemon, Slot
from probe.deadline import Deadline, OutOfTime
from probe.errors import ProbeError
from probe.model import CanaryResult, Finding, Unread, UsersJobs
from probe.pool.session import Session
from probe.pool.starts import Start
from probe.state.memory.records import PoolState
from probe.system.tomlfile import nearest
from probe.wording import count, some

T = TypeVar("T")
NOT_FOR_AN_ELEMENT = {"negotiator", "slots", "stuck-claims", "black-holes"}  # its batch pool is out of sight


@dataclass
class Audited:
    snapshot: Snapshot
    by_rule: dict[str, list[Finding]]
    complete: bool  # everything was read and judged; without that there is no OK
    suspects: list[str]  # nodes that seem to swallow jobs, worst first: a canary should decide
    users_jobs: Optional[UsersJobs] = None
    features_in_use: set[str] = field(default_factory=set)

    def remember(self, known: PoolState) -> PoolState:
        return known

    @property
    def findings(self) -> list[Finding]:
        return [finding for found in self.by_rule.values() for finding in found]

    def settled(self, canaries: Sequence[CanaryResult]) -> list[Finding]:
        """The findings, once the canaries have had their say on the suspects."""
        if not self.suspects or not canaries:
            return self.findings
        again, _ = judge(replace(self.snapshot, canaries=canaries), off=RULES.keys() - self.by_rule.keys())
        return replace(self, by_rule=again).findings


def audit(session: Session, deadline: Deadline) -> tuple[list[Finding], bool]:
    """The findings, and whether everything was looked at."""
    audited = run_audit(session, deadline)
    return audited.findings, audited.complete


def run_audit(
    session: Session, deadline: Deadline, starts: Sequence[Start] = (), off: Collection[str] = ()
) -> Audited:
    """`starts` are the daemons' starts that earlier runs saw, and `off` names rules that do not apply."""
    off = {*off, *session.request.config.audit.off}
    for name in sorted(off - RULES.keys()):
        raise ProbeError(f"audit.off: there is no rule {name!r}; {nearest(name, list(RULES))}")
    if session.queues and all(queue.element for queue in session.queues):
        off |= NOT_FOR_AN_ELEMENT
    snapshot, gaps = _read(session, deadline, starts, off)
    by_rule, failed = judge(snapshot, off)
    gaps += failed
    session.unread += gaps
    suspects: list[str] = []
    with suppress(Exception):  # the rules that ask the same have reported it
        suspects = [] if "black-holes" in off else black_holes.suspects(snapshot)
    answered = all(view.complete or view.outage for view in snapshot.queues)
    return Audited(snapshot, by_rule, answered and not gaps, suspects)


def _read(
    session: Session, deadline: Deadline, starts: Sequence[Start], off: Collection[str]
) -> tuple[Snapshot, list[Unread]]:
    request, survey = session.request, session.survey
    gaps = _odd_ads([*survey.daemons, *survey.slots])

    def part(what: str, rules: set[str], read: Callable[[], T], otherwise: T) -> T:
        try:
            return read() if rules.difference(off) else otherwise
        except (OutOfTime, CondorError) as error:
            gaps.append(Unread(what, str(error) or "no time was left"))
        except ProbeError:
            raise
        except Exception as error:
            gaps.append(bug(what, error))
        return otherwise

    host = part("this host", {"disks", "credentials"}, lambda: read_host(session, deadline), HostFacts())
    # The queues are read whatever is switched off, as that also shows that each schedd answers.
    views: list[queues.QueueView] = part(
        "the queues", set(RULES), lambda: queues.read_all(session, deadline), []
    )
    snapshot = Snapshot(
        survey,
        request.config.audit,
        session.catalogue,
        survey.now,
        pool=request.pool or "",
        claim_grace=request.claim_grace,
        queues=views,
        claims=part(
            "a second look at claims",
            {"stuck-claims"},
            lambda: second_look.jobless_claims(session, views, deadline),
            [],
        ),
        host=host,
        starts=starts,
        timers=session.timers,
    )
    returned: frozenset[tuple[str, str]] = part(
        "a second look for stopped daemons",
        {"negotiator", "missing-daemons"},
        lambda: daemons_that_return(daemons.maybe_restarting(snapshot, off), session, deadline),
        frozenset(),
    )
    return replace(snapshot, returned=returned) if returned else snapshot, gaps


def _odd_ads(ads: "Sequence[Daemon | Slot]") -> list[Unread]:
    odd = [ad for ad in ads if ad.unusable]
    if not odd:
        return []
    names = some(sorted({ad.name for ad in odd}))
    attributes = some(sorted({name for ad in odd for name in ad.unusable}), 5)
    return [Unread(f"{count(len(odd), 'ad')} in the collector ({names})", f"unusable value of {attributes}")]
