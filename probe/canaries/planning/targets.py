"""Where a sweep sends its canaries, and in which order."""

import time
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Optional

from probe.bindings.expressions import one_of, quote
from probe.config.request import Request
from probe.model import Report
from probe.pool.availability import has_room
from probe.pool.survey import Machine, Survey
from probe.state.model import Visit


@dataclass
class Target:
    key: str
    constraint: str
    members: list[Machine]  # its nodes that can take canaries now
    node: str = ""
    version: str = ""
    os: str = ""
    skipped: str = ""

    @property
    def fingerprint(self) -> str:
        return f"{self.version}/{self.os}"


def find_targets(request: Request, survey: Survey, skips: dict[str, str]) -> list[Target]:
    if request.nodes or (request.each == "node" and survey.machines):
        named = [survey.machine(name) for name in request.nodes] or list(survey.machines.values())
        return [node_target(machine, skips) for machine in {m.name: m for m in named if m}.values()]
    if request.each == "pool" or not survey.machines:
        return [pool_target(survey, skips)]
    groups = defaultdict(list)
    for machine in survey.machines.values():
        groups[machine.version, machine.os].append(machine)
    return [_with_members(_group(*key), machines, skips) for key, machines in sorted(groups.items())]


def pool_target(survey: Survey, skips: dict[str, str]) -> Target:
    """With no nodes it is still open: pilots may start for the canaries, or they may flock."""
    target = Target("pool", "", [])
    return _with_members(target, list(survey.machines.values()), skips) if survey.machines else target


def without_broken(target: Target, broken: Collection[str]) -> Target:
    """A broken node is always free, so it would take every canary and leave the others untested."""
    sound = [machine for machine in target.members if machine.name not in broken]
    if target.key != "pool" or len(sound) == len(target.members) or not any(map(has_room, sound)):
        return target
    return replace(target, members=sound, constraint=f"!({one_of('TARGET.Machine', sorted(broken))})")


def changed_nodes(baseline: Optional[Report], survey: Survey) -> dict[str, Machine]:
    """The standing nodes that are new since that run, or have another version or system."""
    before = {node.name: (node.version, node.os) for node in baseline.nodes} if baseline else {}
    machines = survey.machines.items() if baseline else ()
    return {name: m for name, m in machines if before.get(name) != (m.version, m.os) and not m.transient}


def unseen_nodes(names: list[str]) -> list[Target]:
    """For nodes behind a compute element, which are known only by the names given."""
    return [Target(name, f"TARGET.Machine == {quote(name)}", [], name) for name in dict.fromkeys(names)]


def in_rotation_order(targets: list[Target], visits: dict[str, Visit]) -> list[Target]:
    """New and changed targets first, then those tried least recently."""

    def last_tried(target: Target) -> float:
        visit = visits.get(target.key)
        if visit is None:
            return 0
        return visit.time if visit.fingerprint == target.fingerprint else -1

    return sorted(targets, key=last_tried)


def record_visits(visits: dict[str, Visit], tried: list[Target], known: list[Target]) -> None:
    """A try counts even on a busy node, which would otherwise hold the head of the line for ever."""
    visits.update({target.key: Visit(target.fingerprint, time.time()) for target in tried})
    for key in set(visits) - {target.key for target in known}:
        del visits[key]


def node_target(machine: Machine, skips: dict[str, str]) -> Target:
    constraint = f"TARGET.Machine == {quote(machine.name)}"
    return _with_members(
        Target(machine.name, constraint, [], machine.name, machine.version, machine.os), [machine], skips
    )


def _group(version: str, os: str) -> Target:
    constraint = f"split(TARGET.CondorVersion)[1] == {quote(version)}"
    if os:
        constraint += f" && TARGET.OpSysAndVer == {quote(os)}"
    return Target(f"{version}/{os}", constraint, [], "", version, os)


def _with_members(target: Target, machines: list[Machine], skips: dict[str, str]) -> Target:
    target.members = [machine for machine in machines if not skips[machine.name]]
    if not target.members:
        reasons = ", ".join(sorted({skips[machine.name] for machine in machines}))
        target.skipped = f"{'the' if target.node else 'every'} node is unavailable: {reasons}"
    return target
