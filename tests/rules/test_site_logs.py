"""The logs of separate hosts, read together."""

from tests.harness import Result, run_probe


def diagnose(path):
    return Result(run_probe("diagnose", "--pool-faults", "--format", "json", path))


def test_a_power_cycle_is_no_alarm_when_the_workers_own_log_shows_it(make_site, tmp_path):
    site = make_site(1).start()
    (worker,) = site.workers
    job = f"{site.submit(job_lease_duration='20')}.0"
    site.wait_until(lambda: site.queue("JobCurrentStartExecutingDate > 0") == ["true"], "the job to run")
    worker.power_off()
    worker.boot()
    site.wait_until(lambda: "Reconnect FAILED" in site.access_point.log("ShadowLog"), "the shadow to give up")
    site.copy_logs(tmp_path)

    together = diagnose(tmp_path)
    (finding,) = together.report["findings"]
    assert (together.status, finding["nodes"], finding["jobs"]) == ("OK", [worker.name], [job]), together
    alone = diagnose(tmp_path / site.access_point.name / "ShadowLog")
    assert (alone.status, alone.symptoms[0]) == ("CRITICAL", "shadow-connection-lost"), alone
