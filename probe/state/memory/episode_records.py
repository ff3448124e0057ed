"""The pool's history. Records are stored as JSON: add fields with defaults, and never rename one."""

from typing import Optional

from msgspec import Struct
from msgspec.structs import replace

from probe.model import SEVERITY_RANK, Severity, Status

Interval = tuple[float, float]


class Episode(Struct, kw_only=True):
    """One symptom in one place, from its first evidence to the first run that found it gone."""

    symptom: str
    node: Optional[str]  # None if it blames no node
    severity: Severity  # the worst that it reached
    summary: str  # the latest at that severity
    canaries: list[str] = []
    check: str  # the latest to report it
    since: float
    last: float
    until: Optional[float] = None
    daemon: str = ""  # its place if it blames no node, such as "schedd ap2"
    cores: Optional[int] = None  # the node's cores that users could not use; None in older records
    stops_pool: bool = False  # no job could be started anywhere
    jobs_lost: int = 0
    silenced: list[Interval] = []
    by_hand: bool = False  # only a manual run saw it, so it ends with that run
    other_checks: list[str] = []  # the other checks that have reported it
    cleared_by: list[str] = []  # the checks that reported it and have since found it gone

    @property
    def place(self) -> str:
        return self.node or self.daemon

    @property
    def reporters(self) -> set[str]:
        """The checks that have reported the fault, and have not found it gone since."""
        return {self.check, *self.other_checks}.difference(self.cleared_by)

    def after(self, earlier: "Episode") -> "Episode":
        """This one, as the continuation of an earlier record of the same fault."""
        worst = max(self, earlier, key=lambda episode: SEVERITY_RANK[episode.severity])
        return replace(
            self,
            since=min(earlier.since, self.since),
            severity=worst.severity,
            summary=worst.summary,
            cores=earlier.cores if self.cores is None else max(earlier.cores or 0, self.cores),
            stops_pool=earlier.stops_pool or self.stops_pool,
            jobs_lost=max(earlier.jobs_lost, self.jobs_lost),  # each counts from the first evidence
            other_checks=sorted({earlier.check, *earlier.other_checks, *self.other_checks} - {self.check}),
            cleared_by=sorted({*earlier.cleared_by, *self.cleared_by} - {self.check}),
        )


class PastRun(Struct, kw_only=True):
    time: float
    check: str
    status: Status
    turnaround: Optional[float] = None
    passed: list[str] = []  # the nodes on which a canary passed
    cores: int = 0  # of all known nodes, present or not
    by_hand: bool = False
