"""The shipped cron line on pools that are full, on separate hosts."""

import json

import pytest

from tests.canaries.running.test_ordinary_days import SIGNALS, with_signals
from tests.harness import PROJECT, Result
from tests.site.probe import PROBE_USER, TENTH_DEADLINE, cron_arguments

MOUNT = "/var/lib/cvmfs/README"
CVMFS = f'[[canary]]\nname = "cvmfs"\nscript = "cat {MOUNT}"\n'


def mount(worker):
    worker.make_directory(MOUNT.rpartition("/")[0])
    worker.write(MOUNT, "software")


def until(site, condition, *arguments):
    """Run the cron line until its result satisfies the condition, and return every result."""
    results = []
    try:
        site.wait_until(lambda: results.append(site.probe.cron(*arguments)) or condition(results[-1]), "it")
    except TimeoutError:
        pytest.fail(str(results[-3:]))
    return results


def test_a_run_that_waits_out_its_time_asks_little(make_site):
    site = make_site(timers="default").start()
    site.fill()
    result = site.probe.check()
    assert (result.code, result.symptoms, result.report["duration"] > 150) == (1, ["pool-busy"], True), result
    assert result.report["load"]["queries"] <= 50


def test_canaries_that_wait_do_not_hide_a_schedd_that_has_begun_to_refuse_jobs(make_site):
    site = make_site().start()
    site.fill(idle=2, cores=8)

    def five_minutes_later():
        (path,) = (each for each in site.probe.state.rglob("*.json") if '"batch"' in each.read_text())
        state = json.loads(path.read_text())
        for trial in state["batch"]["trials"]:
            trial["result"]["submitted"] -= 300
        path.write_text(json.dumps(state))
        return site.probe.cron()

    first = until(site, lambda result: result.symptoms == ["pool-busy"], "-t", "15")[-1]
    assert site.probe.cron().report["load"]["jobs"] == 0
    renewed = five_minutes_later()
    assert (renewed.symptoms, renewed.report["load"]["jobs"]) == (["pool-busy"], 1), renewed
    assert len(site.queue(constraint="HTCondorProbe && JobStatus == 1")) == len(first.canaries)

    site.access_point.reconfigure(SUBMIT_REQUIREMENT_NAMES="Closed", SUBMIT_REQUIREMENT_Closed="false")
    site.wait_until(
        lambda: "false" in site.run("condor_config_val", "-schedd", "SUBMIT_REQUIREMENT_Closed", check=False),
        "the schedd to read it",
    )
    refused = five_minutes_later()
    assert (refused.code, refused.symptoms[0]) == (2, "submit-refused"), refused


def test_users_jobs_show_that_a_full_pool_works_and_that_a_failed_node_is_mended(make_site):
    site = make_site(settings={"CLAIM_WORKLIFE": "-1"})
    worker = site.workers[0]
    broken = f'[ -e {MOUNT} ] || {{ echo "no software here" >&2; exit 3; }}\nexec "$@"'
    worker.settings["USER_JOB_WRAPPER"] = worker.add_script("wrapper", broken)
    site.start()
    failed = until(site, lambda result: result.code == 2, "--profile=quick")[-1]
    assert failed.blamed == {worker.name}, failed

    # A job that only runs disproves nothing.
    mount(worker)
    site.run("condor_rm", PROBE_USER, check=False)
    (sleepers,) = site.fill(idle=0, cores=8, users=["alice"])
    site.submit(1000, "alice", request_cpus=8, arguments="4")
    standing = site.probe.cron("--profile=quick")
    assert (standing.code, standing.blamed, standing.outcomes("passed")) == (2, {worker.name}, set()), (
        standing
    )

    site.run("condor_rm", str(sleepers))
    site.wait_until(lambda: "4" in site.run("condor_history", "alice", "-af", "JobStatus"), "a job to finish")
    mended = until(site, lambda result: result.code == 0, "--profile=quick")[-1]
    assert mended.report["users_jobs"]["jobs"] and mended.report["nodes"][0]["last_worked"], mended
    if not mended.outcomes("passed"):  # the schedd may give its claim up as the first job is removed
        assert mended.report["summary"].startswith("the pool is full; "), mended


def test_the_sites_canary_reaches_every_node_and_one_that_waits_stops_no_other(make_site):
    site = make_site(workers=3)
    good, unmounted, unplugged = site.workers
    mount(good), mount(unplugged)
    site.start()
    config = site.probe.config(CVMFS)
    found = until(site, lambda result: result.code == 2, config)[-1]
    assert (found.symptoms, found.blamed) == (["canary-failed"], {unmounted.name}), found
    assert "cvmfs" in found.report["summary"] and "No such file" in found.report["summary"]

    mount(unmounted)
    until(site, lambda result: result.code == 0, config)
    unplugged.unplug()
    for _ in range(2):
        later = until(site, lambda result: result.outcomes("passed"), config)[-1]
        assert later.report["load"]["jobs"] and later.blamed <= {unplugged.name}, later


