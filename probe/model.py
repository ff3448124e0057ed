"""The plain data that every command produces and every format prints.

Field names are the public JSON: add fields with defaults, and never rename or remove one.
Times are seconds since the epoch, and durations are seconds.
"""

from collections.abc import Callable, Iterable
from typing import Literal, Optional, TypeVar

from msgspec import Struct, field

from probe import __version__

SCHEMA_VERSION = 1
_Item = TypeVar("_Item")
_Key = TypeVar("_Key")

Status = Literal["OK", "WARNING", "CRITICAL", "UNKNOWN"]
Severity = Literal["INFO", "WARNING", "CRITICAL"]
Outcome = Literal["passed", "failed", "skipped", "pending"]
Phase = str  # one of PHASES, or a further one that only some canaries have, such as "routing"
Scope = Literal["node", "version", "feature", "access-point", "pool"]
Fault = Literal["pool", "user", "unknown"]
Side = Literal["worker", "access-point", "pool"]
# docs/judging.md says what each means.
DisruptionKind = Literal[
    "drain", "vacate", "closed", "shutdown", "restart", "reset", "crash", "blocked", "recovery"
]
EXIT_CODES: dict[Status, int] = {"OK": 0, "WARNING": 1, "CRITICAL": 2, "UNKNOWN": 3}
SEVERITY_RANK: dict[Severity, int] = {"INFO": 0, "WARNING": 1, "CRITICAL": 2}
POOL_WIDE = ("collector", "negotiator")  # these serve every host, so their role alone is a place
PHASES: tuple[Phase, ...] = ("match", "transfer_in", "run", "transfer_out")


class Evidence(Struct, kw_only=True, omit_defaults=True):
    """One thing HTCondor said, or the probe saw: a log line, a job event, an ad or a reply."""

    text: str
    source: str  # a file name, or a label such as "job ad"
    line: Optional[int] = None
    kind: str = ""  # the kind of text, such as "StarterLog", "event" or "job-ad"
    time: str = ""  # as the source wrote it
    job: str = ""  # cluster.proc
    attempt: str = ""  # tells one try at running the job from another
    node: str = ""
    version: str = ""  # of the daemon that spoke, where known
    event: Optional[int] = None  # job event number
    code: Optional[int] = None  # hold or vacate code
    subcode: Optional[int] = None
    symptom: str = ""  # set when the probe itself observed the symptom, as with a wrong checksum
    repeats: int = 0  # further jobs or occurrences that failed alike, counted but not kept
    schedd: str = ""  # the host of the job's access point, where a worker's log names it


class Unread(Struct):
    """Something the probe wanted to read and could not, as opposed to read and found clean."""

    what: str
    reason: str


class Finding(Struct, kw_only=True):
    """One problem, however many jobs it hit."""

    symptom: str
    severity: Severity
    summary: str
    nodes: list[str] = []  # the machines at fault, never healthy ones
    canaries: list[str] = []
    evidence: list[Evidence] = []
    remedy: str = ""
    count: int = 1  # jobs, slots or occurrences
    jobs: list[str] = []  # a sample
    versions: list[str] = []  # of the nodes at fault
    schedds: list[str] = []  # the access points it was seen from
    scope: Optional[Scope] = None  # what the failure follows
    proved: str = ""
    likely: str = ""
    commands: list[str] = []  # shell commands to run next, already quoted
    consequences: list[Evidence] = []
    since: Optional[float] = None  # first of the consecutive runs that reported it
    fault: Fault = "unknown"  # whose it is to mend
    side: Optional[Side] = None  # where the failure arises, if the evidence says
    first_seen: Optional[float] = None  # when its evidence begins
    last_seen: Optional[float] = None  # and ends
    daemon: str = ""  # the kind that is missing or failing: collector, negotiator, schedd or startd
    cause: str = ""  # tells two causes of one symptom apart, such as "execute-full" and "execute-noexec"
    jobs_lost: dict[str, int] = {}  # by node, the users' jobs that it has cost since it began
    users: list[str] = []  # whose those were
    listings: list[str] = []  # of its commands, those that list the lost jobs
    grace: float = 0.0  # for so long after `since`, a restart may explain it, and a WARNING is not mailed

    @property
    def places(self) -> list[str]:
        """Its nodes, else daemons such as "schedd ap2", else "" for the pool as a whole."""
        if self.nodes:
            return self.nodes
        if self.schedds and self.daemon not in POOL_WIDE and (self.daemon or self.scope == "access-point"):
            return [f"{self.daemon or 'schedd'} {name}" for name in self.schedds]
        return [self.daemon]

    @property
    def faults(self) -> dict[str, str]:
        """Its places, by the key of each. Mail, `history` and "since" all tell faults apart in this way."""
        return {f"{self.symptom} {place}": place for place in self.places}


