"""Which nodes get a canary next, and what the memory makes of the results."""

import pytest

from probe.canaries.planning import coverage
from probe.canaries.planning.plan import Extra
from probe.canaries.planning.targets import pool_target, without_broken
from probe.check import standing
from probe.config import Config
from probe.config.canary import Canary
from probe.config.request import Request
from probe.judge import Timers
from probe.model import CanaryResult, Finding
from probe.state.memory import episodes, proofs
from probe.state.memory.work import NodeWork
from tests.state.memory.pools import CATALOGUE, Watcher, survey

TEN = [f"wn{number}" for number in range(10)]


def result(node, outcome="passed", name="control", schedd="ap", **fields):
    return CanaryResult(name=name, node=node, outcome=outcome, schedd=schedd, symptom="exec-failed", **fields)


def blame(*nodes, scope="node", canary="control", severity="CRITICAL"):
    return Finding(
        symptom="exec-failed",
        severity=severity,
        summary="",
        nodes=list(nodes),
        scope=scope,
        canaries=[canary],
    )


def turn(pool, nodes=TEN, outcome="passed", request=None, **options):
    pool.look(nodes, **options)
    extras = coverage.rotation(pool.known, survey(nodes, **options).machines, request or Request())
    assert not any(extra.wait_for_slot for extra in extras)
    note(pool, [result(extra.node, outcome) for extra in extras])
    return [extra.node for extra in extras]


def note(pool, results, *findings):
    pool.known = proofs.note_results(pool.known, results, findings, pool.now)


def due(pool, request=None):
    return coverage.due_failures(pool.known, request or Request(), ["control", "proxy"], ["ap"])


def retests(pool, nodes=TEN, request=None, silenced=()):
    return coverage.retests(due(pool, request), survey(nodes).machines, silenced)


def test_every_node_is_reached_in_turn():
    pool = Watcher(TEN)
    turns = [turn(pool) for _ in range(5)]
    assert [len(nodes) for nodes in turns] == [4] * 5
    assert {node for nodes in turns[:3] for node in nodes} == set(TEN)
    assert pool.known.proved_in_last_day(pool.now) == 10
    assert pool.known.proved_in_last_day(pool.now + 86400) == 0


@pytest.mark.parametrize(
    ("canary", "scope", "free_cores", "asked", "members"),
    [
        ("control", "node", 8, Request(), ["wn1"]),
        ("control", "node", 0, Request(), ["wn0", "wn1"]),
        ("control", "pool", 8, Request(), ["wn0", "wn1"]),
        ("proxy", "node", 8, Request(), ["wn0", "wn1"]),
        ("control", "node", 8, Request(canaries=["proxy"]), ["wn0", "wn1"]),
    ],
)
def test_the_pools_canaries_avoid_a_node_that_fails_all_while_another_has_room(
    canary, scope, free_cores, asked, members
):
    pool = Watcher(TEN[:2])
    note(pool, [result("wn0", "failed", canary)], blame("wn0", canary=canary, scope=scope))
    everywhere = pool_target(survey(["wn0", ("wn1", {"cpus": free_cores})]), {"wn0": "", "wn1": ""})
    target = without_broken(everywhere, coverage.broken(pool.known, asked))
    assert [machine.name for machine in target.members] == members
    assert ("wn0" in target.constraint) == ("wn0" not in members)


def test_nodes_that_skip_every_canary_do_not_hold_up_the_line():
    pool = Watcher(TEN)
    assert {node for _ in range(3) for node in turn(pool, outcome="skipped")} == set(TEN)
    assert pool.known.proved_in_last_day(pool.now) == 0


def test_new_and_changed_nodes_go_first_but_cannot_take_every_turn():
    pool = Watcher(TEN)
    *_, (latest, *_) = (turn(pool) for _ in range(3))
    upgraded = [
        (name, {"condor_version": "$CondorVersion: 26.0.0 $"}) if name == latest else name for name in TEN
    ]
    assert set(turn(pool, [*upgraded, "wn99"])[:2]) == {latest, "wn99"}
    reached = set()
    for _ in range(10):
        reached.update(turn(pool, [*((name, {"daemon_start_time": pool.now}) for name in TEN[:6]), *TEN[6:]]))
    assert reached == set(TEN)


