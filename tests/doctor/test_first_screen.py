"""The README's first commands work on each release, and leave the pool as they found it."""

import re
import time

import pytest

from tests.site.host import SPOOL
from tests.site.probe import SiteProbe
from tests.site.site import SCALE

pytestmark = pytest.mark.live
ALIVE_INTERVAL = 300  # HTCondor's default


def renewals(site, cluster):
    """When the schedd has written a renewal of that job's lease to its queue log."""
    log = site.access_point.read(f"{SPOOL}/job_queue.log")
    return sorted(set(map(int, re.findall(rf"(?m)^103 {cluster}\.0 LastJobLeaseRenewal (\d+)", log))))


def start_a_job(site, **commands):
    cluster = site.submit(**commands)
    site.wait_until(
        lambda: site.queue(constraint=f"ClusterId == {cluster} && JobStatus == 2"), "a job to run"
    )
    return cluster


def test_an_old_access_point_is_ok_with_the_newest_bindings(make_site):
    site = make_site(release="old").start()
    for command in ("doctor", "check"):
        done = site.access_point.execute("htcondor-probe", command, user="probe")
        assert (done.returncode, done.stdout[:11]) == (0, "HTCONDOR OK"), done.stdout + done.stderr

    strict = SiteProbe(site, env={"_CONDOR_SEC_FS_ENFORCE_CHANNEL_BINDING": "true"}).run("doctor")
    assert strict.returncode == 2 and "ALLOW_WRITE" not in strict.stdout, strict.stdout
    assert "SEC_FS_ENFORCE_CHANNEL_BINDING" in strict.stdout


def test_a_new_access_point_is_ok_and_renews_leases_no_more_often_afterwards(make_site):
    site = make_site(settings={"ALIVE_INTERVAL": None}).start()
    job = start_a_job(site)
    site.access_point.write("/etc/htcondor-probe/config.toml", "[canaries]\nlease = 30\n")
    for command in ("doctor", "check"):
        done = site.access_point.execute("htcondor-probe", command, user="probe")
        assert (done.returncode, done.stdout[:11]) == (0, "HTCONDOR OK"), done.stdout + done.stderr
        assert ("canaries.lease" in done.stdout) == (command == "doctor")
    at_its_start = len(renewals(site, job))
    assert site.probe.json("validate", "-t", 180 * SCALE).status == "OK"

    def gaps():
        ticks = renewals(site, job)[at_its_start:]
        return [later - earlier for earlier, later in zip(ticks, ticks[1:])]

    time.sleep(25)  # a schedd that has been hurried renews every 10 s
    assert all(gap > ALIVE_INTERVAL - 10 for gap in gaps()), gaps()
    start_a_job(site, job_lease_duration="30")
    site.wait_until(lambda: min(gaps(), default=99) < 30, "a short lease to show in this measure")
