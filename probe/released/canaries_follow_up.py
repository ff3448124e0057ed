"""Of `probe.canaries.follow_up`."""

from probe.canaries.judging.second_tries import worth_a_retry
from probe.pool.session import Session
from probe.state.batch import Batch, Trial


def deserves_retry(trial: Trial, batch: Batch, session: Session) -> bool:
    return worth_a_retry(trial, batch.trials)
