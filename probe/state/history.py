"""Set a report against the runs before it: how long it has been failing, and whether it is news."""

from collections.abc import Mapping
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
    *,
    quiet: bool = False,
) -> None:
    """Date the report's findings, damp its status, work out its news, and make it the stored one.

    `episodes` are the pool's open ones. `quiet` says that this is the run whose output is mailed.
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
    report.news, after = ([], told) if unconfirmed else news.compare(told, report, episodes)
    # A run by hand with the scheduled check's own flags must not use up its mail.
    state.told = after if quiet or not state.quiet else told
    state.quiet |= quiet
    state.report = report


def is_current(ended: float, now: float, max_age: float) -> bool:
    """A verdict from the future means that the clock has stepped back, so its age is not known."""
    return -SLACK_SECONDS <= now - ended <= max_age


def is_news(report: Report, previous: Optional[Report]) -> bool:
    if report.news is not None:
        return bool(report.news)
    if previous is None or report.status != previous.status:
        return True
    return report.status != "OK" and bool(news.compare(news.as_mailed(previous), report, {})[0])


def _set_start_times(report: Report, previous: Optional[Report], episodes: Mapping[str, Episode]) -> None:
    """INFO findings have no episodes, and are dated by the run before."""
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
    elif report.status == "UNKNOWN":  # no news either way
        report.failing_since = earlier


def _hold_until_confirmed(report: Report, previous: Report, recent: list[Run], confirm: int) -> None:
    """Keep the last status until `confirm` runs in a row have left it. UNKNOWN is never kept or put off."""
    if "UNKNOWN" in (report.status, previous.status) or report.status == previous.status:
        return
    streak = next((n for n, run in enumerate(reversed(recent)) if run.status == previous.status), confirm)
    if streak < confirm:
        report.summary = (
            f"{report.status} in {streak} of the {confirm} runs needed to change state: {report.summary}"
        )
        report.status = previous.status
