"""Each fault gets its symptom, and only the faulty node is blamed."""

import re

import pytest

from probe.demo.faults import FAULTS, add_transform, stand_in, start_with_fault
from tests.harness import Probe, Result, run_probe

SWEEP = ("--profile", "full", "--each", "node", "--claim-grace", "0", "-t", "300")
HEALTHY, FAULTY = "wn1.pool.test", "wn2.pool.test"


@pytest.mark.parametrize(
    ("fault", "symptom", "blamed", "in_logs"),
    [
        ("starter-dies", "starter-crashed", {FAULTY}, True),
        ("missing-library", "missing-library", {FAULTY}, True),
        ("stream-setup", "stream-setup-failed", set(), True),
        ("stuck-claim", "stuck-claim", {FAULTY}, False),
        ("silent-corruption", "data-corrupted", {FAULTY}, False),
        ("execute-dir", "execute-dir-unusable", {FAULTY}, True),
        ("transfer-plugin", "transfer-plugin-failed", {FAULTY}, True),
        ("claim-denied", "claim-activation-failed", {FAULTY}, True),
        ("frozen-startd", "daemon-unreachable", {FAULTY}, False),
        ("no-negotiator", "daemon-unreachable", set(), False),
        ("frozen-negotiator", "daemon-unreachable", set(), False),
    ],
)
def test_fault_beside_a_healthy_worker(make_pool, fault, symptom, blamed, in_logs):
    pool = make_pool(workers=2)
    start_with_fault(pool, fault)
    probe = Probe(pool)
    result = probe.check(*SWEEP)
    assert (result.symptoms, result.blamed) == ([symptom], blamed), result
    assert result.code == (1 if fault == "stuck-claim" else 2)
    assert result.findings[0]["evidence"] and result.findings[0]["remedy"]
    if blamed:
        assert {c["outcome"] for c in result.canaries if c["node"] == HEALTHY} == {"passed"}, result
    assert set(probe.canaries_queued("JobStatus")) <= {"3"}
    # The shadow of a job that is slow to leave remakes its directory, which the next run sweeps.
    assert list(probe.state.glob("work/*/*/canary.sh")) == []
    if fault == "stream-setup":  # its failed canaries linger on healthy nodes, which is no stuck claim
        assert probe.check("--no-canaries", "--claim-grace", "0").symptoms == []
    if in_logs:
        offline = Result(run_probe("diagnose", "--format=json", *(host.log for host in pool.hosts)))
        assert offline.symptoms[0] == symptom, offline


@pytest.mark.core
def test_only_the_proxy_fails_on_a_23_9_6_worker(make_pool, old_release):
    pool = make_pool()
    pool.add_worker(old_release)
    pool.start()
    saved = pool.folder / "run.json"
    result = Probe(pool).check(*SWEEP, "--save", saved)
    assert (result.code, result.outcomes("failed")) == (2, {("proxy", FAULTY)}), result
    assert len(result.outcomes("passed")) == 21
    assert (result.symptoms, result.blamed) == (["proxy-delegation-failed", "version-skew"], {FAULTY})
    assert "(23.9.6), passes on 25." in result.findings[0]["summary"]
    assert [c["attempts"] for c in result.canaries if c["outcome"] == "failed"] == [2]
    for source in ([saved], [host.log for host in pool.hosts]):
        assert Result(run_probe("diagnose", "--format=json", *source)).symptoms[0] == result.symptoms[0]


def test_a_failure_that_follows_a_version(make_pool, old_release):
    pool = make_pool()
    pool.add_worker(old_release), pool.add_worker(old_release)
    pool.start()
    finding = Probe(pool).check("--canary", "proxy", "--each", "version").findings[0]
    assert (finding["scope"], finding["nodes"]) == ("version", [FAULTY, "wn3.pool.test"])
    assert finding["summary"].startswith("proxy fails on all 23.9.6 workers")


@pytest.mark.parametrize("fault", ["frozen-schedd", "frozen-collector", "stopped-pool"])
@pytest.mark.core
def test_a_dead_daemon_is_critical_within_the_deadline(make_pool, fault):
    pool = make_pool()
    start_with_fault(pool, fault)
    # At -t the watchdog would end the run as UNKNOWN, so a verdict shows that it kept its deadline.
    result = Probe(pool).check("-t", "30")
    assert (result.code, result.symptoms, result.blamed) == (2, ["daemon-unreachable"], set()), result


WRAPPERS = {
    "never runs the job": ("exit 0", "black-hole-node"),
    "fails": ("echo 'module: not found' >&2; exit 3", "exec-failed"),
    "buffers the streams": ('out=$("$@"); printf "%s\\n" "$out"', "stream-not-live"),
    "loses an input": ('rm -f .empty; exec "$@"', "input-transfer-failed"),
    "deletes an output": ('"$@"; rm -f result.dat', "output-transfer-failed"),
    "changes an output": ('"$@"; [ ! -f result.dat ] || echo x >> result.dat', "data-corrupted"),
    "drops the executable bit": ('chmod -f -x helper.sh; exec "$@"', "exec-failed"),
    "kills its starter": ("kill -9 $PPID", "starter-crashed"),
}


@pytest.mark.parametrize("name", WRAPPERS)
def test_a_job_wrapper_that(make_pool, name):
    body, symptom = WRAPPERS[name]
    pool = make_pool(workers=2)
    worker = pool.workers[1]
    worker.settings["USER_JOB_WRAPPER"] = str(worker.add_script("wrapper", body))
    pool.start()
    probe = Probe(pool)
    result = probe.check("--each", "node", "-t", "300")
    assert (result.code, result.symptoms, result.blamed) == (2, [symptom], {FAULTY}), result


