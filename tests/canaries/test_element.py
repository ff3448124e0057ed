"""Canaries through a real job router, on loopback."""

import signal
from contextlib import suppress

import pytest

from probe.bindings.client import Bindings
from probe.bindings.daemons import Collector, Queue
from probe.deadline import Deadline
from probe.demo.ce_host import Element
from probe.demo.pool import PrivatePool
from probe.errors import ProbeError
from probe.pool.ce_router import look_at_router
from tests.harness import Probe, Result, run_probe

pytestmark = pytest.mark.live

ROUTES_READ = "Routes will be matched"
FEW = ["--canary=control", "--canary=inputs"]


class Outsider(Probe):
    """The probe with no HTCondor configuration, only the element's address and a token."""

    def __init__(self, element, state):
        super().__init__(element.pool)
        self.element = element
        self.state = element.pool.folder / state
        self.options = ["-H", element.address, "--schedd", element.host.name]
        self.options += ["--state-dir", str(self.state), "--run-as", element.pool.account.name]

    def run(self, command, *arguments):
        return run_probe(command, *self.options, *arguments, env=self.element.environment)

    def wait_for_empty_queue(self):
        self.pool.wait_until(lambda: not (self.element.queue() or self.canaries_queued()), "empty queues")


@pytest.fixture(scope="module")
def element(new_release):
    with PrivatePool(new_release) as pool:
        pool.add_worker()
        element = Element(pool)
        pool.start()
        yield element


@pytest.fixture
def outsider(element, request):
    outsider = Outsider(element, f"state-{request.node.name}")
    yield outsider
    element.issue()
    outsider.wait_for_empty_queue()


@pytest.fixture
def reroute(element):
    """Change the route for one test."""

    def change(*route):
        log = element.host.log / "JobRouterLog"
        before = log.read_text().count(ROUTES_READ)
        element.set_route(*route)
        element.host.write_config()

        def has_read_it():
            element.host.signal("job_router", signal.SIGHUP)  # again, should a starting router miss it
            with suppress(ProbeError):
                element.pool.wait_until(lambda: log.read_text().count(ROUTES_READ) > before, "it", 20)
                return True

        element.pool.wait_until(has_read_it, "the route", 180)

    yield change
    change()


def test_validate_proves_an_element_and_finds_that_an_old_worker_fails_only_proxy(
    outsider, element, old_release
):
    new = element.pool.workers[0]
    saved = element.pool.folder / "good.json"
    good = outsider.json("validate", "--save", saved, "-t", 180)
    passed = [canary for canary in good.canaries if canary["outcome"] == "passed"]
    assert (good.status, good.report["findings"]) == ("OK", []), good
    assert {"control", "inputs", "outputs", "large-file", "proxy", "url"} <= {c["name"] for c in passed}
    assert {(c["node"], c["version"]) for c in passed} == {(new.name, new.release.version)}
    assert all({"routing", "match", "run"} <= set(canary["phases"]) for canary in passed)

    old = element.pool.add_worker(old_release)
    element.pool.start()
    bad = outsider.json("validate", "--baseline", saved, "--node", old.name, "-t", 180)
    element.pool.remove_worker(old)
    assert (bad.code, bad.symptoms) == (2, ["proxy-delegation-failed"]), bad
    assert bad.outcomes("failed") == {("proxy", old.name)}
    assert bad.outcomes("passed") == {(c["name"], old.name) for c in passed if c["name"] != "proxy"}
    assert (bad.findings[0]["nodes"], bad.findings[0]["versions"]) == ([old.name], ["23.9.6"])
    assert [change["canary"] for change in bad.report["comparison"]["regressions"]] == ["proxy"]


@pytest.mark.parametrize(
    ("flaw", "words"),
    [
        ({"lifetime": -3600}, "expired"),
        ({"audience": "other.pool.test:9619"}, "other.pool.test:9619"),
        ({"scope": "compute.read"}, "compute.read"),
    ],
    ids=["expired", "audience", "scope"],
)
def test_a_bad_token_is_named(outsider, element, flaw, words):
    element.issue(**flaw)
    result = outsider.check(*FEW)
    assert (result.status, result.symptoms) == ("CRITICAL", ["authentication-failed"]), result
    assert words in result.report["summary"]
    assert element.token_file.read_text() not in str(result.report)


