"""Admins at work, a site's limits and its policies, on separate hosts."""

import pytest

from tests.harness import Result
from tests.site.probe import SiteProbe

CONTROL = ("--canary", "control")
SIGNALS = "/var/lib/signals"
GATED = f"""
[[canary]]
name = "first"
script = "touch {SIGNALS}/begun; until [ -e {SIGNALS}/go ]; do sleep 0.2; done"
"""


def with_signals(worker):
    worker.make_directory(SIGNALS)
    worker.path(SIGNALS).chmod(0o777)
    return worker


def wait_for_begun(site, running, workers):
    def begun():
        return all(worker.path(f"{SIGNALS}/begun").exists() for worker in workers)

    site.wait_until(lambda: begun() or running.poll() is not None, "the canaries to begin")
    assert begun(), running.communicate()


def outcomes(result, name):
    return {c["target"].partition(".")[0]: c["outcome"] for c in result.canaries if c["name"] == name}


def test_work_on_a_node_once_its_first_canary_has_ended(make_site):
    site = make_site(workers=0)
    drained, restarted, off, closed, _ = workers = [
        with_signals(site.add_worker(name=name)) for name in ("drained", "restarted", "off", "closed", "idle")
    ]
    site.manager.settings["GATE_LIMIT"] = "0"  # keeps the second canaries idle until the admin has acted
    site.start()
    config = f'{GATED}[[canary]]\nname = "second"\nsubmit = {{ concurrency_limits = "gate" }}'
    running = site.probe.start(
        site.probe.config(config), "--canary=first", "--canary=second", "--each=node", "-t", 300
    )
    wait_for_begun(site, running, workers)
    for worker in workers:
        worker.write(f"{SIGNALS}/go", "")
    site.wait_until(
        lambda: set(site.probe.canaries_queued("HTCondorProbeCanary")) == {"second"},
        "the first canaries to end",
    )
    site.run("condor_drain", drained.name)
    site.run("condor_restart", "-startd", "-name", restarted.name)
    closed.reconfigure(START="false")
    off.shutdown()
    site.wait_until(
        lambda: site.status("-direct", closed.name, "-af", "Start")[:1] == ["false"], "the new policy"
    )
    site.manager.reconfigure(GATE_LIMIT="100")
    result = Result.of(running)
    assert (result.code, result.symptoms) == (0, []), result
    second = outcomes(result, "second")
    assert second.pop("restarted") in ("passed", "skipped")
    assert second == {"drained": "skipped", "off": "skipped", "closed": "skipped", "idle": "passed"}, result
    assert all(c["reason"] for c in result.canaries if c["outcome"] == "skipped")


@pytest.mark.parametrize("release", ["new", "old"])
def test_work_on_a_node_in_mid_transfer(make_site, release):
    site = make_site(workers=0)
    actions = {
        "vacated": ["condor_vacate", "-name"],
        "killed": ["condor_vacate", "-fast", "-name"],
        "drained": ["condor_drain"],
        "restarted": ["condor_restart", "-startd", "-name"],
    }
    workers = [with_signals(site.add_worker(release, name=name)) for name in actions]
    slow_once = f'[ -e {SIGNALS}/begun ] || {{ touch {SIGNALS}/begun; sleep 3600; }}\nexec "$real" "$@"'
    for worker in workers:
        worker.settings["FILETRANSFER_PLUGINS"] = worker.stand_in("curl_plugin", slow_once)
    site.start()
    config = site.probe.config('[severity]\nversion-skew = "INFO"')
    running = site.probe.start(config, "--canary=url", "--each=node", "-t", 300)
    wait_for_begun(site, running, workers)
    for worker, command in zip(workers, actions.values()):
        site.run(*command, worker.name)
    result = Result.of(running)
    assert (result.code, result.symptoms) == (0, []), result
    url = outcomes(result, "url")
    assert url.pop("restarted") in ("passed", "skipped")
    assert url == {"vacated": "passed", "killed": "passed", "drained": "skipped"}, result


def test_a_startd_that_a_canary_crashes_is_not_excused_for_ever(make_site):
    site = make_site()
    worker = site.workers[0]
    worker.settings["STARTER"] = worker.stand_in("condor_starter", "kill -9 $PPID")
    site.start()
    result = site.probe.check(*CONTROL, "-t", 300)
    assert (result.code, result.blamed) == (2, {worker.name}), result


def test_a_schedd_that_restarts_under_a_running_canary(make_site):
    site = make_site()
    worker = with_signals(site.workers[0])
    site.start()
    running = site.probe.start(site.probe.config(GATED), "--canary=first", "-t", 300)
    wait_for_begun(site, running, [worker])
    before = site.access_point.pids("schedd")
    site.run("condor_restart", "-schedd")
    site.wait_until(lambda: site.access_point.pids("schedd") != before, "the schedd to stop")
    worker.write(f"{SIGNALS}/go", "")
    result = Result.of(running)
    assert (result.code, result.symptoms) == (0, []), result


@pytest.mark.parametrize("limit", ["MAX_JOBS_SUBMITTED", "MAX_JOBS_PER_OWNER"])
def test_a_full_queue_is_busy_and_a_nearly_full_one_takes_a_smaller_batch(make_site, limit):
    site = make_site()
    site.access_point.settings[limit] = "2"
    site.start()
    site.submit(2, user="probe", hold="true")
    result = site.probe.check("--profile", "quick", "-t", 20)
    assert (result.code, result.symptoms, result.blamed) == (1, ["pool-busy"], set()), result
    assert limit in result.report["summary"]
    site.run("condor_rm", "1.1")
    result = site.probe.check("--profile", "quick")
    assert (result.code, len(result.outcomes("passed"))) == (0, 3), result


