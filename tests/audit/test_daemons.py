"""Daemons that are missing, crash, or are off on purpose; and the other vital signs."""

from dataclasses import replace

import pytest

from probe.audit.host import HostFacts, OwnCredential
from probe.collect.inspection import Directory
from probe.config import AuditSettings
from probe.judge import Timers
from probe.pool.starts import Start
from tests.audit.snapshots import LONG_AGO, NOW, alarms, daemon, findings, slot, snapshot

UNREACHABLE, CRASHED = "daemon-unreachable", "daemon-crashed"
GIB = 2**30


def master(machine, **attributes):
    return daemon("DaemonMaster", machine, **attributes)


def start(role, machine, seen, updates=1, arrivals=1, master_started=LONG_AGO):
    return Start(f"{role} {machine} {machine}", seen - 5, master_started, seen, updates, arrivals)


@pytest.mark.parametrize(
    ("seen", "expected"),
    [
        (snapshot(slots=[]), []),
        (snapshot(slots=[], central=False), []),
        (snapshot(slots=[slot("pilot")], transient=["slot1@pilot"], central=False), []),
        (snapshot(central=False), [(UNREACHABLE, "CRITICAL")]),
        (
            snapshot(master("cm", negotiator_start_time=0), slots=[], central=False),
            [(UNREACHABLE, "CRITICAL")],
        ),
        (snapshot(master("cm", negotiator_start_time=NOW - 2), central=False), [(UNREACHABLE, "WARNING")]),
    ],
)
def test_a_pool_needs_a_negotiator_only_if_it_has_slots_or_is_meant_to_have_one(seen, expected):
    assert alarms(seen) == expected


@pytest.mark.parametrize(
    ("ad", "starts", "expected"),
    [
        (master("wn3", startd_start_time=0), [], []),
        (
            master("wn3", startd_start_time=0, daemon_start_time=NOW - 60),
            [],
            [(UNREACHABLE, "WARNING", "wn3")],
        ),
        (master("wn3", startd_start_time=LONG_AGO), [], [(UNREACHABLE, "WARNING", "wn3")]),
        (master("wn3", startd_start_time=LONG_AGO), [start("startd", "wn3", NOW - 300)], []),
        (master("cm2", negotiator_start_time=0), [start("negotiator", "cm2", NOW - 300)], []),
        (
            master("cm2", negotiator_start_time=0),
            [start("negotiator", "cm2", NOW - 2000)],
            [(UNREACHABLE, "WARNING")],
        ),
        (
            master("cm2", negotiator_start_time=0, had_start_time=1),
            [start("negotiator", "cm2", NOW - 2000)],
            [],
        ),
        (master("ap2", schedd_start_time=0), [start("schedd", "ap2", LONG_AGO)], []),
    ],
)
def test_a_daemon_that_only_its_master_lists(ad, starts, expected):
    seen = snapshot(ad, starts=starts)
    assert alarms(seen) == expected
    assert findings(seen) or ad.had_start_time


def test_the_standby_of_a_highly_available_schedd():
    standby = master("ap2", schedd_start_time=0, daemon_start_time=NOW - 60)
    assert alarms(snapshot(standby, daemon("Scheduler", "ap1", name="ha-schedd@"))) == []
    assert alarms(snapshot(standby, daemon("Scheduler", "ap1"))) == [(UNREACHABLE, "WARNING")]


def test_a_silent_pilot_is_no_alarm_and_a_silent_second_startd_is():
    silent = slot("wn1", name="slot1@second@wn1", last_heard_from=NOW - 800, my_current_time=NOW - 800)
    assert alarms(snapshot(slots=[slot("wn1"), silent])) == [(UNREACHABLE, "WARNING", "wn1")]
    assert alarms(snapshot(slots=[slot("wn1"), silent], transient=[silent.name])) == []


@pytest.mark.parametrize(
    ("earlier", "expected"),
    [
        ([(300, 20, 5)], []),  # one crash
        ([(600, 10, 5), (300, 20, 5)], [(CRASHED, "WARNING", "wn1")]),
        ([(9000, 10, 5), (8000, 20, 5)], []),  # long ago
        ([(500, 10, 1), (400, 12, 2), (300, 14, 3), (200, 16, 4)], []),  # an admin's four restarts
        ([(600, 10, 5, LONG_AGO - 9), (300, 20, 5, LONG_AGO - 5)], []),  # two power cuts
        ([(600, 90, 5), (300, 60, 5)], []),  # another collector's counts
        ([(300, 5, -5)], [(CRASHED, "WARNING", "wn1")]),  # ten orderly exits in five minutes
    ],
)
def test_crashes_are_told_from_restarts(earlier, expected):
    present = slot("wn1", daemon_start_time=NOW - 5, updates_total=30, updates_sequenced=25)
    starts = [start("startd", "wn1", NOW - ago, *counts) for ago, *counts in earlier]
    assert alarms(snapshot(master("wn1"), slots=[present], starts=starts)) == expected


@pytest.mark.parametrize(("down_for", "expected"), [(5, []), (60, [(CRASHED, "WARNING")])])
def test_a_second_negotiator_that_died_and_stays_down(down_for, expected):
    def heard(ago):
        return {"last_heard_from": NOW - ago, "my_current_time": NOW - ago}

    ads = daemon("Negotiator", "cm2", **heard(100)), master("cm2", negotiator_start_time=0, **heard(down_for))
    assert alarms(snapshot(*ads)) == expected


@pytest.mark.parametrize(
    ("attributes", "words"),
    [
        ({"healthy": 0.0}, "health check"),
        ({"broken_reasons": ["Could not clean up"]}, "wn1: Could not clean up"),
        ({"offline_universes": ["VM", 13]}, "offline: VM$"),
    ],
)
def test_what_a_broken_slot_says(attributes, words):
    (finding,) = findings(snapshot(daemon("Machine", "wn1", **attributes)))
    assert words in f"{finding.summary}$"


