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
    # A schedd and its negotiator may really stall for 20 s when they first meet.
    (finding,) = (each for each in together.report["findings"] if each["symptom"] != "daemon-overloaded")
    assert (finding["severity"], finding["nodes"], finding["jobs"]) == ("INFO", [worker.name], [job]), (
        together
    )
    alone = diagnose(tmp_path / site.access_point.name / "ShadowLog")
    assert (alone.status, alone.symptoms[0]) == ("CRITICAL", "shadow-connection-lost"), alone
