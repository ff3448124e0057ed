"""The judge's rules, each beside its nearest opposite."""

import msgspec
import pytest

from probe.catalogue import load_catalogue
from probe.judge import (
    Attempt,
    Contact,
    Counts,
    Disruption,
    Excused,
    Facts,
    Failure,
    LookAgain,
    Place,
    Timers,
    judge,
)
from probe.judge.facts import same_host

CATALOGUE, TIMERS = load_catalogue(), Timers()
STARTD = Place("wn1.example.org", "startd")
LOST = Attempt(
    job="7.0",
    schedd="ap",
    node="wn1.example.org",
    slot="slot1_1",
    began=1000,
    ended=1100,
    symptom="shadow-connection-lost",
)


def ask(failure, *facts, now=2000, timers=TIMERS):
    disruptions, contacts = (
        [each for each in facts if isinstance(each, kind)] for kind in (Disruption, Contact)
    )
    return judge(failure, Facts(tuple(disruptions), tuple(contacts)), timers, CATALOGUE, now)


def away(since, until, place=STARTD, outlasts="restart"):
    return Failure("daemon-unreachable", (place,), since, until, outlasts)


@pytest.mark.parametrize(
    ("place", "excused"),
    [
        (Place("wn1.example.org"), True),
        (Place("WN1", "startd"), True),
        (Place("wn1", "startd", "slot1_1"), True),
        (Place(job="7.0"), True),
        (Place("ap", "schedd"), True),
        (Place("wn1", "startd", "slot1_9"), False),
        (Place("wn1", "schedd"), False),
        (Place("wn2.example.org"), False),
        (Place("wn1.elsewhere.org"), False),
        (Place(daemon="startd"), False),
        (Place(slot="slot1_1"), False),
        (Place(job="8.0"), False),
        (Place(), False),
    ],
)
def test_an_excuse_holds_only_in_its_own_place(place, excused):
    answer = ask(LOST.failure(2000), Disruption("vacate", place, 1090, 1090, "it was sent away"))
    assert isinstance(answer, Excused if excused else Counts)


def test_a_failure_on_an_unknown_host_is_excused_by_no_hosts_drain():
    failure = msgspec.structs.replace(LOST, node="").failure(2000)
    assert ask(failure, Disruption("drain", STARTD, 0, None, "it is draining")) == Counts()


@pytest.mark.parametrize(
    ("start", "end", "excused"),
    [(1050, 1060, True), (500, None, True), (500, 900, False), (1200, None, False)],
)
def test_an_excuse_holds_only_in_its_own_time(start, end, excused):
    answer = ask(LOST.failure(2000), Disruption("drain", STARTD, start, end, "it was drained"))
    assert isinstance(answer, Excused if excused else Counts)


@pytest.mark.parametrize("kind", ["drain", "vacate", "closed", "shutdown", "restart", "reset", "crash"])
def test_nothing_excuses_a_wrong_checksum(kind):
    failure = msgspec.structs.replace(LOST, symptom="data-corrupted").failure(2000)
    assert ask(failure, Disruption(kind, STARTD, 1000, None, ""), Contact(STARTD, 1999, "silent")) == Counts()


def test_a_state_counts_once_it_has_outlasted_the_pools_own_wait():
    assert ask(away(1000, 1020), now=1020) == LookAgain(1030)
    assert ask(away(1000, 1031), now=1031) == Counts()
    assert ask(away(1000, 1031), now=1031, timers=Timers(master_backoff_constant=60)) == LookAgain(1081)


def test_a_shutdown_excuses_an_absence_for_a_reboot_and_no_longer():
    shutdown = Disruption("shutdown", STARTD, 1000, None, "it was shut down")
    assert ask(away(1000, 1180), shutdown, now=1180) == Excused(shutdown)
    assert ask(away(1000, 1400), shutdown, now=1400) == Counts()


@pytest.mark.parametrize(
    ("interval", "after", "excused"), [(300, 542, True), (300, 700, False), (900, 1500, True)]
)
def test_a_new_collector_has_two_update_intervals_to_list_everyone(interval, after, excused):
    failure = Failure("node-vanished", (STARTD, Place(daemon="collector")), 0, after, "restart")
    restart = Disruption("restart", Place("cm", "collector"), 0, 0, "it was restarted")
    answer = ask(failure, restart, now=after, timers=Timers(update_interval=interval))
    assert isinstance(answer, Excused if excused else Counts)


@pytest.mark.parametrize(
    ("outcomes", "answer"),
    [
        ({1100: "silent"}, LookAgain(1430)),
        ({1100: "down"}, Counts()),
        ({1100: "silent", 1135: "down"}, LookAgain(1430)),
        ({1100: "down", 1110: "answered", 1135: "down"}, LookAgain(1165)),  # two blips are not one outage
        ({1100: "silent", 1120: "refused"}, Counts()),
    ],
)
def test_a_daemon_that_is_away_is_awaited_from_its_last_answer(outcomes, answer):
    contacts = [Contact(STARTD, time, outcome) for time, outcome in outcomes.items()]
    assert ask(LOST.failure(1140), *contacts, now=1140) == answer


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("wn1", "wn1.example.org.", True),
        ("node1.rack1", "node1.rack2", False),
        ("10", "10.0.0.1", False),
        ("", "", False),
    ],
)
def test_two_names_are_one_host_only_if_that_is_known(one, other, same):
    assert same_host(one, other) == same_host(other, one) == same


def test_timers_that_cannot_be_read_are_the_defaults():
    read = Timers.from_settings({"UPDATE_INTERVAL": " 900 ", "NEGOTIATOR_INTERVAL": "Not defined"})
    assert read == Timers(update_interval=900)
