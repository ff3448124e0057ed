"""Weigh the findings of a live run into one status and one line."""

from typing import Optional

from probe.audit.daemons import MISSING_NEGOTIATOR
from probe.catalogue import Catalogue
from probe.errors import ProbeError
from probe.model import SEVERITY_RANK, Evidence, Finding, Report, Severity, worst_status
from probe.wording import count, span

CONTEXT = ("version-skew", "pool-busy", "slow-turnaround")


def check_range(text: str, flag: str) -> None:
    try:
        _breaches(text, 0)
    except ValueError:
        raise ProbeError(f"{flag}: {text!r} is not a Nagios range such as 60, 10:60 or @10:60") from None


def conclude(report: Report, catalogue: Catalogue, *, wanted_canaries: bool, audited: bool) -> None:
    """Order the report's findings, and set its status and summary."""
    passed = [canary for canary in report.canaries if canary.outcome == "passed"]
    pending = [canary for canary in report.canaries if canary.outcome == "pending"]
    report.turnaround = max((canary.turnaround or 0 for canary in passed), default=None)
    findings = [*report.findings, *filter(None, [_slow(report, catalogue)])]
    report.findings = _in_order(_without_repeats(findings, started=bool(passed) and not report.verdict_time))
    proved = audited and not pending and (bool(passed) or not wanted_canaries)
    failed = any(canary.outcome == "failed" for canary in report.canaries)
    report.status = worst_status(report.findings, proved=proved)
    problems = [finding for finding in report.findings if finding.severity != "INFO"]
    pool = f"{count(report.pool.nodes, 'node')}, {count(report.pool.slots, 'slot')}"
    if problems:
        more = f" (+{len(problems) - 1} more)" if len(problems) > 1 else ""
        report.summary = f"{problems[0].symptom}: {problems[0].summary}{more}"
    elif pending:
        report.summary = (
            f"no verdict yet: {len(pending)} of {len(report.canaries)} canaries pending; {pending[0].reason}"
        )
    elif wanted_canaries and not passed:
        reason = next(
            (canary.reason for canary in report.canaries if canary.reason), next(iter(report.notes), "")
        )
        report.summary = f"no canary passed: {reason or 'there was no time to run one'}"
    elif not audited:
        report.summary = "the time ran out before the audit was complete"
    elif wanted_canaries:
        report.summary = _all_well(report, len(passed), failed)
    else:
        report.summary = f"the audit of {pool} found nothing wrong; no canaries were run"


def _all_well(report: Report, passed: int, failed: bool) -> str:
    nodes = {canary.node for canary in report.canaries if canary.outcome == "passed"}
    summary = (
        f"{count(passed, 'canary', 'canaries')} passed on {len(nodes)} of {count(report.pool.nodes, 'node')}"
    )
    summary += f" in {span(report.turnaround or 0)}"
    if skipped := sum(canary.outcome == "skipped" for canary in report.canaries):
        summary += f", {skipped} skipped"
    return summary + (", and some failed in ways that the site ignores" if failed else "")


def _without_repeats(findings: list[Finding], *, started: bool) -> list[Finding]:
    """Drop what a canary's finding already says, and context that has nothing to explain."""
    kept = []
    for finding in findings:
        others = [other for other in findings if other is not finding and other.severity != "INFO"]
        if finding.summary.startswith(MISSING_NEGOTIATOR):
            if any(other.canaries and MISSING_NEGOTIATOR in other.summary for other in others):
                continue
            if started:  # so something does negotiate
                finding.severity = "INFO"
        context = finding.symptom == "version-skew" and finding.severity == "INFO"
        if not context or any(other.symptom not in CONTEXT for other in others):
            kept.append(finding)
    return kept


def _in_order(findings: list[Finding]) -> list[Finding]:
    """A daemon that is down explains failed canaries, and those explain what users' jobs go through."""

    def rank(finding: Finding) -> tuple[int, bool]:
        return -SEVERITY_RANK[finding.severity], finding.symptom in CONTEXT

    return sorted(findings, key=rank)


def _slow(report: Report, catalogue: Catalogue) -> Optional[Finding]:
    limits: list[tuple[Severity, str]] = [("CRITICAL", report.critical), ("WARNING", report.warning)]
    passed = [canary for canary in report.canaries if canary.outcome == "passed"]
    for severity, limit in limits:
        if report.turnaround is not None and _breaches(limit, report.turnaround):
            slowest = max(passed, key=lambda canary: canary.turnaround or 0)
            times = ", ".join(f"{phase} {span(seconds)}" for phase, seconds in slowest.phases.items())
            return catalogue.finding(
                "slow-turnaround",
                f"{slowest.name} took {span(report.turnaround)}, against the range {limit}",
                severity=severity,
                canaries=[slowest.name],
                evidence=[Evidence(text=times, source=f"canary {slowest.name}", job=slowest.job)],
            )
    return None


def _breaches(limit: str, value: float) -> bool:
    if not limit:
        return False
    from nagiosplugin import Range

    if limit.strip("@~:.-0123456789") or not limit.strip("@~:"):  # Range also takes "nan" and spaces
        raise ValueError(limit)
    return not Range(limit).match(value)