def test_what_the_site_has_excluded_or_does_not_use_raises_no_alarm(make_site):
    site = make_site(workers=2)
    excluded = site.workers[1]
    site.workers[0].settings["FILETRANSFER_PLUGINS"] = site.workers[0].stand_in("curl_plugin", "exit 1")
    site.start()
    config = site.probe.config(f"[submit]\nrequirements = 'TARGET.Machine != \"{excluded.name}\"'")
    validated = site.probe.json("validate", config, "--canary=url", "--canary=control")
    assert validated.symptoms == ["transfer-plugin-failed"], validated
    routine = until(site, lambda result: result.outcomes("passed") and not result.outcomes("pending"), config)
    assert {symptom for result in routine for symptom in result.symptoms} == set(), routine
    assert (routine[-1].code, ("control", excluded.name) in routine[-1].outcomes("skipped")) == (0, True), (
        routine
    )


def test_other_access_points_are_tried_where_the_probe_has_the_right(make_site):
    site = make_site()
    rule = {"SUBMIT_REQUIREMENT_NAMES": "Closed", "SUBMIT_REQUIREMENT_Closed": "false"}
    refusing = site.add_access_point("refusing", **rule)
    private = site.add_access_point("private", DENY_WRITE=f"{PROBE_USER}@*")
    working = site.add_access_point("working")
    site.start()
    site.give_token(site.access_point, PROBE_USER, site.token(PROBE_USER))

    # A schedd that stalls misses that run.
    def tried_all(result):
        tried = {canary["schedd"] for canary in result.canaries if canary["outcome"] != "skipped"}
        return {refusing.name, working.name} <= tried and not result.outcomes("pending")

    result = until(site, tried_all, "--profile=quick")[-1]
    assert (result.code, result.symptoms) == (1, ["submit-refused"]), result
    assert result.findings[0]["schedds"] == [refusing.name]
    assert {c["outcome"] for c in result.canaries if c["schedd"] == working.name} == {"passed"}, result
    assert f"no canary was sent through {private.name}:" in str(result.report["notes"])


def test_with_a_canary_slot_every_full_node_gets_the_sites_canary(make_site):
    site = make_site(workers=2)
    slot = (PROJECT / "deploy/canary-slot.conf").read_text().replace("htcondor-probe", PROBE_USER)
    for worker in site.workers:
        worker.write("/etc/condor/config.d/90-canary-slot.conf", slot)
    mount(site.workers[0])
    site.start()
    site.submit(20, request_cpus=8)
    site.wait_until(lambda: site.queue("JobStatus").count("2") == 2, "the pool to fill")
    results = until(site, lambda result: result.code == 2, site.probe.config(CVMFS))
    assert (results[-1].symptoms, results[-1].blamed) == (["canary-failed"], {site.workers[1].name}), results
    assert not [c for result in results for c in result.canaries if c["outcome"] == "skipped"], results


def test_a_late_stream_counts_only_once_its_second_try_has_had_a_slot(make_site):
    site = make_site(settings={"CLAIM_WORKLIFE": "0"})
    worker, stream = with_signals(site.workers[0]), "--canary=stream-output"
    gate = f"touch {SIGNALS}/begun; until [ -e {SIGNALS}/go ]; do sleep 0.2; done"
    buffering = worker.add_script("wrapper", f'{gate}; out=$("$@"); printf "%s\\n" "$out"')
    worker.settings.update(NUM_CPUS="1", USER_JOB_WRAPPER=buffering)
    site.start()
    site.run("condor_userprio", "-setfactor", f"{PROBE_USER}@{site.access_point.name}", "1000000")
    running = site.probe.start(*cron_arguments(), "-t", TENTH_DEADLINE, stream)
    site.wait_until(worker.path(f"{SIGNALS}/begun").exists, "the canary to begin")
    site.submit(user="alice")
    site.wait_until(lambda: "alice" in str(site.status("-submitters")), "a job to wait for its slot")
    worker.write(f"{SIGNALS}/go", "")
    first = Result.of(running)
    assert (first.outcomes("failed"), first.blamed) == (set(), set()), first

    site.run("condor_rm", "alice")
    second = until(site, lambda result: result.code == 2, stream)[-1]
    assert (second.symptoms, second.blamed) == (["stream-not-live"], {worker.name}), second
