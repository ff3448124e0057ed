"""Faults of the probe's own set-up, and of its access point, blame no worker."""

import signal
import subprocess
import time

import pytest

from tests.site.host import SPOOL
from tests.site.probe import SiteProbe
from tests.site.site import Site

pytestmark = pytest.mark.live
CONTROL = ("--canary", "control", "-t", "120")
POLICY = {
    "SUBMIT_REQUIREMENT_NAMES": "project",
    "SUBMIT_REQUIREMENT_project": 'Project isnt "none"',
    "SUBMIT_REQUIREMENT_project_REASON": '"Every job needs a project"',
}


@pytest.fixture(scope="module")
def site():
    with Site(workers=0, shared_uid_domain=True) as site:
        for release in ("new", "old"):
            site.add_worker(release).remove_account("probe")
        site.manager.add_account("probe", 61000)
        site.access_point.settings.update(POLICY)
        site.start().submit(1)
        site.wait_until(
            lambda: site.status("-constraint", 'Activity == "Busy"', "-af", "Name"), "a user's job"
        )
        yield site


@pytest.fixture
def remote(site, request):
    """The probe on another host than the schedd's, where it needs a token."""
    return SiteProbe(site, host=site.manager).use_state(request.node.name.replace(" ", "-"))


@pytest.mark.parametrize(("inspected", "words"), [(3, "does not exist"), (0, "likely does not exist")])
def test_an_account_that_only_the_access_point_has(site, inspected, words):
    probe = site.probe.use_state(f"account{inspected}")
    result = probe.check(
        probe.config(f"[investigation]\ninspect_nodes = {inspected}"), *CONTROL, "--each=node"
    )
    first = result.findings[0]
    assert (first["symptom"], result.blamed) == ("job-user-unusable", set()), result
    assert f"account probe {words} on the workers" in first["summary"]
    assert bool(first["likely"]) == (not inspected)


def test_the_remedy_for_that_works(site):
    probe = site.probe.use_state("remedy")
    result = probe.check(probe.config("[submit]\nrun_as_owner = false"), *CONTROL, "--each=node")
    assert {canary["outcome"] for canary in result.canaries} == {"passed"}, result


def test_a_remote_probe_names_the_account_too(site, remote):
    site.give_token(site.manager, "probe", site.token("probe"))
    result = remote.check(*CONTROL, "--each=node")
    assert "does not exist on the workers" in result.findings[0]["summary"], result


def test_an_expired_token_is_not_a_missing_one(site, remote):
    path = site.give_token(site.manager, "probe", site.token("probe", lifetime=1))
    expiry = time.time() + 2
    site.wait_until(lambda: time.time() > expiry, "the token to expire")
    expired = remote.check(*CONTROL)
    site.manager.path(path).unlink()
    missing = remote.check(*CONTROL)
    assert expired.symptoms[0] == missing.symptoms[0] == "authentication-failed"
    assert f"token {path} expired" in expired.findings[0]["summary"], expired
    assert "has no token in /home/probe/.condor/tokens.d" in missing.findings[0]["summary"], missing


def test_a_token_that_may_only_read(site, remote):
    site.give_token(site.manager, "probe", site.token("probe", scopes=["READ"]))
    result = remote.check(*CONTROL)
    assert "has the scope condor:/READ" in result.findings[0]["summary"], result


def test_a_token_that_another_key_signed(site, remote):
    claims, _, signature = site.token("probe").strip().rpartition(".")
    site.give_token(site.manager, "probe", f"{claims}.{signature[1:-1]}AA\n")
    result = remote.check(*CONTROL)
    assert "likely its signing key POOL was changed" in result.findings[0]["summary"], result


def test_a_refused_submission_points_to_the_submit_table(site):
    probe = site.probe.use_state("refused")
    result = probe.check(probe.config("[submit]\n'+Project' = '\"none\"'"), *CONTROL)
    first = result.findings[0]
    assert (first["symptom"], result.blamed) == ("submit-refused", set()), result
    assert "refuses the probe's job: Every job needs a project; see [submit]" in first["summary"], result


def test_a_schedd_that_crashes_again_and_again_on_a_full_spool(make_site):
    site = make_site()
    site.access_point.small_disk(SPOOL)
    site.start()
    # What the schedd frees is taken at once, until the filler's input is closed.
    filler = f"while cat /dev/zero >> {SPOOL}/.filler 2>&-; read -t 0.05; [ $? != 1 ]; do :; done"
    with site.access_point.popen("bash", "-c", filler, stdin=subprocess.PIPE):
        site.wait_until(lambda: _stops_the_schedd(site), "the schedd to crash")
        results = [site.probe.check("--canary", "control", "-t", 30) for _ in range(2)]
    assert site.access_point.log("MasterLog").count("restarting") > 1
    for result in results:  # the schedd is up or down by chance when the probe calls
        assert (result.status, result.symptoms[0], result.blamed) == ("CRITICAL", "disk-full", set()), result
        assert SPOOL in result.findings[0]["summary"], result
        assert not {"daemon-unreachable", "authentication-failed"} & set(result.symptoms), result


def _stops_the_schedd(site):
    text = "executable = /bin/true\nhold = true\nqueue 20\n"
    site.access_point.execute("condor_submit", "-", user="bob", stdin=text)
    return "errno = 28" in site.access_point.log("SchedLog")


def test_a_schedd_and_a_negotiator_that_block_each_other_are_no_alarm(make_site):
    site = make_site(workers=0).start()
    # Each stays blocked on the other until the run is over.
    site.access_point.signal("schedd", signal.SIGSTOP)
    site.manager.signal("negotiator", signal.SIGSTOP)
    result = site.probe.check("--canary", "control", "-t", 25)
    assert (result.status, result.findings) == ("UNKNOWN", []), result
    assert {each["kind"] for each in result.report["excuses"]} <= {"blocked", "restart"}
    assert result.report["excuses"][0]["proof"]
