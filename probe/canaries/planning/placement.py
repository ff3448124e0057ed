"""Whether a canary applies to a target, and on which of its slots."""

from collections.abc import Mapping
from typing import NamedTuple

from probe.bindings.daemons import Queue
from probe.bindings.expressions import all_of, one_of
from probe.canaries.mechanisms import mechanism_of
from probe.canaries.mechanisms.base import Surroundings
from probe.canaries.mechanisms.shared_fs import sharing_obstacle
from probe.canaries.planning.targets import Target
from probe.config.canary import Canary
from probe.model import CanaryResult
from probe.pool.availability import has_room
from probe.state.batch import Trial

MAX_NAMED_NODES = 50
Places = Mapping[str, Mapping[str, set[int]]]  # by `where` and then by node, the slots that satisfy it


class Placement(NamedTuple):
    constraint: str = ""
    skipped: str = ""


def where_of(canary: Canary) -> str:
    return canary.where or mechanism_of(canary).where


def new_trial(canary: Canary, queue: Queue, target: Target, around: Surroundings, places: Places) -> Trial:
    mechanism = mechanism_of(canary)
    result = CanaryResult(
        name=canary.name,
        node=target.node or None,
        version=target.version or None,
        os=target.os or None,
        schedd=queue.name,
        target=target.key,
    )
    spooled = mechanism.spools or not queue.local
    reason = target.skipped or (mechanism.not_when_spooled if spooled else "")
    placement = Placement(skipped=reason) if reason else place(canary, target, around, places)
    if placement.skipped:
        result.outcome, result.reason = "skipped", placement.skipped
        return Trial(canary=canary, result=result, spooled=spooled, done=True)
    eligible = [machine for machine in target.members if not mechanism.obstacle(machine, around)]
    shares = mechanism.likes_shared_files and not spooled and bool(eligible)
    return Trial(
        canary=canary,
        result=result,
        constraint=all_of(target.constraint, placement.constraint)
        if placement.constraint
        else target.constraint,
        spooled=spooled,
        shares_files=shares and not any(sharing_obstacle(machine, around) for machine in eligible),
    )


def place(canary: Canary, target: Target, around: Surroundings, places: Places) -> Placement:
    mechanism, where = mechanism_of(canary), where_of(canary)
    if not target.members:
        unknowable = mechanism.likes_shared_files and mechanism.not_when_spooled
        return (
            Placement(skipped="no node is known to share the probe's files")
            if unknowable
            else Placement(where)
        )
    slots = places.get(where, {})
    obstacles = {
        machine.name: f"no slot there satisfies {where}"
        if where and machine.name not in slots
        else mechanism.obstacle(machine, around)
        for machine in target.members
    }
    eligible = [machine for machine in target.members if not obstacles[machine.name]]
    if not eligible:
        return Placement(skipped=next(iter(obstacles.values())))
    named = [machine.name for machine in sorted(eligible, key=has_room, reverse=True)[:MAX_NAMED_NODES]]
    if where:
        # By number, since what holds for a partitionable slot may not hold for the piece that the job gets.
        numbered = [f"{number}@{name}" for name in named for number in sorted(slots[name])]
        return Placement(one_of('strcat(TARGET.SlotID, "@", TARGET.Machine)', numbered))
    return Placement(one_of("TARGET.Machine", named) if len(eligible) < len(obstacles) else "")
