"""Kinds of users' jobs that used to work and now fail, wherever they run. They blame no node."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from probe.audit.outcomes import EndedAttempt
from probe.audit.queues import QUICK_EXIT_SECONDS
from probe.audit.siblings import BY_CHANCE, LONGER, chance_in_a_row
from probe.model import grouped
from probe.state.memory.work import Ending, Trend

MAX_KINDS = 1000
MAX_NODES_NAMED = 10


def with_outcomes(known: Mapping[str, Trend], outcomes: Iterable[EndedAttempt]) -> dict[str, Trend]:
    """The trends of the kinds that ran last, once these attempts have been added."""
    trends = {int(kind): replace(trend) for kind, trend in known.items()}
    for outcome in sorted(outcomes, key=lambda outcome: outcome.ending.ended):
        job = outcome.ending
        # A cluster's failures are retried last, and a lost connection says nothing of the job.
        if not job.passed and (outcome.job.num_shadow_starts > 1 or outcome.is_vague):
            continue
        if not (trend := trends.get(job.kind)):
            trend = trends[job.kind] = Trend(job.program, outcome.job.owner, outcome.view.queue.name)
        trend.last_ended = max(trend.last_ended, job.ended)
        if job.passed:
            if job.began >= trend.first:
                trend.bad, trend.in_a_row = trend.bad + trend.in_a_row, 0
            trend.good_meanwhile += 1
            trend.good, trend.last_good = trend.good + 1, max(trend.last_good, job.began)
        elif job.began < trend.last_good:
            trend.bad += 1
        else:
            if not trend.in_a_row:
                trend.first, trend.seconds, trend.good_meanwhile, trend.nodes = job.began, 0, 0, []
            trend.first = min(trend.first, job.began)
            trend.in_a_row, trend.seconds = trend.in_a_row + 1, trend.seconds + job.seconds
            trend.nodes = sorted({*trend.nodes, outcome.node})[:MAX_NODES_NAMED]
            trend.how, trend.job, trend.job_left = outcome.how, outcome.job.id, outcome.in_history
    latest = sorted(trends.items(), key=lambda item: -item[1].last_ended)[:MAX_KINDS]
    return {str(kind): trend for kind, trend in latest}


def failing(trends: Mapping[str, Trend], running: Sequence[Ending], enough: int) -> list[Trend]:
    """The kinds that have stopped working, if they are several users' and most of what has run since."""
    others = grouped(running, lambda job: job.program)
    last_good: dict[int, int] = defaultdict(int)
    for trend in trends.values():
        last_good[trend.program] = max(last_good[trend.program], trend.last_good)
    stopped = [
        trend
        for kind, trend in trends.items()
        if trend.in_a_row >= enough
        and last_good[trend.program] <= trend.first
        and _has_stopped(int(kind), trend, others.get(trend.program, []))
    ]
    if len({trend.owner for trend in stopped}) < 2:
        return []
    since, programs = min(trend.first for trend in stopped), {trend.program for trend in stopped}
    working = {program for program, began in last_good.items() if began > since}
    working.update(job.program for job in running if job.began > since and job.seconds >= QUICK_EXIT_SECONDS)
    return stopped if len(programs) > len(working - programs) else []


def _has_stopped(kind: int, trend: Trend, running: Sequence[Ending]) -> bool:
    long = max(QUICK_EXIT_SECONDS, LONGER * (trend.seconds / trend.in_a_row + 1))
    later = [job for job in running if job.began > trend.first]
    # Failures end sooner than good jobs, so the latest to have begun and ended are always failures.
    if any(job.seconds >= long for job in later) or trend.in_a_row <= 2 * (trend.good_meanwhile + len(later)):
        return False
    good = trend.good + sum(job.kind == kind and job.seconds >= long for job in running)
    return bool(good) and chance_in_a_row(trend.in_a_row, trend.bad, good) < BY_CHANCE
