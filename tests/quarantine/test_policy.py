"""What `check` decides to close, renew and open."""

import pytest
from msgspec.structs import replace

from probe.judge import Timers
from probe.model import Finding
from probe.quarantine import policy
from probe.state.memory.quarantines import QuarantineRecord
from probe.state.memory.records import DAY, Failure, PoolState, Proofs

NOW, LEASE = 1_800_000_000.0, 3600.0
FOUR = ["wn1", "wn2", "wn3", "wn4"]


def fault(*nodes, **fields):
    usual = {"symptom": "canary-failed", "severity": "CRITICAL", "scope": "node", "fault": "pool"}
    return Finding(summary="", nodes=list(nodes), **{**usual, **fields})


def closed(ago=600, left=LEASE, **fields):
    usual = {"id": "auto-1", "own_id": "auto-1", "canaries": ["cvmfs"]}
    return QuarantineRecord(since=NOW - ago, until=NOW + left, **{**usual, **fields})


def failed(ago):
    times = dict.fromkeys(("since", "last", "tried"), NOW - ago)
    return {"key": Failure(canary="cvmfs", schedd="ap", node="wn1", blamed=True, symptom="x", **times)}


def passed(times, ago=1):
    return {"wn1": Proofs(passed={"cvmfs": NOW - ago}, streak={"cvmfs": times})}


def plan(*findings, nodes=FOUR, working=None, equipped=None, fraction=0.1, silenced=(), **known):
    working, equipped = (nodes if each is None else each for each in (working, equipped))
    facts = policy.Situation(
        findings, PoolState(**known), nodes, working, equipped, fraction, LEASE, Timers(), NOW, silenced
    )
    return policy.plan(facts)


def test_a_critical_fault_on_one_node_closes_it():
    result = plan(fault("wn1", canaries=["cvmfs"]))
    assert (list(result.close), result.canaries, result.spared) == (["wn1"], {"wn1": ["cvmfs"]}, [])


def test_a_node_must_pass_only_the_canaries_that_it_was_closed_for():
    assert plan(fault("wn1", "wn2", canaries=["gpu", "cvmfs"]), failures=failed(1)).canaries == {
        "wn1": ["cvmfs"]
    }
    assert plan(fault("wn1", canaries=["control"]), failures=failed(1)).canaries == {"wn1": ["control"]}


@pytest.mark.parametrize(
    "fields",
    [
        {"severity": "WARNING"},
        {"severity": "INFO"},
        {"scope": "pool"},
        {"scope": "feature"},
        {"scope": "access-point"},
        {"side": "access-point"},
        {"fault": "user"},
        {"daemon": "startd"},
    ],
    ids=str,
)
def test_any_other_fault_closes_nothing(fields):
    result = plan(fault("wn1", **fields))
    assert (result.close, result.spared) == ({}, [])


@pytest.mark.parametrize(
    ("size", "fraction", "most"), [(4, 0.1, 1), (4, 0, 1), (29, 0.1, 2), (100, 0.29, 29)]
)
def test_it_keeps_within_the_fraction(size, fraction, most):
    nodes = [f"wn{number}" for number in range(size)]
    result = plan(fault(*nodes[1:]), nodes=nodes, fraction=fraction)
    assert (len(result.close), len(result.spared)) == (most, size - 1 - most)


def test_any_checks_quarantines_count_against_the_limit_and_a_persons_do_not():
    assert plan(fault("wn2"), quarantines={"wn1": closed(own_id="")}).spared == ["wn2"]
    assert list(plan(fault("wn2"), quarantines={"wn1": closed(id="1f")}).close) == ["wn2"]


def test_it_closes_nothing_unless_another_open_node_works():
    assert plan(fault(*FOUR), fraction=1).spared == FOUR
    assert plan(fault("wn1"), working=["wn1"]).spared == ["wn1"]
    assert plan(fault("wn1"), working=["wn2"], quarantines={"wn2": closed(id="1f")}).spared == ["wn1"]


