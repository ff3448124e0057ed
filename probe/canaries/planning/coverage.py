"""Pinned canaries: the rotation through all nodes, and those for failed, suspect and closed nodes."""

from collections.abc import Collection, Iterable, Sequence

from probe.canaries.planning.plan import Extra
from probe.config.canary import CONTROL
from probe.config.request import Request
from probe.judge import Timers
from probe.pool.availability import has_room
from probe.pool.survey import Machine
from probe.state.memory.records import Failure, KnownNode, PoolState

MAX_RETESTS = 20
MAX_SUSPECTS = 8


def covers_the_pool(request: Request) -> bool:
    """A check that names its nodes or canaries, or tests every node anyway, sends no others."""
    return request.command == "check" and request.each != "node" and not (request.nodes or request.canaries)


def rotation(
    known: PoolState, usable: dict[str, Machine], request: Request, apart: Collection[str] = ()
) -> list[Extra]:
    """The control and the site's canaries, for the nodes whose turn it is. A full node keeps its place."""
    places = request.config.canaries.nodes_per_run
    if not covers_the_pool(request) or len(usable) < 2:
        return []
    retested = _failing_control(known)
    nodes = {
        name: known.nodes[name]
        for name, machine in usable.items()
        if name in known.nodes and name not in retested and name not in apart and has_room(machine)
    }
    line = sorted(nodes, key=lambda name: _last_turn(nodes[name], known.pool.looked))
    # Changed nodes go first, but leave one place, or nodes that restart all day would take them all.
    changed = [name for name in line if nodes[name].changed and not nodes[name].transient]
    chosen = list(dict.fromkeys([*changed[: max(1, places - 1)], *line]))[:places]
    names = dict.fromkeys([CONTROL, *(canary.name for canary in request.config.canary)])
    return [Extra(canary, node, only_if_chosen=canary != CONTROL) for node in chosen for canary in names]


def broken(known: PoolState, request: Request) -> list[str]:
    """The nodes that the pool's canaries should avoid."""
    return sorted(_failing_control(known))[:MAX_RETESTS] if covers_the_pool(request) else []


def never_proved(known: PoolState, usable: dict[str, Machine], request: Request, timers: Timers) -> list[str]:
    """Nodes that have room, and have had their turn for longer than matching can take."""
    due = known.pool.looked - timers.matching
    waiting = {
        name: proofs.waiting_since
        for name, proofs in known.proofs.items()
        if 0 < proofs.waiting_since < due and name in usable and has_room(usable[name])
    }
    longest = sorted(waiting, key=waiting.__getitem__)
    return longest[: request.config.canaries.nodes_per_run] if covers_the_pool(request) else []


def for_suspects(nodes: Iterable[str], canaries: Sequence[str], request: Request) -> list[Extra]:
    """Every canary. They wait for a slot only where a later run can collect them."""
    names = dict.fromkeys([CONTROL, *canaries])
    patient = bool(request.carry_over)
    return [Extra(canary, node, patient) for node in list(nodes)[:MAX_SUSPECTS] for canary in names]


def for_quarantined(known: PoolState, canaries: Sequence[str], request: Request) -> list[Extra]:
    """The canaries that must pass on each closed node, or every one if none has failed there."""
    records = known.quarantines if request.command == "check" and not request.nodes else {}
    return [
        Extra(canary, node, True)
        for node, record in records.items()
        if record.closed(known.pool.looked)
        for canary in record.canaries or canaries
        if canary in (request.canaries or [canary])
    ]


def due_failures(
    known: PoolState, request: Request, canaries: Collection[str], schedds: Collection[str]
) -> list[Failure]:
    """The open failures of these canaries that this check covers, those tried least recently first."""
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
        if failure.node in usable and (failure.blamed or has_room(usable[failure.node])):
            patient = failure.only_there and failure.node not in silenced
            extras.append(Extra(failure.canary, failure.node, patient, failure.schedd))
    return extras[:MAX_RETESTS]


def _failing_control(known: PoolState) -> set[str]:
    """The nodes that have failed even the control, which passes elsewhere."""
    return {f.node for f in known.failures.values() if f.only_there and f.canary == CONTROL}


def _last_turn(node: KnownNode, now: float) -> float:
    """When it was last tried. A refusal counts, or a node that excludes the probe would always be first.

    A new pilot counts as just tried, so that a stream of them cannot crowd out the standing nodes.
    """
    since = max(node.tried, node.first_seen if node.transient else 0)
    return since if since <= now else 0  # the clock has stepped back
