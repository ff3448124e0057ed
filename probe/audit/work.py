"""Add users' latest jobs to what is remembered of each node: that it works, or that it loses jobs."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from operator import attrgetter
from typing import Optional

from msgspec.structs import replace

from probe.audit import streaks, trends
from probe.audit.outcomes import EndedAttempt
from probe.audit.queues import QUICK_EXIT_SECONDS
from probe.audit.siblings import LONGER, Hang, Siblings, hangs
from probe.config import AuditSettings
from probe.judge import Timers
from probe.model import UsersJobs
from probe.pool.survey import Survey
from probe.state.memory.records import DAY, PoolState
from probe.state.memory.work import Ending, NodeWork, Streak, Trend, packed, unpacked

NO_OP_SECONDS = 3  # a job that ran for less may never have reached its own program
MAX_LATEST = 16  # endings that are remembered for a node
MANY_NODES = 9
PERIODS = 12  # into which the window is divided, to count the jobs in it


@dataclass
class Work:
    """What is known once this run's jobs have been added. Adding a job twice changes nothing."""

    known: PoolState
    outcomes: Sequence[EndedAttempt]
    read_running: Callable[[], dict[str, list[Ending]]]
    survey: Survey
    settings: AuditSettings
    timers: Timers
    now: float  # by the collector's clock
    host_offset: float = 0  # how far this host's clock is ahead of that
    nodes: dict[str, NodeWork] = field(init=False)
    suspects: dict[str, list[Streak]] = field(init=False)  # by node, the streaks that make it a suspect
    lost: dict[str, int] = field(init=False)  # by black hole, even one whose streaks have just ended
    hanging: dict[str, Hang] = field(init=False)
    trends: dict[str, Trend] = field(init=False)

    def __post_init__(self) -> None:
        self._future = self.now + self.timers.refill  # `now` may be as old as the newest ad
        self.nodes = {name: self._aged(name, work) for name, work in self.known.work.items()}
        self.suspects = {}
        self._endings: dict[str, list[Ending]] = {}
        self._fresh = self._take_fresh()
        proved = [(name, each) for name, work in self.nodes.items() for each in work.streaks if each.proof]
        for name, outcomes in self._fresh.items():
            self._extend_streaks(name, outcomes)
        self.lost = Counter()
        for name, streak in proved:
            self.lost[name] += streak.count
        self.hanging = self._find_hangs()
        recent = {kind: each for kind, each in self.known.trends.items() if self._is_recent(each.last_ended)}
        self.trends = trends.with_outcomes(recent, chain.from_iterable(self._fresh.values()))
        losing = {name: work for name, work in self.nodes.items() if work.streaks}
        for name, work in losing.items():
            work.streaks = self._still_standing(name, work)
        for name, work in losing.items():
            self._weigh(name, work)
        for name in self._fresh.keys() & self.survey.machines.keys():  # not the pools that jobs flocked to
            self._add_proof(name, self._fresh[name])
        listed = self.survey.machines.keys() | self.known.nodes.keys()
        self.nodes = {name: work for name, work in self.nodes.items() if name in listed or work.streaks}

    @property
    def users_jobs(self) -> Optional[UsersJobs]:
        since = self.now + self.host_offset - self.settings.window
        worked = [work for work in self.nodes.values() if work.last_worked > since]
        latest = max((work.last_worked for work in worked), default=0)
        # Where no job has run since, they show only that the pool did work.
        lately = self.now + self.host_offset - latest < self.timers.matching
        busy = (slot.state == "Claimed" and slot.activity != "Idle" for slot in self.survey.slots)
        if not worked or not (lately or any(busy)):
            return None
        jobs = sum(max(1, sum(work.finished.values())) for work in worked)
        return UsersJobs(jobs=jobs, nodes=len(worked), latest=latest)

    @property
    def failing(self) -> list[Trend]:
        since, enough = self.now - self.settings.window, self.settings.black_hole_jobs
        lately = {kind: trend for kind, trend in self.trends.items() if trend.last_ended > since}
        return trends.failing(lately, [*chain.from_iterable(self.running.values())], enough)

    def _find_hangs(self) -> dict[str, Hang]:
        if not (self.nodes and self.running):
            return {}
        ended = {name: self._latest(name) for name in self.nodes}
        proved = {name: work.hung for name, work in self.nodes.items()}
        found = hangs(ended, self.running, proved, self.settings.black_hole_jobs, self.timers.reboot)
        for name, hang in found.items():
            self.nodes.setdefault(name, NodeWork()).hung = max(job.began for job in hang.jobs)
        return found

    def _aged(self, name: str, work: NodeWork) -> NodeWork:
        """A copy that may be changed, without what is too old or lies in the future."""
        if work.counted_until > self._future:
            return NodeWork()
        if work.last_worked > self._future + self.host_offset:
            work = replace(work, last_worked=0, began=0, features={}, finished={})
        opened, since = self._opened(name), self.now + self.host_offset - self.settings.window
        return replace(
            work,
            features=dict(work.features),
            finished={start: jobs for start, jobs in work.finished.items() if start >= since},
            streaks=[replace(each) for each in work.streaks if opened <= each.first < self._future],
        )

    def _opened(self, name: str) -> float:
        """When a quarantine last ended there. Only the jobs since then may accuse it."""
        record = self.known.quarantines.get(name)
        return int(record.opened(self.now + self.host_offset) - self.host_offset) if record else -math.inf

    def _latest(self, name: str) -> list[Ending]:
        if name not in self._endings:
            self._endings[name] = [
                job for job in unpacked(self.nodes[name].latest) if self._is_recent(job.ended)
            ]
        return self._endings[name]

    def _is_recent(self, moment: float) -> bool:
        return self.now - DAY < moment < self._future

    def _take_fresh(self) -> dict[str, list[EndedAttempt]]:
        """By node, the outcomes that no run has counted, in the order in which they began."""
        by_node: dict[str, dict[int, EndedAttempt]] = defaultdict(dict)
        for outcome in self.outcomes:
            ending = outcome.ending
            if outcome.node and abs(ending.began) < self._future and self._is_recent(ending.ended):
                by_node[outcome.node].setdefault(ending.attempt, outcome)
        fresh = {}
        for name, outcomes in by_node.items():
            work = self.nodes.get(name) or self.nodes.setdefault(name, NodeWork())
            endings = self._latest(name)
            for ending in endings:
                outcomes.pop(ending.attempt, None)
            if new := [each for each in outcomes.values() if each.ending.ended > work.counted_until]:
                fresh[name] = sorted(new, key=attrgetter("ending.began", "ending.passed"))
                endings = sorted([*endings, *(each.ending for each in new)], key=attrgetter("began"))
                self._endings[name] = endings[-MAX_LATEST:]
                work.latest = packed(self._endings[name])
                work.counted_until = max([work.counted_until, *(job.ended for job in endings[:-MAX_LATEST])])
        return fresh

    def _extend_streaks(self, name: str, outcomes: list[EndedAttempt]) -> None:
        work, opened = self.nodes[name], self._opened(name)
        by_kind = {streak.kind: streak for streak in work.streaks}
        for outcome in outcomes:
            job = outcome.ending
            usual = self._usual_seconds.get(job.kind, math.inf)
            at_once = job.seconds < QUICK_EXIT_SECONDS and LONGER * (job.seconds + 1) <= usual
            lost = (at_once or not job.passed) and job.began >= opened
            if (lost or job.kind in by_kind) and outcome.may_accuse_node:
                streaks.add(by_kind, outcome, lost)
        work.streaks = list(by_kind.values())

    @cached_property
    def _usual_seconds(self) -> dict[int, float]:
        """Median run times of the kinds that passed on many nodes, so that short jobs start no streak."""
        by_kind: dict[int, dict[str, int]] = defaultdict(dict)
        for outcome in self.outcomes:
            if outcome.ending.passed:
                by_kind[outcome.ending.kind][outcome.node] = outcome.ending.seconds
        many = {kind: by_node for kind, by_node in by_kind.items() if len(by_node) >= MANY_NODES}
        return {kind: statistics.median(by_node.values()) for kind, by_node in many.items()}

    def _still_standing(self, name: str, work: NodeWork) -> list[Streak]:
        here, node = self._jobs_on(name), self.known.nodes.get(name)

        def lasts(streak: Streak) -> float:
            if not streak.proof:  # one job's failure among good jobs is not worth remembering
                alone = streak.count == 1 and streaks.lived_since(streak.last_ended, streak, here)
                return 0 if alone and not streak.pools_fault else self.settings.window
            # Other jobs and canaries may not need what these lack, so they count only after a quiet time.
            canary_passed = node and node.proved - self.host_offset > streak.last_ended
            others_passed = canary_passed or streaks.lived_since(streak.last, streak, here)
            return self.settings.window if others_passed else max(DAY, self.settings.window)

        standing = self._not_mended(name, streaks.not_disproved(work.streaks, here))
        return [streak for streak in standing if max(0, self.now - streak.last_ended) < lasts(streak)]

    def _not_mended(self, name: str, standing: list[Streak]) -> list[Streak]:
        """No user's job can clear a closed node, so the canaries that failed beside those jobs do."""
        record, node = self.known.quarantines.get(name), self.known.nodes.get(name)
        if not (record and node and record.closed(self.now + self.host_offset)):
            return standing
        failing = [each for each in self.known.failures.values() if each.node == name and each.only_there]
        for streak in standing:
            began = streak.first + self.host_offset
            streak.canary_failed |= any(each.since <= record.since and began <= each.last for each in failing)
        mended = not failing and node.proved > record.since
        return [streak for streak in standing if not (mended and streak.canary_failed)]

    def _weigh(self, name: str, work: NodeWork) -> None:
        enough = self.settings.black_hole_jobs
        if streaks.jobs_in(work.streaks) < enough and not any(each.proof for each in work.streaks):
            return
        work.streaks = [
            each
            for each in work.streaks
            if each.proof or each.pools_fault or not self._siblings.die_elsewhere_too(name, each)
        ]
        if found := streaks.weigh(
            name, work.streaks, self._jobs_on(name), self._siblings, enough, self._most_nodes_work
        ):
            self.suspects[name] = found

    @cached_property
    def _most_nodes_work(self) -> bool:
        """What fails on most nodes is no node's fault, and other rules report it."""
        failing = {
            name
            for name, work in self.nodes.items()
            if any(each.pools_fault and not streaks.is_slow(each) for each in work.streaks)
        }
        return 2 * len(failing & self.survey.machines.keys()) <= len(self.survey.machines)

    def _add_proof(self, name: str, outcomes: list[EndedAttempt]) -> None:
        work, period = self.nodes[name], max(1, int(self.settings.window / PERIODS))
        for outcome in outcomes:
            job = outcome.ending
            if job.passed and self._shows_work(name, job):
                began, ended = job.began + self.host_offset, job.ended + self.host_offset
                work.began, work.last_worked = max(work.began, began), max(work.last_worked, ended)
                start = int(ended // period * period)
                work.finished[start] = work.finished.get(start, 0) + 1
                for feature in outcome.job.features:
                    work.features[feature] = max(work.features.get(feature, 0), began)

    def _shows_work(self, name: str, job: Ending) -> bool:
        """Whether a job that exited 0 proves the node. A broken node can end any job at once that way."""
        if any(streak.proof for streak in self.suspects.get(name, ())):
            return job.seconds >= QUICK_EXIT_SECONDS
        return job.seconds >= NO_OP_SECONDS or name not in self._doubted or job.kind in self._short_by_nature

    @cached_property
    def _doubted(self) -> set[str]:
        now = self.now + self.host_offset
        closed = (name for name, each in self.known.quarantines.items() if each.closed(now))
        return {*closed, *self.suspects, *(failure.node for failure in self.known.failures.values())}

    @cached_property
    def _short_by_nature(self) -> set[int]:
        sound = self.nodes.keys() - self._doubted
        return {
            job.kind for name in sound for job in self._latest(name) if job.passed and job.seconds < LONGER
        }

    @cached_property
    def running(self) -> dict[str, list[Ending]]:
        return self.read_running()

    def _jobs_on(self, name: str) -> list[Ending]:
        return [*self._latest(name), *self.running.get(name, ())]

    @cached_property
    def _siblings(self) -> Siblings:
        wanted = {streak.program for work in self.nodes.values() for streak in work.streaks}
        kinds = {streak.kind for work in self.nodes.values() for streak in work.streaks}

        def sample(name: str) -> list[Ending]:
            """Of older jobs only the survivors are known. To avoid that bias, one per kind is kept."""
            latest = self._latest(name) if name in self.nodes else []
            running = [] if name in self.hanging else self.running.get(name, [])
            horizon = latest[0].began if len(latest) == MAX_LATEST else 0
            older = {job.kind: job for job in running if job.began < horizon}
            jobs = (*latest, *older.values(), *(job for job in running if job.began >= horizon))
            return [job for job in jobs if job.program in wanted or job.kind in kinds]

        return Siblings(((name, sample(name)) for name in {**self.nodes, **self.running}), self.timers.cycle)
