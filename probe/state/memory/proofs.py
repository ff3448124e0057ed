"""Bring the memory up to date with what a run's canaries showed."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from probe.model import CanaryResult, Finding
from probe.state.memory.records import FORGET_SECONDS, Failure, PoolState, failure_key

MAX_OPEN = 50_000  # failures


def note_results(
    known: PoolState, results: Sequence[CanaryResult], findings: Sequence[Finding], now: float
) -> PoolState:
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