class Excuse(Struct, kw_only=True):
    """A failure that does not count, and the disruption that explains it."""

    symptom: str
    node: str = ""
    job: str = ""
    kind: DisruptionKind
    reason: str
    time: float  # when the disruption began
    proof: Optional[Evidence] = None
    count: int = 1


class CanaryResult(Struct, kw_only=True):
    """One canary, sent from one schedd to one target."""

    name: str
    node: Optional[str] = None  # where it ran or was pinned; null if neither
    version: Optional[str] = None
    outcome: Outcome = "pending"
    os: Optional[str] = None
    schedd: str = ""
    target: str = "pool"  # "pool", a node name, or a version group such as "25.0.3/AlmaLinux9"
    job: str = ""
    reason: str = ""  # why it failed, was skipped or is pending; or what a pass leaves unproved
    symptom: Optional[str] = None
    attempts: int = 0  # submissions; 2 after a retry
    submitted: Optional[float] = None
    turnaround: Optional[float] = None  # from submission to its judgement
    phases: dict[Phase, float] = {}  # only those that it completed
    evidence: list[Evidence] = []
    unread: list[Unread] = []
    waits_for: Optional[str] = None  # the symptom that explains why it has not run, such as pool-busy
    carried_over: bool = False  # it stays in the queue, and a later run collects it

    @property
    def ended(self) -> Optional[float]:
        return None if self.submitted is None or self.turnaround is None else self.submitted + self.turnaround

    @property
    def target_kind(self) -> Literal["pool", "version", "node"]:
        return "pool" if self.target == "pool" else "version" if "/" in self.target else "node"


class Node(Struct, kw_only=True):
    name: str
    version: str = ""
    os: str = ""
    cores: int = 0
    skipped: str = ""  # why it takes no canaries now
    memory: int = 0  # MiB
    gpus: int = 0
    capabilities: list[str] = []  # container runtimes and transfer plugins
    transient: bool = False  # it comes and goes by design, as a pilot does
    last_worked: Optional[float] = None  # when a user's job last showed that it works
    # Set by `validate --baseline` where the version or system has changed: by canary, why it has not
    # passed there since.
    unproved: dict[str, str] = {}
    proved: list[str] = []  # likewise, the canaries that have


class Silence(Struct, kw_only=True):
    """Planned work on a node. Until it ends, that node's findings are INFO."""

    node: str
    until: float
    reason: str = ""


class Quarantine(Struct, kw_only=True):
    """A node that is closed to users' new jobs, and open to canaries."""

    node: str
    until: float
    since: Optional[float] = None
    by: str = ""  # who set it
    reason: str = ""
    automatic: bool = False  # `check` set it, and may lift it


class UsersJobs(Struct, kw_only=True):
    """The users' jobs that lately finished well, as evidence that the pool works."""

    jobs: int
    nodes: int
    latest: float  # when the last of them ended


class Schedd(Struct, kw_only=True):
    name: str
    version: str = ""
    remote: bool = False  # reached by spooling


class Pool(Struct, kw_only=True):
    name: str = ""
    nodes: int = 0
    slots: int = 0
    cores: int = 0
    schedds: list[Schedd] = []  # those the canaries were sent through
    missing: list[str] = []  # known nodes that the collector no longer lists
    awaited: list[str] = []  # of those, the ones that a restarted collector may not have heard from yet


