"""Compare a report with earlier runs: how long it has been failing, and whether to mail it."""

from collections.abc import Mapping, Sequence
from typing import Optional

from probe.judge.timers import SLACK_SECONDS
from probe.model import Report
from probe.state import news
from probe.state.memory.episode_records import Episode
from probe.state.model import Run, State

MAX_RUNS = 100


def add_run(
    state: State,
    report: Report,
    confirm: int,
    episodes: Optional[Mapping[str, Episode]] = None,
    ended: Sequence[Episode] = (),
    *,
    quiet: bool = False,
) -> None:
    """Set the report's start times, confirmed status and news, and make it the stored report.

    `episodes` are the pool's open ones, and `ended` this run's. `quiet` means that its output is mailed.
    """
    previous, status = state.report, report.status
    episodes = {
        key: e for key, e in (episodes or {}).items() if not e.until and report.check not in e.cleared_by
    }
    _set_start_times(report, previous, episodes)
    state.history = [*state.history, Run(report.started, status)][-MAX_RUNS:]
    if previous:
        _hold_until_confirmed(report, previous, state.history[-confirm:], confirm)
    told = state.told or (news.as_mailed(previous) if previous else None)
    unconfirmed = report.status != status
    report.news, after = ([], told) if unconfirmed else news.compare(told, report, episodes, ended)
    # A manual run with the scheduled check's flags must not mark the news as mailed.
    state.told = after if quiet or not state.quiet else told
    state.quiet |= quiet
    state.report = report


def is_current(ended: float, now: float, max_age: float) -> bool:
    """Whether a verdict is recent. One from the future is not: the clock has been set back."""
    return -SLACK_SECONDS <= now - ended <= max_age


def is_news(report: Report, previous: Optional[Report]) -> bool:
    if report.news is not None:
        return bool(report.news)
    if previous is None or report.status != previous.status:
        return True
    return report.status != "OK" and bool(news.compare(news.as_mailed(previous), report, {})[0])


def _set_start_times(report: Report, previous: Optional[Report], episodes: Mapping[str, Episode]) -> None:
    """Set when each finding began: from its episode, or from the last report for an INFO finding."""
    before = previous.findings if previous else []
    starts = {key: old.since for old in before for key in old.faults if old.since}
    starts.update({key: episode.since for key, episode in episodes.items()})
    for finding in report.findings:
        known = [starts[key] for key in finding.faults if key in starts]
        finding.since = min(report.started, *(known or [finding.first_seen or report.started]))
    earlier = previous.failing_since if previous else None
    if report.status in ("WARNING", "CRITICAL"):
        began = (finding.since for finding in report.problems if finding.since)
        report.failing_since = min(began, default=earlier or report.started)
    elif report.status == "UNKNOWN":  # it shows neither failure nor recovery
        report.failing_since = earlier


def _hold_until_confirmed(report: Report, previous: Report, recent: list[Run], confirm: int) -> None:
    """Keep the last status until `confirm` runs in a row differ. A change to or from UNKNOWN is immediate."""
    if "UNKNOWN" in (report.status, previous.status) or report.status == previous.status:
        return
    streak = next((n for n, run in enumerate(reversed(recent)) if run.status == previous.status), confirm)
    if streak < confirm:
        report.summary = (
            f"{report.status} in {streak} of the {confirm} runs needed to change state: {report.summary}"
        )
        report.status = previous.status
