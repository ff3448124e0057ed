"""What the memory holds. Records are stored as JSON: add fields with defaults, and never rename one."""

from typing import Optional, Union

from msgspec import Struct, field

from probe.model import Node, Scope, Severity
from probe.pool.starts import Start
from probe.pool.survey import Machine
from probe.state.memory.episode_records import Episode
from probe.state.memory.quarantines import QuarantineRecord
from probe.state.memory.work import NodeWork, Trend

DAY = 86400.0
FORGET_SECONDS = 30 * DAY  # an absence, a loss or a failure that has stood this long is dropped
MAX_OPEN = 50_000  # failures, and likewise episodes
MAX_SUMMARY = 300
LOSS_SYMPTOMS = ("node-vanished", "capability-lost")  # found by comparing the pool with its earlier state
LEAST_GAP_SECONDS = 600.0  # a shorter gap between two runs always counts as normal


class NodeResources(Struct, omit_defaults=True, frozen=True):
    """What a node offers to jobs."""

    cores: int = 0
    memory: int = 0  # MiB
    gpus: int = 0
    capabilities: tuple[str, ...] = ()

    @classmethod
    def of(cls, node: Union[Node, Machine]) -> "NodeResources":
        return cls(node.cores, node.memory, node.gpus, tuple(node.capabilities))


class KnownNode(Struct, kw_only=True, omit_defaults=True):
    version: str = ""
    os: str = ""
    has: NodeResources = NodeResources()
    had: Optional[NodeResources] = None  # the most that it ever had, while it has less
    diminished_since: Optional[float] = None
    transient: bool = False
    startd_started: float = 0  # by its own clock
    first_seen: float = 0
    last_seen: Optional[float] = None  # None while it is present; use `PoolState.last_seen`
    missing_since: Optional[float] = None
    awaited_until: float = 0  # until then, a restart of it or the collector excuses its absence
    listed: bool = True  # the collector has its ads, which can outlast the node
    changed: bool = True  # it is new, upgraded or restarted since a canary was last sent to it
    tried: float = 0
    proved: float = 0

    @property
    def present(self) -> bool:
        return self.missing_since is None


class Proofs(Struct, kw_only=True, omit_defaults=True):
    """What canaries have shown of one node."""

    system: str = ""  # its HTCondor version and OS when it passed
    passed: dict[str, float] = {}  # by canary, its latest pass
    streak: dict[str, int] = {}  # for each canary that has failed there, its passes since
    waiting_since: float = 0  # since when a canary sent there has been waiting to run


def system_of(version: str, os: str) -> str:
    return f"{version}/{os}"


class Failure(Struct, kw_only=True, omit_defaults=True):
    """A canary that failed and has not passed since."""

    canary: str
    schedd: str
    node: str  # where it failed, if it reached a node
    blamed: bool  # a finding blames that node, so only a pass there ends it; otherwise any pass does
    only_there: bool = False  # it is specific to that node or its version, and not pool-wide
    symptom: str
    since: float
    last: float  # its latest failure
    tried: float
    check: str = ""  # the one that found it
    # The rest is from its finding, which stands until the canary has run again.
    severity: Severity = "WARNING"
    scope: Optional[Scope] = None
    daemon: str = ""
    cause: str = ""
    summary: str = ""
    remedy: str = ""

    @property
    def key(self) -> str:
        return failure_key(self.canary, self.schedd, self.node if self.blamed else "")


def failure_key(canary: str, schedd: str, node: str) -> str:
    return f"{canary} {schedd} {node}"


class PoolRecord(Struct, kw_only=True):
    name: str = ""
    local: bool = False  # HTCondor's configuration on this machine names it
    looked: float = 0  # when a check last listed its nodes
    collector_started: float = 0  # by the collector's clock
    restart_noticed: float = 0
    roles: list[str] = []  # which of Negotiator, Scheduler and Machine it listed
    timers: dict[str, str] = {}  # timer settings read from the pool's daemons
    timers_read: float = 0
    collector_addresses: list[str] = []  # as the collectors last gave them
    ran: float = 0  # when a check last ended, even one that the pool did not answer
    scheduled_ran: float = 0  # likewise, a scheduled check
    doubted_time: float = 0  # the last run's clock, if it was too far from `ran` to be believed
    runs_before: list[float] = []  # when the few runs before the latest ended

    @property
    def ordinary_gap(self) -> float:
        """The longest gap between two runs that is normal, going by the recent ones."""
        gaps = (after - run for run, after in zip(self.runs_before, self.runs_before[1:]))
        return max(2 * max(gaps, default=0), LEAST_GAP_SECONDS)

    def agreed(self, now: float) -> float:
        """`now`, limited to one normal gap after the previous run. Use it to end or expire records.

        One run cannot tell a long pause from a clock that is ahead, so anything later waits for the next run.
        """
        return min(now, self.runs_before[-1] + self.ordinary_gap) if self.runs_before else now


class PoolState(Struct, kw_only=True):
    """All that is known of one pool now."""

    pool: PoolRecord = field(default_factory=PoolRecord)
    nodes: dict[str, KnownNode] = {}
    failures: dict[str, Failure] = {}
    episodes: dict[str, Episode] = {}  # the open ones
    starts: dict[str, list[Start]] = {}  # by daemon, oldest first
    work: dict[str, NodeWork] = {}  # by node, as are the next two
    quarantines: dict[str, QuarantineRecord] = {}
    proofs: dict[str, Proofs] = {}
    cursors: dict[str, float] = {}  # by schedd, how far its history has been read
    trends: dict[str, Trend] = {}  # by kind of job

    def node_names(self) -> set[str]:
        """All node names, including those known only from an open episode, such as a pilot that has left."""
        return {*self.nodes, *(episode.node for episode in self.episodes.values() if episode.node)}

    def last_seen(self, node: KnownNode) -> float:
        return self.pool.looked if node.last_seen is None else node.last_seen

    def proved_in_last_day(self, now: float) -> int:
        return sum(node.present and abs(now - node.proved) < DAY for node in self.nodes.values())
