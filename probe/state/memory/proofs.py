"""Bring the memory up to date with what a run's canaries and findings showed."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from probe.model import SEVERITY_RANK, CanaryResult, Finding
from probe.privacy import scrub
from probe.state.memory.records import FORGET_SECONDS, Episode, Failure, Recollection, failure_key

MAX_SUMMARY = 300
MAX_OPEN = 50_000  # failures, and likewise episodes
ABANDONED_SECONDS = 3600.0  # after this, another check may end what one check reported of the pool


def note_results(
    known: Recollection, results: Sequence[CanaryResult], findings: Sequence[Finding], now: float
) -> Recollection:
    """Which nodes were tried and proved, and which failures are open."""
    nodes = dict(known.nodes)
    failures = {
        key: failure
        for key, failure in known.failures.items()
        if now - failure.last < FORGET_SECONDS and (failure.node in nodes or not failure.blamed)
    }
    explaining = defaultdict(list)
    for finding in findings:
        for canary in finding.canaries if finding.severity != "INFO" else ():
            explaining[canary].append(finding)
    # Passes first, so that a pass on one node does not clear this same run's failure on another.
    for result in sorted(results, key=lambda result: result.outcome == "failed"):
        name = result.node or ""
        ended = min(now, (result.submitted or now) + (result.turnaround or 0))
        if node := nodes.get(name):
            proved = ended if result.outcome == "passed" else node.proved
            nodes[name] = replace(node, tried=now, proved=proved, changed=False)
        for key in {failure_key(result.name, result.schedd, place) for place in (name, "")} & failures.keys():
            failures[key] = replace(failures[key], tried=now)
            if result.outcome == "passed":
                del failures[key]
        if result.outcome == "failed" and (causes := explaining[result.name]):
            scopes = {finding.scope for finding in causes if name in finding.nodes}
            failure = Failure(
                canary=result.name,
                schedd=result.schedd,
                node=name,
                blamed=bool(scopes) and name in nodes,
                only_there=name in nodes and not scopes.isdisjoint(("node", "version")),
                symptom=result.symptom or causes[0].symptom,
                since=ended,
                last=ended,
                tried=now,
            )
            earlier = known.failures.get(failure.key, failure)
            if failure.blamed or "node" not in scopes:  # a pilot that has left takes its fault along
                failures[failure.key] = replace(failure, since=min(earlier.since, ended))
    return replace(known, nodes=nodes, failures=dict(list(failures.items())[-MAX_OPEN:]))


def note_findings(
    known: Recollection, findings: Sequence[Finding], check: str, now: float, *, saw_all: bool, sent: bool
) -> tuple[Recollection, list[Episode]]:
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


def forget(known: Recollection, names: Collection[str], now: float) -> tuple[Recollection, list[Episode]]:
    """Drop these nodes and end their episodes. One that is still in the pool comes back as a new node."""
    rest = replace(
        known,
        nodes={name: node for name, node in known.nodes.items() if name not in names},
        failures={key: f for key, f in known.failures.items() if not (f.blamed and f.node in names)},
        episodes={key: episode for key, episode in known.episodes.items() if episode.node not in names},
        starts={key: starts for key, starts in known.starts.items() if starts[-1].machine not in names},
    )
    return rest, [replace(episode, until=now) for episode in known.episodes.values() if episode.node in names]


def _began(known: Recollection, finding: Finding, name: str, now: float) -> float:
    """An absence began before its grace ran out."""
    node = known.nodes.get(name) if finding.symptom == "node-vanished" else None
    return node.missing_since if node and node.missing_since else now
