"""Users and admins at work on a site of separate hosts, and then real faults amid what they left behind.

The cases share one site, so each one's history is noise for those after it.
"""

import shlex

import pytest

from tests.site.site import USERS, Site

pytestmark = pytest.mark.live

AUDIT = ("--no-canaries", "--claim-grace", "0", "-t", "150")
SCRIPTS = {
    "sweep": "[ $(($1 % 8)) = 7 ]",
    "slow-exit": "trap '' TERM\ntouch ready\nwhile :; do sleep 1; done",
}


@pytest.fixture(scope="module")
def running_site():
    with Site(workers=2) as site:
        site.add_access_point("old", release="old")
        wrapper = site.workers[1].add_script("wrapper", '[ -e /srv/swallow ] && exit 0\nexec "$@"')
        starter = site.workers[1].stand_in("condor_starter", '[ -e /srv/die ] && exit 1\nexec "$real" "$@"')
        site.workers[1].settings.update(USER_JOB_WRAPPER=wrapper, STARTER=starter)
        for host in site.access_points:
            for name, body in SCRIPTS.items():
                host.write(f"/srv/{name}", f"#!/bin/sh\n{body}\n", 0o755)
        # The schedd of 23.x is here for its lack of epoch history, and is two major versions behind.
        site.probe.options.append(
            site.probe.config('[audit]\noff = ["versions"]\n[canaries]\nnodes_per_run = 0')
        )
        site.start()
        assert site.probe.check(*AUDIT).code == 0  # so that the probe knows the daemons
        yield site


@pytest.fixture
def site(running_site):
    site = running_site
    yield site
    site.workers[1].run("rm", "-f", "/srv/swallow", "/srv/die")
    for host in site.access_points:
        for user in set(site.queue("Owner", on=host)):  # the schedd of 23.x does not obey root
            host.run("condor_rm", "-all", user=user, check=False)
    for worker in site.workers:
        site.run("condor_vacate", "-fast", worker.name, check=False)
    site.wait_until(lambda: not statuses(site), "empty queues")


def statuses(site, constraint="true"):
    return [row for ap in site.access_points for row in site.queue("JobStatus", constraint=constraint, on=ap)]


def wait_for_executing(site, jobs, node):
    executing = f'JobCurrentStartExecutingDate >= JobCurrentStartDate && regexp("@{node.name}", RemoteHost)'
    site.wait_until(lambda: statuses(site, executing) == ["2"] * jobs, f"{jobs} jobs to run on {node}")


def on(node):
    return {"requirements": f'Machine == "{node.name}"'}


def script(name):
    return {"executable": f"/srv/{name}", "transfer_executable": "true"}


def assert_quiet(result):
    assert (result.code, result.report["unread"]) == (0, []), (result, result.report["unread"])
    assert not [node for finding in result.report["findings"] for node in finding["nodes"]], result


def test_six_held_jobs_are_released_and_run(site):
    late = {"transfer_input_files": "late", "skip_filechecks": "true", **on(site.workers[0])}
    for ap, jobs in zip(site.access_points, (6, 2)):
        site.submit(jobs, "alice", ap, **late)
    site.wait_until(lambda: statuses(site) == ["5"] * 8, "the holds")
    for ap in site.access_points:
        ap.write("/home/alice/late", "here at last", owner="alice")
        ap.run("condor_release", "-all", user="alice")
    wait_for_executing(site, 8, site.workers[0])
    assert_quiet(site.probe.check(*AUDIT))


def test_users_paths_and_words_raise_nothing(site):
    words = '"Error from slot1@wn1.site.test: No space left on device; the starter crashed"'
    for user in USERS:
        common = {"user": user, "skip_filechecks": "true", "arguments": "0", **on(site.workers[0])}
        site.submit(output="/no/such/directory/out", stream_output="true", **common)
        site.submit(transfer_output_files="Input/output error", **common)
        site.submit(on_exit_hold="true", on_exit_hold_reason=words, on_exit_hold_subcode="28", **common)
    site.wait_until(lambda: statuses(site) == ["5"] * 9, "the holds")
    result = site.probe.check(*AUDIT)
    assert_quiet(result)
    assert ("stream-setup-failed", 3) in {(f["symptom"], f["count"]) for f in result.report["findings"]}


def test_two_users_sweeps_in_which_most_jobs_exit_1(site):
    for user, worker in zip(USERS, site.workers):
        site.submit(6, user, **script("sweep"), arguments="$(Process)", **on(worker))
        site.submit(8, user, **script("sweep"), arguments="$(Process)")
    site.wait_until(lambda: not statuses(site), "the sweeps to end")
    assert_quiet(site.probe.check(*AUDIT))


def test_removed_and_held_jobs_that_are_slow_to_exit(site):
    worker = site.workers[0]
    jobs = [
        (ap, tool, site.submit(on=ap, **script("slow-exit"), **on(worker)))
        for ap in site.access_points
        for tool in ("condor_rm", "condor_hold")
    ]
    ready = "find /var/lib/condor/execute -name ready"
    site.wait_until(lambda: len(worker.shell(ready, check=False).split()) == 4, "the jobs to ignore SIGTERM")
    site.wait_until(
        lambda: len(site.status("-constraint", "GlobalJobId isnt undefined", "-af", "Name")) == 4, "ads"
    )
    for ap, tool, cluster in jobs:
        ap.run(tool, cluster, user="alice")
    assert_quiet(site.probe.check(*AUDIT))
    assert len(worker.shell(ready).split()) == 4  # they were still exiting


