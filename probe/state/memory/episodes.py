"""Open, extend and end episodes by what a run has found."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from probe.model import SEVERITY_RANK, Finding
from probe.privacy import scrub
from probe.state.memory.episode_records import Episode
from probe.state.memory.records import PoolState

MAX_SUMMARY = 300
MAX_OPEN = 50_000
ABANDONED_SECONDS = 3600.0  # after this, another check may end what one check reported of the pool


def note_findings(
    known: PoolState, findings: Sequence[Finding], check: str, now: float, *, saw_all: bool, sent: bool
) -> tuple[PoolState, list[Episode]]:
    """Open and extend episodes, and return those that have ended too.

    `saw_all` says that the run could have seen a fault. Without that, it ends nothing. `sent` says
    that it had canaries.
    """
    current: dict[str, Episode] = {}
    for finding in sorted(findings, key=lambda finding: SEVERITY_RANK[finding.severity]):
        summary = scrub(finding.summary)[:MAX_SUMMARY]
        for node in (finding.nodes or [""]) if finding.severity != "INFO" else ():
            key = f"{finding.symptom} {node}"
            episode = Episode(
                symptom=finding.symptom,
                node=node or None,
                severity=finding.severity,
                summary=summary,
                canaries=finding.canaries,
                check=check,
                since=_began(known, finding, node, now),
                last=now,
            )
            if earlier := known.episodes.get(key):
                episode.since = min(earlier.since, now)
                episode.severity = max(earlier.severity, finding.severity, key=SEVERITY_RANK.__getitem__)
            current[key] = episode
    failing = {(f.symptom, f.node) for f in known.failures.values() if f.blamed}
    failing |= {("node-vanished", name) for name, node in known.nodes.items() if not node.present}
    ended = []
    for key, episode in known.episodes.items():
        if key in current:
            continue
        if episode.node:
            over = (episode.symptom, episode.node) not in failing and (sent or not episode.canaries)
        else:
            over = episode.check == check or now - episode.last > ABANDONED_SECONDS
        if over and saw_all:
            # A check that nobody ran again says nothing of the time since.
            until = now if episode.node or episode.check == check else episode.last
            ended.append(replace(episode, until=max(until, episode.since)))
        else:
            current[key] = episode
    return replace(known, episodes=dict(list(current.items())[:MAX_OPEN])), ended


def forget(known: PoolState, names: Collection[str], now: float) -> tuple[PoolState, list[Episode]]:
    """Drop these nodes and end their episodes. One that is still in the pool comes back as a new node."""
    rest = replace(
        known,
        nodes={name: node for name, node in known.nodes.items() if name not in names},
        failures={key: f for key, f in known.failures.items() if not (f.blamed and f.node in names)},
        episodes={key: episode for key, episode in known.episodes.items() if episode.node not in names},
        starts={key: starts for key, starts in known.starts.items() if starts[-1].machine not in names},
    )
    return rest, [replace(episode, until=now) for episode in known.episodes.values() if episode.node in names]


def _began(known: PoolState, finding: Finding, name: str, now: float) -> float:
    """An absence began before its grace ran out."""
    node = known.nodes.get(name) if finding.symptom == "node-vanished" else None
    return node.missing_since if node and node.missing_since else now
