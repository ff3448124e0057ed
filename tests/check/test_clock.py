"""How a run's time is shared out."""

import pytest

from probe.check import Clock


@pytest.mark.parametrize(
    ("timeout", "start_took", "kept"), [(30, 0.3, 0.9), (30, 3, 3), (30, 20, 5), (180, 0.3, 2), (180, 8, 8)]
)
def test_a_host_that_was_slow_to_start_the_probe_gets_as_long_to_finish(mocker, timeout, start_took, kept):
    mocker.patch("time.monotonic", return_value=1000 + start_took)
    clock = Clock(timeout, started=1000)
    assert timeout - start_took - clock.cleanup.remaining == pytest.approx(kept)
    assert clock.work.remaining < clock.cleanup.remaining
