"""A healthy pool is OK, with proof, and is left as it was found."""

import json
import shutil

import pytest

from probe.demo.faults import stand_in
from probe.system.x509 import throwaway_proxy
from tests.harness import Probe, Result, run_probe

FULL = [
    *("control", "shared-fs", "inputs", "outputs", "large-file", "stream-output"),
    *("stream-input", "stream-append", "spool", "proxy", "url"),
]


@pytest.fixture
def probe(shared_pool):
    """For tests that leave the pool's configuration alone. Each starts with no state and no jobs."""
    probe = Probe(shared_pool)
    yield probe
    shared_pool.run("condor_rm", "-all", check=False)
    shared_pool.wait_until(lambda: not shared_pool.queue(), "the queue to empty")
    shutil.rmtree(probe.state, ignore_errors=True)


def history(probe, result, *options):
    """Of this run's jobs, once they have all left the queue."""
    probe.wait_for_empty_queue()
    first = min(int(canary["job"].split(".")[0]) for canary in result.canaries if canary["job"])
    return probe.pool.run("condor_history", "-constraint", f"ClusterId >= {first}", *options)


def stays_the_first_time(probe, name):
    """A config whose canary runs until it is stopped, and ends at once when it starts again."""
    begun = probe.pool.workers[0].log / name
    script = f"[ -e {begun} ] || {{ touch {begun}; sleep 3600; }}"
    return probe.config(f'[[canary]]\nname = "slow"\nscript = "{script}"'), begun


@pytest.mark.core
def test_full_profile_passes_and_leaves_nothing(probe):
    result = probe.check("--profile", "full")
    assert (result.code, result.status, result.report["findings"]) == (0, "OK", []), result
    assert [(c["name"], c["outcome"], c["node"]) for c in result.canaries] == [
        (name, "passed", "wn1.pool.test") for name in FULL
    ]
    phases = {c["name"]: c["phases"] for c in result.canaries}
    assert set(phases["control"]) == set(phases["spool"]) == {"match", "transfer_in", "run", "transfer_out"}
    assert result.report["load"]["jobs"] == len(FULL)
    assert probe.pool.queue() == []
    assert probe.work_files() == []


def test_stock_timers_are_slow_but_no_fault(make_pool):
    pool = make_pool(fast_timers=False)
    pool.start()
    result = Probe(pool).check("--profile", "full")
    assert (result.code, len(result.outcomes("passed"))) == (0, len(FULL)), result
    assert pool.queue() == []


def test_a_wait_for_the_negotiator_is_unknown_and_blames_nothing(make_pool):
    pool = make_pool(fast_timers=False)
    pool.manager.settings["NEGOTIATOR_CYCLE_DELAY"] = "3600"
    pool.start()
    result = Probe(pool).check("--canary", "control", "-t", "14")
    assert (result.code, result.symptoms, result.canaries[0]["outcome"]) == (3, [], "pending"), result


def test_logs_of_a_healthy_pool_of_either_version_give_no_finding(make_pool, old_release, new_release):
    for release in (old_release, new_release):
        pool = make_pool(release=release)
        pool.start()
        without_proxy = [f"--canary={name}" for name in FULL if name != "proxy"]
        result = Probe(pool).check(*without_proxy)
        assert (result.code, len(result.outcomes("passed"))) == (0, len(FULL) - 1), result
        offline = Result(run_probe("diagnose", "--format=json", *(host.log for host in pool.hosts)))
        assert (offline.code, offline.symptoms) == (0, []), offline


def test_standard_adds_what_the_config_or_the_queue_shows(probe):
    basic = {"control", "inputs", "outputs", "large-file", "stream-output"}
    assert {c["name"] for c in probe.check().canaries} == basic
    probe.pool.submit(hold="true", input="/etc/os-release", stream_input="true")
    result = probe.check(probe.config('[canaries]\nfeatures = ["spooling"]'))
    assert {name for name, _ in result.outcomes("passed")} == basic | {"stream-input", "spool"}, result


@pytest.mark.core
def test_remote_schedd_is_spooled_to_and_the_rest_is_skipped_with_reasons(make_pool):
    pool = make_pool()
    pool.add_access_point("ap2")
    pool.start()
    result = Probe(pool).check("--profile", "full", "-H", pool.address, "--schedd", "ap2")
    skipped = {c["name"]: c["reason"] for c in result.canaries if c["outcome"] == "skipped"}
    assert set(skipped) == {"shared-fs", "stream-output", "stream-input", "stream-append"}, result
    assert all(skipped.values())
    assert (result.code, len(result.outcomes("passed"))) == (0, 7), result
    assert result.report["pool"]["schedds"][0]["remote"] is True
    assert pool.run("condor_q", "-global", "-allusers", "-af", "ClusterId") in ("", "All queues are empty\n")


