"""A real credd, with a stand-in for the credmons, which would need a KDC and a token issuer."""

import base64
import json

import pytest

from tests.site.probe import SiteProbe
from tests.site.site import Site

pytestmark = pytest.mark.live

KERBEROS, TOKENS = "/var/lib/condor/krb_credentials", "/var/lib/condor/oauth_credentials"
CREDMON = f"""
trap '' HUP
umask 077
for directory in {KERBEROS} {TOKENS}; do echo $$ > $directory/pid; : > $directory/CREDMON_COMPLETE; done
while sleep 0.2; do
    for stored in {KERBEROS}/*.cred; do
        [ ! -e "$stored" ] || [ -e "${{stored%.cred}}.cc" ] || cp "$stored" "${{stored%.cred}}.cc"
    done
    for stored in {TOKENS}/*/*.top; do
        [ ! -e "$stored" ] || [ -e "${{stored%.top}}.use" ] || cp /etc/condor/token "${{stored%.top}}.use"
    done
done
"""


def token(expiry):
    parts = (json.dumps(part).encode() for part in ({"alg": "none"}, {"sub": "probe", "exp": expiry}))
    text = ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)
    return json.dumps({"access_token": f"{text}.c2ln"})


def add_credmon(host, daemons):
    host.shell(f"install -d -m 700 {KERBEROS}; install -d -m 2770 -g condor {TOKENS}")
    host.write("/etc/condor/token", token(2**32))
    host.settings.update(
        DAEMON_LIST=f"MASTER {daemons} CREDMON_KRB",
        CREDMON_KRB=host.add_script("credmon.sh", CREDMON),
        SEC_CREDENTIAL_DIRECTORY_KRB=KERBEROS,
    )


@pytest.fixture(scope="module")
def site():
    with Site(workers=3, shared_uid_domain=True) as site:
        for host in (site.access_point, site.add_access_point("ap2")):
            add_credmon(host, "SCHEDD CREDD")
            host.settings.update(
                SEC_CREDENTIAL_PRODUCER=host.add_script("producer.sh", "echo a-secret-ticket"),
                SEC_CREDENTIAL_DIRECTORY_OAUTH=TOKENS,
                TRUST_CREDENTIAL_DIRECTORY="true",
                LOCAL_CREDMON_PROVIDER_NAME="scitokens",
            )
        site.add_access_point("ap3")
        for worker in site.workers:
            add_credmon(worker, "STARTD")
        for worker, lost in zip(site.workers[1:], ("${KRB5CCNAME#FILE:}", "$_CONDOR_CREDS/scitokens.use")):
            worker.settings["USER_JOB_WRAPPER"] = worker.add_script(
                "wrapper.sh", f'rm -f "{lost}"\nexec "$@"'
            )
        yield site.start()


@pytest.fixture
def probe(site, request):
    return site.probe.use_state(request.node.name)


def test_every_canary_gets_credentials_and_this_one_proves_it(site, probe):
    result = probe.check("--node", site.workers[0].name, probe.config('[canaries]\nfeatures = ["dag"]'))
    assert (result.code, result.report["findings"]) == (0, []), result
    assert {"control", "dag", "credential"} <= {name for name, _ in result.outcomes("passed")}
    sent = site.run("condor_history", "-match", len(result.canaries) + 2, "-af", "SendCredential")
    assert set(sent.split()) == {"true"}
    assert "a-secret-ticket" not in json.dumps(result.report)


@pytest.mark.core
def test_a_remote_schedds_own_credd_gets_them(site, probe):
    remote = site.access_points[1]
    site.give_token(site.access_point, probe.user, site.token(probe.user))
    credd = ("-any", "-constraint", f'MyType == "CredD" && Machine == "{remote.name}"', "-af", "Name")
    site.wait_until(lambda: site.status(*credd), "the collector to list the credd")
    result = probe.check("--schedd", remote.name, "--canary=credential", "--node", site.workers[0].name)
    assert (result.code, len(result.outcomes("passed"))) == (0, 1), result
    assert remote.read(f"{KERBEROS}/{probe.user}.cred") == "a-secret-ticket\n"


def test_a_remote_schedd_with_no_credd_is_no_fault(site, probe):
    site.give_token(site.access_point, probe.user, site.token(probe.user))
    result = probe.check("--schedd", site.access_points[2].name, "--canary=control", "--canary=credential")
    assert result.code == 0, result
    assert [c["reason"] for c in result.canaries] == [
        "",
        "the schedd is remote, and no credd is known for it",
    ]


def test_a_credential_that_does_not_arrive_names_the_node(site, probe):
    result = probe.check("--canary=control", "--canary=credential", "--each", "node")
    assert (result.code, result.symptoms) == (2, ["credential-unavailable"]), result
    assert result.blamed == {worker.name for worker in site.workers[1:]}, result
    assert [c["reason"] for c in result.canaries if c["name"] == "credential"] == [
        "",
        "no Kerberos ticket reached the job",
        "the scitokens token did not reach the job",
    ]


def test_a_token_that_the_credmon_no_longer_renews(site, probe):
    site.run("condor_rm", site.submit(user=probe.user, hold="true"))  # so that a token is stored
    stored = site.access_point.path(f"{TOKENS}/{probe.user}/scitokens.use")
    stored.write_text(token(10**9))
    try:
        result = probe.check("--canary=credential", "--node", site.workers[0].name)
    finally:
        stored.write_text(token(2**32))
    assert (result.code, result.symptoms, result.blamed) == (2, ["credential-unavailable"], set()), result
    assert "expired" in result.findings[0]["summary"]


def test_an_account_with_no_ticket_is_the_probe_s_own_trouble(site):
    producer = site.access_point.add_script("no-ticket.sh", "echo 'No credentials cache found' >&2; exit 1")
    probe = SiteProbe(site, env={"_CONDOR_SEC_CREDENTIAL_PRODUCER": producer}).use_state("no-ticket")
    result = probe.check("--profile", "quick")
    assert (result.status, result.symptoms) == ("UNKNOWN", []), result
    assert "keytab" in result.report["summary"]


def test_a_credd_that_is_down_stops_every_canary_as_it_would_every_user(site, probe):
    access_point = site.access_points[1]
    access_point.run("condor_off", "-daemon", "credd")
    try:
        site.wait_until(lambda: not access_point.pids("credd"), "the credd to exit")
        result = SiteProbe(site, host=access_point).check("--profile", "quick")
    finally:
        access_point.shutdown(fast=True)
        access_point.boot()
    assert (result.code, result.symptoms, result.blamed) == (2, ["credential-unavailable"], set()), result
    assert result.report["load"]["jobs"] == 0
