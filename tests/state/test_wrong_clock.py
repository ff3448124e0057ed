"""One run with a wrong clock, between runs with the right one."""

import pytest

from probe.state.memory.records import DAY
from tests.state.memory.pools import FOUR
from tests.state.shift import Shift, fault

HOUR = 3600
JUMPS = [sign * seconds for seconds in (HOUR, DAY, 7 * DAY) for sign in (1, -1)]
HOLE = fault("black-hole-node", "wn1")


@pytest.fixture
def shift(tmp_path, mocker, capsys):
    shift = Shift(tmp_path, mocker, capsys)
    shift.run()
    return shift


def around(jump):
    """The steps of the wrong run and of the two after it."""
    return (300 + jump, 300 - jump, 300)


@pytest.mark.parametrize("jump", JUMPS)
def test_no_silence_is_suspended(shift, jump):
    shift.command("silence", "wn1", "--for=30m")
    for after in around(jump):
        shift.run(HOLE, after=after)
        assert (shift.report.status, len(shift.report.silences)) == ("OK", 1)


@pytest.mark.parametrize("jump", JUMPS)
def test_no_silence_that_has_ended_comes_back(shift, jump):
    shift.command("silence", "wn1", "--for=1m")
    shift.run(HOLE)
    for after in around(jump):
        shift.run(HOLE, after=after)
        assert shift.report.status == "CRITICAL"
    assert shift.episodes() == [("wn1", None)]


@pytest.mark.parametrize("jump", JUMPS)
def test_no_lost_node_is_forgotten(shift, jump):
    shift.nodes = FOUR[:3]
    for after in (300, *[(30 * DAY - HOUR) / 4] * 4, *[300] * 6):
        shift.run(after=after)
    for after in around(jump):
        shift.run(after=after)
        assert shift.report.status == "WARNING"


@pytest.mark.parametrize("jump", JUMPS)
def test_no_episode_of_another_check_ends_and_none_ends_in_the_future(shift, jump):
    shift.run(HOLE, name="other", after=0)
    shift.run(fault("black-hole-node", "wn2"))
    for after in around(jump):
        shift.run(after=after)
    (_, others), (_, own) = shift.episodes()
    assert others is None and own <= 10


@pytest.mark.parametrize("pause", [HOUR, DAY, 7 * DAY])
def test_a_silence_that_ends_during_a_pause_lasts_for_one_more_run(shift, pause):
    shift.command("silence", "wn1", "--for=30m")
    assert [shift.run(HOLE, after=after)[:17] for after in (pause, 300)] == ["", "HTCONDOR CRITICAL"]


def test_a_silence_ends_on_time_for_a_daily_check(shift):
    shift.run(after=DAY)
    shift.command("silence", "wn1", "--for=12h")
    assert shift.run(HOLE, after=DAY).startswith("HTCONDOR CRITICAL")
