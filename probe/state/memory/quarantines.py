"""What the memory holds of quarantines. Stored as JSON: add fields with defaults, and never rename one."""

from collections.abc import Mapping

from msgspec import Struct

from probe.model import Quarantine
from probe.wording import natural_order

AUTOMATIC_PREFIX = "auto-"  # of the id of a quarantine that a check set


class QuarantineRecord(Struct, kw_only=True, omit_defaults=True):
    """A node's latest quarantine. The record stays after the node has opened."""

    until: float = 0  # when it ends, or ended
    since: float = 0
    changed: float = 0  # when it was last set, renewed or lifted, by the worker's clock
    id: str = ""
    by: str = ""
    reason: str = ""
    own_id: str = ""  # the id of the last quarantine that a check set; it may lift no other
    planned: bool = False  # a check means to set it, and no ad has shown it yet
    canaries: list[str] = []  # those that failed there, and must pass before it opens
    passed_once: float = 0  # when they had all passed for the first time
    relapses: int = 0  # how often in a row the node has failed again soon after it was opened
    refused: float = 0  # when a check last failed to close it
    earlier: list[Quarantine] = []  # the node's quarantines before this one, oldest first

    def closed(self, now: float) -> bool:
        return self.until > now

    def opened(self, now: float) -> float:
        """When the node was last reopened to users, or 0. Failures before then no longer count against it."""
        ends = (*(each.until for each in self.earlier), self.until)
        return max((end for end in ends if end <= now), default=0)

    @property
    def automatic(self) -> bool:
        return self.id.startswith(AUTOMATIC_PREFIX)

    @property
    def own(self) -> bool:
        return bool(self.id) and self.id == self.own_id

    def public(self, node: str) -> Quarantine:
        return Quarantine(
            node=node,
            until=self.until,
            since=self.since or None,
            by=self.by,
            reason=self.reason,
            automatic=self.automatic,
        )


def in_force(records: Mapping[str, QuarantineRecord], now: float) -> list[Quarantine]:
    nodes = sorted((node for node, record in records.items() if record.closed(now)), key=natural_order)
    return [records[node].public(node) for node in nodes]


def all_since(records: Mapping[str, QuarantineRecord], since: float) -> list[Quarantine]:
    """Those that are in force or ended after that time, oldest first."""
    found = [each for node, record in records.items() for each in (*record.earlier, record.public(node))]
    recent = (each for each in found if each.until > since)
    return sorted(recent, key=lambda each: (each.since or 0, natural_order(each.node)))