class Coverage(Struct, kw_only=True):
    """How many of the sweep's targets (the pool, version groups or nodes) this run reached."""

    each: str = "pool"
    targets: int = 0
    tested: int = 0  # at least one canary passed or failed there
    skipped: int = 0  # draining, offline or in use by its owner
    deferred: int = 0  # left to a later run by the cap
    proved_in_last_day: Optional[int] = None  # nodes on which a canary passed, in any check of this pool


class Load(Struct, kw_only=True):
    """What the run cost the pool."""

    queries: int = 0
    jobs: int = 0


class Change(Struct, kw_only=True):
    """One difference between two runs."""

    summary: str
    canary: str = ""
    symptom: str = ""
    schedd: str = ""
    nodes: list[str] = []
    versions: list[str] = []
    before: str = ""
    after: str = ""


class Comparison(Struct, kw_only=True):
    go: bool
    decision: str  # the plain go or no-go line
    regressions: list[Change] = []
    fixes: list[Change] = []
    old_failures: list[Change] = []
    untested: list[Change] = []
    node_changes: list[Change] = []
    setting_changes: list[Change] = []
    slowdowns: list[Change] = []


class News(Struct, kw_only=True):
    """One thing that has changed since the check last printed under --quiet."""

    # unproved: it was not seen, but nothing shows that it is over. status: only the status has changed.
    kind: Literal["new", "worse", "ended", "silenced", "unproved", "status"]
    symptom: str = ""
    places: list[str] = []  # nodes, or daemons such as "schedd ap2"; empty for the whole pool
    since: Optional[float] = None
    until: Optional[float] = None
    jobs_lost: int = 0
    before: Optional[Status] = None


class Report(Struct, kw_only=True):
    """A whole run. `--format json` prints it and `--save` stores it."""

    schema: int = SCHEMA_VERSION
    status: Status
    summary: str
    command: str = "check"
    probe_version: str = __version__
    check: str = ""  # tells this check from others on the same machine
    profile: str = ""
    started: float = 0.0
    duration: float = 0.0
    verdict_time: Optional[float] = None  # set when the canary results come from an earlier run
    failing_since: Optional[float] = None
    turnaround: Optional[float] = None  # of the slowest canary that passed
    warning: str = ""  # Nagios ranges on turnaround
    critical: str = ""
    pool: Pool = field(default_factory=Pool)
    coverage: Coverage = field(default_factory=Coverage)
    findings: list[Finding] = []
    canaries: list[CanaryResult] = []
    nodes: list[Node] = []
    settings: dict[str, dict[str, str]] = {}  # "schedd NAME" or "startd NAME", then knob
    unread: list[Unread] = []
    notes: list[str] = []
    load: Load = field(default_factory=Load)
    comparison: Optional[Comparison] = None
    silences: list[Silence] = []
    details: list[str] = []  # routine notes, which people see only with -v
    excuses: list[Excuse] = []
    quarantines: list[Quarantine] = []
    users_jobs: Optional[UsersJobs] = None
    news: Optional[list[News]] = None  # null if the run was not set against an earlier one
    last_passed: Optional[float] = None  # when a canary of this check last did, in this run or an earlier one

    @property
    def ended(self) -> float:
        return self.started + self.duration

    @property
    def problems(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity != "INFO"]


def grouped(items: Iterable[_Item], key: Callable[[_Item], _Key]) -> dict[_Key, list[_Item]]:
    """Groups and their members keep the order of the items."""
    groups: dict[_Key, list[_Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def worst_status(findings: Iterable[Finding], *, proved: bool) -> Status:
    """The status that findings call for. Without any, only proof makes it OK."""
    severities = {finding.severity for finding in findings}
    if "CRITICAL" in severities:
        return "CRITICAL"
    if "WARNING" in severities:
        return "WARNING"
    return "OK" if proved else "UNKNOWN"


def slowest_phases(results: Iterable[CanaryResult]) -> dict[Phase, float]:
    slowest: dict[Phase, float] = {}
    for result in results:
        for phase, seconds in result.phases.items():
            slowest[phase] = max(seconds, slowest.get(phase, 0.0))
    return slowest
