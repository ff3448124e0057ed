"""After an upgrade, every canary that applies must pass on every node that has changed."""

from collections.abc import Mapping, Sequence

from msgspec import structs

from probe.canaries.planning.plan import Extra
from probe.canaries.planning.targets import changed_nodes
from probe.model import Node, Report
from probe.pool.availability import has_room
from probe.pool.survey import Survey
from probe.state.batch import Trial
from probe.state.memory.records import PoolState, Proofs, system_of


def still_to_pass(
    baseline: Report, survey: Survey, known: PoolState, canaries: Sequence[str]
) -> dict[str, list[str]]:
    """By node that has changed, the canaries that it has not passed since."""
    found = {}
    for name, machine in changed_nodes(baseline, survey).items():
        proofs = known.proofs.get(name, Proofs())
        passed = proofs.passed if proofs.system == system_of(machine.version, machine.os) else {}
        found[name] = [canary for canary in canaries if passed.get(canary, 0) <= baseline.started]
    return found


def extras(to_pass: Mapping[str, list[str]], survey: Survey) -> list[Extra]:
    """Nodes with room, and those that are nearly proved, go first in case the run cannot send them all."""
    order = sorted(to_pass, key=lambda node: (not has_room(survey.machines[node]), len(to_pass[node])))
    return [Extra(canary, node, True) for node in order for canary in to_pass[node]]


def with_proofs(node: Node, to_pass: Sequence[str], canaries: Sequence[str], trials: Sequence[Trial]) -> Node:
    """A changed node with what it has passed since, and why not the rest. `trials` are its own."""
    failed = {trial.canary.name: trial.result.reason for trial in trials if trial.result.outcome == "failed"}
    passed = {trial.canary.name for trial in trials if trial.result.outcome == "passed"}
    settled = passed | {trial.canary.name for trial in trials if _does_not_apply(trial)}
    reasons = {trial.canary.name: trial.result.reason for trial in trials}
    unsent = f"the node is unavailable: {node.skipped}" if node.skipped else "it is left to a later run"
    unproved = {name: reasons.get(name) or unsent for name in to_pass if name not in settled}
    proved = [name for name in canaries if (name in passed or name not in to_pass) and name not in failed]
    return structs.replace(node, unproved={**unproved, **failed}, proved=proved)


def _does_not_apply(trial: Trial) -> bool:
    """Skipped for what the node lacks, and not because it was full, closed or interrupted."""
    if trial.result.outcome != "skipped" or trial.setback or trial.result.waits_for:
        return False
    return trial.extra and (trial.cluster is None or trial.started or bool(trial.canary.submit))
