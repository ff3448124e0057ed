"""The state file's format. Add fields with defaults; any other change needs a version and a migration."""

from typing import Optional

from msgspec import Struct, field

from probe.model import CanaryResult, Coverage, Finding, Report, Severity, Status
from probe.state.batch import Batch

STATE_VERSION = 1


class Visit(Struct, array_like=True):
    """When canaries were last sent to a target."""

    fingerprint: str  # version and operating system
    time: float


class Verdict(Struct, kw_only=True):
    """What one batch of canaries showed."""

    time: float
    canaries: list[CanaryResult]
    findings: list[Finding]
    coverage: Coverage
    notes: list[str] = []
    details: list[str] = []


class Run(Struct, array_like=True):
    time: float
    status: Status  # as found, even if `state.confirm` kept the earlier status


class MailedFault(Struct, kw_only=True, omit_defaults=True):
    symptom: str
    place: str
    severity: Severity  # the worst so far
    since: float
    shown_by: str = field(default="", name="witness")  # "canary", "jobs" (users'), or a failing daemon
    jobs_lost: int = 0


class Mailed(Struct, kw_only=True):
    """What the check's mails have reported so far."""

    status: Status
    faults: dict[str, MailedFault] = {}
    quarantined: list[str] = []  # the nodes that the probe itself has closed


class State(Struct, kw_only=True):
    version: int = STATE_VERSION
    identity: dict[str, str] = {}
    report: Optional[Report] = None  # the last one given
    batch: Optional[Batch] = None  # canaries left in the queue
    verdict: Optional[Verdict] = None  # of the last batch that ended; kept for carry-over only
    visits: dict[str, Visit] = {}
    history: list[Run] = []
    owners: list[str] = []  # what the schedds call this user
    told: Optional[Mailed] = None
    quiet: bool = False  # it has run with --quiet
