import pytest

from probe.demo import benchmark_logs


@pytest.mark.parametrize("case", [benchmark_logs.event_log, benchmark_logs.without_stamps])
def test_a_case_runs_and_checks_its_own_verdict(case):
    timing = case(runs=1, scale=0.01)
    assert "0.4 MB" in timing.work
    assert min(timing.probe, timing.baseline, timing.megabytes) > 0
