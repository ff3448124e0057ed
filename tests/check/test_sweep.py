"""Where canaries go, and why some do not start."""

import pytest

from probe.demo.faults import start_with_fault
from tests.harness import Probe

CONTROL = ("--canary", "control")


@pytest.mark.core
def test_a_full_pool_is_busy_and_its_jobs_are_untouched(make_pool):
    pool = make_pool(workers=0)
    pool.add_worker(NUM_CPUS="2")
    start_with_fault(pool, "full-pool")
    before = pool.queue("GlobalJobId", "JobStatus", "NumShadowStarts", "RemoteHost")
    result = Probe(pool).check("--profile", "full", "--each", "node", "--claim-grace", "0", "-t", "20")
    assert (result.code, result.symptoms, result.blamed) == (1, ["pool-busy"], set()), result
    assert len(result.report["findings"]) == 1
    assert {c["outcome"] for c in result.canaries} == {"pending"}
    assert pool.queue("GlobalJobId", "JobStatus", "NumShadowStarts", "RemoteHost") == before


def test_a_concurrency_limit_is_busy_too(make_pool):
    pool = make_pool()
    pool.manager.settings["LICENCE_LIMIT"] = "0"
    pool.start()
    probe = Probe(pool)
    result = probe.check(probe.config('[submit]\nconcurrency_limits = "licence"'), *CONTROL, "-t", "20")
    assert (result.code, result.symptoms) == (1, ["pool-busy"]), result
    assert "limit" in result.findings[0]["summary"]


@pytest.mark.core
def test_no_match_names_the_clause(probe):
    config = probe.config('[submit]\nrequirements = "TARGET.Cpus > 0 && TARGET.HasTeleporter"')
    result = probe.check(config, *CONTROL)
    assert (result.code, result.symptoms, result.blamed) == (2, ["no-match"], set()), result
    assert result.findings[0]["summary"].endswith("the clause TARGET.HasTeleporter")


def test_a_node_that_refuses_canaries_is_skipped_with_its_clause(make_pool):
    pool = make_pool()
    pool.add_worker(START='Cpus >= 0 && TARGET.Owner == "physicist"')
    pool.start()
    result = Probe(pool).check(*CONTROL, "--each", "node")
    assert (result.code, result.outcomes("skipped")) == (0, {("control", "wn2.pool.test")}), result
    assert 'TARGET.Owner == "physicist"' in result.canaries[1]["reason"]
    alone = Probe(pool).check(*CONTROL, "--node", "wn2")
    assert (alone.code, alone.symptoms, alone.blamed) == (1, ["no-match"], set()), alone


@pytest.mark.core
def test_a_rejected_submission_quotes_the_reason(make_pool):
    pool = make_pool()
    pool.access_point.settings.update(
        SUBMIT_REQUIREMENT_NAMES="Project",
        SUBMIT_REQUIREMENT_Project="Project isnt undefined",
        SUBMIT_REQUIREMENT_Project_REASON='"Jobs here need a project"',
    )
    pool.start()
    probe = Probe(pool)
    result = probe.check("--each", "node")
    assert (result.code, result.symptoms, result.blamed) == (2, ["submit-refused"], set()), result
    assert "Jobs here need a project" in result.findings[0]["summary"]
    assert probe.check(probe.config("[submit]\n'+Project' = '\"ops\"'"), *CONTROL).code == 0


def test_a_user_who_may_not_submit(make_pool):
    pool = make_pool()
    pool.access_point.settings["SCHEDD.DENY_WRITE"] = f"{pool.account.name}@*"
    pool.start()
    result = Probe(pool).check(*CONTROL)
    assert (result.code, result.symptoms) == (2, ["authentication-failed"]), result


def test_a_refused_claim_is_seen_without_the_schedds_log(make_pool):
    pool = make_pool(workers=2)
    start_with_fault(pool, "claim-denied")
    result = Probe(pool).check(*CONTROL, "--each", "node", "--remote", "-t", "300")
    assert (result.symptoms, result.blamed) == (["claim-activation-failed"], {"wn2.pool.test"}), result


def test_unavailable_nodes_are_skipped_with_the_reason(make_pool):
    pool = make_pool(workers=2)
    pool.add_worker(START="false", IS_OWNER="true")
    pool.add_worker(START="false")
    pool.start()
    pool.run("condor_drain", "wn2.pool.test")
    pool.wait_until(lambda: "Drained" in pool.status("-af", "State"), "the drain")
    result = Probe(pool).check(*CONTROL, "--each", "node")
    reasons = {c["node"][:3]: c["reason"] for c in result.canaries if c["outcome"] == "skipped"}
    assert (result.code, result.outcomes("passed")) == (0, {("control", "wn1.pool.test")}), result
    assert "draining" in reasons["wn2"] and "owner" in reasons["wn3"] and "every job" in reasons["wn4"]
    assert result.report["coverage"] == {
        "each": "node",
        "targets": 4,
        "tested": 1,
        "skipped": 3,
        "deferred": 0,
        "proved_in_last_day": 1,
    }
    only_drained = Probe(pool).check(*CONTROL, "--node", "WN2")
    assert (only_drained.code, only_drained.symptoms) == (1, ["pool-busy"]), only_drained


def test_past_the_cap_nodes_take_turns_and_a_new_one_goes_first(make_pool):
    pool = make_pool(workers=2)
    pool.start()
    probe = Probe(pool)
    config = probe.config("[canaries]\nmax_per_run = 1")

    def next_node():
        result = probe.check(config, *CONTROL, "--each", "node")
        assert (result.code, result.report["coverage"]["deferred"]) == (0, len(pool.workers) - 1), result
        return result.canaries[0]["node"][:3]

    assert [next_node(), next_node()] == ["wn1", "wn2"]
    pool.add_worker()
    pool.start()
    assert [next_node(), next_node()] == ["wn3", "wn1"]


def test_canaries_in_flight_are_capped(probe):
    result = probe.check(probe.config("[canaries]\nmax_in_flight = 1"), "--profile", "quick")
    assert result.code == 0, result
    spans = sorted((c["submitted"], c["submitted"] + c["turnaround"]) for c in result.canaries)
    assert all(first[1] <= second[0] + 0.02 for first, second in zip(spans, spans[1:]))


def test_a_named_node_that_the_collector_lacks(probe):
    result = probe.check(*CONTROL, "--node", "wn1", "--node", "wn9.pool.test")
    assert (result.code, result.symptoms, result.blamed) == (2, ["daemon-unreachable"], {"wn9.pool.test"})
    assert result.outcomes("passed") == {("control", "wn1.pool.test")}
