"""Second tries. Each function that makes one returns a new trial.

A failure that is excused or in doubt does not count, and its canary is sent `afresh`. One that counts may
get a retry and a contrast, which the run can do without: is it a blip, and does it follow its node?
"""

from collections.abc import Iterable, Sequence
from typing import Optional

from probe.bindings.expressions import all_of, conjuncts, quote
from probe.model import CanaryResult
from probe.pool.survey import Machine
from probe.state.batch import Trial

MAX_INTERRUPTIONS = 3  # a canary that is cut short so often is skipped


def is_repeated(trial: Trial) -> bool:
    """Whether an earlier try has gone before it. Its failure then needs no confirming."""
    return trial.optional or bool(trial.interruptions)


def worth_a_retry(trial: Trial, trials: Sequence[Trial]) -> bool:
    """If no other failure shares its node or canary, and it has not already confirmed a doubted one."""
    return not trial.doubtful and not any(
        other.result.outcome == "failed"
        and other is not trial
        and (other.result.node == trial.result.node or other.canary.name == trial.canary.name)
        for other in (later.earlier or later for later in trials)
    )


def retry_of(trial: Trial) -> Trial:
    """The same canary on the node where it failed."""
    result = trial.result
    retry = _again(trial, _on(result.node))
    retry.earlier, retry.result.node, retry.result.attempts = trial, result.node, result.attempts
    retry.result.version, retry.result.os = result.version, result.os
    return retry


def contrast_to(trial: Trial, trials: Sequence[Trial], available: Iterable[Machine]) -> Optional[Trial]:
    """The same canary on another node of the same target, once for each target and symptom."""
    result = trial.result
    elsewhere = any(
        machine.name != result.node and result.target in ("pool", f"{machine.version}/{machine.os}")
        for machine in available
    )
    alike = (
        (other.earlier or other).result
        for other in trials
        if other is not trial and other.earlier is not trial and not other.contrast
    )
    key = (result.target, result.schedd, result.symptom)
    if not elsewhere or any((other.target, other.schedd, other.symptom) == key for other in alike):
        return None
    contrast, here = _again(trial, ""), _on(result.node)
    sweep = (clause for clause in conjuncts(trial.constraint) if clause != here)  # a doubt may have pinned it
    contrast.constraint = all_of(*sweep, f"TARGET.Machine != {quote(result.node or '')}")
    contrast.contrast = True
    return contrast


def afresh(trial: Trial) -> Trial:
    """A new job, since the old one's events and ad would go on telling of a failure."""
    result = trial.result
    # A doubt about a node is settled only on that node.
    same_node = trial.doubtful and result.node
    elsewhere = f"TARGET.Machine != {quote(trial.avoid)}" if trial.avoid else ""
    fresh = _again(trial, _on(result.node) if same_node else elsewhere)
    fresh.earlier, fresh.contrast, fresh.setback = trial.earlier, trial.contrast, trial.setback
    fresh.interruptions = trial.interruptions + (trial.setback == "interrupted")
    fresh.preempted, fresh.doubtful = bool(fresh.interruptions), trial.doubtful
    fresh.result.attempts, fresh.result.reason = result.attempts, result.reason
    if trial.pinned or trial.earlier or same_node:
        fresh.result.node = result.node
    if result.target_kind != "pool" or trial.earlier:
        fresh.result.version, fresh.result.os = result.version, result.os
    return fresh


def _on(node: Optional[str]) -> str:
    return f"TARGET.Machine == {quote(node or '')}"


def _again(trial: Trial, where: str) -> Trial:
    return Trial(
        canary=trial.canary,
        result=CanaryResult(name=trial.result.name, schedd=trial.result.schedd, target=trial.result.target),
        constraint=all_of(trial.constraint, where),
        spooled=trial.spooled,
        shares_files=trial.shares_files,
        extra=trial.extra,
        wait_for_slot=trial.wait_for_slot,
    )
