"""Set a run's clock against those of the runs before it."""

from typing import NamedTuple

from probe.state.memory.records import DAY, PoolRecord
from probe.wording import span

# A clock that is further than this from the last run's dates nothing until a second run agrees.
MOST_BEHIND_SECONDS = 60.0
MOST_AHEAD_SECONDS = 10 * DAY
RUNS_KEPT = 6


class RunClock(NamedTuple):
    correction: float  # takes a clock that is doubted to the last run's time
    runs_before: list[float]  # for `PoolRecord`

    @property
    def note(self) -> str:
        where = f"{span(abs(self.correction))} {'before' if self.correction > 0 else 'after'}"
        return f"the clock is {where} the last run; it is believed if the next run agrees"


def read_clock(pool: PoolRecord, now: float) -> RunClock:
    runs = [*pool.runs_before, pool.ran] if pool.ran else []
    if pool.agreed(pool.ran) < pool.ran and runs[-2] <= now < pool.ran:
        runs.pop()  # this run sides with the one before the last, whose clock was ahead
    jump = now - runs[-1] if runs else 0
    confirmed = 0 < pool.doubted_time <= now and (pool.doubted_time > pool.ran) == (jump > 0)
    believed = -MOST_BEHIND_SECONDS <= jump <= MOST_AHEAD_SECONDS or confirmed
    return RunClock(0 if believed else -jump, runs[-RUNS_KEPT:])
