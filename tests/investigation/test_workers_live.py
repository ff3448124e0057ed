"""On separate hosts, with an ordinary account, a finding names the cause and the node."""

import subprocess
import sys

import pytest

from tests.harness import Result
from tests.site.host import EXECUTE
from tests.site.site import Site

pytestmark = pytest.mark.live
CONTROL = ("--canary", "control", "-t", "190")
LOADER = 'echo "$real: error while loading shared libraries: libabsent.so.1: cannot open it" >&2; exit 127'


def first_about(result, host):
    finding = next((each for each in result.findings if host.name in each["nodes"]), None)
    assert finding and finding["nodes"] == [host.name], result
    return finding


@pytest.fixture(scope="module")
def site():
    with Site(workers=0) as site:
        plain = ("healthy", "full", "library", "walled", "cable", "readonly")
        site.named = named = {name: site.add_worker(name=name) for name in plain}
        named["slotuser"] = site.add_worker(name="slotuser", NOBODY_SLOT_USER="absent")
        named["readonly"].small_disk(EXECUTE, 256)
        named["ccb"] = site.add_worker(name="ccb", ccb=True)
        named["full"].small_disk(EXECUTE, 256)
        named["library"].settings["STARTER"] = named["library"].stand_in("condor_starter", LOADER)
        named["cable"].settings["USER_JOB_WRAPPER"] = named["cable"].add_script("wrapper", "exec sleep 900")
        site.start()
        named["full"].fill(EXECUTE)
        named["walled"].firewall(output=[f"ip daddr {site.access_point.address} ct state new drop"])
        site.access_point.firewall(input=[f"ip saddr {named['ccb'].address} ct state new drop"])
        named["readonly"].run("mount", "-o", "remount,ro", EXECUTE)
        yield site


@pytest.fixture(scope="module")
def sweep(site):
    running = site.probe.start(*CONTROL, "--each", "node")
    cable = site.named["cable"]
    site.wait_until(lambda: "sleep" in cable.processes().values(), "the canary to run")
    cable.unplug()
    return Result.of(running)


@pytest.mark.parametrize(
    ("worker", "symptom", "words"),
    [
        # It "is" or is only "likely" full, by whether the inspection job got through.
        ("full", "execute-dir-unusable", " full"),
        ("library", "missing-library", "status 127"),
        ("walled", "network-blocked", "walled.site.test from opening connections to the access point ap."),
        # It "is" or only "seems" blocked, by whether the worker's next ad came in time.
        ("ccb", "network-blocked", "reverse connection (CCB) from ccb.site.test to ap.site.test"),
        ("cable", "daemon-unreachable", "cable.site.test is down or off the network"),
        ("readonly", "execute-dir-unusable", f"cannot make a directory for the job in {EXECUTE}"),
        ("slotuser", "job-user-unusable", "NOBODY_SLOT_USER = absent"),
    ],
)
def test_the_first_finding_about_a_node_names_its_cause(site, sweep, worker, symptom, words):
    finding = first_about(sweep, site.named[worker])
    assert (finding["symptom"], finding["severity"]) == (symptom, "CRITICAL"), finding["summary"]
    assert words in finding["summary"]
    about_the_canary = [each for each in finding["commands"] if finding["jobs"][0] in each.split()]
    assert finding["commands"] and not any(each.startswith("condor_q ") for each in about_the_canary)


def test_the_healthy_node_is_not_blamed_and_no_job_is_left(site, sweep):
    healthy = site.named["healthy"].name
    assert sweep.outcomes("passed") == {("control", healthy)} and healthy not in sweep.blamed, sweep
    assert all(finding["canaries"] for finding in sweep.findings[:7]), sweep
    assert set(site.probe.canaries_queued("JobStatus")) <= {"3"}
    reasons = {each["reason"] for canary in sweep.canaries for each in canary["unread"]}
    assert reasons == {"they are on the worker"}  # no log was asked for


def test_an_inspection_job_finds_which_disk_is_full(site, sweep):
    worker, probe = site.named["full"], site.probe.use_state("inspection")

    def summary():
        return first_about(probe.check(*CONTROL, "--node", worker.name), worker)["summary"]

    assert any(f"{EXECUTE} is full" in summary() for _ in range(3))


def test_with_administrator_rights_the_workers_log_has_the_error(site):
    worker, access_point = site.named["readonly"], site.access_point
    arguments = (*CONTROL, "--node", worker.name)
    probe, settings = site.probe.use_state("rights"), "[investigation]\nfetch_logs = true\n"
    refused = probe.check(probe.config(settings), *arguments)
    assert "read-only or full" in first_about(refused, worker)["summary"]
    assert "ADMINISTRATOR" in refused.canaries[0]["unread"][0]["reason"]

    token = site.token("condor", scopes=["READ", "ADMINISTRATOR"])
    access_point.write("/etc/htcondor-probe/admin-tokens/pool", token, 0o600, "probe")
    settings += 'admin_token_dir = "/etc/htcondor-probe/admin-tokens"'
    result = probe.check(probe.config(settings), *arguments)
    finding = first_about(result, worker)
    assert "Read-only file system" in finding["summary"] and result.canaries[0]["unread"] == [], result
    assert any(item["source"].endswith(f" on {worker.name}") for item in finding["evidence"])


def test_this_host_sees_that_its_large_packets_are_lost(site):
    worker, access_point = site.named["library"], site.access_point
    ask = f"from probe.collect.reaching import is_losing_data as f; print(f('<{worker.address}:9618>'))"
    send = f"exec 3<>/dev/tcp/{worker.address}/9618; head -c 4000 /dev/zero >&3; cat"

    def losing():
        return access_point.run(sys.executable, "-c", ask, user="probe").strip() == "True"

    assert not losing()
    worker.firewall(input=[f"ip saddr {access_point.address} meta length > 1200 drop"])
    with access_point.popen("bash", "-c", send, stdin=subprocess.PIPE):
        site.wait_until(losing, "the kernel to send again")
    worker.firewall()