def test_canaries_pass_ordinary_site_policy(make_site):
    site = make_site(workers=2, settings={"SUBMIT_REQUEST_MISSING_UNITS": "error"})
    site.access_point.settings.update(
        SYSTEM_PERIODIC_REMOVE="JobStatus == 5",
        PERIODIC_EXPR_INTERVAL="1",
        MAX_TRANSFER_INPUT_MB="1",
        JOB_TRANSFORM_NAMES="Site",
        JOB_TRANSFORM_Site='SET RequestMemory 512\nSET AccountingGroup "all.probe"\nCOPY Requirements Asked\n'
        "SET Requirements Asked && TARGET.Cpus > 0",
    )
    site.start()
    result = site.probe.check("--each", "node")
    assert (result.code, len(result.outcomes("passed"))) == (0, 10), result


def test_canaries_that_are_removed_for_being_held_go_in_again_without(make_site):
    site = make_site()
    # The policy strikes even if the release is quicker, so that this is no race.
    site.access_point.settings.update(
        SYSTEM_PERIODIC_REMOVE="JobStatus == 5 || LastHoldReasonCode is 15", PERIODIC_EXPR_INTERVAL="1"
    )
    site.workers[0].settings["START"] = "TARGET.LastHoldReasonCode isnt 15"
    site.start()
    result = site.probe.check(*CONTROL)
    assert (result.code, result.report["load"]["jobs"]) == (0, 2), result


def test_one_of_two_collectors_is_unplugged(make_site):
    site = make_site(second_collector=True).start()
    spare = site.managers[1]
    spare.unplug()
    # The negotiator would wait for it too, which is the pool's own delay.
    site.manager.reconfigure(**{"NEGOTIATOR.COLLECTOR_HOST": site.manager.name})
    for order in ([spare, site.manager], [site.manager, spare]):
        result = site.probe.check(*CONTROL, "-H", ",".join(host.name for host in order), "-t", 300)
        assert (result.code, result.symptoms, result.blamed) == (1, ["daemon-unreachable"], set()), result
        assert f"collector {spare.name}" in result.report["summary"]
        assert result.canaries[0]["outcome"] == "passed"


def test_a_pool_with_no_slots_gets_its_canaries_and_a_pilot_runs_them(make_site):
    site = make_site(workers=0).start()
    running = site.probe.start("--profile", "quick", "-t", 300)
    site.wait_until(lambda: site.probe.canaries_queued() or running.poll() is not None, "the canaries")
    pilot = site.add_worker(name="pilot", IS_GLIDEIN="true", STARTD_ATTRS="IS_GLIDEIN")
    site.start()
    result = Result.of(running)
    assert (result.code, {c["node"] for c in result.canaries}) == (0, {pilot.name}), result


def test_an_access_point_that_only_flocks(make_site):
    site = make_site()
    own = "ap2.site.test"
    remote = site.add_access_point(
        "ap2", DAEMON_LIST="MASTER COLLECTOR SCHEDD", CONDOR_HOST=own, FLOCK_TO=site.manager.name
    )
    site.manager.settings["FLOCK_FROM"] = own
    remote.boot(wait=False)
    site.start()
    site.wait_until(lambda: remote.run("condor_status", "-schedd", "-af", "Name", check=False), "its schedd")
    result = SiteProbe(site, host=remote).check(*CONTROL, "-t", 300)
    assert (result.code, result.outcomes("passed")) == (0, {("control", site.workers[0].name)}), result


def test_a_node_with_no_working_starter_is_broken_and_one_that_excludes_the_probe_is_skipped(make_site):
    site = make_site()
    broken = site.add_worker(name="broken")
    broken.settings["STARTER"] = broken.add_script("starter", "exit 127")
    site.add_worker(name="reserved", START='TARGET.Owner == "alice"')
    site.start()
    result = site.probe.check(*CONTROL, "--each", "node")
    assert (result.code, result.blamed, len(result.symptoms)) == (2, {broken.name}, 1), result
    assert outcomes(result, "control") == {"wn1": "passed", "broken": "failed", "reserved": "skipped"}


def test_canaries_that_an_old_schedd_never_marks_as_rejected_accuse_no_worker(make_site):
    site = make_site(release="old")
    site.access_point.settings["MAX_JOBS_RUNNING"] = "1"
    site.start()
    site.submit()
    site.wait_until(lambda: site.queue(constraint="JobStatus == 2"), "the one job that may run")
    result = site.probe.check("--profile", "quick", "-t", 60)
    assert (result.code, result.symptoms, result.blamed) == (1, ["pool-busy"], set()), result
    assert "MAX_JOBS_RUNNING" in result.report["summary"]


def test_an_accounting_group_with_no_quota_is_named(make_site):
    site = make_site()
    site.manager.settings.update(GROUP_NAMES="physics, ops", GROUP_QUOTA_physics="8", GROUP_QUOTA_ops="0")
    site.start()
    site.wait_until(lambda: "ops" in site.status("-any", "-af", "Name"), "the groups' ads")
    result = site.probe.check(site.probe.config('[submit]\naccounting_group = "ops"'), *CONTROL, "-t", 60)
    assert (result.code, result.symptoms) == (1, ["pool-busy"]), result
    assert "ops has no quota" in result.report["summary"]
    assert site.probe.check(site.probe.config('[submit]\naccounting_group = "physics"'), *CONTROL).code == 0
