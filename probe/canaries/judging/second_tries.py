"""Second tries: is a failure a blip, and does it follow its node? Each function returns a new trial."""

from collections.abc import Iterable, Sequence
from typing import Optional

from probe.bindings.expressions import all_of, conjuncts, quote
from probe.canaries.mechanisms import mechanism_of
from probe.config import CanarySettings
from probe.config.canary import CONTROL
from probe.model import CanaryResult
from probe.pool.survey import Machine
from probe.state.batch import Trial

MAX_INTERRUPTIONS = 3  # a canary that is cut short so often is skipped


def in_doubt(trial: Trial, settings: CanarySettings) -> bool:
    """Whether a retry that passes clears the failure altogether."""
    return trial.doubtful or mechanism_of(trial.canary).doubts(trial, settings)


def needs_confirming(trial: Trial, settings: CanarySettings) -> bool:
    """Whether a first try ran to its end, and its failure may be the test's own."""
    first = not (trial.optional or trial.interruptions)
    return first and "end" in trial.marks and mechanism_of(trial.canary).doubts(trial, settings)


def worth_a_retry(trial: Trial, trials: Sequence[Trial], settings: CanarySettings) -> bool:
    if trial.doubtful and trial.interruptions:  # this was its second try
        return False
    node_is_broken = any(
        (other.canary.name, other.result.node, other.result.outcome) == (CONTROL, trial.result.node, "failed")
        and (other.earlier or not other.doubtful)
        for other in trials
    )
    return _is_lone(trial, trials) or (in_doubt(trial, settings) and not node_is_broken)


def _is_lone(trial: Trial, trials: Sequence[Trial]) -> bool:
    """Whether no other failure shares this one's node or canary."""
    return not any(
        other.result.outcome == "failed"
        and other is not trial
        and (other.result.node == trial.result.node or other.canary.name == trial.canary.name)
        for other in (later.earlier or later for later in trials)
    )


def retry_of(trial: Trial, settings: CanarySettings) -> Trial:
    """The same canary on the node where it failed."""
    result = trial.result
    retry = _again(trial, _on(result.node))
    retry.earlier, retry.result.node, retry.result.attempts = trial, result.node, result.attempts
    retry.shares_files &= not mechanism_of(trial.canary).doubts(trial, settings)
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
    fresh.preempted = bool(fresh.interruptions)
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
