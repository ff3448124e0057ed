"""The canaries of one run. A batch is plain data, so that later runs can add to it."""

from typing import Literal, Optional, get_args

from msgspec import Struct, field

from probe.config.canary import Canary
from probe.model import CanaryResult, Coverage, Finding

# "failing": an error was seen, and the daemons get a moment to log it. "judged": it has its outcome.
# "closed": any second try has been decided on too.
TrialState = Literal["planned", "queued", "started", "failing", "judged", "closed"]
# The latest reason why a trial has no result yet.
Setback = Literal["", "unmatched", "held", "preempted", "interrupted", "removed-on-hold"]
_ORDER: tuple[TrialState, ...] = get_args(TrialState)


class Manifest(Struct, kw_only=True):
    """What a sandbox's job must report and send back."""

    nonce: str
    reports: dict[str, tuple[str, str]] = {}  # key: (what it concerns, the right value)
    outputs: dict[str, tuple[str, int]] = {}  # key: (file, size)
    stdout_offset: int = 0
    pause: int = 0


class Trial(Struct, kw_only=True):
    """One canary on its way to one target."""

    canary: Canary
    result: CanaryResult
    constraint: str = ""  # a ClassAd expression that selects the slots
    spooled: bool = False
    shares_files: bool = False  # every node that it may land on can see the probe's files
    contrast: bool = False  # sent to another node, to see whether a failure is specific to the first
    sandbox: str = ""
    manifest: Optional[Manifest] = None
    cluster: Optional[int] = None
    done: bool = False
    started: bool = False
    retrieved: bool = False
    preempted: bool = False  # an earlier job of it was interrupted
    marks: dict[str, float] = {}  # when each stage was reached
    stage: str = ""  # the last of them
    cause: Optional[Finding] = None  # why it failed
    earlier: Optional["Trial"] = None  # the failed attempt that this one repeats
    state: TrialState = "planned"  # `advance` keeps `done` and `started` in step with it
    waiting_on: Optional[Finding] = None  # why it has not started or finished
    setback: Setback = ""
    interruptions: int = 0  # how many of its earlier jobs were interrupted, as by a drain
    doubtful: bool = False  # its failure may not have been the pool's fault, or it is the retry that tells
    failing_since: float = 0
    sent_on_hold: bool = False
    extra: bool = False  # sent to one node, beside the sweep's targets
    suspected: dict[str, float] = {}  # by reason for its wait, since when that has applied without a break
    expires: float = 0  # when its job removes itself
    avoid: str = ""  # a pilot that exited while running it, and whose stale ads could match again
    wait_for_slot: bool = field(default=True, name="insist")  # False: skip it if its node is full
    outdated: bool = False  # it ended too long before this run collected it, so it is sent again

    def __post_init__(self) -> None:
        if self.state == "planned":  # a trial stored by version 0.1.0 has the flags but no `state`
            unfinished: TrialState = "started" if self.started else "queued" if self.cluster else "planned"
            self.sent_on_hold |= unfinished == "queued" and not self.spooled
            self.state = "closed" if self.done else unfinished

    def advance(self, state: TrialState) -> None:
        """Move to a later state, never an earlier one. A retry is a new Trial."""
        self.started |= state == "started"
        self.state = max(self.state, state, key=_ORDER.index)
        self.done = self.state in ("judged", "closed")

    @property
    def pinned(self) -> bool:
        return self.result.target_kind == "node"

    @property
    def queued(self) -> bool:
        return self.cluster is not None and not self.done

    @property
    def waiting(self) -> bool:
        """Not yet submitted."""
        return self.cluster is None and not self.done

    @property
    def is_kept_waiting(self) -> bool:
        """Whether it waits because of a full pool or a site's limit, and not because of a fault."""
        return self.waiting_on is not None and self.waiting_on.symptom == "pool-busy"

    @property
    def optional(self) -> bool:
        return self.contrast or self.earlier is not None


class Batch(Struct, kw_only=True):
    id: str
    created: float
    expires: float  # when its jobs remove themselves
    trials: list[Trial] = []
    coverage: Coverage = field(default_factory=Coverage)
    notes: list[str] = []
    log_offsets: dict[str, int] = {}  # by daemon log, its size before this batch was submitted
    may_hold: bool = True  # False once the site's policy has removed a canary for being held
    details: list[str] = []  # routine notes

    @property
    def done(self) -> bool:
        return all(trial.done for trial in self.trials)