def test_a_wrapper_that_only_chatters_is_fine(make_pool):
    pool = make_pool()
    chatter = 'echo welcome; printf "no newline" >&2; exec "$@"'
    pool.workers[0].settings["USER_JOB_WRAPPER"] = str(pool.workers[0].add_script("wrapper", chatter))
    pool.start()
    result = Probe(pool).check("--profile", "full")
    assert result.code == 0, result


@pytest.mark.parametrize(
    ("rule", "symptom"),
    [
        ("SET StreamOut false", "stream-not-live"),
        ('SET TransferInput "/no/such/input"', "input-transfer-failed"),
        ('SET Iwd "/no/such/folder"', "user-log-or-iwd-unusable"),
        ("SET PeriodicHold true", "policy-hold"),
    ],
)
def test_a_fault_on_the_access_point_blames_no_worker(make_pool, rule, symptom):
    pool = make_pool(workers=2)
    add_transform(pool.access_point, "damage", rule)
    pool.start()
    result = Probe(pool).check("--canary", "stream-output", "--each", "node", "-t", "300")
    assert (result.symptoms, result.blamed) == ([symptom], set()), result


def test_a_policy_hold_is_one_finding_at_whatever_stage_it_strikes(make_pool):
    pool = make_pool(workers=2)
    add_transform(pool.access_point, "damage", "SET PeriodicHold true")
    pool.start()
    result = Probe(pool).check("--canary=large-file", "--canary=spool", "--canary=inputs", "--each", "node")
    assert (result.symptoms, result.blamed) == (["policy-hold"], set()), result


def test_a_failure_that_follows_the_access_point(make_pool):
    pool = make_pool()
    add_transform(pool.add_access_point("ap2"), "damage", 'SET TransferOutput "absent"')
    pool.start()
    result = Probe(pool).check("--canary", "control", "--schedd", "ap", "--schedd", "ap2")
    assert (result.symptoms, result.blamed) == (["output-transfer-failed"], set()), result
    assert result.findings[0]["scope"] == "access-point"
    assert [name.partition("@")[2] for name in result.findings[0]["schedds"]] == ["ap2.pool.test"]


def test_a_blip_reads_as_a_blip(make_pool):
    pool = make_pool()
    worker = pool.workers[0]
    real = worker.release.program("condor_starter")
    once = f'mkdir {worker.folder}/tripped 2>/dev/null && exit 1\nexec {real} "$@"'
    worker.settings["STARTER"] = stand_in(worker, "condor_starter", once)
    pool.start()
    result = Probe(pool).check("--canary", "control")
    assert (result.code, result.symptoms) == (1, ["starter-crashed"]), result
    assert "passed on a retry" in result.findings[0]["summary"]
    assert [(c["outcome"], c["attempts"]) for c in result.canaries] == [("passed", 2)]


def test_without_the_workers_log_it_gives_the_command_that_fetches_it(make_pool):
    pool = make_pool()
    FAULTS["missing-library"].before_start(pool, pool.workers[0])
    pool.workers[0].settings["STARTD_LOG"] = "/dev/null"
    pool.start()
    result = Probe(pool).check("--profile", "quick")
    assert result.symptoms == ["missing-library"], result  # by exit status 127 in the startd's history
    assert any(re.match("condor_fetchlog .*wn1.pool.test STARTD", c) for c in result.findings[0]["commands"])
    assert result.canaries[0]["unread"][0]["what"] == "the logs of wn1.pool.test"


def test_a_hung_job_warns_and_is_removed_on_time(make_pool):
    pool = make_pool()
    pool.workers[0].settings["USER_JOB_WRAPPER"] = str(
        pool.workers[0].add_script("wrapper", "exec sleep 900")
    )
    pool.workers[0].settings["UPDATE_INTERVAL"] = "300"  # the default, by which the hang does not count yet
    pool.start()
    probe = Probe(pool)
    result = probe.check("--canary", "control", "-t", "70")
    assert (result.code, result.blamed, result.canaries[0]["outcome"]) == (1, {HEALTHY}, "pending"), result
    probe.wait_for_empty_queue()


def test_a_sites_canary_fails_with_the_sites_symptom(probe):
    config = probe.config("""
        [[canary]]
        name = "software"
        script = "echo 'repository sw is unavailable'; false"
        [[symptom]]
        id = "software-missing"
        remedy = "Mount it."
        signatures = [{ pattern = 'repository .* is unavailable' }]
    """)
    result = probe.check(config, "--canary", "software")
    assert (result.code, result.symptoms) == (1, ["software-missing"]), result  # its own severity
    assert result.findings[0]["remedy"] == "Mount it."


def test_a_claims_secret_in_the_workers_log_is_never_shown(make_pool):
    pool = make_pool()
    worker = pool.workers[0]
    worker.settings["USER_JOB_WRAPPER"] = str(worker.add_script("wrapper", "kill -9 $PPID"))
    pool.start()
    saved = pool.folder / "run.json"
    shown = Probe(pool).run("check", "--canary=control", "--format=text", "-v", "--save", saved).stdout
    shown += saved.read_text() + run_probe("diagnose", "--format=json", worker.log).stdout
    secrets = re.findall(r"ClaimId \(.*\](\w{32,})\)", (worker.log / "StartLog").read_text())
    assert secrets and not any(secret in shown for secret in secrets)