def test_a_worker_is_power_cycled_and_its_jobs_restart_on_another(site):
    healthy, cycled = site.workers
    for ap, user, jobs in zip(site.access_points, USERS, (5, 3)):
        site.submit(jobs, user, ap, job_lease_duration="20", **on(cycled))
    wait_for_executing(site, 8, cycled)
    for ap, user in zip(site.access_points, USERS):
        ap.run("condor_qedit", user, "Requirements", f'Machine == "{healthy.name}"', user=user)
    cycled.power_off()
    cycled.boot()
    wait_for_executing(site, 8, healthy)
    assert_quiet(site.probe.check(*AUDIT))


def test_an_admin_restarts_drains_and_turns_off(site):
    worker = site.workers[0]
    site.submit(5, job_lease_duration="20", **on(worker))
    wait_for_executing(site, 5, worker)
    for manner in ("-graceful", "-fast"):
        daemons = {"startd": worker, "schedd": site.access_point, "negotiator": site.manager}
        before = started(site)
        for daemon, host in daemons.items():
            host.run("condor_restart", manner, "-daemon", daemon)
        site.wait_until(lambda old=before: len(set(started(site)) - set(old)) == 3, "three new daemons")
        result = site.probe.check(*AUDIT)
        assert_quiet(result)
        assert "daemon-crashed" not in [finding["symptom"] for finding in result.report["findings"]]
    site.run("condor_drain", "-fast", worker.name)
    assert_quiet(site.probe.check(*AUDIT))
    worker.run("condor_off", "-fast", "-startd")
    site.wait_until(lambda: site.status("-master", worker.name, "-af", "STARTD_StartTime") == ["0"], "off")
    result = site.probe.check(*AUDIT)
    worker.run("condor_on", "-startd")
    site.wait_for_daemons([worker])
    assert "daemon-unreachable" not in result.symptoms and not result.blamed, result


def started(site):
    daemons = 'member(MyType, {"Scheduler", "Negotiator"}) || PartitionableSlot is true'
    return site.status("-any", "-constraint", daemons, "-af", "Name", "MyType", "DaemonStartTime")


@pytest.mark.parametrize("schedd", [0, 1], ids=["with epoch history", "23.x"])
def test_a_real_loop_is_named(site, schedd):
    broken = site.workers[1]
    broken.write("/srv/die", "")
    cluster = site.submit(on=site.access_points[schedd], **on(broken))
    site.wait_until(lambda: statuses(site, "NumShadowStarts > 3"), "a loop")
    result = site.probe.check(*AUDIT)
    assert (result.symptoms, result.blamed) == (["shadow-exception-loop"], {broken.name}), result
    assert result.findings[0]["jobs"] == [f"{cluster}.0"]


def test_a_real_stuck_claim_and_a_command_that_hurts_no_other_job(site):
    worker, lost = site.workers[0], site.access_points[1]
    site.submit(on=lost, **on(worker))
    site.submit(**on(worker))
    wait_for_executing(site, 2, worker)
    lost.power_off()
    lost.run("rm", "/var/spool/condor/job_queue.log")
    lost.boot()

    def busy():
        return site.status("-constraint", 'Activity == "Busy"', "-af", "Name", "GlobalJobId")

    site.wait_until(lambda: len(busy()) == 2, "the slots' ads")
    result = site.probe.check(*AUDIT)
    assert (result.symptoms, result.blamed) == (["stuck-claim"], {worker.name}), result
    (command,) = result.findings[0]["commands"]
    site.run(*shlex.split(command))
    site.wait_until(lambda: len(busy()) == 1, "the slot to be freed")
    site.submit(**on(worker))
    site.wait_until(lambda: len(busy()) == 2, "another job to take its place")
    site.run(*shlex.split(command), check=False)
    assert_quiet(site.probe.check(*AUDIT))
    assert site.queue("JobStatus", "NumShadowStarts") == ["2 1", "2 1"]


def test_a_wrapper_that_exits_0_makes_a_black_hole_and_proves_nothing(site):
    healthy, broken = site.workers
    broken.write("/srv/swallow", "")
    split = f'Machine == (ProcId < 4 ? "{healthy.name}" : "{broken.name}")'
    site.submit(16, on=site.access_points[1], requirements=split)
    old_enough = "time() - JobCurrentStartExecutingDate > 25"
    site.wait_until(lambda: statuses(site) == statuses(site, old_enough) == ["2"] * 4, "the others to end")
    result = site.probe.check("--canary", "control", "-t", "150")
    (hole,) = (each for each in result.findings if each["symptom"] == "black-hole-node")
    assert (hole["severity"], result.blamed) == ("CRITICAL", {broken.name}), result
    # The earlier sweeps' jobs that failed there may be counted too.
    assert (hole["evidence"][0]["text"], hole["evidence"][0]["repeats"]) == ("exit code 0", 11)
