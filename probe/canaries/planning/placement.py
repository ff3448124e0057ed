"""Whether a canary applies to a target, and on which of its slots."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from probe.bindings.ads.canaries import SlotPlace
from probe.bindings.client import with_retries
from probe.bindings.daemons import Queue
from probe.bindings.expressions import all_of, one_of, unscoped
from probe.canaries.mechanisms import mechanism_of
from probe.canaries.mechanisms.base import Problem, Surroundings
from probe.canaries.mechanisms.shared_fs import sharing_obstacle
from probe.canaries.planning.targets import Target
from probe.config.canary import Canary
from probe.deadline import Deadline
from probe.model import CanaryResult, Evidence
from probe.pool.availability import has_room
from probe.pool.session import Session
from probe.pool.survey import Machine
from probe.state.batch import Trial

MAX_NAMED_NODES = 50
Places = Mapping[str, Mapping[str, set[int]]]  # by `where` and then by node, the slots that satisfy it


class Placement(NamedTuple):
    constraint: str = ""
    skipped: str = ""


class Placer:
    """Makes trials. It asks the collector only about canaries that do not apply everywhere, and only once."""

    def __init__(self, session: Session, folder: Path, deadline: Deadline) -> None:
        self._session = session
        self._deadline = deadline
        request = session.request
        self._around = Surroundings(
            request.config, session.survey, session.local, folder, bool(request.canaries)
        )
        self._places: dict[str, dict[str, set[int]]] = {}

    def trials(self, canary: Canary, queue: Queue, target: Target, *, patient: bool = False) -> list[Trial]:
        """The canary's trial, and a failed one for each node that says itself that it cannot run it.

        A target of one node gets exactly one.
        """
        around = replace(self._around, patient=patient)
        mechanism, where = mechanism_of(canary), where_of(canary, around)
        if where and where not in self._places:
            self._places[where] = self._satisfying(where)
        trial = new_trial(canary, queue, target, around, self._places)
        usable = self._places.get(where, {})
        failed = [
            self._failed(canary, queue, target, machine, problem)
            for machine in target.members
            if machine.name not in usable and (problem := mechanism.fault(machine, around))
        ]
        return failed if failed and trial.done else [trial, *failed]

    def _satisfying(self, where: str) -> dict[str, set[int]]:
        collector, deadline, query = self._session.collector, self._deadline, unscoped(where)
        found: dict[str, set[int]] = {}
        for slot in with_retries(lambda: collector.ads(SlotPlace, "Startd", deadline, query), deadline):
            found.setdefault(slot.machine, set()).add(slot.slot_id)
        return found

    def _failed(
        self, canary: Canary, queue: Queue, target: Target, machine: Machine, problem: Problem
    ) -> Trial:
        symptom, text = problem
        evidence = [Evidence(text=text, source="slot ad", node=machine.name, symptom=symptom)]
        result = CanaryResult(
            name=canary.name,
            outcome="failed",
            reason=text,
            symptom=symptom,
            evidence=evidence,
            node=machine.name,
            version=machine.version or None,
            os=machine.os or None,
            schedd=queue.name,
            target=target.key,
        )
        cause = self._session.catalogue.finding(symptom, text, evidence=evidence, nodes=[machine.name])
        # The node has tried it itself, so it counts as a failure on that node.
        return Trial(canary=canary, result=result, cause=cause, started=True, done=True)


def where_of(canary: Canary, around: Surroundings) -> str:
    mechanism = mechanism_of(canary)
    own = "" if mechanism.busy and around.patient else mechanism.where(around.config)
    return all_of(canary.where, own) if canary.where and own else canary.where or own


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
    reason = reason or mechanism.unavailable(queue, around)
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
        wait_for_slot=not mechanism.busy or around.patient,
        shares_files=shares and not any(sharing_obstacle(machine, around) for machine in eligible),
    )


def place(canary: Canary, target: Target, around: Surroundings, places: Places) -> Placement:
    mechanism, where = mechanism_of(canary), where_of(canary, around)
    if not target.members:
        unknowable = mechanism.likes_shared_files and mechanism.not_when_spooled
        return (
            Placement(skipped="no node is known to share the probe's files")
            if unknowable
            else Placement(canary.where if mechanism.busy else where)
        )
    slots = places.get(where, {})
    obstacles = {machine.name: mechanism.obstacle(machine, around) for machine in target.members}
    able = [machine for machine in target.members if not obstacles[machine.name]]
    if not able:
        return Placement(skipped=next(iter(obstacles.values())))
    eligible = [machine for machine in able if not where or machine.name in slots]
    if not eligible:
        return Placement(skipped=(not canary.where and mechanism.busy) or f"no slot there satisfies {where}")
    named = [machine.name for machine in sorted(eligible, key=has_room, reverse=True)[:MAX_NAMED_NODES]]
    if where:
        # By number, since what holds for a partitionable slot may not hold for the piece that the job gets.
        numbered = [f"{number}@{name}" for name in named for number in sorted(slots[name])]
        return Placement(one_of('strcat(TARGET.SlotID, "@", TARGET.Machine)', numbered))
    return Placement(one_of("TARGET.Machine", named) if len(eligible) < len(obstacles) else "")