@pytest.mark.parametrize(("age", "expected"), [(20, []), (900, [("daemon-overloaded", "WARNING")])])
def test_a_schedd_is_busy_as_it_starts(age, expected):
    busy = daemon("Scheduler", "ap", daemon_start_time=NOW - age, recent_daemon_core_duty_cycle=0.96)
    assert alarms(snapshot(busy)) == expected


def test_the_clock_that_differs_from_most_is_the_wrong_one():
    workers = [slot(f"wn{n}", my_current_time=NOW - 3600) for n in range(3)]
    (finding,) = findings(snapshot(slots=workers))
    assert (finding.summary, finding.nodes) == ("the clock on cm is 60 min ahead of the rest of the pool", [])


@pytest.mark.parametrize(
    ("size", "free", "free_inodes", "severities"),
    [
        (100 * GIB, 10 * GIB, 500, []),
        (100 * GIB, 3 * GIB, 500, ["WARNING"]),
        (9000 * GIB, 270 * GIB, 500, []),
        (100 * GIB, 0, 500, ["CRITICAL"]),
        (100 * GIB, 50 * GIB, 40, ["WARNING"]),
        (100 * GIB, 50 * GIB, 10, ["CRITICAL"]),
    ],
)
def test_a_disk_that_is_nearly_full(size, free, free_inodes, severities):
    host = HostFacts("ap", [Directory("SPOOL", "/spool", size, free, 1000, free_inodes)])
    assert alarms(snapshot(host=host)) == [("disk-full", severity) for severity in severities]


DAY = 86400


@pytest.mark.parametrize(
    ("credentials", "warns"),
    [
        ([("IDTOKEN", 600, 600)], True),
        ([("IDTOKEN", 3 * DAY, 365 * DAY)], True),
        ([("IDTOKEN", 30 * DAY, 365 * DAY)], False),
        ([("IDTOKEN", 600, DAY), ("IDTOKEN", 300 * DAY, 365 * DAY)], False),  # its successor is in place
        ([("IDTOKEN", -DAY, DAY)], False),  # the pool has just answered without it
        ([("SciToken", 600, 1200)], False),
        ([("SciToken", 60, 1200)], True),
        ([("proxy", 6 * 3600, 12 * 3600)], False),
        ([("proxy", 3600, 12 * 3600)], True),
    ],
)
def test_a_credential_that_is_about_to_expire(credentials, warns):
    host = HostFacts(
        credentials=[OwnCredential(kind, "/file", "issuer", *times) for kind, *times in credentials]
    )
    assert alarms(snapshot(host=host)) == [("credential-expiring", "WARNING")] * warns


def test_a_silenced_node_lends_neither_its_cause_nor_its_commands_to_another():
    reasons = {"wn1": "out of loop devices", "wn2": "could not clean up"}
    seen = snapshot(*(daemon("Machine", node, slot_broken_reason=why) for node, why in reasons.items()))
    seen.survey.silenced = frozenset({"wn1"})
    other, silenced = findings(seen)
    assert (other.nodes, silenced.nodes) == (["wn2"], ["wn1"])
    assert "wn1" not in repr(other) and reasons["wn1"] not in repr(other)


@pytest.mark.parametrize(
    ("interval", "setting", "silent"),
    [(300, None, True), (900, None, False), (900, 600, True), (60, 900, False)],
)
def test_an_ad_is_stale_by_the_pools_interval_unless_the_site_says_when(interval, setting, silent):
    old = slot("wn1", last_heard_from=NOW - 800, my_current_time=NOW - 800)
    seen = replace(snapshot(slots=[old]), settings=AuditSettings(stale_ad=setting))
    seen.survey.timers = Timers(update_interval=interval)
    assert alarms(seen) == [(UNREACHABLE, "WARNING", "wn1")] * silent


@pytest.mark.parametrize(
    ("interval", "extra", "dead"),
    [(300, 0, False), (300, 4, False), (30, 0, False), (300, 7, True), (30, 7, True)],
)
def test_a_masters_updates_tell_a_startd_that_keeps_dying_from_one_that_is_off(interval, extra, dead):
    sent = (NOW - 600 - LONG_AGO) // interval + 1
    last = Start("startd wn3 wn3", LONG_AGO, LONG_AGO, NOW - 600, 9, 1, 0, NOW - 600, sent)
    now = master("wn3", startd_start_time=0, update_sequence_number=sent + 600 // interval + extra)
    assert alarms(snapshot(now, starts=[last])) == [(CRASHED, "WARNING", "wn3")] * dead


@pytest.mark.parametrize("answers", [True, False])
def test_a_schedd_that_does_not_answer_is_not_also_reported_for_its_old_ad(answers):
    seen = snapshot(daemon("Scheduler", "ap", last_heard_from=NOW - 800, my_current_time=NOW - 800))
    seen.queues[0].outage = not answers
    assert alarms(seen) == [(UNREACHABLE, "WARNING")] * answers


def test_a_collectors_own_ad_shows_no_wrong_clock():
    assert alarms(snapshot(daemon("Collector", "cm2", my_current_time=NOW - 900))) == []


def test_an_ad_grows_old_on_a_pool_where_nothing_else_has_reported_lately():
    old = slot("wn1", last_heard_from=NOW - 500, my_current_time=NOW - 500)
    (finding,) = findings(replace(snapshot(slots=[old]), now=NOW + 200))
    assert (finding.nodes, finding.first_seen) == (["wn1"], NOW - 500)
