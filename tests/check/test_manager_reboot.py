"""A central manager that reboots, and one that stays down."""

import pytest

from probe.check.manager_reboot import allow_for_reboot, reboot_left
from probe.judge import Timers
from probe.model import Evidence, Finding, Report
from probe.pool.survey import Survey
from probe.state.memory.episode_records import Episode
from probe.state.memory.records import PoolRecord, PoolState
from tests.audit.snapshots import CATALOGUE, NOW, daemon, slot
from tests.site.site import Site

SYMPTOM = "daemon-unreachable"
NOTHING, SECOND_COLLECTOR = Survey([], []), Survey([slot("wn1")], [daemon("Collector", "cm2")])


def down(role, cause="", severity="CRITICAL"):
    return Finding(symptom=SYMPTOM, severity=severity, summary="", daemon=role, cause=cause)


def severities(findings, survey=NOTHING, missed_for=0, looked=NOW - 900, was="WARNING"):
    known, since = PoolState(pool=PoolRecord(looked=looked)), NOW - missed_for
    if missed_for:
        times = {"since": since, "last": since}
        known.episodes["earlier"] = Episode(
            symptom=SYMPTOM, node=None, daemon="collector", severity=was, summary="", check="", **times
        )
    return [each.severity for each in allow_for_reboot(findings, survey, known, CATALOGUE, NOW - 40, NOW)]


@pytest.mark.parametrize(("missed_for", "severity"), [(0, "WARNING"), (200, "WARNING"), (340, "CRITICAL")])
def test_a_host_that_is_gone_gets_the_time_of_a_reboot(missed_for, severity):
    assert severities([down("collector", "host-gone")], NOTHING, missed_for) == [severity]
    both = [down("negotiator"), down("collector", "daemon-silent", "WARNING")]
    assert severities(both, SECOND_COLLECTOR, missed_for) == [severity, "WARNING"]


@pytest.mark.parametrize("cause", ["daemon-down", "daemon-silent", "wrong-address", "unresolved", ""])
def test_other_causes_get_none(cause):
    assert severities([down("collector", cause)]) == ["CRITICAL"]


def test_a_schedd_may_be_silent_while_it_calls_that_host():
    silent = down("schedd")
    silent.evidence = [Evidence(text="no answer in 25 s", source="schedd ap", kind="silence")]
    both = [down("collector", "host-gone"), silent]
    assert (severities(both), severities(both, missed_for=340)) == (["WARNING"] * 2, ["CRITICAL"] * 2)
    assert severities([silent], SECOND_COLLECTOR) == ["CRITICAL"]


def test_other_daemons_and_a_manager_that_was_never_seen_get_no_time():
    assert severities([down("negotiator")], SECOND_COLLECTOR) == ["CRITICAL"]
    assert severities([down("collector", "host-gone"), down("schedd")]) == ["WARNING", "CRITICAL"]
    assert severities([down("collector", "host-gone")], looked=0) == ["CRITICAL"]


@pytest.mark.parametrize(
    ("missed_for", "was", "severity"),
    [(20, "WARNING", "WARNING"), (20, "CRITICAL", "CRITICAL"), (200, "WARNING", "CRITICAL")],
)
def test_what_another_check_has_met_during_this_run_counts_too(missed_for, was, severity):
    assert severities([down("negotiator")], SECOND_COLLECTOR, missed_for, was=was) == [severity]


def test_only_what_a_reboot_explains_is_kept_from_the_mail():
    known = PoolState(pool=PoolRecord(looked=NOW - 900))
    findings = [down("collector", "host-gone"), down("schedd", severity="WARNING")]
    assert [f.grace for f in allow_for_reboot(findings, NOTHING, known, CATALOGUE, NOW - 40, NOW)] == [960, 0]


@pytest.mark.parametrize(
    ("cause", "grace", "missed_for", "left"),
    [
        ("host-gone", 960, 300, 30),
        ("host-gone", 960, 600, 0),
        ("daemon-down", 0, 300, 0),
        ("collector-restarted", 960, 300, 0),
    ],
)
def test_the_next_run_knows_when_the_time_for_a_reboot_ends(cause, grace, missed_for, left):
    absence = down("collector", cause, "WARNING")
    absence.grace, absence.since = grace, NOW - missed_for
    assert reboot_left(Report(status="WARNING", summary="", findings=[absence]), Timers(), NOW) == left


@pytest.mark.live
def test_a_manager_without_power_warns_and_then_is_critical():
    with Site(timers="default") as site:
        site.start()
        site.probe.check("--no-canaries")
        site.manager.power_off()
        first = site.probe.cron("-t", "40")
        assert (first.code, first.symptoms, first.blamed) == (1, [SYMPTOM], set()), first
        assert site.probe.check("--no-canaries", "-t", "40").code == 2  # it will not look again
        site.access_point.clock_offset = 330
        assert site.probe.cron("-t", "40").code == 2
