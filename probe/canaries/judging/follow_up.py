"""Second tries: is a failure a blip, and does it follow its node?"""

from typing import Optional

from probe.bindings.expressions import all_of, quote
from probe.config.canary import CONTROL
from probe.model import CanaryResult
from probe.pool.session import Session
from probe.state.batch import Batch, Trial

MIN_SECONDS_LEFT = 6.0
PREEMPTED_EARLY = "it was preempted before it began"
_OUT_OF_SIGHT = ("user-log-or-iwd-unusable", "exec-failed")


def after_verdict(trial: Trial, batch: Batch, session: Session, seconds_left: float) -> None:
    """Adjust the batch to a trial that has just been judged."""
    result = trial.result
    if result.reason == PREEMPTED_EARLY and not trial.optional and seconds_left >= MIN_SECONDS_LEFT:
        batch.trials[_position(batch, trial)] = _afresh(trial)
    if (
        result.outcome == "failed"
        and _guessed_sharing(trial, session)
        and trial.canary.mechanism == "shared-fs"
    ):
        _skip_if_out_of_sight(trial)
    if result.outcome == "passed" and trial.earlier and _doubts_itself(trial.earlier, session):
        trial.earlier = None
    if result.outcome != "failed" or not result.node or not trial.started or trial.optional:
        return
    if seconds_left < MIN_SECONDS_LEFT:
        return
    if contrast := _contrast(trial, batch, session):
        batch.trials.append(contrast)
    if deserves_retry(trial, batch, session):
        retry = _again(trial, f"TARGET.Machine == {quote(result.node)}")
        retry.earlier, retry.result.node, retry.result.attempts = trial, result.node, result.attempts
        retry.shares_files &= not _doubts_itself(trial, session)
        retry.result.version, retry.result.os = result.version, result.os
        batch.trials[_position(batch, trial)] = retry


def deserves_retry(trial: Trial, batch: Batch, session: Session) -> bool:
    node_is_broken = any(
        (other.canary.name, other.result.node, other.result.outcome) == (CONTROL, trial.result.node, "failed")
        for other in batch.trials
    )
    return _is_lone(trial, batch) or (_doubts_itself(trial, session) and not node_is_broken)


def _is_lone(trial: Trial, batch: Batch) -> bool:
    """Whether no other failure shares this one's node or canary."""
    return not any(
        other.result.outcome == "failed"
        and other is not trial
        and (other.result.node == trial.result.node or other.canary.name == trial.canary.name)
        for other in (later.earlier or later for later in batch.trials)
    )


def _doubts_itself(trial: Trial, session: Session) -> bool:
    """Whether the failure may be the test's own: a short pause, or a guess that files are shared."""
    guessed_url = trial.canary.mechanism == "url" and not session.request.config.canaries.url
    return trial.result.symptom == "stream-not-live" or (guessed_url and _guessed_sharing(trial, session))


def give_up(trial: Trial, batch: Batch) -> None:
    """Drop a second try that has no verdict. The first one's stands."""
    position = _position(batch, trial)
    batch.trials[position : position + 1] = [trial.earlier] if trial.earlier else []


def _guessed_sharing(trial: Trial, session: Session) -> bool:
    return trial.shares_files and not session.request.config.canaries.shared_dir


def _skip_if_out_of_sight(trial: Trial) -> None:
    # Even on the probe's own machine, a private /tmp or a slot user can hide the folder.
    result = trial.result
    if result.symptom in _OUT_OF_SIGHT and "end" not in trial.marks:
        result.reason = f"the job cannot use the probe's folder; set canaries.shared_dir ({result.reason})"
        result.outcome, result.symptom, result.turnaround, trial.cause = "skipped", None, None, None


def _contrast(trial: Trial, batch: Batch, session: Session) -> Optional[Trial]:
    """The same canary on another node of the same target, once for each target and symptom."""
    result = trial.result
    others = [
        machine
        for machine in session.survey.machines.values()
        if machine.name != result.node
        and not session.skips[machine.name]
        and result.target in ("pool", f"{machine.version}/{machine.os}")
    ]
    alike = (
        (other.earlier or other).result
        for other in batch.trials
        if other is not trial and other.earlier is not trial and not other.contrast
    )
    key = (result.target, result.schedd, result.symptom)
    if not others or any((other.target, other.schedd, other.symptom) == key for other in alike):
        return None
    contrast = _again(trial, f"TARGET.Machine != {quote(result.node or '')}")
    contrast.contrast = True
    return contrast


def _afresh(trial: Trial) -> Trial:
    """A new job, since the old one's events and ad would go on telling of a failure."""
    fresh, result = _again(trial, ""), trial.result
    fresh.preempted, fresh.result.attempts = True, result.attempts
    if result.target == result.node:
        fresh.result.node = result.node
    if result.target != "pool":
        fresh.result.version, fresh.result.os = result.version, result.os
    return fresh


def _again(trial: Trial, where: str) -> Trial:
    return Trial(
        canary=trial.canary,
        result=CanaryResult(name=trial.result.name, schedd=trial.result.schedd, target=trial.result.target),
        constraint=all_of(trial.constraint, where),
        spooled=trial.spooled,
        shares_files=trial.shares_files,
    )


def _position(batch: Batch, trial: Trial) -> int:
    return next(index for index, other in enumerate(batch.trials) if other is trial)
