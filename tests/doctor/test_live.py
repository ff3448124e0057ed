"""`doctor` on separate hosts. Each case has an access point or an account of its own."""

import json

import pytest

from tests.site.probe import SiteProbe
from tests.site.site import Site

pytestmark = pytest.mark.live
PROJECT_RULE = {
    "SUBMIT_REQUIREMENT_NAMES": "project",
    "SUBMIT_REQUIREMENT_project": "ProjectName isnt undefined",
    "SUBMIT_REQUIREMENT_project_REASON": '"name your project"',
}


@pytest.fixture(scope="module")
def site():
    with Site(workers=0, shared_uid_domain=True) as site:
        site.add_worker(ccb=True)
        site.add_access_point("strict", **PROJECT_RULE)
        yield site.start()


def doctor(probe, *arguments):
    """The exit code, the items that are not OK by topic, and the whole checklist."""
    done = probe.run("doctor", "--format", "json", *arguments)
    checklist = json.loads(done.stdout)
    return done.returncode, {i["topic"]: i for i in checklist["items"] if i["status"] != "OK"}, checklist


def test_a_good_set_up_passes_every_line_and_leaves_no_trace(site):
    code, troubles, checklist = doctor(site.probe)
    assert (code, troubles, checklist["unchecked"]) == (0, {}, []), checklist
    site.probe.wait_for_empty_queue()
    assert site.probe.run("status").returncode == 3


def test_a_submit_rule_points_to_the_setting_that_satisfies_it(site):
    probe = SiteProbe(site, site.access_points[1])
    code, troubles, checklist = doctor(probe)
    assert (code, list(troubles), checklist["unchecked"]) == (2, ["submit"], ["quota", "workers"]), checklist
    assert "name your project" in troubles["submit"]["summary"]
    assert "[submit]" in troubles["submit"]["fix"]
    assert doctor(probe, probe.config("[submit]\n'+ProjectName' = '\"ops\"'"))[:2] == (0, {})


def test_a_token_that_may_only_read_cannot_submit(site):
    probe = SiteProbe(site, site.workers[0], user="bob")
    site.give_token(probe.host, "bob", site.token("bob", scopes=["READ"]))
    schedd = ("--schedd", site.access_point.name)
    assert doctor(probe, *schedd, "--no-canaries")[0] == 0
    code, troubles, checklist = doctor(probe, *schedd)
    assert code == 2, checklist
    assert "WRITE" in troubles["submit"]["fix"]


def test_an_access_point_that_opens_only_the_shared_port_is_told_what_it_loses(site):
    host = site.access_points[1]
    host.firewall(input=["ct state new tcp dport != 9618 drop"])
    try:
        code, troubles, checklist = doctor(SiteProbe(site, host), "--no-canaries")
    finally:
        host.firewall()
    assert (code, list(troubles)) == (0, ["logs"]), checklist
    assert "IN_LOWPORT" in troubles["logs"]["fix"]


def test_each_collector_is_asked_by_itself(site):
    gone = f"{site.manager.name}:9999"
    code, troubles, checklist = doctor(
        site.probe, "-H", f"{gone},{site.manager.name}", "--no-canaries", "--schedd", "ap"
    )
    assert (code, list(troubles)) == (1, ["collector"]), checklist
    assert gone in troubles["collector"]["summary"]
    code, troubles, checklist = doctor(site.probe, "-H", gone)
    assert (code, checklist["unchecked"]) == (
        2,
        ["schedd", "submit", "quota", "workers", "logs", "quarantine"],
    )


def test_every_local_problem_is_listed_at_once(site):
    probe = SiteProbe(site, user="root", env={"_CONDOR_SEC_TOKEN_DIRECTORY": "/srv/tokens"})
    probe.host.write("/srv/tokens/open-to-all", site.token("probe"), 0o644)
    config = probe.config('[submit]\nrequirements = "Memory >"')
    code, troubles, checklist = doctor(probe, config, "--state-dir", "/proc/state")
    assert (code, list(troubles)) == (3, ["configuration", "account", "state", "token"]), checklist
    assert all(item["fix"] for item in troubles.values())
    assert [item["status"] for item in checklist["items"] if item["topic"] == "configuration"] == ["UNKNOWN"]


@pytest.mark.parametrize(
    ("making", "given"),
    [
        ("true", "/srv/kept"),
        ("mkdir /srv/kept", "/srv/kept"),
        ("mkdir /srv/kept && touch /srv/kept/data", "/var/lib/htcondor-probe-probe"),
        ("install -d -o nobody -m 700 /srv/kept", "/var/lib/htcondor-probe-probe"),
    ],
)
def test_the_fix_for_the_state_directory_works_and_takes_none_that_is_in_use(site, making, given):
    host = site.access_point
    host.shell(f"rm -rf /srv/kept /var/lib/htcondor-probe-probe; {making}")
    _, troubles, _ = doctor(site.probe, "--no-canaries", "--state-dir", "/srv/kept")
    assert troubles["state"]["commands"] == [f"install -d -o probe -m 700 {given}"]
    host.shell(*troubles["state"]["commands"])
    code, _, checklist = doctor(site.probe, "--no-canaries", "--state-dir", given)
    assert code == 0, checklist


def test_a_broken_htcondor_configuration_is_named(site):
    broken = site.access_point.write("/srv/condor_config", "this is no setting\n")
    code, troubles, _ = doctor(SiteProbe(site, env={"CONDOR_CONFIG": broken}))
    assert (code, list(troubles)) == (3, ["bindings"])
    assert broken in troubles["bindings"]["summary"]
