"""Read a snapshot, and have the rules judge it."""

import copy
import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Callable, Optional, TypeVar

from msgspec import structs

from probe.audit import black_holes, queues, second_look
from probe.audit.failures import JobFailure
from probe.audit.host import HostFacts, read_host
from probe.audit.snapshot import Snapshot
from probe.audit.table import RULES, apply_rules, bug
from probe.audit.work import Work
from probe.bindings.client import CondorError
from probe.bindings.records import Daemon, Slot
from probe.deadline import Deadline, OutOfTime
from probe.errors import ProbeError
from probe.model import CanaryResult, Excuse, Finding, Unread, UsersJobs
from probe.pool.session import Session
from probe.pool.survey import Survey
from probe.state.memory.records import PoolState
from probe.system.tomlfile import nearest
from probe.wording import count, some

T = TypeVar("T")
# An element's batch pool is out of sight.
NOT_FOR_AN_ELEMENT = {"negotiator", "slots", "stuck-claims", "black-holes", "hanging-jobs", "evictions"}


@dataclass
class Audited:
    snapshot: Snapshot
    by_rule: dict[str, list[Finding]]
    complete: bool  # everything was read and judged; without that there is no OK
    suspects: list[str]  # nodes that seem to swallow jobs, worst first: they should get every canary
    work: Optional[Work] = None  # None if users' jobs could not be added up
    notes: list[str] = field(default_factory=list)

    @property
    def users_jobs(self) -> Optional[UsersJobs]:
        """Those that finished well on this pool's nodes within `[audit] window`, by this host's clock."""
        return self.work.users_jobs if self.work else None

    def remember(self, known: PoolState) -> PoolState:
        """Add this run's jobs to the memory as it is now, to which another check may have added some."""
        if not self.work:
            return known
        work = self.work if known.work == self.work.known.work else self.snapshot.work_after(known)
        cursors = {view.queue.name: view.cursor for view in self.snapshot.queues if view.cursor}
        # A node that was mended between two runs has no finding now, but lost more jobs until then.
        episodes = {
            key: structs.replace(episode, jobs_lost=max(episode.jobs_lost, work.lost.get(episode.place, 0)))
            for key, episode in known.episodes.items()
            if episode.symptom == black_holes.SYMPTOM
        }
        return structs.replace(
            known,
            work=work.nodes,
            trends=work.trends,
            cursors={**known.cursors, **cursors},
            episodes={**known.episodes, **episodes},
        )

    @property
    def findings(self) -> list[Finding]:
        return [finding for found in self.by_rule.values() for finding in found]

    def settled(self, canaries: Sequence[CanaryResult]) -> list[Finding]:
        """The findings, worked out again with the results of the canaries that were sent to suspects."""
        if not self.suspects or not canaries:
            return self.findings
        snapshot = copy.copy(self.snapshot)  # unlike `replace`, this keeps what has been worked out
        snapshot.canaries = canaries
        again, _ = apply_rules(snapshot, off=RULES.keys() - self.by_rule.keys())
        return replace(self, by_rule=again).findings


def audit(session: Session, deadline: Deadline) -> tuple[list[Finding], bool]:
    """The findings, and whether everything was looked at."""
    audited = run_audit(session, deadline)
    return audited.findings, audited.complete


def run_audit(session: Session, deadline: Deadline, known: Optional[PoolState] = None) -> Audited:
    """`known` is what earlier runs have left in the pool's memory."""
    off = set(session.request.config.audit.off)
    for name in sorted(off - RULES.keys()):
        raise ProbeError(f"audit.off: there is no rule {name!r}; {nearest(name, list(RULES))}")
    if session.behind_element:
        off |= NOT_FOR_AN_ELEMENT
    snapshot, gaps = _read(session, deadline, known or PoolState(), off)
    by_rule, failed = apply_rules(snapshot, off)
    audited = Audited(snapshot, by_rule, False, [], notes=list(_schedds_left_out(session)))
    try:
        audited.work = snapshot.work
        audited.suspects = [] if "black-holes" in off else black_holes.suspects(snapshot)
        session.excuses += _excuses(snapshot.failures)
    except Exception as error:
        failed.append(bug("users' jobs", error))
    session.unread += gaps + failed
    audited.complete = not gaps and not failed and all(v.complete or v.outage for v in snapshot.queues)
    return audited


def _read(
    session: Session, deadline: Deadline, known: PoolState, off: Collection[str]
) -> tuple[Snapshot, list[Unread]]:
    request, foreign = session.request, queues.foreign_schedds(session)
    survey = _without(session.survey, foreign)
    starts = [start for life in known.starts.values() for start in life]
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
        "the queues", set(RULES), lambda: queues.read_all(session, deadline, known.cursors), []
    )
    now = survey.now
    snapshot = Snapshot(
        survey,
        request.config.audit,
        session.catalogue,
        now,
        host_offset=next((v.clock_offset for v in views if v.queue.local), round(time.time() - now)),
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
        starts=[start for start in starts if start.role != "schedd" or start.name not in foreign],
        timers=session.timers,
        known=known,
    )
    return snapshot, gaps


def _without(survey: Survey, schedds: set[str]) -> Survey:
    """The pool as if these schedds were not listed, and their masters were not meant to run them."""
    hosts = {ad.machine for ad in survey.of_type("Scheduler") if ad.name in schedds}
    own = copy.copy(survey)  # which keeps what has been worked out about the slots
    own.daemons = [
        structs.replace(ad, schedd_start_time=None) if ad.machine in hosts else ad
        for ad in survey.daemons
        if ad.my_type != "Scheduler" or ad.name not in schedds
    ]
    return own


def _schedds_left_out(session: Session) -> Iterator[str]:
    if foreign := sorted(queues.foreign_schedds(session)):
        yield f"not audited, as not this pool's own: {some(foreign)}; [audit] schedds names those that are"
    for name in session.request.config.audit.schedds:
        if not any(queues.is_called(ad, name) for ad in session.survey.of_type("Scheduler")):
            yield f"[audit] schedds names {name}, which the collector does not list"


def _excuses(failures: Sequence[JobFailure]) -> list[Excuse]:
    """One for all the jobs that one disruption cost in the same way."""
    groups = defaultdict(list)
    for excuse in (each.excuse for each in failures if each.excuse and each.fault == "pool"):
        groups[excuse.symptom, excuse.node, excuse.kind, excuse.time].append(excuse)
    return [structs.replace(group[0], count=len(group)) for group in groups.values()]


def _odd_ads(ads: "Sequence[Daemon | Slot]") -> list[Unread]:
    odd = [ad for ad in ads if ad.unusable]
    if not odd:
        return []
    names = some(sorted({ad.name for ad in odd}))
    attributes = some(sorted({name for ad in odd for name in ad.unusable}), 5)
    return [Unread(f"{count(len(odd), 'ad')} in the collector ({names})", f"unusable value of {attributes}")]
