"""The deployment page's own commands, typed on the hosts that it names."""

import re
from pathlib import Path

import pytest

from tests.harness import PROJECT
from tests.site.machine import DOMAIN, Machine
from tests.site.site import USERS, Site

pytestmark = pytest.mark.live
PAGE = (PROJECT / "docs/deployment.md").read_text().replace("example.org", DOMAIN)
SHARED = "Where workers share the access point's UID_DOMAIN"


def blocks(heading):
    section = re.search(rf"(?ms)^#+ {re.escape(heading)}\n(.*?)(?=^#+ |\Z)", PAGE)[1]
    return re.findall(r"(?s)```sh\n(.*?)```", section)


@pytest.fixture(scope="module")
def site(public_install):
    """The usual access point has a UID_DOMAIN of its own, and "login" shares the worker's."""
    with Site(workers=0, expose=[public_install.parent]) as site:
        site.add_access_point("login", UID_DOMAIN=DOMAIN)
        site.add_worker(UID_DOMAIN=DOMAIN)
        yield site.start()


@pytest.fixture
def install(public_install):
    """The page's pip needs a package index, which no host can reach; a wheel's install stands in."""

    def on(host):
        assert "/opt/htcondor-probe/bin/pip install" in blocks("Install")[0]
        host.run("ln", "-sfn", public_install.parent, "/opt/htcondor-probe")
        if "htcondor-probe:" not in host.read("/etc/passwd"):
            host.shell(*blocks("Create the account"))

    return on


def start_cron(host):
    """The real daemon, on a clock that runs 20 times as fast. Its jobs get the true time."""
    host.write("/usr/sbin/sendmail", "#!/bin/sh\ncat > /tmp/part.$$ && mv /tmp/part.$$ /tmp/mail.$$\n", 0o755)
    host.shell("rm -f /etc/crontab; find /etc/cron.d -type f ! -name htcondor-probe -delete")
    library = next(Path("/usr/lib").glob("*/faketime/libfaketime.so.1"))
    clock = {"LD_PRELOAD": library, "FAKETIME": "@2030-01-01 12:04:00 x20", "FAKETIME_DISABLE_SHM": 1}
    host.shell("setsid cron -f > /var/log/cron.out 2>&1 < /dev/null &", env=clock)


def follow_the_page(site, host):
    printed = host.shell(*blocks("Run it once"))
    assert re.findall(r"(?m)^HTCONDOR (\w+)", printed) == ["OK", "OK"], printed
    schedule, status = blocks("Run it every five minutes")
    host.shell(schedule)
    start_cron(host)
    site.wait_until(lambda: host.execute("sh", "-c", status).returncode == 0, "cron's first verdict", 300)
    return printed


def test_with_a_uid_domain_for_each_host(site, install):
    host = site.access_point
    install(host)
    assert "UID_DOMAIN" not in follow_the_page(site, host)

    def mail():
        return next(
            (text for path in host.path("/tmp").glob("mail.*") if "CRITICAL" in (text := path.read_text())),
            "",
        )

    host.reconfigure(SUBMIT_REQUIREMENT_NAMES="closed", SUBMIT_REQUIREMENT_closed="false")
    try:
        body = site.wait_until(mail, "cron's mail about the refusal", 300).partition("\n\n")[2]
    finally:
        host.path("/etc/cron.d/htcondor-probe").unlink()
        host.reconfigure(SUBMIT_REQUIREMENT_NAMES=None)
        site.wait_until(
            lambda: (
                not host.run(
                    "condor_config_val", "-schedd", "SUBMIT_REQUIREMENT_NAMES", check=False
                ).startswith("closed")
            ),
            "the schedd",
        )
    assert body.startswith("HTCONDOR CRITICAL: "), body
    assert "turnaround=" not in body


def test_with_a_shared_uid_domain(site, install):
    host, [worker] = site.access_points[1], site.workers
    install(host)
    without_account = host.execute("bash", "-ec", *blocks("Run it once"))
    assert without_account.returncode == 2, without_account.stdout
    assert "Create htcondor-probe on each" in " ".join(without_account.stdout.split())

    worker.shell(*blocks(SHARED))
    try:
        assert "UID_DOMAIN" in follow_the_page(site, host)
    finally:
        host.path("/etc/cron.d/htcondor-probe").unlink(missing_ok=True)


def test_for_a_full_production_pool(make_site, public_install, install):
    site = make_site(1, expose=[public_install.parent])
    host, [worker] = site.access_point, site.workers
    install(host)
    host.shell(*blocks("Add the site's own canaries"))
    slot, (closing, token) = *blocks("Reserve a slot for canaries"), blocks("Allow quarantine")
    worker.shell(f"cd {public_install.parent}/share/htcondor-probe\n{slot}{closing}")
    worker.shell(f"mkdir -p /cvmfs/sw.{DOMAIN}; echo mounted > /cvmfs/sw.{DOMAIN}/README")
    site.start()
    host.shell(f"{token}groupadd ops; usermod -aG ops alice\n{blocks('Let colleagues read it')[0]}")
    site.submit(9, request_cpus=4)
    site.wait_until(lambda: site.queue("JobStatus").count("2") == 2, "the pool to fill")
    printed = host.shell(blocks("Run it once")[0].splitlines()[1])
    assert printed.startswith("HTCONDOR OK"), printed
    program, state = "/opt/htcondor-probe/bin/htcondor-probe", "--state-dir=/var/lib/htcondor-probe"
    host.run(program, "quarantine", "wn1", "--for=1h", "--reason=test", "--run-as=htcondor-probe", state)
    assert "closed to users" in host.run("runuser", "-u", "alice", "--", program, "nodes", state)
    assert '"cvmfs"' in host.run(program, "status", "--format=json", state)


def test_without_root(make_site, public_install):
    site = make_site(1, expose=[public_install.parent]).start()
    host, user = site.access_point, USERS[0]
    _, schedule, status = blocks("Run it without root")
    host.run("ln", "-s", public_install.parent, "htcondor-probe", user=user)
    assert host.shell(schedule, user=user).startswith("HTCONDOR OK")
    start_cron(host)
    site.wait_until(
        lambda: host.execute("sh", "-c", status, user=user).returncode == 0, "cron's first verdict", 300
    )


def test_with_a_token_from_a_machine_that_has_no_htcondor(site, install):
    monitor = Machine(site.network, "monitor", site.exposed)
    install(monitor)
    install(site.access_point)
    issue, use = blocks("Run it from another machine")
    site.manager.shell(issue)
    assert site.manager.run("stat", "-c", "%a", "probe.token") == "600\n"
    monitor.write("/root/probe.token", site.manager.read("/root/probe.token"), 0o600)
    printed = " ".join(monitor.shell(use).split())
    assert printed.startswith("HTCONDOR OK")
    assert "with scope READ, WRITE" in printed
    assert "canaries are spooled" in printed