def test_a_full_node_keeps_its_place_and_new_pilots_join_at_the_back():
    pool, busy = Watcher(TEN), [("wn0", {"cpus": 0}), *TEN[1:]]
    turns = [turn(pool, busy, pilots=[f"p{run}-{n}" for n in range(20)]) for run in range(3)]
    assert {node for nodes in turns for node in nodes} == set(TEN[1:])
    assert turn(pool)[0] == "wn0"


def test_a_check_that_names_its_canaries_or_nodes_gets_no_others():
    for asked in ({"canaries": ["proxy"]}, {"nodes": ["wn1"]}, {"each": "node"}, {"command": "validate"}):
        assert turn(Watcher(TEN), request=Request(**asked)) == []


def test_a_failure_is_sent_to_its_node_until_it_passes_there():
    pool = Watcher(TEN)
    note(pool, [result("wn3", "failed", "proxy")], blame("wn3", canary="proxy"))
    others = [result("wn4", name="proxy"), result("wn3"), result("wn3", name="proxy", schedd="other")]
    note(pool, [*others, result("wn3", "skipped", "proxy")])
    assert (
        retests(pool) == retests(pool, request=Request(nodes=["WN3"])) == [Extra("proxy", "wn3", True, "ap")]
    )
    assert retests(pool, silenced={"wn3"}) == [Extra("proxy", "wn3", False, "ap")]
    assert retests(pool, TEN[:3]) == retests(pool, request=Request(canaries=["control"])) == []
    note(pool, [result("wn3", name="proxy")])
    assert retests(pool) == []


def test_a_failure_that_blames_no_node_is_cleared_by_any_pass():
    pool = Watcher(TEN)
    note(pool, [result(node, "failed", "proxy") for node in TEN], blame(scope="access-point", canary="proxy"))
    assert retests(pool) == [Extra("proxy", "wn9", False, "ap")]
    assert retests(pool, TEN[:3]) == [] and len(due(pool)) == 1
    note(pool, [result("wn1", name="proxy")])
    assert retests(pool) == []


def test_a_failure_that_the_site_ignores_is_not_followed():
    pool = Watcher(TEN)
    note(pool, [result("wn3", "failed")], blame("wn3", severity="INFO"))
    assert retests(pool) == []


def test_retests_are_bounded_and_take_turns():
    nodes = [f"wn{number}" for number in range(30)]
    pool = Watcher(nodes)
    note(pool, [result(node, "failed") for node in nodes], blame(*nodes))
    first = [extra.node for extra in retests(pool, nodes)]
    pool.look(nodes)
    note(pool, [result(node, "failed") for node in first], blame(*first))
    assert len(first) == coverage.MAX_RETESTS
    assert {*first, *(extra.node for extra in retests(pool, nodes))} == set(nodes)


def stands(pool, *results, usable=TEN, later=0):
    found = standing.findings(standing.unanswered(due(pool), usable, results), CATALOGUE, pool.now + later)
    return [(finding.symptom, finding.severity, finding.nodes) for finding in found]


def test_a_failure_stands_while_its_retest_waits_unless_its_node_is_closed():
    pool = Watcher(TEN)
    note(pool, [result("wn3", "failed")], blame("wn3"))
    waiting = result("wn1"), result("wn3", "pending")
    assert stands(pool, *waiting) == [("exec-failed", "CRITICAL", ["wn3"])]
    assert stands(pool, *waiting, later=3600) == [("exec-failed", "WARNING", ["wn3"])]
    assert stands(pool, *waiting, usable=TEN[:3]) == stands(pool, result("wn3", "failed")) == []


def test_a_failure_of_the_whole_pool_stands_until_the_canary_passes_anywhere():
    pool = Watcher(TEN)
    note(pool, [result("wn3", "failed"), result("wn4", "failed")], blame("wn3", "wn4", scope="pool"))
    pool.look(TEN)
    assert stands(pool) == [("exec-failed", "CRITICAL", ["wn3", "wn4"])]
    note(pool, [result("wn1")])
    assert stands(pool) == [] and len(retests(pool)) == 2


