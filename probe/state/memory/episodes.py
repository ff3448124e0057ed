"""Open, extend and end episodes by what a run has found."""

from collections.abc import Collection, Sequence
from typing import Optional, TypeVar

from msgspec.structs import replace

from probe.model import SEVERITY_RANK, Finding, Silence
from probe.privacy import scrub
from probe.state.memory.episode_records import Episode, Interval
from probe.state.memory.records import LOSS_SYMPTOMS, MAX_OPEN, MAX_SUMMARY, KnownNode, PoolState

ABANDONED_SECONDS = 3600.0  # a check that has not run for so long no longer watches the pool
Fact = TypeVar("Fact")


def note_findings(
    known: PoolState,
    findings: Sequence[Finding],
    check: str,
    now: float,
    *,
    saw_all: bool,
    sent: bool,
    silences: Sequence[Silence] = (),
) -> tuple[PoolState, list[Episode]]:
    """Open and extend episodes. Returns the new state, and the episodes that have ended.

    `saw_all` means that the run examined the whole pool; otherwise it ends no episode. `sent` means that it
    sent canaries.

    Checks look for different things, so only one that has reported a fault can end it. The episode is kept
    until all of those have found it gone, and any that still sees the fault reopens it.
    """
    current = _current_episodes(known, findings, check, now, silences)
    failing = {(f.symptom, f.node) for f in known.failures.values() if f.blamed}
    failing |= {("node-vanished", name) for name, node in known.nodes.items() if not node.present}
    agreed, abandoned_after = known.pool.agreed(now), max(ABANDONED_SECONDS, known.pool.ordinary_gap)
    ended = []
    for key, episode in known.episodes.items():
        if key in current:
            ended += [episode] if _has_ended_for(episode, check) else []
            continue
        still_failing = episode.node and (
            (episode.symptom, episode.node) in failing or (episode.canaries and not sent)
        )
        # All checks share the records of losses and canaries, so any of them can end such a fault. With no
        # scheduled check, that goes for every fault of a node: its run may never be repeated.
        any_check_may_end = episode.node and (
            episode.canaries or episode.symptom in LOSS_SYMPTOMS or not known.pool.scheduled_ran
        )
        gone_at = episode.until or max(agreed, episode.since)
        if episode.by_hand:
            ended.append(episode)
        elif still_failing or not saw_all:
            current[key] = episode
        elif any_check_may_end or episode.reporters == {check}:
            ended.append(replace(episode, until=gone_at))
        elif check in episode.reporters:
            current[key] = replace(episode, until=gone_at, cleared_by=[*episode.cleared_by, check])
        elif agreed - episode.last > abandoned_after:
            # The check that reported it no longer runs, so the fault ends where it was last seen.
            ended.append(replace(episode, until=episode.until or max(episode.last, episode.since)))
        else:
            current[key] = episode
    return replace(known, episodes=dict(list(current.items())[:MAX_OPEN])), ended


def note_findings_by_hand(
    known: PoolState, findings: Sequence[Finding], check: str, run: Interval, silences: Sequence[Silence]
) -> PoolState:
    """Store the faults that only a manual run saw as ended episodes. A scheduled check can reopen them."""
    episodes = dict(known.episodes)
    for key, episode in _current_episodes(known, findings, check, run[0], silences).items():
        if key not in episodes or episodes[key].by_hand:
            episodes[key] = replace(episode, until=run[1], by_hand=True)
    return replace(known, episodes=dict(list(episodes.items())[:MAX_OPEN]))


