"""The few further canaries that reach every node in turn, and that follow up earlier failures."""

from collections.abc import Collection

from probe.canaries.planning.plan import Extra
from probe.config.canary import CONTROL
from probe.config.request import Request
from probe.model import Report
from probe.pool.availability import has_room
from probe.pool.survey import Machine
from probe.state.memory.records import Failure, KnownNode, PoolState

MAX_RETESTS = 20


def rotation(known: PoolState, usable: dict[str, Machine], request: Request) -> list[Extra]:
    """Control canaries for the nodes whose turn it is. A full node keeps its place in the line."""
    places = request.config.canaries.nodes_per_run
    whole_pool = request.command == "check" and request.each != "node"
    if not whole_pool or request.nodes or request.canaries or len(usable) < 2:
        return []
    retested = {
        failure.node
        for failure in known.failures.values()
        if failure.only_there and failure.canary == CONTROL
    }
    nodes = {
        name: known.nodes[name]
        for name, machine in usable.items()
        if name in known.nodes and name not in retested and has_room(machine)
    }
    line = sorted(nodes, key=lambda name: _waiting_since(nodes[name], known.pool.looked))
    # One place is kept for the head of the line, or nodes that restart all day would take every turn.
    changed = [name for name in line if nodes[name].changed and not nodes[name].transient]
    chosen = list(dict.fromkeys([*changed[: max(1, places - 1)], *line]))[:places]
    return [Extra(CONTROL, name, False) for name in chosen]


def due_failures(
    known: PoolState, request: Request, canaries: Collection[str], schedds: Collection[str]
) -> list[Failure]:
    """The open failures that this check answers for, those tried least recently first."""
    if request.command != "check" or request.no_canaries:
        return []
    named = {name.lower().rstrip(".") for name in request.nodes}
    due = [
        failure
        for failure in known.failures.values()
        if failure.canary in (request.canaries or canaries)
        and failure.schedd in schedds
        and (not named or named & {failure.node.lower(), failure.node.lower().split(".")[0]})
    ]
    return sorted(due, key=lambda failure: failure.tried if failure.tried <= known.pool.looked else 0)


def retests(due: list[Failure], usable: dict[str, Machine], silenced: Collection[str]) -> list[Extra]:
    """Each failed canary again. On a full node it waits for a slot, as only a pass there can clear it."""
    extras = []
    for failure in due:
        if failure.blamed and failure.node in usable:
            insist = failure.only_there and failure.node not in silenced
            extras.append(Extra(failure.canary, failure.node, insist, failure.schedd))
        elif not failure.blamed:
            same = failure.node in usable and has_room(usable[failure.node])
            extras.append(Extra(failure.canary, failure.node if same else "", not same, failure.schedd))
    return extras[:MAX_RETESTS]


def untried(due: list[Failure], usable: Collection[str], report: Report) -> list[Failure]:
    """The failures of nodes that are open to jobs, on which the report's canaries have nothing new."""
    answered = {(c.name, c.node) for c in report.canaries if c.outcome in ("failed", "skipped")}
    named = {node for finding in report.findings if finding.severity != "INFO" for node in finding.nodes}
    return [
        failure
        for failure in due
        if failure.only_there
        and failure.node in usable
        and failure.node not in named
        and (failure.canary, failure.node) not in answered
    ]


def _waiting_since(node: KnownNode, now: float) -> float:
    """A try counts like a proof, or a node whose policy excludes the probe would head the line for ever.

    Pilots join at the back, so that a stream of new ones cannot crowd out the standing nodes.
    """
    since = max(node.tried, node.first_seen if node.transient else 0)
    return since if since <= now else 0  # the clock has stepped back