def test_a_job_with_no_route_and_a_routed_job_that_is_held(outsider, reroute):
    reroute(
        'HTCondorProbeCanary != "inputs"',
        'EVALSET TransferInput HTCondorProbeCanary == "outputs" ? "absent.dat" : ""',
    )
    result = outsider.check(*FEW, "--canary=outputs")
    by_canary = {tuple(finding["canaries"]): finding for finding in result.findings}
    assert set(by_canary) == {("inputs",), ("outputs",)}, result
    assert by_canary["inputs",]["symptom"] == "job-not-routed"
    assert "no route matches" in by_canary["inputs",]["summary"]
    assert by_canary["outputs",]["symptom"] == "input-transfer-failed"
    assert "is held" in by_canary["outputs",]["summary"]
    assert {name for name, _ in result.outcomes("passed")} == {"control"}


def test_a_canary_that_the_element_removes_after_every_start_fails_beside_one_that_passes(outsider, reroute):
    # As on default timers, the element sees the job idle before the batch system can start it again.
    reroute("true", "SET Requirements (MY.NumJobStarts ?: 0) == 0")
    config = outsider.config('[[canary]]\nname = "doomed"\nscript = "sleep 1; kill -KILL $PPID $$"')
    result = outsider.check(config, "--canary=control", "--canary=doomed", "-t", 170)
    assert (result.code, result.symptoms) == (2, ["shadow-exception-loop"]), result
    assert result.findings[0]["canaries"] == ["doomed"] and "in a row" in result.findings[0]["summary"]


def test_a_router_that_refuses_the_probe_is_up(make_pool, monkeypatch):
    element = Element(make_pool(workers=0))
    element.host.settings["JOB_ROUTER.SEC_DEFAULT_AUTHENTICATION_METHODS"] = "FS"
    element.pool.start()
    for name, value in element.environment.items():
        monkeypatch.setenv(name, value)
    with Bindings(element.pool.account) as bindings:
        collector, deadline = Collector(bindings, element.address), Deadline.after(60)
        router = look_at_router(Queue(collector, collector.daemons("Schedd", deadline)[0]), deadline)
    assert router.ad and (router.settings, router.error, router.silent) == ({}, "", False)


def test_a_busy_batch_pool_is_no_failure_and_the_next_run_collects(outsider, element, reroute):
    pool, worker = element.pool, element.pool.workers[0]
    reroute("true", "MaxIdleJobs = 1")  # so one canary waits in each queue
    filler = pool.submit(request_cpus=worker.settings["NUM_CPUS"])
    pool.wait_until(lambda: pool.queue(constraint="JobStatus == 2"), "a full pool")
    options = [*FEW, "--carry-over=900"]

    def reasons():
        result = outsider.check(*options, "-t", 20)
        assert result.code in (1, 3) and set(result.symptoms) <= {"pool-busy"}, result
        return " ".join(canary["reason"] for canary in result.canaries)

    pool.wait_until(lambda: "waits for a slot" in (said := reasons()) and "MaxIdleJobs" in said, "both", 200)
    pool.run("condor_rm", str(filler))
    pool.wait_until(lambda: element.queue("Managed") == ["ScheddDone"] * 2, "the canaries to finish")
    collected = outsider.check(*options)
    assert collected.status == "OK" and worker.name in collected.report["summary"], collected
    assert collected.report["load"]["jobs"] == 0


@pytest.mark.parametrize(
    ("fault", "symptom", "words", "nodes"),
    [
        ("router-down", "daemon-unreachable", "job router is down", []),
        ("batch-schedd-down", "job-not-routed", "batch schedd batch@ap.pool.test is down", []),
        ("routed-job-restarts", "starter-crashed", "keeps restarting", ["wn1.pool.test"]),
    ],
)
def test_the_demo_s_faults(fault, symptom, words, nodes):
    result = Result(run_probe("demo", "--release=new", "--fault", fault, *FEW, "-t", 180, "--format=json"))
    assert (result.status, result.symptoms) == ("CRITICAL", [symptom]), result
    assert words in result.report["summary"]
    assert result.findings[0]["nodes"] == nodes
    assert bool(result.findings[0]["versions"]) == bool(nodes)


def test_an_access_point_with_a_job_router_is_no_element(make_pool):
    pool = make_pool()
    pool.access_point.settings.update(
        DAEMON_LIST="MASTER SCHEDD JOB_ROUTER",
        JOB_ROUTER_ROUTE_NAMES="overflow",
        JOB_ROUTER_ROUTE_overflow="UNIVERSE VANILLA\nREQUIREMENTS WantOverflow is true",
    )
    pool.start()
    result = Probe(pool).check("--canary=control")
    assert result.status == "OK", result
    assert not result.report["pool"]["schedds"][0]["remote"]
    assert "routing" not in result.canaries[0]["phases"]
