"""Whether jobs that end at once on one node, or hang there, would have done well on another."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import NamedTuple

from probe.state.memory.work import Ending, Streak

LONGER = 10  # a job that ran this many times as long did not end the same way, on any hardware
BY_CHANCE = 0.001  # streaks that are likelier than this are the jobs' own doing
MAX_COMPARED = 300  # jobs of one kind; those that began last


def lifetime(streak: Streak) -> float:
    """For how long a job must run to have outlived these. HTCondor's times are whole seconds."""
    return LONGER * (streak.seconds // streak.count + 1)


def has_lived(job: Ending, streak: Streak) -> bool:
    return job.seconds >= lifetime(streak) or bool(streak.failed and job.passed)


def chance_in_a_row(jobs: int, bad: int, good: int) -> float:
    """The chance that so many jobs fail in a row, if elsewhere `bad` similar ones did and `good` did not."""
    # Laplace's rule of succession, for each job in turn. It allows for how few have been seen.
    in_a_row = math.prod((bad + 1 + n) / (bad + good + 2 + n) for n in range(min(jobs, 5000)))
    # Each failure elsewhere was another chance for a streak to begin, and the probe looks many times.
    return min(1, in_a_row * (bad + 1) ** 2)


class Hang(NamedTuple):
    jobs: list[Ending]
    usual: int  # the most seconds that a similar job took to finish


def hangs(
    ended: Mapping[str, list[Ending]],
    running: Mapping[str, list[Ending]],
    proved: Mapping[str, int],
    enough: int,
    least: float,
) -> dict[str, Hang]:
    """By node, the jobs in a row that have run for `least` seconds and far longer than similar jobs.

    `proved` has each node's `NodeWork.hung`, since the jobs that were the proof are soon forgotten.
    """
    passed = defaultdict(list)
    for job in (job for jobs in ended.values() for job in jobs if job.passed):
        if job.kind != job.program:  # single jobs of one program can take any time
            passed[job.kind].append(job)
    usual = {kind: max(job.seconds for job in jobs) for kind, jobs in passed.items()}
    limits = {kind: max(least, LONGER * (seconds + 1)) for kind, seconds in usual.items()}
    overdue = {
        node: [job for job in jobs if job.seconds > limits.get(job.kind, math.inf)]
        for node, jobs in running.items()
    }
    totals = Counter(job.kind for jobs in overdue.values() for job in jobs)
    found = {}
    for node, jobs in overdue.items():
        last = {job.kind: job.began for job in ended.get(node, ()) if job.passed} if jobs else {}
        in_a_row = [job for job in jobs if job.began >= last.get(job.kind, 0)]
        kinds = {job.kind for job in in_a_row}
        # One cluster's long jobs may come first and land together, so one must have finished there before.
        if len(in_a_row) >= enough and (len(kinds) > 1 or kinds & last.keys()):
            since = min(job.began for job in in_a_row)
            good = sum(job.began > since for kind in kinds for job in passed[kind])
            bad = sum(totals[kind] for kind in kinds) - len(in_a_row)
            if since <= proved.get(node, 0) or chance_in_a_row(len(in_a_row), bad, good) < BY_CHANCE:
                found[node] = Hang(in_a_row, max(usual[kind] for kind in kinds))
    return found


class _Tally(NamedTuple):
    """Jobs of one kind, by node. One that runs and is still young is in neither."""

    lived: dict[str, list[int]]  # when each began
    died: Counter[str]
    dying: set[str]  # the nodes on which none has lived


class Siblings:
    """The jobs of each kind on all nodes. `slack` is how far apart jobs that start together may start."""

    def __init__(self, by_node: Iterable[tuple[str, list[Ending]]], slack: float) -> None:
        self._slack = slack
        self._of_kind: dict[int, list[tuple[str, Ending]]] = defaultdict(list)
        self._working: dict[int, set[str]] = defaultdict(set)
        self._tallies: dict[tuple[int, bool, float], _Tally] = {}
        for node, jobs in by_node:
            for job in jobs:
                self._of_kind[job.kind].append((node, job))
                if job.passed is not False:
                    self._working[job.program].add(node)

    def die_elsewhere_too(self, node: str, streak: Streak) -> bool:
        """Whether similar jobs end the same way on more nodes than they run well on."""
        lived, _, dying = self._tally(streak)
        return len(dying) - (node in dying) > len(lived) - (node in lived)

    def program_works_elsewhere(self, node: str, streak: Streak) -> bool:
        """A hint and no proof: the same program may have been given other input."""
        nodes = self._working[streak.program]
        return len(nodes) > (node in nodes)

    def chance(self, node: str, streak: Streak, enough: int) -> float:
        """The chance that a healthy node has such a streak, going by similar jobs on the other nodes."""
        tally = self._tally(streak)
        also_failing = {other for other in tally.dying - {node} if tally.died[other] >= enough}
        # If several nodes lose them, something may have broken for all new jobs while the old ones run on.
        since = (
            streak.first - self._slack
            if also_failing
            else streak.submitted and streak.submitted - self._slack
        )
        living = {
            other: times
            for other, starts in tally.lived.items()
            if other != node and (times := sum(began >= since for began in starts))
        }
        if len(living) <= len(also_failing):
            return 1
        lived = sum(living.values())
        died = sum(
            times for other, times in tally.died.items() if other != node and other not in also_failing
        )
        return chance_in_a_row(streak.count, died, lived)

    def _tally(self, streak: Streak) -> _Tally:
        key = streak.kind, streak.failed, lifetime(streak)
        if key not in self._tallies:
            lived: dict[str, list[int]] = {}
            died: Counter[str] = Counter()
            jobs = self._of_kind[streak.kind]
            jobs.sort(key=lambda pair: -pair[1].began)
            decided = ((node, job) for node, job in jobs if job.passed is not None or job.seconds >= key[2])
            for node, job in islice(decided, MAX_COMPARED):
                if has_lived(job, streak):
                    lived.setdefault(node, []).append(job.began)
                else:
                    died[node] += 1
            self._tallies[key] = _Tally(lived, died, died.keys() - lived.keys())
        return self._tallies[key]
