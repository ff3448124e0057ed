"""Change the batch when one of its trials has been judged."""

from probe.canaries.judging import second_tries
from probe.pool.session import Session
from probe.state.batch import Batch, Trial

MIN_SECONDS_LEFT = 6.0
PREEMPTED_EARLY = "it was preempted before it began"


def after_verdict(trial: Trial, batch: Batch, session: Session, seconds_left: float) -> None:
    result = trial.result
    if result.outcome == "pending" and trial.setback in ("interrupted", "removed-on-hold"):
        batch.may_hold &= trial.setback != "removed-on-hold"
        batch.trials[_position(batch, trial)] = second_tries.afresh(trial)
    if result.outcome != "failed" or not result.node or not trial.started or trial.optional:
        return
    if seconds_left < MIN_SECONDS_LEFT:
        return
    available = (machine for name, machine in session.survey.machines.items() if not session.skips[name])
    if contrast := second_tries.contrast_to(trial, batch.trials, available):
        batch.trials.append(contrast)
    if second_tries.worth_a_retry(trial, batch.trials):
        batch.trials[_position(batch, trial)] = second_tries.retry_of(trial)


def give_up(trial: Trial, batch: Batch) -> None:
    """Drop a second try that has no verdict. The first one's stands."""
    position = _position(batch, trial)
    batch.trials[position : position + 1] = [trial.earlier] if trial.earlier else []


def _position(batch: Batch, trial: Trial) -> int:
    return next(index for index, other in enumerate(batch.trials) if other is trial)
