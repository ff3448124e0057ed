"""Detect a jump of the system clock by comparing it with the times of earlier runs."""

from typing import NamedTuple

from probe.state.memory.records import DAY, PoolRecord
from probe.wording import span

# A larger jump from the last run's time is not believed until a second run confirms it.
MOST_BEHIND_SECONDS = 60.0
MOST_AHEAD_SECONDS = 10 * DAY
RUNS_KEPT = 6


class RunClock(NamedTuple):
    correction: float  # seconds to add to a distrusted clock to get the last run's time; else 0
    runs_before: list[float]  # for `PoolRecord`

    @property
    def note(self) -> str:
        where = f"{span(abs(self.correction))} {'before' if self.correction > 0 else 'after'}"
        return f"the clock is {where} the last run; it is believed if the next run agrees"


def read_clock(pool: PoolRecord, now: float) -> RunClock:
    runs = [*pool.runs_before, pool.ran] if pool.ran else []
    if pool.agreed(pool.ran) < pool.ran and runs[-2] <= now < pool.ran:
        runs.pop()  # the last run's clock was ahead, and this run agrees with the one before it
    jump = now - runs[-1] if runs else 0
    confirmed = 0 < pool.doubted_time <= now and (pool.doubted_time > pool.ran) == (jump > 0)
    believed = -MOST_BEHIND_SECONDS <= jump <= MOST_AHEAD_SECONDS or confirmed
    return RunClock(0 if believed else -jump, runs[-RUNS_KEPT:])
