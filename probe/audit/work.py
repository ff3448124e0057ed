"""Add users' latest jobs to what is remembered of each node: that it works, or that it loses jobs."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Optional

from msgspec.structs import replace

from probe.audit.outcomes import Outcome, Sample
from probe.audit.siblings import LONGER, Siblings, has_lived, lifetime
from probe.bindings.records import COMPLETED
from probe.config import AuditSettings
from probe.judge import Timers
from probe.model import UsersJobs
from probe.pool.survey import Survey
from probe.state.memory.records import DAY, PoolState
from probe.state.memory.work import Ending, NodeWork, Streak

QUICK_EXIT_SECONDS = 60.0  # a job that ran for longer was not swallowed
NO_OP_SECONDS = 3  # and one that ran for less may never have reached its own program
BY_CHANCE = 0.001  # streaks that are likelier than this are the jobs' own doing
MAX_RECENT = 16  # endings that are remembered for a node
MAX_JOBS_NAMED = 20
MAX_WORDINGS = 3
PERIODS = 12  # into which the window is divided, to count the jobs in it


@dataclass
class Work:
    """What is known once this run's jobs have been added. Adding a job twice changes nothing."""

    known: PoolState
    outcomes: Sequence[Outcome]
    running: Callable[[], list[Sample]]
    survey: Survey
    settings: AuditSettings
    timers: Timers
    now: float  # by the collector's clock
    host_offset: float = 0  # how far this host's clock is ahead of that
    nodes: dict[str, NodeWork] = field(init=False)
    suspects: dict[str, list[Streak]] = field(init=False)  # those with a `proof`, and the doubtful ones

    def __post_init__(self) -> None:
        self.nodes = {name: self._aged(name, work) for name, work in self.known.work.items()}
        self.suspects = {}
        fresh = self._take_fresh()
        for name, outcomes in fresh.items():
            self._extend_streaks(name, outcomes)
        for name, work in self.nodes.items():
            work.streaks = work.streaks and self._still_standing(name, work)
        for name, work in self.nodes.items():
            if work.streaks:
                self._weigh(name, work)
        for name, outcomes in fresh.items():
            self._add_proof(name, outcomes)
        listed = self.survey.machines.keys() | self.known.nodes.keys()
        self.nodes = {name: work for name, work in self.nodes.items() if name in listed or work.streaks}

    @property
    def users_jobs(self) -> Optional[UsersJobs]:
        since = self.now + self.host_offset - self.settings.window
        worked = [work for name, work in self.nodes.items() if work.last_worked > since]
        if not worked:
            return None
        jobs = sum(max(1, sum(work.finished.values())) for work in worked)
        return UsersJobs(jobs=jobs, nodes=len(worked), latest=max(work.last_worked for work in worked))

    @property
    def features_in_use(self) -> set[str]:
        since = self.now + self.host_offset - DAY
        return {name for work in self.nodes.values() for name, at in work.features.items() if at > since}

    @property
    def _future(self) -> float:
        return self.now + self.timers.refill  # `now` may be as old as the newest ad

    def _aged(self, name: str, work: NodeWork) -> NodeWork:
        """A copy that may be changed, without what is too old or lies in the future."""
        if work.last_worked > self._future + self.host_offset:
            work = replace(work, last_worked=0, began=0, features={}, finished={})
        opened, since = self._opened(name), self.now + self.host_offset - self.settings.window
        return replace(
            work,
            finished={start: jobs for start, jobs in work.finished.items() if start >= since},
            recent=[each for each in work.recent if self.now - DAY < each.ended < self._future],
            counted_until=work.counted_until if work.counted_until < self._future else 0,
            streaks=[replace(each) for each in work.streaks if opened <= each.first < self._future],
        )

    def _opened(self, name: str) -> float:
        """When a quarantine last ended there. Only the jobs since then may accuse it."""
        record = self.known.quarantines.get(name)
        return int(record.opened(self.now + self.host_offset) - self.host_offset) if record else -math.inf

    def _take_fresh(self) -> dict[str, list[Outcome]]:
        """By node, the outcomes that no run has counted, in the order in which they began."""
        by_node: dict[str, dict[int, Outcome]] = defaultdict(dict)
        for outcome in self.outcomes:
            if outcome.node and outcome.ending.ended < self._future:
                by_node[outcome.node][outcome.ending.attempt] = outcome
        fresh = {}
        for name, outcomes in by_node.items():
            work = self.nodes.get(name) or self.nodes.setdefault(name, NodeWork())
            for ending in work.recent:
                outcomes.pop(ending.attempt, None)
            if new := [each for each in outcomes.values() if each.ending.ended > work.counted_until]:
                endings = sorted([*work.recent, *(each.ending for each in new)], key=lambda each: each.began)
                work.recent, dropped = endings[-MAX_RECENT:], endings[:-MAX_RECENT]
                work.counted_until = max([work.counted_until, *(each.ended for each in dropped)])
                fresh[name] = sorted(new, key=lambda each: (each.ending.began, each.ending.passed))
        return fresh

    def _extend_streaks(self, name: str, outcomes: list[Outcome]) -> None:
        work, opened = self.nodes[name], self._opened(name)
        streaks = {streak.kind: streak for streak in work.streaks}
        for outcome in outcomes:
            ending, streak = outcome.ending, streaks.get(outcome.ending.kind)
            quick = ending.seconds < QUICK_EXIT_SECONDS and ending.began >= opened
            if streak and _breaks(_sample(name, ending), streak):
                if streak.proof:  # what mended the node for these has mended it for the others
                    streaks = {kind: each for kind, each in streaks.items() if each.last > ending.began}
                streaks.pop(ending.kind, None)
                streak = None
            if quick and not (streak and has_lived(_sample(name, ending), streak)):
                streaks[ending.kind] = _extended(streak or _new_streak(outcome), outcome)
        work.streaks = list(streaks.values())

    def _still_standing(self, name: str, work: NodeWork) -> list[Streak]:
        """The streaks that later jobs have not disproved, and that have not lapsed."""
        here = self._on_node[name]
        node = self.known.nodes.get(name)
        canary_passed = node.proved - self.host_offset if node else 0
        standing, mended = [], 0
        for streak in work.streaks:
            since = streak.last if streak.proof else streak.first + 1
            lived = [each for each in here if each.began >= since and has_lived(each, streak)]
            if streak.proof:  # the user may have submitted the same jobs again
                alike = [s for s in lived if streak.proof == "reason" or s.program == streak.program]
                mended = max([mended, *(each.began for each in alike)])
            else:
                alike = [each for each in lived if each.kind == streak.kind]
            # Other jobs and canaries may not need what these lack, so they count only after a quiet time.
            improved = not streak.proof or lived or canary_passed > streak.last_ended
            if not alike and self.now - streak.last_ended < (self.settings.window if improved else DAY):
                standing.append(streak)
        return [streak for streak in standing if streak.last > mended]

    def _weigh(self, name: str, work: NodeWork) -> None:
        """Give a `proof` to the streaks that chance cannot explain, and drop those that are usual."""
        enough, siblings = self.settings.black_hole_jobs, self._siblings
        work.streaks = [
            each
            for each in work.streaks
            if each.proof or each.pools_fault or not siblings.die_elsewhere_too(name, each)
        ]
        # A few of one kind count only as a part of a longer streak of all kinds.
        unbroken = [each for each in work.streaks if self._is_unbroken(name, each)]
        counted = [each for each in work.streaks if each.proof or each.count >= enough or each in unbroken]
        if sum(each.count for each in counted) < enough:
            return
        by_reason = [each for each in unbroken if each.pools_fault] if self._few_fail_by_reason else []
        chances = {each.kind: siblings.chance(name, each, enough) for each in counted}
        by_siblings = [each for each in counted if chances[each.kind] <= 0.5 and not each.vague]
        likelihood = math.prod(chances[each.kind] for each in by_siblings)
        proved = any(each.proof for each in counted)
        if by_reason and (proved or (_jobs(by_reason) >= enough and _took_more(by_reason))):
            proved = True
            for streak in by_reason:
                streak.proof = streak.proof or "reason"
        if proved or (_jobs(by_siblings) >= enough and likelihood < BY_CHANCE):
            proved = True
            for streak in by_siblings:
                streak.proof = streak.proof or "siblings"
        doubtful = [
            each
            for each in counted
            if each.proof
            or each in by_reason
            or (each.failed and siblings.program_works_elsewhere(name, each))
        ]
        if proved or _jobs(doubtful) >= enough:
            self.suspects[name] = doubtful

    def _is_unbroken(self, name: str, streak: Streak) -> bool:
        """Whether no job of any kind has done well there since the streak began."""
        return not any(
            each.began > streak.first and (each.passed or each.seconds >= lifetime(streak))
            for each in self._on_node[name]
        )

    @cached_property
    def _few_fail_by_reason(self) -> bool:
        """What fails on most nodes is no node's fault, and other rules report it."""
        failing = {name for name, work in self.nodes.items() if any(s.pools_fault for s in work.streaks)}
        working = {name for name in failing if any(each.passed for each in self.nodes[name].recent[-1:])}
        return 2 * len((failing - working) & self.survey.machines.keys()) <= len(self.survey.machines)

    def _add_proof(self, name: str, outcomes: list[Outcome]) -> None:
        if name not in self.survey.machines:  # a job that flocked elsewhere says nothing of this pool
            return
        work, period = self.nodes[name], max(1, int(self.settings.window / PERIODS))
        work.features = dict(work.features)
        for outcome in outcomes:
            ending = outcome.ending
            if ending.passed and self._shows_work(name, ending):
                began, ended = ending.began + self.host_offset, ending.ended + self.host_offset
                work.began, work.last_worked = max(work.began, began), max(work.last_worked, ended)
                start = int(ended // period * period)
                work.finished[start] = work.finished.get(start, 0) + 1
                for feature in outcome.job.features:
                    work.features[feature] = max(work.features.get(feature, 0), began)

    def _shows_work(self, name: str, ending: Ending) -> bool:
        """A broken node can end any job at once with status 0."""
        if name in self.suspects:
            return ending.seconds >= QUICK_EXIT_SECONDS
        if ending.seconds >= NO_OP_SECONDS or name not in self._doubted:
            return True
        return ending.kind in self._short_by_nature

    @cached_property
    def _doubted(self) -> set[str]:
        closed = (name for name, each in self.known.quarantines.items() if each.closed(self.now))
        return {*closed, *(failure.node for failure in self.known.failures.values())}

    @cached_property
    def _short_by_nature(self) -> set[int]:
        sound = (work for name, work in self.nodes.items() if name not in self._doubted)
        return {each.kind for work in sound for each in work.recent if each.passed and each.seconds < LONGER}

    @cached_property
    def _on_node(self) -> dict[str, list[Sample]]:
        samples: dict[str, list[Sample]] = defaultdict(list)
        for name, work in self.nodes.items():
            samples[name] = [_sample(name, ending) for ending in work.recent]
        for sample in self.running():
            samples[sample.node].append(sample)
        return samples

    @cached_property
    def _siblings(self) -> Siblings:
        def fair(name: str, samples: list[Sample]) -> Iterable[Sample]:
            """Of the jobs from before `recent`, only the survivors are known, so one stands for its kind."""
            work = self.nodes.get(name)
            horizon = work.recent[0].began if work and work.counted_until and work.recent else 0
            older = {each.kind: each for each in samples if each.began < horizon}
            return [*(each for each in samples if each.began >= horizon), *older.values()]

        return Siblings((each for pair in self._on_node.items() for each in fair(*pair)), self.timers.cycle)


def _sample(node: str, ending: Ending) -> Sample:
    return Sample(ending.began, node, ending.kind, ending.program, ending.seconds, ending.passed)


def _breaks(sample: Sample, streak: Streak) -> bool:
    """Whether this job of the same kind ends the streak: it lived, or it is the first to fare worse."""
    if has_lived(sample, streak):
        return sample.began >= (streak.last if streak.proof else streak.first)
    much_shorter = LONGER * (sample.seconds + 1) <= streak.seconds / streak.count
    return not streak.proof and not streak.failed and (much_shorter or not sample.passed)


def _new_streak(outcome: Outcome) -> Streak:
    ending = outcome.ending
    return Streak(
        kind=ending.kind,
        program=ending.program,
        owner=outcome.job.owner,
        schedd=outcome.view.queue.name,
        failed=not ending.passed,
        submitted=outcome.submitted,
        first=ending.began,
        first_ended=ending.ended,
        pools_fault=True,
        vague=True,
    )


def _extended(streak: Streak, outcome: Outcome) -> Streak:
    ending, failure, job = outcome.ending, outcome.failure, outcome.job.id
    streak.last, streak.last_ended = max(streak.last, ending.began), max(streak.last_ended, ending.ended)
    streak.first_ended = min(streak.first_ended, ending.ended)
    streak.pools_fault &= bool(failure and failure.fault == "pool")
    streak.vague &= bool(failure and failure.vague)
    streak.held_or_retried |= outcome.job.job_status != COMPLETED
    if job not in streak.jobs:  # one job that is tried again and again is a loop
        streak.count += 1
        streak.seconds += ending.seconds
        streak.jobs = [*streak.jobs[1 - MAX_JOBS_NAMED :], job]
        how = outcome.how
        if how in streak.endings or len(streak.endings) < MAX_WORDINGS:
            streak.endings = {**streak.endings, how: streak.endings.get(how, 0) + 1}
    return streak


def _jobs(streaks: Iterable[Streak]) -> int:
    return sum(streak.count for streak in streaks)


def _took_more(streaks: list[Streak]) -> bool:
    """A fast drain or a pulled cable ends jobs as a dying starter does, but a black hole then takes more."""
    vague = all(streak.vague for streak in streaks)
    return not vague or max(each.last for each in streaks) > min(each.first_ended for each in streaks)