def test_a_canary_that_could_not_be_matched_is_cleared_by_waiting_like_any_job():
    pool = Watcher(TEN)
    note(pool, [result(None, "failed")], blame(scope="pool"))
    note(pool, [result(None, "pending")])
    assert stands(pool) == [("exec-failed", "CRITICAL", [])]
    note(pool, [result(None, "pending", waits_for="pool-busy")])
    assert stands(pool) == []


@pytest.mark.parametrize(
    ("canary", "node", "began", "feature", "cleared"),
    [
        ("control", "wn3", 10, "", True),
        ("control", "wn3", -10, "", False),  # it was running already
        ("control", "wn4", 10, "", False),
        ("proxy", "wn3", 10, "", False),
        ("proxy", "wn3", 10, "proxy", True),
        ("cvmfs", "wn3", 10, "", False),  # nothing says that the job needed what the site's canary tests
    ],
)
def test_a_users_job_clears_only_what_it_disproves(canary, node, began, feature, cleared):
    pool = Watcher(TEN)
    note(pool, [result("wn3", "failed", canary)], blame("wn3", canary=canary))
    pool.known.work[node] = NodeWork(began=pool.now + began, features={feature: pool.now + began})
    left = proofs.without_disproved(pool.known, {"control": "", "proxy": "proxy"}).failures
    assert bool(left) != cleared


def test_a_wrong_clock_does_not_let_an_earlier_job_disprove_a_failure():
    def stands(job_began):
        pool.known.work = {"wn3": NodeWork(began=job_began)}
        return bool(proofs.without_disproved(pool.known, {"control": ""}).failures)

    pool = Watcher(TEN)
    for behind in (0, 3600):
        note(pool, [result("wn3", "failed", submitted=pool.now - behind, turnaround=0)], blame("wn3"))
        assert stands(pool.now - 60)
    pool.known.pool.runs_before, pool.known.pool.ran = [pool.now], pool.now + 3600
    assert stands(pool.now - 60 + 3600)
    pool.known.pool.ran = pool.now + 300
    assert not stands(pool.now + 60)


def test_a_node_keeps_its_turn_after_a_rejection_and_in_time_is_a_suspect():
    pool, request = Watcher(TEN), Request()
    first = [extra.node for extra in coverage.rotation(pool.known, survey(TEN).machines, request)]
    suspects = []
    for _ in range(3):
        assert [extra.node for extra in coverage.rotation(pool.known, survey(TEN).machines, request)] == first
        note(pool, [result(node, "skipped", waits_for="pool-busy", attempts=1) for node in first])
        pool.look(TEN)
        suspects.append(coverage.never_proved(pool.known, survey(TEN).machines, request, Timers()))
    assert suspects == [[], first, first]
    note(pool, [result(first[0])])
    assert coverage.never_proved(pool.known, survey(TEN).machines, request, Timers()) == first[1:]


def test_the_sites_own_canaries_go_round_with_the_control():
    request = Request(config=Config(canary=[Canary(name="cvmfs", script="true")]))
    extras = coverage.rotation(Watcher(TEN).known, survey(TEN).machines, request)
    assert [extra.canary for extra in extras] == ["control", "cvmfs"] * 4


def test_an_episode_lasts_until_a_run_that_could_see_it_finds_it_over():
    pool = Watcher(TEN)

    def run(*findings, check="pool", saw_all=True):
        pool.look(TEN)
        pool.known, ended = episodes.note_findings(
            pool.known, findings, check, pool.now, saw_all=saw_all, sent=True
        )
        return [(episode.node, episode.until - episode.since) for episode in ended]

    note(pool, [result("wn3", "failed")], blame("wn3"))
    assert run(blame("wn3"), blame(scope="access-point")) == []
    assert run(saw_all=False) == run(check="other") == []
    assert run() == [(None, 900)]
    note(pool, [result("wn3")])
    assert run(check="other") == [("wn3", 1200)]
