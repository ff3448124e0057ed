"""The canaries of one run. A batch is plain data, so that a later run can carry on with it."""

from typing import Optional

from msgspec import Struct, field

from probe.config.canary import Canary
from probe.model import CanaryResult, Coverage, Finding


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
    cause: Optional[Finding] = None  # of its failure, or of its wait
    earlier: Optional["Trial"] = None  # the failed attempt that this one repeats

    @property
    def queued(self) -> bool:
        return self.cluster is not None and not self.done

    @property
    def waiting(self) -> bool:
        """Not yet submitted."""
        return self.cluster is None and not self.done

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

    @property
    def done(self) -> bool:
        return all(trial.done for trial in self.trials)
