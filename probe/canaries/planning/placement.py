"""Whether a canary applies to a target, and on which of its slots."""

from pathlib import Path

from probe.bindings.ads.canaries import SlotPlace
from probe.bindings.client import with_retries
from probe.bindings.daemons import Queue
from probe.bindings.expressions import all_of, one_of, unscoped
from probe.canaries.mechanisms import mechanism_of
from probe.canaries.mechanisms.base import SiteFacts
from probe.canaries.mechanisms.sandbox import Unsupported
from probe.canaries.mechanisms.shared_fs import sharing_obstacle
from probe.canaries.planning.targets import Target
from probe.config.canary import Canary
from probe.deadline import Deadline
from probe.model import CanaryResult, Evidence
from probe.pool.availability import has_room
from probe.pool.session import Session
from probe.state.batch import Trial

MAX_NAMED_NODES = 50


class Placer:
    """Makes trials. It asks the collector only about canaries that do not apply everywhere, and only once."""

    def __init__(self, session: Session, folder: Path, deadline: Deadline) -> None:
        self._session = session
        self._deadline = deadline
        config, by_name = session.request.config, bool(session.request.canaries)
        self._site = SiteFacts(config, session.survey, session.local, folder, by_name)
        self._slots: dict[str, dict[str, set[int]]] = {"": {}}  # by `where` and node, those that satisfy it

    def trials(self, canary: Canary, queue: Queue, target: Target, *, patient: bool = False) -> list[Trial]:
        """The canary's trial, and a failed one for each node that says itself that it cannot run it.

        A target of one node gets exactly one. A `patient` canary follows up a failure, which only a pass
        can clear, so it waits for a slot.
        """
        mechanism, site = mechanism_of(canary), self._site
        own = "" if mechanism.busy and patient else mechanism.where(site.config)
        where = all_of(canary.where, own) if canary.where and own else canary.where or own
        usable = self._satisfying(where)
        trial = _new_trial(canary, queue, target, target.node, target.version, target.os)
        trial.spooled, trial.wait_for_slot = (
            mechanism.spools or not queue.local,
            patient or not mechanism.busy,
        )
        try:
            self._place(trial, queue, target, where)
        except Unsupported as reason:
            trial.result.outcome, trial.result.reason = "skipped", str(reason)
            trial.advance("closed")
        failed = [
            self._failed(
                _new_trial(canary, queue, target, machine.name, machine.version, machine.os), *problem
            )
            for machine in target.members
            if machine.name not in usable and (problem := mechanism.fault_in_ads(machine, site))
        ]
        return failed if failed and trial.done else [trial, *failed]

    def _satisfying(self, where: str) -> dict[str, set[int]]:
        if where not in self._slots:
            collector, deadline, query = self._session.collector, self._deadline, unscoped(where)
            found: dict[str, set[int]] = {}
            for slot in with_retries(lambda: collector.ads(SlotPlace, "Startd", deadline, query), deadline):
                found.setdefault(slot.machine, set()).add(slot.slot_id)
            self._slots[where] = found
        return self._slots[where]

    def _place(self, trial: Trial, queue: Queue, target: Target, where: str) -> None:
        """Keep the trial to the slots that its canary applies to. Raises Unsupported if there are none."""
        canary, mechanism, site = trial.canary, mechanism_of(trial.canary), self._site
        obstacles = [mechanism.unusable_on(machine, site) for machine in target.members]
        able = [machine for machine, obstacle in zip(target.members, obstacles) if not obstacle]
        slots = self._satisfying(where)
        eligible = [machine for machine in able if not where or machine.name in slots]
        named = [machine.name for machine in sorted(eligible, key=has_room, reverse=True)[:MAX_NAMED_NODES]]
        reason = target.skipped or (mechanism.not_when_spooled if trial.spooled else "")
        if reason := reason or mechanism.unavailable(queue, site):
            raise Unsupported(reason)
        if not target.members:
            if mechanism.likes_shared_files and mechanism.not_when_spooled:
                raise Unsupported("no node is known to share the probe's files")
            narrowed = canary.where if mechanism.busy else where
        elif not able:
            raise Unsupported(obstacles[0])
        elif not eligible:
            raise Unsupported((not canary.where and mechanism.busy) or f"no slot there satisfies {where}")
        elif where:
            # By number, since what holds for a partitionable slot may not hold for the job's piece of it.
            numbered = [f"{number}@{name}" for name in named for number in sorted(slots[name])]
            narrowed = one_of('strcat(TARGET.SlotID, "@", TARGET.Machine)', numbered)
        else:
            narrowed = one_of("TARGET.Machine", named) if any(obstacles) else ""
        trial.constraint = all_of(target.constraint, narrowed) if narrowed else target.constraint
        if mechanism.likes_shared_files and able and not trial.spooled:
            trial.shares_files = not any(sharing_obstacle(machine, site) for machine in able)

    def _failed(self, trial: Trial, symptom: str, text: str) -> Trial:
        result, node = trial.result, trial.result.node or ""
        result.outcome, result.reason, result.symptom = "failed", text, symptom
        result.evidence = [Evidence(text=text, source="slot ad", node=node, symptom=symptom)]
        trial.cause = self._session.catalogue.finding(symptom, text, evidence=result.evidence, nodes=[node])
        trial.advance("started")  # the node has tried it itself, so it counts as a failure on that node
        trial.advance("closed")
        return trial


def _new_trial(canary: Canary, queue: Queue, target: Target, node: str, version: str, os: str) -> Trial:
    result = CanaryResult(name=canary.name, schedd=queue.name, target=target.key)
    result.node, result.version, result.os = node or None, version or None, os or None
    return Trial(canary=canary, result=result)
