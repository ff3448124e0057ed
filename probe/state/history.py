"""Set a report against the runs before it: how long it has been failing, and whether it is news."""

from typing import Optional

from probe.model import Finding, Report
from probe.state.model import Run, State

MAX_RUNS = 100
CLOCK_SLACK_SECONDS = 5.0


def add_run(state: State, report: Report, confirm: int) -> None:
    """Date the report's findings, damp its status, and make it the stored one."""
    previous = state.report
    for finding in report.findings:
        same = [
            old.since for old in (previous.findings if previous else []) if _same(old, finding) and old.since
        ]
        finding.since = min(same, default=report.started)
    if report.status in ("WARNING", "CRITICAL"):
        report.failing_since = (previous and previous.failing_since) or report.started
    elif report.status == "UNKNOWN" and previous:  # no news either way
        report.failing_since = previous.failing_since
    state.history = [*state.history, Run(report.started, report.status)][-MAX_RUNS:]
    if previous:
        _damp(report, previous, state.history[-confirm:], confirm)
    state.report = report


def is_current(ended: float, now: float, max_age: float) -> bool:
    """A verdict from the future means that the clock has stepped back, so its age is not known."""
    return -CLOCK_SLACK_SECONDS <= now - ended <= max_age


def is_news(report: Report, previous: Optional[Report]) -> bool:
    if previous is None or report.status != previous.status:
        return True
    return report.status != "OK" and _problems(report) != _problems(previous)


def _damp(report: Report, previous: Report, recent: list[Run], confirm: int) -> None:
    """Keep the last status until `confirm` runs in a row have left it. UNKNOWN is never kept or put off."""
    if "UNKNOWN" in (report.status, previous.status) or report.status == previous.status:
        return
    streak = next((n for n, run in enumerate(reversed(recent)) if run.status == previous.status), confirm)
    if streak < confirm:
        report.summary = (
            f"{report.status} in {streak} of the {confirm} runs needed to change state: {report.summary}"
        )
        report.status = previous.status


def _same(old: Finding, new: Finding) -> bool:
    return old.symptom == new.symptom and (old.nodes == new.nodes or bool(set(old.nodes) & set(new.nodes)))


def _problems(report: Report) -> set[tuple[str, tuple[str, ...]]]:
    return {(f.symptom, tuple(f.nodes)) for f in report.findings if f.severity != "INFO"}
