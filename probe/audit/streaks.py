"""Streaks of jobs that a node has lost: how they grow, what ends them, and what they prove.

A streak is one kind of job on one node. A job "lived" if it passed where they failed, or ran far longer.
"""

import math
from collections.abc import Iterable, Sequence

from probe.audit.outcomes import EndedAttempt
from probe.audit.queues import QUICK_EXIT_SECONDS
from probe.audit.siblings import BY_CHANCE, LONGER, Siblings, has_lived, lifetime
from probe.state.memory.work import Ending, Streak

MAX_JOBS_NAMED = 20
MAX_WORDINGS = 3


def jobs_in(streaks: Iterable[Streak]) -> int:
    return sum(streak.count for streak in streaks)


def is_slow(streak: Streak) -> bool:
    """Whether its jobs ran for a while before they failed."""
    return streak.seconds >= QUICK_EXIT_SECONDS * streak.count


def add(streaks: dict[int, Streak], outcome: EndedAttempt, lost: bool) -> None:
    """Take a node's next job into its streaks, which are by kind."""
    ending, streak = outcome.ending, streaks.get(outcome.ending.kind)
    if streak and _is_broken_by(streak, ending):
        # What has mended the node for these jobs has mended it for the others.
        ended = [each for each in streaks.values() if each.last <= ending.began] if streak.proof else [streak]
        for each in ended:
            del streaks[each.kind]
        streak = None
    if lost and not (streak and has_lived(ending, streak)):
        _extend(streak or streaks.setdefault(ending.kind, _begun_by(outcome)), outcome)


def not_disproved(streaks: Sequence[Streak], here: Sequence[Ending]) -> list[Streak]:
    """The streaks that no later job has ended. `here` are the node's latest jobs, ended or running."""
    standing, mended = [], -math.inf
    for streak in streaks:
        if streak.proof:  # the user may have submitted the same jobs again, as another cluster
            alike = (job for job in here if streak.proof == "reason" or job.program == streak.program)
            starts = [job.began for job in alike if job.began >= streak.last and has_lived(job, streak)]
            mended = max([mended, *starts])
        elif any(
            job.kind == streak.kind and job.began > streak.first and has_lived(job, streak) for job in here
        ):
            continue
        standing.append(streak)
    return [streak for streak in standing if streak.last > mended]


def lived_since(moment: float, streak: Streak, here: Iterable[Ending]) -> list[Ending]:
    """The jobs of any kind that began after that moment and did well."""
    long = lifetime(streak)
    return [job for job in here if job.began > moment and (job.passed or job.seconds >= long)]


def weigh(
    node: str,
    streaks: Sequence[Streak],
    here: Sequence[Ending],
    siblings: Siblings,
    enough: int,
    most_nodes_work: bool,
) -> list[Streak]:
    """Give a `proof` to the streaks that have one, and return those that make the node a suspect."""
    # One event can end all of a node's long jobs, so those count only once it has lost later ones too.
    streaks = [s for s in streaks if s.proof or not is_slow(s) or (s.last > s.first_ended and not s.vague)]
    # A short streak counts only if no job of any kind has lived on the node since it began.
    unbroken = [each for each in streaks if not lived_since(each.first, each, here)]
    counted = [each for each in streaks if each.proof or each.count >= enough or each in unbroken]
    by_reason = [each for each in unbroken if each.pools_fault and most_nodes_work]
    chances = {each.kind: siblings.chance(node, each, enough) for each in counted if not each.vague}
    by_siblings = [each for each in counted if chances.get(each.kind, 1) <= 0.5]
    unlikely = math.prod(chances[each.kind] for each in by_siblings) < BY_CHANCE
    proved = (
        any(each.proof for each in counted)
        or (jobs_in(by_reason) >= enough and _took_more(by_reason))
        or (jobs_in(by_siblings) >= enough and unlikely)
    )
    for each in counted if proved else ():
        each.proof = each.proof or (
            "siblings" if each in by_siblings else "reason" if each in by_reason else ""
        )
    if proved:
        return [
            each
            for each in counted
            if each.proof or (each.failed and siblings.program_works_elsewhere(node, each))
        ]
    failed = [each for each in counted if each.failed and not is_slow(each)]
    return failed if jobs_in(failed) >= enough else []


def _took_more(streaks: Sequence[Streak]) -> bool:
    """A fast drain or a pulled cable ends jobs as a dying starter does, but a black hole then takes more."""
    vague = all(streak.vague for streak in streaks)
    return not vague or max(each.last for each in streaks) > min(each.first_ended for each in streaks)


def _is_broken_by(streak: Streak, job: Ending) -> bool:
    """Whether this job of the same kind lived, or is the first to fare worse."""
    if has_lived(job, streak):
        return job.began >= (streak.last if streak.proof else streak.first)
    much_shorter = LONGER * (job.seconds + 1) <= streak.seconds / streak.count
    worse = much_shorter and is_slow(streak) if streak.failed else much_shorter or not job.passed
    return worse and not streak.proof


def _begun_by(outcome: EndedAttempt) -> Streak:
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


def _extend(streak: Streak, outcome: EndedAttempt) -> None:
    ending, failure, job = outcome.ending, outcome.failure, outcome.job.id
    streak.last, streak.last_ended = max(streak.last, ending.began), max(streak.last_ended, ending.ended)
    streak.first_ended = min(streak.first_ended, ending.ended)
    streak.pools_fault &= bool(failure and failure.fault == "pool")
    streak.vague &= outcome.is_vague
    streak.held_or_retried |= not outcome.in_history
    if job not in streak.jobs:  # one job that is tried again and again is a loop
        streak.count += 1
        streak.seconds += ending.seconds
        streak.jobs = [*streak.jobs[1 - MAX_JOBS_NAMED :], job]
        how = outcome.how
        if how in streak.endings or len(streak.endings) < MAX_WORDINGS:
            streak.endings = {**streak.endings, how: streak.endings.get(how, 0) + 1}
