"""What `nodes` and `history` show. Field names are the public JSON: add to them, and never rename one."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Optional

from msgspec import Struct, field
from msgspec.structs import replace

from probe.model import Quarantine, Silence, Status, grouped
from probe.state.memory import quarantines
from probe.state.memory.availability import Availability, availability
from probe.state.memory.episode_records import Episode, PastRun
from probe.state.memory.presence import shortfall
from probe.state.memory.records import PoolState
from probe.wording import natural_order


class NodeEntry(Struct, kw_only=True):
    name: str
    present: bool
    transient: bool
    version: str
    os: str
    cores: int
    memory: int
    gpus: int
    capabilities: list[str]
    lost: list[str]  # what it lacks of what it had
    first_seen: float
    last_seen: float
    last_proved: Optional[float]
    findings: list[Episode]  # the open ones
    silence: Optional[Silence]
    last_worked: Optional[float] = None  # when a user's job last showed that it works
    quarantine: Optional[Quarantine] = None


class NodeList(Struct, kw_only=True):
    schema: int = 1
    pool: str
    looked: float  # when a check last listed the pool's nodes
    proved_in_last_day: int
    nodes: list[NodeEntry]  # those that need attention first
    notes: list[str] = []


class History(Struct, kw_only=True):
    schema: int = 1
    pool: str
    since: float
    until: float
    availability: Availability = field(default_factory=Availability)
    runs: dict[Status, int]
    episodes: list[Episode]  # oldest first
    silences: list[Silence]
    quarantines: list[Quarantine] = []  # oldest first
    notes: list[str] = []


def node_list(known: PoolState, silences: Sequence[Silence], now: float) -> NodeList:
    silence_of = {silence.node: silence for silence in silences}
    findings = grouped((e for e in known.episodes.values() if not e.until), lambda episode: episode.node)
    closed = {quarantine.node: quarantine for quarantine in quarantines.in_force(known.quarantines, now)}
    entries = [
        NodeEntry(
            name=name,
            present=node.present,
            transient=node.transient,
            version=node.version,
            os=node.os,
            cores=node.has.cores,
            memory=node.has.memory,
            gpus=node.has.gpus,
            capabilities=list(node.has.capabilities),
            lost=shortfall(node.had, node.has) if node.had else [],
            first_seen=node.first_seen,
            last_seen=known.last_seen(node),
            last_proved=node.proved or None,
            findings=findings.get(name, []),
            silence=silence_of.get(name),
            last_worked=(name in known.work and known.work[name].last_worked) or None,
            quarantine=closed.get(name),
        )
        for name, node in known.nodes.items()
    ]
    entries.sort(
        key=lambda e: (e.present, not e.findings, not e.quarantine, not e.silence, natural_order(e.name))
    )
    return NodeList(
        pool=known.pool.name,
        looked=known.pool.looked,
        proved_in_last_day=known.proved_in_last_day(now),
        nodes=entries,
    )


def history(
    known: PoolState,
    ended: Sequence[Episode],
    runs: Sequence[PastRun],
    silences: Sequence[Silence],
    period: tuple[float, float],
    nodes: Collection[str] = (),
) -> History:
    """The period's history, limited to `nodes` if given.

    `runs` should include those just before the period, which cover its start.
    """

    def chosen(node: Optional[str]) -> bool:
        return not nodes or node in nodes

    start, end = period
    records = (*ended, *known.episodes.values())
    episodes = _merge_overlapping(e for e in records if chosen(e.node) and (e.until or end) >= start)
    episodes.sort(key=lambda episode: (episode.since, episode.symptom, natural_order(episode.place)))
    cores = {name: node.has.cores for name, node in known.nodes.items() if chosen(name)}
    sized = [replace(run, cores=0) for run in runs] if nodes else runs
    return History(
        pool=known.pool.name,
        since=start,
        until=end,
        availability=availability(episodes, sized, period, cores),
        runs=dict(Counter(run.status for run in runs if run.time >= start)),
        episodes=episodes,
        silences=[silence for silence in silences if chosen(silence.node)],
        quarantines=[each for each in quarantines.all_since(known.quarantines, start) if chosen(each.node)],
    )


def _merge_overlapping(episodes: Iterable[Episode]) -> list[Episode]:
    """Merge overlapping episodes of one fault, as when a check that seldom runs finds it again."""
    by_fault: dict[tuple[str, str], list[Episode]] = defaultdict(list)
    for episode in sorted(episodes, key=lambda episode: episode.until or math.inf):
        apart = by_fault[episode.symptom, episode.place]
        while apart and episode.since <= apart[-1].last:
            earlier = apart.pop()
            silenced, by_hand = earlier.silenced + episode.silenced, earlier.by_hand and episode.by_hand
            episode = replace(episode.after(earlier), silenced=silenced, by_hand=by_hand)
        apart.append(episode)
    return [episode for apart in by_fault.values() for episode in apart]


def group_across_nodes(episodes: Sequence[Episode]) -> list[list[Episode]]:
    """Episodes that differ only in their node, in groups."""
    alike = grouped(
        episodes, lambda e: (e.symptom, e.severity, e.daemon, round(e.since), e.until, not e.silenced)
    )
    return list(alike.values())