def test_static_slots_and_a_node_that_shares_no_files(make_pool):
    pool = make_pool(workers=0)
    static = {"NUM_SLOTS_TYPE_1": "4", "SLOT_TYPE_1": "cpus=2", "SLOT_TYPE_1_PARTITIONABLE": "false"}
    pool.add_worker(**static, FILESYSTEM_DOMAIN="elsewhere.test")
    pool.start()
    result = Probe(pool).check("--profile", "full", "--each", "node")
    assert (result.code, result.outcomes("skipped")) == (0, {("shared-fs", "wn1.pool.test")}), result
    assert "FILESYSTEM_DOMAIN" in result.canaries[1]["reason"]
    assert ("url", "wn1.pool.test") in result.outcomes("passed")


@pytest.mark.core
def test_site_settings_reach_the_job_as_data(probe):
    folder = probe.pool.folder
    (folder / "site.proxy").write_bytes(throwaway_proxy(3600))
    (folder / "site data.txt").write_text("x")
    config = probe.config(f"""
        [submit]
        accounting_group = "ops"
        requirements = '''
            TARGET.Cpus >= 1
            && TARGET.Memory >= 1'''
        "+Note" = '"$(Cluster) $ENV(HOME) costs $5"'
        [canaries]
        large_file_mb = 20
        proxy = "{folder}/site.proxy"
        url = "file://{folder}/site.proxy"
        shared_dir = "{folder}/shared $(x)"
        [[canary]]
        name = "has-tmp"
        script = "test -d /tmp"
        outputs = [{{ path = "a.dat", remap = "moved/b.dat" }}]
    """)
    result = probe.check(config)
    passed = {name for name, _ in result.outcomes("passed")}
    assert result.code == 0, result
    assert {"has-tmp", "proxy", "url", "shared-fs"} <= passed
    ads = json.loads(history(probe, result, "-json", "-attributes", "Note,AcctGroup"))
    assert {(ad["Note"], ad["AcctGroup"]) for ad in ads} == {("$(Cluster) $ENV(HOME) costs $5", "ops")}
    assert list(folder.glob("shared*/*/*")) == []


@pytest.mark.parametrize(
    ("limits", "code"), [(["-w", "0.001"], 1), (["-w", "0.001", "-c", "@0:900"], 2), (["-c", "900"], 0)]
)
def test_turnaround_ranges(probe, limits, code):
    result = probe.check("--canary", "control", *limits)
    assert (result.code, result.symptoms) == (code, ["slow-turnaround"] if code else []), result


def test_an_ordinary_preemption_is_no_failure(probe):
    config, begun = stays_the_first_time(probe, "preempted-canary-began")
    running = probe.start(config, "--canary", "slow")
    probe.pool.wait_until(begun.exists, "a start")
    probe.pool.run("condor_vacate", "-name", "wn1.pool.test")
    result = Result.of(running)
    assert (result.code, result.report["findings"]) == (0, []), result
    assert history(probe, result, "-af", "NumShadowStarts").split() == ["2"]


@pytest.mark.parametrize(
    ("command", "worker_log_readable"),
    [
        (["condor_vacate", "-name"], True),
        (["condor_vacate", "-fast", "-name"], True),
        (["condor_drain"], False),
    ],
)
def test_a_preemption_during_input_transfer_is_no_failure(make_pool, command, worker_log_readable):
    pool = make_pool()
    worker = pool.workers[0]
    begun, plugin = worker.log / "begun", worker.release.program("curl_plugin")
    slow_once = f'[ -e {begun} ] || {{ touch {begun}; sleep 3600; }}\nexec {plugin} "$@"'
    worker.settings["FILETRANSFER_PLUGINS"] = stand_in(worker, "curl_plugin", slow_once)
    if not worker_log_readable:
        worker.settings["STARTD_LOG"] = "/dev/null"
    pool.start()
    running = Probe(pool).start("--canary", "url")
    pool.wait_until(begun.exists, "the transfer")
    pool.run(*command, worker.name)
    if "condor_drain" in command:
        pool.wait_until(lambda: pool.queue(constraint="ClusterId == 2"), "the next try")
        pool.run("condor_drain", "-cancel", worker.name)
    result = Result.of(running)
    assert (result.code, result.report["findings"], result.report["load"]["jobs"]) == (0, [], 2), result


def test_an_admins_hold_on_a_running_canary_is_no_failure(probe):
    pool = probe.pool
    worker = pool.workers[0]
    config, begun = stays_the_first_time(probe, "held-canary-began")
    running = probe.start(config, "--canary", "slow")
    pool.wait_until(begun.exists, "a start")
    pool.run("condor_hold", "-all")
    pool.wait_until(lambda: not list(worker.folder.glob("execute/dir_*")), "the eviction")
    pool.run("condor_release", "-all")
    result = Result.of(running)
    assert (result.code, result.report["findings"], result.report["load"]["jobs"]) == (0, [], 1), result
