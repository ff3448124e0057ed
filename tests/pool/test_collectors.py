"""Which of several collectors is read."""

from concurrent.futures import wait
from threading import Event

import pytest

from probe.deadline import Deadline
from probe.judge import Timers
from probe.pool import collectors

NOW = 1_800_000_000.0


@pytest.mark.parametrize(("quick_ones_age", "chosen"), [(60, "slow"), (7200, "quick")])
def test_a_slow_collector_is_awaited_only_if_the_quick_one_has_just_restarted(mocker, quick_ones_age, chosen):
    answers = Event()

    def start_time(name, _):
        if name == "slow":
            answers.wait()
        return NOW - (86400 if name == "slow" else quick_ones_age)

    def wait_without_a_clock(futures, timeout=None, **options):
        if timeout and timeout > collectors.NEAR_TIE_SECONDS:
            answers.set()
            timeout = None
        return wait(futures, timeout and 0, **options)

    mocker.patch.object(collectors, "time").time.return_value = NOW
    mocker.patch.object(collectors, "wait", wait_without_a_clock)
    mocker.patch.object(collectors.RollCall, "_start_time", side_effect=start_time)
    try:
        assert (
            collectors.RollCall(["slow", "quick"], mocker.Mock(), Timers(), Deadline.after(600)).first()
            == chosen
        )
    finally:
        answers.set()
