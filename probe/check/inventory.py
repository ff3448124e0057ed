"""What a report says of the pool's nodes: those that are there, and those that ought to be."""

from collections.abc import Collection, Iterable

from probe.model import Finding, Node, Pool, Schedd
from probe.pool.session import Session
from probe.pool.survey import Machine
from probe.state.memory import losses
from probe.state.memory.records import PoolState
from probe.system.tomlfile import nearest
from probe.wording import some


def nodes(session: Session) -> list[Node]:
    skips = session.skips
    return [
        Node(
            name=name,
            version=machine.version,
            os=machine.os,
            cores=machine.cores,
            skipped=skips[name],
            memory=machine.memory,
            gpus=machine.gpus,
            capabilities=machine.capabilities,
            transient=machine.transient,
        )
        for name, machine in session.survey.machines.items()
    ]


def usable(session: Session) -> dict[str, Machine]:
    """The nodes that can take canaries now."""
    skips = session.skips
    return {name: machine for name, machine in session.survey.machines.items() if not skips[name]}


def pool(session: Session, listed: list[Node], known: PoolState) -> Pool:
    return Pool(
        name=session.pool_name,
        nodes=len(listed),
        slots=len(session.survey.slots),
        cores=sum(node.cores for node in listed),
        schedds=[Schedd(name=q.name, version=q.ad.version, remote=not q.local) for q in session.queues],
        missing=losses.missing_nodes(known),
        awaited=losses.awaited_nodes(known),
    )


def lost(session: Session, known: PoolState, others: Iterable[Finding]) -> list[Finding]:
    """The findings on nodes that are gone or diminished. `others` may already say why one is gone."""
    survey, catalogue = session.survey, session.catalogue
    dead = {node for f in others if (f.symptom, f.daemon) == ("daemon-crashed", "startd") for node in f.nodes}
    return [
        *losses.emptied(known, survey, catalogue),
        *losses.vanished(known, catalogue, session.request.vanish_grace, survey.silenced, dead),
        *named_but_absent(session, known),
        *losses.diminished(known, catalogue, survey.silenced),
    ]


def named_but_absent(session: Session, known: PoolState) -> list[Finding]:
    """For each --node that the collector does not list."""
    survey = session.survey
    missing = {short: name for name in losses.missing_nodes(known) for short in (name, name.split(".")[0])}
    return [
        session.catalogue.finding(
            "daemon-unreachable",
            f"the collector lists no startd on {name}"
            + ("" if name in missing else f"; {nearest(name, list(survey.machines))}"),
            severity="WARNING" if survey.refilling or name in missing else None,
            nodes=[] if survey.refilling else [missing.get(name, name)],
            scope="node",
            daemon="startd",
            grace=survey.timers.refill if survey.refilling else 0,
        )
        for name in session.request.nodes
        if survey.slots and not survey.machine(name)
    ]


def absence_notes(pool: Pool, reported: Collection[str]) -> list[str]:
    """Name the missing nodes that no finding names yet, and say why."""
    awaited = set(pool.awaited)
    early = [name for name in pool.missing if name not in reported and name not in awaited]
    notes = [f"not in the collector, but still within --vanish-grace: {some(early)}"] if early else []
    if awaited:
        notes.append(f"after a restart, the collector has yet to hear from {some(pool.awaited)}")
    return notes