def forget(known: PoolState, names: Collection[str], now: float) -> tuple[PoolState, list[Episode]]:
    """Drop these nodes and end their episodes. One that is still in the pool comes back as a new node."""

    def others(by_node: dict[str, Fact]) -> dict[str, Fact]:
        return {name: fact for name, fact in by_node.items() if name not in names}

    # Without its record, `check` would neither renew nor lift a quarantine that it has set.
    own = {name: record for name, record in known.quarantines.items() if record.own and record.closed(now)}
    rest = replace(
        known,
        nodes=others(known.nodes),
        work=others(known.work),
        proofs=others(known.proofs),
        quarantines={**others(known.quarantines), **own},
        failures={key: f for key, f in known.failures.items() if not (f.blamed and f.node in names)},
        episodes={key: episode for key, episode in known.episodes.items() if episode.node not in names},
        starts={key: starts for key, starts in known.starts.items() if starts[-1].machine not in names},
    )
    return rest, [replace(e, until=e.until or now) for e in known.episodes.values() if e.node in names]


def _current_episodes(
    known: PoolState, findings: Sequence[Finding], check: str, now: float, silences: Sequence[Silence]
) -> dict[str, Episode]:
    """The episodes of these findings, each merged with its earlier record."""
    silenced_until = {silence.node: silence.until for silence in silences}
    seen: dict[str, Episode] = {}
    problems = (finding for finding in findings if finding.severity != "INFO")
    for finding in sorted(problems, key=lambda finding: SEVERITY_RANK[finding.severity]):
        for key, episode in _episodes_of(finding, known, check, now).items():
            before = known.episodes.get(key)
            before = None if before and _has_ended_for(before, check) else before
            for earlier in filter(None, [before, seen.get(key)]):
                episode = episode.after(earlier)
            episode.silenced = _silenced(episode, before, silenced_until.get(episode.place))
            seen[key] = episode
    return seen


def _has_ended_for(episode: Episode, check: str) -> bool:
    """Whether this check has seen the fault end. If it finds the fault again, a new episode starts."""
    return bool(episode.until) and check in episode.cleared_by


def _episodes_of(finding: Finding, known: PoolState, check: str, now: float) -> dict[str, Episode]:
    episodes, summary = {}, scrub(finding.summary)[:MAX_SUMMARY]
    starts = {key: known.episodes[key].since for key in finding.faults if key in known.episodes}
    first = min(starts.values(), default=None)
    for index, (key, place) in enumerate(finding.faults.items()):
        node = known.nodes.get(place)
        # `first_seen` applies only to the places that the finding had from its start.
        since = (finding.first_seen if starts.get(key) == first else None) or now
        if node and finding.symptom in LOSS_SYMPTOMS:
            since = (node.missing_since if finding.daemon else node.diminished_since) or since
        jobs_lost = finding.jobs_lost.get(place, 0)
        if not finding.nodes and not index:
            jobs_lost = sum(finding.jobs_lost.values())
        episodes[key] = Episode(
            symptom=finding.symptom,
            node=place if finding.nodes else None,
            daemon="" if finding.nodes else place,
            severity=finding.severity,
            summary=summary,
            canaries=finding.canaries,
            check=check,
            since=min(since, now),
            last=now,
            cores=_unusable_cores(finding, node) if node else 0,
            stops_pool=_stops_pool(finding),
            jobs_lost=jobs_lost,
        )
    return episodes


def _stops_pool(finding: Finding) -> bool:
    return finding.severity == "CRITICAL" and not finding.nodes and finding.scope != "feature"


def _unusable_cores(finding: Finding, node: KnownNode) -> int:
    """Zero for a fault that leaves the node running ordinary jobs, such as a skewed clock."""
    if finding.symptom == "capability-lost":
        return max(node.had.cores - node.has.cores, 0) if node.had else 0
    fails_jobs = finding.severity == "CRITICAL" or finding.canaries or finding.daemon
    return node.has.cores if finding.jobs_lost or (fails_jobs and finding.scope != "feature") else 0


def _silenced(episode: Episode, earlier: Optional[Episode], until: Optional[float]) -> list[Interval]:
    """The times for which its node has been, and is to be, silenced."""
    now = episode.last
    past = [(start, min(end, now)) for start, end in (earlier.silenced if earlier else ())]
    if until is None or until <= now:
        return past
    if past and past[-1][1] >= now:
        return [*past[:-1], (past[-1][0], until)]
    return [*past, (now if earlier else episode.since, until)]
