"""What `running.obstacles` reads about idle canaries. All times are on this host's clock."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Optional

from probe.bindings.ads.waits import MatchmakingAd
from probe.bindings.matching import Fit
from probe.bindings.records import Daemon, Job
from probe.catalogue import Catalogue
from probe.judge import Timers
from probe.judge.timers import Wait
from probe.model import Evidence, Finding
from probe.state.batch import Trial

FREE = "free"  # in `Trial.suspected`: a slot has had room for it


class Cycle(NamedTuple):
    start: float
    seconds: float = 0
    slots: int = 0
    matches: int = 0
    failed: Sequence[str] = ()  # the submitters that it could not negotiate for

    @property
    def end(self) -> float:
        return self.start + self.seconds


class Negotiator(NamedTuple):
    name: str
    host: str = ""
    started: float = 0
    cycles: Sequence[Cycle] = ()  # the latest two, newest first
    fresh: bool = True  # from the negotiator itself; the collector's copy is minutes old
    error: str = ""  # why it did not answer
    silent: bool = False  # and the question timed out
    earlier_cycle: float = 0  # when the one before `cycles` began


class ScheddLog(NamedTuple):
    """SchedLog since the canaries were submitted."""

    claims: Mapping[str, Sequence[Evidence]] = {}  # that failed, by node
    visits: int = 0  # of the negotiator
    refused_visits: Sequence[Evidence] = ()
    failed_updates: Sequence[Evidence] = ()
    no_more_jobs: Sequence[Evidence] = ()  # the schedd says why it starts none


@dataclass
class PoolFacts:
    """What is the same for all of one schedd's canaries. None stands for what was not read."""

    now: float
    timers: Timers
    schedd: Daemon
    listed: Optional[MatchmakingAd] = None  # the collector's copy of its ad
    listed_at: float = 0
    advertised_at: Optional[float] = None  # when the collector last heard of its idle jobs; 0 if never
    slow_schedd: bool = False
    log: Optional[ScheddLog] = None
    negotiators: Optional[Sequence[Negotiator]] = None
    constraints: Mapping[str, str] = field(default_factory=dict)  # settings that hide slots or jobs from it
    schedd_gates: Mapping[str, str] = field(default_factory=dict)  # such as START_VANILLA_UNIVERSE
    hidden: frozenset[str] = frozenset()  # the free nodes that `constraints` hide
    groups: Sequence[MatchmakingAd] = ()
    started: Sequence[Trial] = ()  # the canaries that have got a slot since these were submitted
    pilots: frozenset[str] = frozenset()
    negotiated: bool = False  # some canary has lately been through a cycle
    refilling: bool = False
    slots_may_come: bool = False  # by flocking, as pilots, or as nodes that have just left
    none_can_start: bool = False  # every node's START is broken
    named: frozenset[str] = frozenset()  # the nodes that the admin asked for


class Reason(NamedTuple):
    finding: Finding
    outlasts: Optional[Wait] = None  # it is a failure once it has held for so long. None: never
    since: float = 0
    shown: bool = True  # whether it is a warning until then
    skip: bool = False  # the canary cannot run there, which is no fault
    seen: Optional[float] = None  # its latest evidence, if that is from before this look


@dataclass
class Idle:
    """One idle canary. Once the rules have run, `held` has what is to be kept in `Trial.suspected`."""

    trial: Trial
    job: Job
    fit: Fit
    peers: Sequence[Job]  # of its target: a cycle marks only one of several like jobs as rejected
    pool: PoolFacts
    catalogue: Catalogue
    held: dict[str, float] = field(default_factory=dict)

    def since(self, key: str) -> float:
        """Note that something holds now, and say since when it has at every look."""
        return self.held.setdefault(key, min(self.trial.suspected.get(key, self.pool.now), self.pool.now))

    def finding(self, symptom: str, cause: str, summary: str, *quoted: Evidence, **fields: Any) -> Finding:
        seen = Evidence(text=summary, source=f"job {self.job.id}", job=self.job.id, symptom=symptom)
        fields.update(jobs=[self.trial.result.job], schedds=[self.pool.schedd.name], cause=cause)
        fields.update(evidence=[*quoted, seen], first_seen=self.trial.result.submitted)
        return self.catalogue.finding(symptom, summary, **fields)

    def busy(self, summary: str, *quoted: Evidence) -> Reason:
        return Reason(self.finding("pool-busy", "", summary, *quoted))

    def stalled(self, cause: str, summary: str, since: float, *quoted: Evidence, **fields: Any) -> Reason:
        """For a stall that HTCondor's own evidence shows. One more cycle confirms it."""
        finding = self.finding("matching-stalled", cause, summary, *quoted, **{"scope": "pool", **fields})
        timers = self.pool.timers
        return Reason(finding, "cycle" if timers.cycle > timers.restart else "restart", since, shown=False)

    def cycles_after(self, moment: float) -> list[Cycle]:
        cycles = (cycle for each in self.pool.negotiators or () for cycle in each.cycles)
        return [cycle for cycle in cycles if cycle.start > moment]

    @cached_property
    def rejection(self) -> str:
        return max(self.peers, key=lambda peer: peer.last_rej_match_time).last_rej_match_reason.strip()

    @cached_property
    def claim_hangs(self) -> bool:
        """Whether it was matched long ago and never again. A claim that hangs logs nothing for minutes."""
        job, matched = self.job, self.job.first_job_match_date
        overdue = 0 < matched < job.server_time - self.pool.timers.restart
        return overdue and job.last_rej_match_time <= matched and not self.trial.started

    @cached_property
    def matched(self) -> bool:
        """Whether a canary of this target has been matched. Schedds before 24.2 do not record that."""
        return not self.trial.started and any(peer.first_job_match_date for peer in self.peers)
