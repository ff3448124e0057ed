"""The pool's history. Records are stored as JSON: add fields with defaults, and never rename one."""

from typing import Optional

from msgspec import Struct

from probe.model import Severity, Status

Interval = tuple[float, float]


class Episode(Struct, kw_only=True):
    """One symptom in one place, from its first evidence to the first run that found it gone."""

    symptom: str
    node: Optional[str]  # None if it blames no node
    severity: Severity  # the worst that it reached
    summary: str  # the latest
    canaries: list[str] = []
    check: str  # the latest to report it
    since: float
    last: float
    until: Optional[float] = None
    daemon: str = ""  # its place if it blames no node, such as "schedd ap2"
    cores: Optional[int] = None  # those of its node that users could not use; None in earlier releases
    stops_pool: bool = False  # no job could be started anywhere
    jobs_lost: int = 0
    silenced: list[Interval] = []
    by_hand: bool = False  # only a run by hand saw it, so it ends with that run
    other_checks: list[str] = []  # those that have reported it too

    @property
    def place(self) -> str:
        return self.node or self.daemon


class PastRun(Struct, kw_only=True):
    time: float
    check: str
    status: Status
    turnaround: Optional[float] = None
    passed: list[str] = []  # the nodes on which a canary passed
    cores: int = 0  # of all known nodes, present or not
    by_hand: bool = False
