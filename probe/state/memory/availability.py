"""Availability and lost core-hours. Field names are public JSON: add to them, and never rename one."""

import statistics
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from typing import Optional

from msgspec import Struct
from msgspec.structs import replace

from probe.state.memory.episode_records import Episode, Interval, PastRun
from probe.state.memory.records import LEAST_GAP_SECONDS

HOUR = 3600.0
# The time between two runs counts as watched if it is at most this many of the usual intervals.
MISSED_RUNS = 3
MOST_GAP_SECONDS = 2 * HOUR
COSTLIEST = 5


class Cost(Struct, kw_only=True):
    name: str  # a node or a symptom
    core_hours_lost: float = 0.0
    jobs_lost: int = 0


class Availability(Struct, kw_only=True):
    pool: Optional[float] = None  # the share of the watched time in which jobs could start
    cores: Optional[float] = None  # the share of core-hours in service, not counting silenced nodes
    core_hours_lost: float = 0.0
    jobs_lost: int = 0
    core_hours_silenced: float = 0.0  # lost on silenced nodes, and not counted above
    watched: float = 0.0  # seconds
    unwatched: float = 0.0
    nodes: list[Cost] = []  # those that cost most
    causes: list[Cost] = []


class _WatchedTime:
    """The periods that scheduled checks covered, each with the pool's cores at that time."""

    def __init__(self, runs: Sequence[PastRun], end: float, cores: int) -> None:
        runs = [run for run in runs if not run.by_hand and run.time <= end]
        usual, runs = _usual_interval(runs), _without_others_unknown_runs(runs)
        longest = min(max(MISSED_RUNS * usual, LEAST_GAP_SECONDS), MOST_GAP_SECONDS)
        self._starts = [run.time for run in runs]
        self._lengths = [
            0.0 if run.status == "UNKNOWN" else gap if gap <= longest else min(usual, LEAST_GAP_SECONDS)
            for run, gap in zip(runs, [*_gaps(runs), end - runs[-1].time] if runs else [])
        ]
        self._sizes = [run.cores or cores for run in runs]
        self._seconds = [0.0, *accumulate(self._lengths)]
        self._core_seconds = [0.0, *accumulate(n * size for n, size in zip(self._lengths, self._sizes))]

    def seconds(self, times: Iterable[Interval]) -> float:
        return sum(self._before(end)[0] - self._before(start)[0] for start, end in times)

    def core_seconds(self, times: Iterable[Interval]) -> float:
        return sum(self._before(end)[1] - self._before(start)[1] for start, end in times)

    def size_at(self, when: float) -> int:
        return self._sizes[max(bisect_right(self._starts, when) - 1, 0)] if self._sizes else 0

    def _before(self, when: float) -> tuple[float, float]:
        index = bisect_right(self._starts, when) - 1
        if index < 0:
            return 0.0, 0.0
        part = min(when - self._starts[index], self._lengths[index])
        return self._seconds[index] + part, self._core_seconds[index] + part * self._sizes[index]


def availability(
    episodes: Sequence[Episode], runs: Sequence[PastRun], period: Interval, cores: Mapping[str, int]
) -> Availability:
    """`cores` has each node's present count, for older records that do not store it."""
    watch = _WatchedTime(runs, period[1], sum(cores.values()))
    by_node: dict[str, Cost] = {}
    by_cause: dict[str, Cost] = {}
    counted: dict[Optional[str], list[Interval]] = defaultdict(list)  # by node; None is the whole pool
    lost = silenced = 0.0  # core-seconds of the watched time
    figures = Availability(watched=round(watch.seconds([period]), 1))
    figures.unwatched = round(max(period[1] - period[0] - figures.watched, 0), 1)

    def cores_of(episode: Episode) -> int:
        return cores.get(episode.node or "", 0) if episode.cores is None else episode.cores

    # Count a core once even if it has several faults, and charge it to the fault with the most cores.
    for episode in sorted(episodes, key=lambda e: (not _stops_pool(e), -cores_of(e), e.since)):
        end = episode.until or period[1]
        whole = _without([(max(episode.since, period[0]), min(end, period[1]))], [])
        times = _without(whole, counted[None] + (counted[episode.node] if episode.node else []))
        unsilenced = _without(times, episode.silenced)
        size = watch.size_at(episode.since) if _stops_pool(episode) else cores_of(episode)
        if size or _stops_pool(episode):
            counted[episode.node] += times
        lost += watch.core_seconds(unsilenced) if _stops_pool(episode) else size * watch.seconds(unsilenced)
        silenced += size * (watch.seconds(times) - watch.seconds(unsilenced))
        # Until the fault was last seen, all of the time counts. After that, only watched time does.
        observed = _without(unsilenced, [(episode.last, period[1])])
        hours = size * (_length(observed) + watch.seconds(_without(unsilenced, observed))) / HOUR
        jobs = episode.jobs_lost
        if episode.since < period[0]:
            jobs = round(jobs * _length(whole) / max(end - episode.since, 1))
        figures.core_hours_lost += hours
        figures.jobs_lost += jobs
        for costs, name in ((by_node, episode.node), (by_cause, episode.symptom)):
            if name and (hours or jobs):
                cost = costs.setdefault(name, Cost(name=name))
                cost.core_hours_lost += hours
                cost.jobs_lost += jobs
    if figures.watched:
        figures.pool = _share(watch.seconds(counted[None]), figures.watched)
        figures.cores = _share(lost, watch.core_seconds([period]) - silenced)
    figures.core_hours_lost = round(figures.core_hours_lost, 3)
    figures.core_hours_silenced = round(silenced / HOUR, 3)
    figures.nodes, figures.causes = _costliest(by_node), _costliest(by_cause)
    return figures


def _without_others_unknown_runs(runs: Sequence[PastRun]) -> list[PastRun]:
    """Drop each UNKNOWN run that follows another check's run, so that it does not cut that one short."""
    kept: list[PastRun] = []
    for run in runs:
        if run.status != "UNKNOWN" or not kept or kept[-1].check == run.check:
            kept.append(run)
    return kept


def _gaps(runs: Sequence[PastRun]) -> list[float]:
    return [after.time - run.time for run, after in zip(runs, runs[1:])]


def _usual_interval(runs: Sequence[PastRun]) -> float:
    """The median interval of the check that ran most. Gaps between different checks can be zero."""
    busiest = statistics.mode(run.check for run in runs) if runs else None
    return statistics.median(_gaps([run for run in runs if run.check == busiest]) or [0.0])


def _stops_pool(episode: Episode) -> bool:
    if episode.cores is None:
        return episode.severity == "CRITICAL" and not episode.node
    return episode.stops_pool


def _without(times: Iterable[Interval], holes: Iterable[Interval]) -> list[Interval]:
    rest = [(start, end) for start, end in times if start < end]
    for first, last in holes:
        if any(first < end and start < last for start, end in rest):
            pieces = (((start, min(end, first)), (max(start, last), end)) for start, end in rest)
            rest = [(start, end) for pair in pieces for start, end in pair if start < end]
    return rest


def _length(times: Iterable[Interval]) -> float:
    return sum(end - start for start, end in times)


def _share(lost: float, whole: float) -> Optional[float]:
    return round(min(max(1 - lost / whole, 0), 1), 6) if whole > 0 else None


def _costliest(costs: dict[str, Cost]) -> list[Cost]:
    ranked = sorted(costs.values(), key=lambda cost: (-cost.core_hours_lost, -cost.jobs_lost))[:COSTLIEST]
    return [replace(cost, core_hours_lost=round(cost.core_hours_lost, 3)) for cost in ranked]