def test_the_costliest_node_that_can_be_closed_comes_first():
    finding = fault("wn1", "wn2", "wn3", jobs_lost={"wn1": 5, "wn2": 50, "wn3": 500})
    assert list(plan(finding).close) == ["wn3"]
    assert list(plan(finding, quarantines={"wn3": QuarantineRecord(refused=NOW - 300)}).close) == ["wn2"]
    result = plan(finding, equipped=["wn1"])
    assert (list(result.close), result.unequipped) == (["wn1"], ["wn3", "wn2"])


def test_it_opens_after_two_passes_since_the_node_was_closed():
    def opens(*findings, **known):
        return "wn1" in plan(*findings, quarantines={"wn1": closed(passed_once=NOW - 300)}, **known).open

    assert opens(proofs=passed(2))
    assert opens(fault("wn1", symptom="black-hole-node"), proofs=passed(2))
    assert not opens(proofs=passed(1))
    assert not opens(proofs=passed(9, ago=700))
    assert not opens(proofs=passed(2), failures=failed(1))
    assert not opens(fault("wn1", canaries=["control"]), proofs=passed(2))


@pytest.mark.parametrize(
    "ids", [{"id": "1f"}, {"id": "auto-2"}, {"own_id": ""}, {"id": "", "own_id": ""}], ids=str
)
def test_a_quarantine_that_is_not_provably_its_own_is_left_alone(ids):
    for findings in ([], [fault("wn1")]):
        result = plan(*findings, quarantines={"wn1": closed(left=60, **ids)}, proofs=passed(5))
        assert (result.open, result.renew, result.close) == ({}, [], {})


def test_two_passes_in_one_run_count_as_one_and_a_failure_starts_the_count_again():
    first = plan(quarantines={"wn1": closed()}, proofs=passed(2))
    assert (first.open, first.passed_once) == ({}, {"wn1": NOW - 1})
    assert not plan(quarantines={"wn1": closed(passed_once=NOW - 1)}, proofs=passed(2)).open
    again = plan(quarantines={"wn1": closed(passed_once=NOW - 300)}, failures=failed(1))
    assert again.passed_once == {"wn1": 0}


def test_it_renews_in_the_second_half_while_the_fault_stands():
    def renews(left, **known):
        return plan(quarantines={"wn1": closed(2 * LEASE, left)}, **known).renew == ["wn1"]

    assert renews(1000, failures=failed(300))
    assert renews(1000, proofs=passed(1))
    assert not renews(3000, failures=failed(300))
    assert not renews(1000, failures=failed(2 * LEASE))


def test_a_node_that_only_users_jobs_accused_is_tried_later_after_each_relapse():
    def opens(ago, **fields):
        return bool(plan(fault("wn1"), quarantines={"wn1": closed(ago, canaries=[], **fields)}).open)

    assert (opens(300), opens(600)) == (False, True)
    assert (opens(1500, relapses=1), opens(1800, relapses=1)) == (False, True)
    assert opens(DAY, relapses=1000)
    assert not plan(fault("wn1", canaries=["cvmfs"]), quarantines={"wn1": closed(canaries=[])}).open
    assert policy.relapses(closed(left=-300, relapses=1), NOW) == 2
    assert policy.relapses(closed(left=-2 * DAY, relapses=1), NOW) == 0


def test_only_evidence_from_after_the_opening_closes_a_node_again():
    opened, finding = {"wn1": closed(left=-100)}, fault("wn1", last_seen=NOW - 200)
    assert not plan(finding, quarantines=opened).close
    assert plan(replace(finding, last_seen=NOW - 50), quarantines=opened).close


def test_a_pass_dated_by_a_clock_that_ran_ahead_does_not_keep_a_node_closed():
    first = plan(quarantines={"wn1": closed(passed_once=NOW + 5 * DAY)}, proofs=passed(2))
    assert (first.open, first.passed_once) == ({}, {"wn1": NOW - 1})


def test_a_silenced_node_has_no_trial_but_opens_on_proof():
    unproved = {"wn1": closed(DAY, left=60, canaries=[])}
    result = plan(quarantines=unproved, silenced=["wn1"])
    assert (result.open, result.renew) == ({}, ["wn1"])
    assert plan(quarantines=unproved, silenced=["wn2"]).open
    assert plan(quarantines={"wn1": closed(passed_once=NOW - 300)}, proofs=passed(2), silenced=["wn1"]).open
