"""Two scheduled checks of one pool whose [audit] settings differ, so that only one may see a fault."""

import pytest

from probe.state.memory.episodes import ABANDONED_SECONDS
from tests.state.shift import BY_HAND, Shift, fault, schedds_down

SKEW = fault("clock-skew", "wn1", severity="WARNING")


@pytest.fixture
def shift(tmp_path, mocker, capsys):
    return Shift(tmp_path, mocker, capsys)


def both(shift, strict, lax):
    """Five minutes in which each check runs once, and their mails."""
    return [shift.run(*strict, name="strict", after=150), shift.run(*lax, after=150)]


def hole(shift, jobs):
    return fault("black-hole-node", "wn1", first_seen=shift.now, jobs_lost={"wn1": jobs})


def test_a_fault_that_only_one_check_sees_is_one_episode_and_its_jobs_count_once(shift):
    found = hole(shift, 7)
    for _ in range(3):
        both(shift, [found], [])
        assert shift.json("nodes")["nodes"][0]["findings"]
    assert "Ended: black-hole-node on wn1, after 18 min; it cost 7 jobs" in both(shift, [], [])[0]
    assert shift.episodes() == [("wn1", 17.5)]
    assert shift.json("history")["availability"]["jobs_lost"] == 7


@pytest.mark.parametrize("found", [SKEW, schedds_down("ap2")])
def test_a_fault_lasts_while_any_check_sees_it_and_each_check_mails_its_own_end(shift, found):
    both(shift, [found], [found])
    mails = [both(shift, strict, []) for strict in ([found], [found], [], [])]
    assert [["Ended" in mail for mail in pair] for pair in mails] == [[0, 1], [0, 0], [1, 0], [0, 0]]
    assert [minutes for _, minutes in shift.episodes()] == [15]


def test_a_fault_that_comes_back_before_a_slower_check_has_run_is_a_second_episode(shift):
    both(shift, [SKEW], [SKEW])
    for found in ([], [], [SKEW], []):
        shift.run(*found)
    assert shift.episodes() == [("wn1", 7.5), ("wn1", 5)]


def test_the_fault_of_a_check_that_has_stopped_ends_at_its_last_sighting(shift):
    both(shift, [SKEW], [])
    both(shift, [SKEW], [])
    for _ in range(int(ABANDONED_SECONDS / 300)):
        shift.run()
    assert shift.episodes() == [("wn1", 5)]


def test_jobs_that_a_rare_check_finds_again_count_once(shift):
    found = hole(shift, 7)
    for _ in range(2):
        shift.run(found, name="rare")
        for _ in range(int(ABANDONED_SECONDS / 300) + 1):
            shift.run()
    assert (len(shift.episodes()), shift.json("history")["availability"]["jobs_lost"]) == (1, 7)


def test_the_jobs_of_two_outages_of_one_node_add_up(shift):
    both(shift, [hole(shift, 7)], [])
    second = hole(shift, 5)  # it begins before any run has found the first one over
    both(shift, [], [])
    both(shift, [second], [])
    assert (len(shift.episodes()), shift.json("history")["availability"]["jobs_lost"]) == (2, 12)


def test_where_no_check_is_scheduled_any_run_ends_a_nodes_fault(tmp_path, mocker, capsys):
    shift = Shift(tmp_path, mocker, capsys, **BY_HAND)
    shift.run(SKEW, **BY_HAND)
    shift.run(each="node", **BY_HAND)
    assert shift.episodes() == [("wn1", 5)]
