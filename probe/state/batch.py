"""The canaries of one run. A batch is plain data, so that later runs can add to it."""

from typing import Literal, Optional, get_args

from msgspec import Struct, field

from probe.config.canary import Canary
from probe.model import CanaryResult, Coverage, Finding

# failing: an error was seen, and the daemons are given a moment to log it. closed: followed up.
TrialState = Literal["planned", "queued", "started", "failing", "judged", "closed"]
# What last kept an unfinished trial from its verdict.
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
    constraint: str = ""  # on slots
    spooled: bool = False
    shares_files: bool = False  # every node that it may land on can see the probe's files
    contrast: bool = False  # sent only to see whether a failure follows its node
    sandbox: str = ""
    manifest: Optional[Manifest] = None
    cluster: Optional[int] = None
    done: bool = False
    started: bool = False
    retrieved: bool = False
    preempted: bool = False  # before it began; the next loss of its starter is a failure
    marks: dict[str, float] = {}  # when each stage was reached
    stage: str = ""  # the last of them
    cause: Optional[Finding] = None  # of its failure
    earlier: Optional["Trial"] = None  # the failed attempt that this one repeats
    state: TrialState = "planned"  # `done` and `started` follow it
    waiting_on: Optional[Finding] = None  # why it has not started or finished
    setback: Setback = ""
    interruptions: int = 0  # earlier jobs of this trial that work on the node cut short
    doubtful: bool = False  # its failure was in doubt, or it is the try that settles that
    failing_since: float = 0
    sent_on_hold: bool = False
    extra: bool = False  # sent to one node, beside the sweep's targets
    suspected: dict[str, float] = {}  # since when each reason for its wait has held without a break
    expires: float = 0  # when its job removes itself
    avoid: str = ""  # a pilot that has ended under it, and whose ads can still be matched
    wait_for_slot: bool = field(default=True, name="insist")  # False: it gives way if its node is full
    outdated: bool = False  # it ended well before the run that collects it, which therefore sends it again

    def __post_init__(self) -> None:
        if self.state == "planned":  # a stored trial may have only the flags
            unfinished: TrialState = "started" if self.started else "queued" if self.cluster else "planned"
            self.sent_on_hold |= unfinished == "queued" and not self.spooled
            self.state = "closed" if self.done else unfinished

    def advance(self, state: TrialState) -> None:
        """A trial only moves forward. Another try is another trial."""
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
        """By a full pool or one of the site's limits, and not by a fault."""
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
    log_offsets: dict[str, int] = {}  # the daemons' logs before this point concern other jobs
    may_hold: bool = True  # False once the site's policy has removed a canary for being held
    details: list[str] = []  # routine notes

    @property
    def done(self) -> bool:
        return all(trial.done for trial in self.trials)
