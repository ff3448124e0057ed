"""The site itself: healthy, sealed, and gone with its test."""

import subprocess
import sys

import psutil
import pytest

from tests.harness import PROJECT
from tests.site.site import Site

pytestmark = pytest.mark.live


@pytest.fixture(scope="module")
def site():
    with Site(second_collector=True) as site:
        site.add_worker(ccb=True)
        yield site.start()


def test_a_healthy_site_passes_on_every_node(site):
    result = site.probe.cron("--each", "node", "-t", 150)
    assert result.status == "OK", result
    assert {node for _, node in result.outcomes("passed")} == {worker.name for worker in site.workers}


def test_a_filled_site_has_no_free_core_and_a_queue(site):
    site.fill(idle=10)
    assert sorted(site.queue("JobStatus")) == ["1"] * 10 + ["2"] * 4


def test_the_network_has_no_way_out(site):
    for host in site.hosts:
        assert host.run("ls", "/sys/class/net").split() == ["eth0", "lo"]
        assert [route.split()[0] for route in host.run("ip", "route").splitlines()] == ["10.77.0.0/24"]
        assert "dns" not in host.read("/etc/nsswitch.conf")


def test_files_stay_on_their_host(site, tmp_path):
    worker = site.workers[0]
    worker.make_directory(tmp_path)
    worker.run("ln", "-s", tmp_path, "/srv/link")
    worker.write("/srv/link/file", "text")
    assert worker.run("cat", tmp_path / "file") == "text"
    assert not list(tmp_path.iterdir())
    assert worker.log("StartLog")
    assert not site.access_point.log("StartLog")


def test_nothing_outlives_a_killed_test():
    script = "from tests.site.site import Site; site = Site(0).start(); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], cwd=PROJECT, **pipes) as owner:
        owner.stdout.readline()
        family = psutil.Process(owner.pid).children(recursive=True)
        assert "condor_schedd" in {_name(process) for process in family}
        owner.kill()
    Site.wait_until(lambda: not any(map(_name, family)), "the site's processes to end")


def _name(process):
    """None once it has ended."""
    try:
        return process.name() if process.is_running() and process.status() != psutil.STATUS_ZOMBIE else None
    except psutil.NoSuchProcess:
        return None
