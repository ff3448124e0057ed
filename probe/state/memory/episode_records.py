"""The pool's history. Records are stored as JSON: add fields with defaults, and never rename one."""

from typing import Optional

from msgspec import Struct

from probe.model import Severity, Status


class Episode(Struct, kw_only=True):
    """One symptom in one place, from the first run that reported it to the first that found it gone."""

    symptom: str
    node: Optional[str]  # None if it blames no node
    severity: Severity  # the worst that it reached
    summary: str  # the latest
    canaries: list[str] = []
    check: str  # the latest to report it
    since: float
    last: float
    until: Optional[float] = None


class PastRun(Struct, kw_only=True):
    time: float
    check: str
    status: Status
    turnaround: Optional[float] = None
    passed: list[str] = []  # the nodes on which a canary passed
