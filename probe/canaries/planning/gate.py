"""After an upgrade, every canary that applies must pass on every node that has changed."""

from collections.abc import Mapping, Sequence

from probe.canaries.planning.plan import Extra
from probe.model import Report
from probe.pool.availability import has_room
from probe.pool.survey import Survey
from probe.state.batch import Trial
from probe.state.memory.records import PoolState, Proofs, system_of


def still_to_pass(
    baseline: Report, survey: Survey, known: PoolState, canaries: Sequence[str]
) -> dict[str, list[str]]:
    """By node that is new or has another version or system, the canaries that it has not passed since."""
    before = {node.name: system_of(node.version, node.os) for node in baseline.nodes}
    found = {}
    for name, machine in survey.machines.items():
        system, proofs = system_of(machine.version, machine.os), known.proofs.get(name, Proofs())
        if before.get(name) != system and not machine.transient:
            passed = proofs.passed if proofs.system == system else {}
            found[name] = [canary for canary in canaries if passed.get(canary, 0) <= baseline.started]
    return found


def extras(to_pass: Mapping[str, list[str]], survey: Survey) -> list[Extra]:
    """Nodes with room, and those that are nearly proved, go first in case the run cannot send them all."""
    order = sorted(to_pass, key=lambda node: (not has_room(survey.machines[node]), len(to_pass[node])))
    return [Extra(canary, node, True) for node in order for canary in to_pass[node]]


def unproved(
    to_pass: Mapping[str, list[str]], trials: Sequence[Trial], skips: Mapping[str, str]
) -> dict[str, dict[str, str]]:
    """By node and canary, why there is no pass after these trials either."""
    settled = {(t.result.node, t.canary.name) for t in trials if _settles_it(t)}
    reasons = {(t.result.node, t.canary.name): t.result.reason for t in trials}

    def why(node: str, canary: str) -> str:
        unsent = f"the node is unavailable: {skips[node]}" if skips[node] else "it is left to a later run"
        return reasons.get((node, canary)) or unsent

    return {
        node: {canary: why(node, canary) for canary in canaries if (node, canary) not in settled}
        for node, canaries in to_pass.items()
    }


def _settles_it(trial: Trial) -> bool:
    """Whether it passed, or has shown that the canary does not apply there."""
    result = trial.result
    if result.outcome != "skipped" or trial.setback or result.waits_for:
        return result.outcome == "passed"
    return trial.extra and (trial.cluster is None or trial.started or bool(trial.canary.submit))
