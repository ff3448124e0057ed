"""Faults that keep jobs from starting, or from getting on, are named by the first cron run after them."""

import signal
from contextlib import contextmanager

import pytest

from tests.site.probe import SiteProbe
from tests.site.site import SCALE, Site

pytestmark = pytest.mark.live
CONTROL = ("--canary", "control")
# A run ends with its verdict. The limit leaves room for the waits that no timer shortens.
PATIENT = ("-t", 170) if SCALE == 1 else ()
NEW_KEY = """
rm /etc/condor/passwords.d/POOL
condor_store_cred add -c -p another-password
(umask 077; condor_token_create -identity condor@site.test > /etc/condor/tokens.d/condor)
"""


@pytest.fixture(scope="module")
def site():
    with Site(workers=2) as site:
        site.access_point.run("ln", "-s", "/usr/sbin/condor_shadow", "/usr/local/bin/shadow")
        site.access_point.settings["SHADOW"] = "/usr/local/bin/shadow"
        yield site.start()


@pytest.fixture
def probe(site, request):
    return site.probe.use_state(request.node.name)


@contextmanager
def setting(hosts, until=None, **settings):
    """`until` is a constraint that every partitionable slot meets once the change has taken effect."""
    site, query = hosts[0].site, ("-constraint", f"PartitionableSlot && ({until})", "-af", "Name")
    for host in hosts:
        host.reconfigure(**settings)
    try:
        site.wait_until(lambda: not until or len(site.status(*query)) == len(hosts), "the change")
        yield
    finally:
        for host in hosts:
            host.reconfigure(**dict.fromkeys(settings))
        site.run("condor_rm", "-all", check=False)
        site.wait_until(lambda: not until or not site.status(*query), "the repair")


def named(result, symptom, *words, blamed=()):
    first, shown = result.findings[0] if result.findings else {}, str(result)
    assert (result.status, first.get("symptom")) == ("CRITICAL", symptom), shown
    assert all(word in first["summary"] for word in words) and first["fault"] == "pool", shown
    assert result.blamed == {host.name for host in blamed}, shown


def test_a_name_that_leads_to_the_managers_old_address(site, probe):
    assert probe.cron(*CONTROL, *PATIENT).status == "OK"
    host = site.access_point
    before = host.read("/etc/hosts")
    host.path("/etc/hosts").write_text(before.replace(f"{site.manager.address} ", "10.77.0.200 "))
    try:
        result = probe.cron(*CONTROL)
    finally:
        host.path("/etc/hosts").write_text(before)
    named(result, "daemon-unreachable", "resolves to 10.77.0.200", f"is at {site.manager.address}")


def test_a_misspelt_slot_constraint(site, probe):
    with setting([site.manager], NEGOTIATOR_SLOT_CONSTRAINT="Partitionabel is true"):
        site.wait_until(lambda: "submitter, 0 startd" in site.manager.log("NegotiatorLog"), "a cycle")
        result = probe.cron(*CONTROL, *PATIENT)
    named(result, "matching-stalled", "NEGOTIATOR_SLOT_CONSTRAINT = Partitionabel is true")


def test_a_start_that_is_undefined_everywhere(site, probe):
    with setting(site.workers, "Start is undefined", START="NodeIsHealty"):
        result = probe.cron(*CONTROL, *PATIENT)
    named(result, "no-match", "START is undefined", "NodeIsHealty")


def test_a_job_wrapper_that_never_returns(site, probe):
    worker = site.workers[1]
    wrapper = worker.add_script("wrapper", "exec sleep 900")
    with setting([worker], "Changed", USER_JOB_WRAPPER=wrapper, Changed="true", STARTD_ATTRS="Changed"):
        result = probe.cron(*CONTROL, "--each", "node", *(("-t", 80) if PATIENT else ()))
    named(result, "job-stalled", f"USER_JOB_WRAPPER = {wrapper}", blamed=[worker])


def test_workers_that_take_no_claims_under_a_deep_queue(make_site):
    site = make_site(settings={"SEC_ENABLE_MATCH_PASSWORD_AUTHENTICATION": "false"})
    frozen, denying = site.workers[0], site.add_worker()
    denying.settings["STARTD.DENY_DAEMON"] = f"*/{site.access_point.address}"
    site.start()
    frozen.signal("startd", signal.SIGSTOP)
    site.submit(40, request_cpus=8)
    site.manager.run("condor_userprio", "-setfactor", "probe@ap.site.test", "1000000")  # users go first
    result = site.probe.cron(*CONTROL, "--each", "node", *PATIENT)
    found = {(each["symptom"], *each["nodes"]) for each in result.findings}
    assert ("claim-activation-failed", denying.name) in found, str(result)
    assert ("daemon-unreachable", frozen.name) in found, str(result)


def test_a_shadow_that_lacks_a_library(site, probe):
    host = site.access_point
    host.shell(
        "cd /usr/local/bin; sed 's/libc\\.so\\.6/libQ.so.6/' shadow > new; chmod 755 new; mv new shadow"
    )
    try:
        result = probe.cron(*CONTROL, "--each", "node", *PATIENT)
    finally:
        host.run("ln", "-sf", "/usr/sbin/condor_shadow", "/usr/local/bin/shadow")
    named(result, "missing-library", "condor_shadow on ap.site.test exited with status 127", "libQ.so.6")


def test_an_access_point_with_another_signing_key(site):
    host = site.add_access_point("ap2")
    host.shell(NEW_KEY)
    host.boot(wait=False)
    try:
        site.wait_until(lambda: host.execute("condor_q").returncode == 0, "its schedd")
        result = SiteProbe(site, host=host).cron(*CONTROL, *PATIENT)
    finally:
        host.power_off()
    named(result, "matching-stalled", "ap2.site.test has not advertised", "cannot authenticate")


@pytest.mark.parametrize("verdict", ["reject with tcp reset", "drop"])
def test_a_firewall_between_the_manager_and_the_access_point(site, probe, verdict):
    rule = f"ip saddr {site.manager.address} meta l4proto tcp ct direction original {verdict}"
    site.access_point.firewall(input=[rule])
    try:
        result = probe.cron(*CONTROL, *PATIENT)
    finally:
        site.access_point.firewall()
    named(result, "network-blocked", "on cm.site.test from reaching the schedd on ap.site.test")
