"""The shipped cron line on separate hosts, and what colleagues, root and a full disk make of its state."""

import re
import shlex

import pytest

from tests.deploy.site import DEPLOY
from tests.site.probe import cron_arguments
from tests.site.site import Site

pytestmark = pytest.mark.live
STATE = "/home/probe/state"


@pytest.fixture(scope="module")
def site(new_release):
    with Site(workers=2) as site:
        host = site.access_point
        host.shell("groupadd ops; usermod -aG ops alice; usermod -aG ops probe; chmod 755 /home/probe")
        host.write("/etc/htcondor-probe/config.toml", '[state]\ngroup = "ops"\n')
        host.small_disk(host.make_directory(STATE), options="mode=700")
        host.run("chown", "probe", STATE)
        site.add_access_point("ap2")
        site.add_access_point("ap3")
        site.start()
        assert mail(site).startswith("HTCONDOR OK")
        yield site


def mail(site):
    options = ["--quiet", "--format=text", "--no-canaries", "--vanish-grace=0", "-t", 60]
    return probe(site, "probe", "check", *cron_arguments(), *options).stdout


def probe(site, user, *words):
    """Through runuser, which gives the user's further groups too."""
    return site.access_point.execute(
        "runuser", "-u", user, "--", "htcondor-probe", *words, "--state-dir", STATE
    )


def status(site, user="root", command="status"):
    return probe(site, user, command)


def test_the_sites_group_reads_the_verdict_and_nothing_private(site):
    host = site.access_point
    host.make_directory(f"{STATE}/work", 0o700, "probe")
    assert mail(site) == ""
    assert [status(site, "alice", name).returncode for name in ("status", "nodes", "history")] == [0, 0, 0]
    assert "state.group" in status(site, "bob").stdout
    for path in (STATE, f"{STATE}/work"):
        assert "denied" in host.execute("runuser", "-u", "alice", "ls", path).stderr
    assert probe(site, "alice", "silence", "wn1", "--for=1h").returncode == 3


def test_the_group_reads_what_the_systemd_unit_leaves(site):
    host, folder = site.access_point, "/var/lib/htcondor-probe"
    unit = dict(re.findall(r"(?m)^(\w+)=(.*)", (DEPLOY / "htcondor-probe.service").read_text()))
    assert not unit.keys() & {"StateDirectory", "Group", "DynamicUser"}  # each changes the files' group
    _, *words, _ = shlex.split(unit["ExecStart"])
    host.make_directory(folder, 0o700, "probe")
    as_the_unit = "setpriv --reuid probe --regid $(id -g probe) --init-groups --no-new-privs"
    for umask in ("022", "077"):
        host.shell(f"umask {umask}; {as_the_unit} htcondor-probe {shlex.join(words)} --no-canaries")
        for command in ("status", "nodes", "history"):
            host.run("runuser", "-u", "alice", "--", "htcondor-probe", command, "--state-dir", folder)


@pytest.mark.parametrize("path", ["/etc/condor/config.d/99-typo", "/etc/htcondor-probe/config.toml"])
def test_a_typo_overtakes_the_stored_ok_and_is_mailed_once(site, path):
    file = site.access_point.path(path)
    before = file.read_text() if file.exists() else ""
    file.write_text("this is no setting\n")
    try:
        first, second = mail(site), mail(site)
        stored = status(site)
    finally:
        file.write_text(before)
    assert (first[:16], second, stored.returncode) == ("HTCONDOR UNKNOWN", "", 3)
    assert status(site).returncode == 3  # though the file is mended
    assert "\nEnded: the probe's own trouble, after " in mail(site)
    assert status(site).returncode == 0


def test_a_full_disk_leaves_no_earlier_ok_and_every_command_works_for_root(site):
    host, worker = site.access_point, site.workers[1]
    host.fill(STATE)
    worker.shutdown(fast=True)
    site.wait_until(lambda: len(site.status("-af", "Name")) == 1, "the worker to leave")
    try:
        first, second, stored = mail(site), mail(site), status(site)
    finally:
        host.free(STATE)
    assert (first[:16], second, stored.returncode) == ("HTCONDOR WARNING", "", 1), first
    suggested = [line.split(None, 1)[1] for line in first.splitlines() if " --state-dir " in line[:400]]
    assert suggested and all("--run-as probe" in command for command in suggested), first
    assert host.execute("sh", "-c", suggested[-1]).stdout.startswith("HTCONDOR WARNING")
    assert mail(site).startswith("HTCONDOR WARNING")
    worker.boot()
    assert "Ended: node-vanished on wn2.site.test" in mail(site)


def test_a_wrong_clock_and_an_emptied_memory_lose_no_fault_and_no_silence(site):
    host, worker = site.access_point, site.workers[1]
    worker.shutdown(fast=True)
    site.wait_until(lambda: len(site.status("-af", "Name")) == 1, "the worker to leave")
    assert "New: node-vanished" in mail(site)
    probe(site, "probe", "silence", "wn1", "--for=1d")
    host.clock_offset = 40 * 86400  # of what is started from now on, so the daemons keep the true time
    try:
        assert "the clock is 40 days after" in mail(site)
    finally:
        host.clock_offset = 0
    host.path(f"{STATE}/memory.sqlite").write_bytes(b"")
    assert "restored" in mail(site)
    shown = status(site).stdout
    assert shown.startswith("HTCONDOR WARNING: node-vanished") and "(1 node silenced)" in shown, shown
    worker.boot()
    assert "Ended: node-vanished" in mail(site)


def test_a_second_and_a_third_schedd_that_die_are_each_mailed(site):
    for host in site.access_points[1:]:
        host.end_processes()
        told = mail(site)
        assert f"New: daemon-unreachable on schedd {host.name}" in told and len(told.splitlines()) <= 24, told
    assert status(site, command="history").stdout.count("daemon-unreachable on schedd") == 2
