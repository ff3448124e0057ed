"""The audit's rules. Each is a pure function of the snapshot, and none can stop another."""

from collections.abc import Collection, Iterable
from typing import Callable

from probe.audit import (
    black_holes,
    claims,
    daemons,
    failing_jobs,
    hanging,
    host_health,
    jobs,
    overload,
    restarts,
    versions,
)
from probe.audit.snapshot import Snapshot
from probe.model import Finding, Unread

Rule = Callable[[Snapshot], Iterable[Finding]]

# Causes come before their consequences, which is also the order of the report.
RULES: dict[str, Rule] = {
    "negotiator": daemons.no_negotiator,
    "slots": daemons.no_slots,
    "disks": host_health.full_disks,
    "crashes": restarts.crashes,
    "missing-daemons": daemons.missing,
    "stale-ads": daemons.stale,
    "overload": overload.overloaded,
    "broken-slots": overload.broken_slots,
    "clocks": host_health.skewed_clocks,
    "credentials": host_health.expiring_credentials,
    "versions": versions.skew,
    "black-holes": black_holes.black_holes,
    "hanging-jobs": hanging.hanging_jobs,
    "evictions": failing_jobs.evicting,
    "failing-jobs": failing_jobs.failing_everywhere,
    "loops": jobs.loops,
    "holds": jobs.holds,
    "stuck-claims": claims.stuck_claims,
}


def apply_rules(
    snapshot: Snapshot, off: Collection[str] = ()
) -> tuple[dict[str, list[Finding]], list[Unread]]:
    """The findings of each rule, and the rules that failed."""
    findings: dict[str, list[Finding]] = {}
    failed = []
    for name, rule in RULES.items():
        if name not in off:
            try:
                findings[name] = []
                findings[name].extend(rule(snapshot))
            except Exception as error:
                failed.append(bug(f"the audit's rule {name}", error))
    return findings, failed


def bug(what: str, error: Exception) -> Unread:
    return Unread(what, f"bug in the probe: {type(error).__name__}: {error}")
