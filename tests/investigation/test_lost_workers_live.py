"""A worker that the probe cannot reach is a fault only if it stays away, and the schedd has lost it too."""

import time

import pytest

from tests.harness import Result
from tests.site.probe import cron_arguments
from tests.site.site import SCALE, Site

pytestmark = pytest.mark.live
CONTROL = ("--canary", "control")
HANGS_ONCE = 'mkdir /tmp/flags/hung 2>/dev/null && exec sleep 900\nexec "$@"'


@pytest.fixture(scope="module")
def site():
    with Site(workers=0, settings={"MOUNT_UNDER_SCRATCH": '""'}) as site:
        site.plain = site.add_worker(name="plain")
        site.plain.make_directory("/tmp/flags", 0o777)
        site.plain.settings["USER_JOB_WRAPPER"] = site.plain.add_script("wrapper", HANGS_ONCE)
        site.ccb = site.add_worker(name="ccb", ccb=True)
        site.ccb.settings["USER_JOB_WRAPPER"] = site.ccb.add_script("wrapper", 'sleep 35; exec "$@"')
        site.pilot = site.add_worker(name="pilot", IS_GLIDEIN="true", STARTD_ATTRS="IS_GLIDEIN")
        site.access_point.firewall(input=["tcp dport != 9618 ct state new drop"])
        yield site.start()


def cut_off_in_mid_job(site, probe, *arguments):
    site.plain.run("rm", "-rf", "/tmp/flags/hung")
    running = probe.start(*CONTROL, "--node", site.plain.name, *arguments)
    site.wait_until(lambda: "sleep" in site.plain.processes().values(), "the canary to run")
    site.plain.power_off()
    return running


def test_a_killed_pilot_and_a_slow_worker_behind_ccb_are_no_faults(site):
    site.pilot.end_processes()
    site.pilot.running = False
    nodes = ("--node", site.ccb.name, "--node", site.pilot.name)
    result = site.probe.use_state("innocent").check(*CONTROL, *nodes, "-t", 170)
    outcomes = {canary["target"]: canary["outcome"] for canary in result.canaries}
    assert (result.status, outcomes) == ("OK", {site.ccb.name: "passed", site.pilot.name: "skipped"}), result


def test_a_reboot_under_the_cron_line_is_no_alarm(site):
    probe = site.probe.use_state("reboot")
    running = cut_off_in_mid_job(site, probe, *cron_arguments())
    time.sleep(18 * SCALE)
    site.plain.boot()
    first = Result.of(running)
    last = probe.cron(*CONTROL, "--node", site.plain.name) if first.status != "OK" else first
    assert (first.findings, last.status) == ([], "OK"), (first, last)


def test_a_plain_run_names_a_silent_host_before_it_counts(site):
    result = Result.of(
        cut_off_in_mid_job(site, site.probe.use_state("silent"), "-t", 70 if SCALE == 1 else 180)
    )
    assert (result.status, result.blamed) == ("WARNING", {site.plain.name}), result
    assert "plain.site.test is down or off the network" in result.report["summary"], result
