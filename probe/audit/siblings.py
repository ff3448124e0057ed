"""Whether jobs that ended at once on one node would have lived on another."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from probe.state.memory.work import Ending, Streak

LONGER = 10  # a job that ran this many times as long did not end the same way, on any hardware
MAX_COMPARED = 300  # of a kind, the latest to begin


def lifetime(streak: Streak) -> float:
    """For how long a job must run to have outlived these. HTCondor's times are whole seconds."""
    return LONGER * (streak.seconds // streak.count + 1)


def has_lived(job: Ending, streak: Streak) -> bool:
    return job.seconds >= lifetime(streak) or bool(streak.failed and job.passed)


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
        """Whether its like end the same way on more nodes than they live on."""
        lived, _, dying = self._tally(streak)
        return len(dying) - (node in dying) > len(lived) - (node in lived)

    def program_works_elsewhere(self, node: str, streak: Streak) -> bool:
        """A hint and no proof: the same program may have been given other input."""
        nodes = self._working[streak.program]
        return len(nodes) > (node in nodes)

    def chance(self, node: str, streak: Streak, enough: int) -> float:
        """That a healthy node would have such a streak, going by what its like do on the others."""
        tally = self._tally(streak)
        fellows = {other for other in tally.dying - {node} if tally.died[other] >= enough}
        # If several nodes lose them, something may have broken for all new jobs while the old ones run on.
        since = streak.first - self._slack if fellows else streak.submitted and streak.submitted - self._slack
        living = {
            other: times
            for other, starts in tally.lived.items()
            if other != node and (times := sum(began >= since for began in starts))
        }
        if len(living) <= len(fellows):
            return 1
        lived = sum(living.values())
        died = sum(times for other, times in tally.died.items() if other != node and other not in fellows)
        # Laplace's rule of succession, for each job in turn. It allows for how few have been seen.
        in_a_row = math.prod((died + 1 + n) / (died + lived + 2 + n) for n in range(min(streak.count, 5000)))
        # Where such jobs do die now and then, each death could have begun a streak, at each of many runs.
        return min(1, in_a_row * (died + 1) ** 2)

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
