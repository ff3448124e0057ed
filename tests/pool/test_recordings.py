"""Replay what a collector showed on HTCondor's default timers. tests/site/record.py made the recordings."""

import json
from functools import cache
from pathlib import Path

import msgspec
import pytest

from probe.audit import daemons, restarts
from probe.audit.snapshot import Snapshot
from probe.bindings.records import Daemon, Slot
from probe.config import AuditSettings
from probe.judge import Counts, Excused, Facts, Failure, Place, Timers, judge
from probe.pool.disruptions import in_survey
from probe.pool.survey import Survey
from probe.state.memory import losses, presence
from probe.state.memory.records import PoolState
from tests.audit.snapshots import CATALOGUE

RULES = daemons.no_negotiator, daemons.missing, daemons.stale, restarts.crashes


class Recording:
    """Its times are seconds from its first event."""

    def __init__(self, name):
        text = (Path(__file__).parent / f"recordings/{name}.jsonl").read_text()
        lines = list(map(json.loads, text.splitlines()))
        self.changes = [line for line in lines if len(line) == 3]
        self.zero = next(line[0] for line in lines if len(line) == 2)
        self.events = {line[1]: line[0] - self.zero for line in lines if len(line) == 2}

    def survey(self, at):
        ads = {key: ad for time, key, ad in self.changes if time <= self.zero + at}
        slots = [msgspec.convert(ad, Slot) for ad in ads.values() if ad and "MyType" not in ad]
        return _SurveyAt(
            slots, [msgspec.convert(ad, Daemon) for ad in ads.values() if "MyType" in ad], self.zero + at
        )

    def run(self, at, known):
        """What a check would remember and report."""
        survey = self.survey(at)
        known = presence.observe(known, survey, survey.now)
        snapshot = Snapshot(survey, AuditSettings(), CATALOGUE, survey.now, starts=starts_of(known))
        found = [
            *losses.emptied(known, survey, CATALOGUE),
            *losses.vanished(known, CATALOGUE, 900, ()),
            *(finding for rule in RULES for finding in rule(snapshot)),
        ]
        alarms = [f for f in found if f.severity != "INFO"]
        return known, [(f.severity, f.cause, *(node.split(".")[0] for node in f.nodes)) for f in alarms]

    @property
    def known_before(self):
        return self.run(-10, PoolState())[0]


class _SurveyAt(Survey):
    now = 0

    def __init__(self, slots, others, now):
        super().__init__(slots, others)
        self.now = now


recording = cache(Recording)


def starts_of(known):
    return [start for starts in known.starts.values() for start in starts]


def alarms_over_time(played, times, remembering):
    known, seen = played.known_before, {}
    for at in times:
        after, seen[at] = played.run(at, known)
        known = after if remembering else known
    return seen


@pytest.mark.parametrize("remembering", [True, False])
def test_a_managers_reboot_is_a_warning_that_blames_no_node(remembering):
    played = recording("manager_reboot")
    booted = played.events["boot"]
    seen = alarms_over_time(played, range(booted + 6, booted + 400, 5), remembering)
    assert {tuple(alarms) for alarms in seen.values()} == {(("WARNING", "collector-restarted"),), ()}
    over = min(at for at, alarms in seen.items() if not alarms)
    assert Timers().reboot < over - booted < Timers().refill
    assert played.events["wn2 is registered with CCB"] - booted < Timers().reconnect


def test_nodes_that_do_not_report_after_the_reboot_are_lost_in_the_end():
    played = Recording("manager_reboot")
    booted = played.events["boot"]
    played.changes = [c for c in played.changes if "wn" not in c[1] or c[0] < played.zero + booted + 10]
    seen = alarms_over_time(played, [booted + 300, booted + 600, booted + 640], remembering=True)
    assert list(seen.values()) == [
        *[[("WARNING", "collector-restarted")]] * 2,
        [("CRITICAL", "", "wn1", "wn2")],
    ]


@pytest.mark.parametrize("remembering", [True, False])
def test_only_the_startds_that_stay_dead_are_named_and_within_a_minute(remembering):
    seen = alarms_over_time(recording("workers"), range(2, 360, 4), remembering)
    assert {node for alarms in seen.values() for alarm in alarms for node in alarm[2:]} == {"wn3", "wn6"}
    assert all(alarms == [("WARNING", "stays-down", "wn3", "wn6")] for at, alarms in seen.items() if at > 60)


@pytest.mark.parametrize(
    ("node", "failed", "symptom", "kind"),
    [
        ("wn1", 1, "starter-crashed", "crash"),
        ("wn1", 100, "starter-crashed", None),
        ("wn1", 200, "starter-crashed", "drain"),
        ("wn1", 200, "data-corrupted", None),
        ("wn1", 280, "starter-crashed", None),
        ("wn2", 90, "daemon-unreachable", "reset"),
        ("wn2", 220, "daemon-unreachable", None),
        ("wn4", 1, "starter-crashed", "shutdown"),
        ("wn5", 1, "starter-crashed", "restart"),
        ("wn5", 60, "starter-crashed", None),
    ],
)
def test_each_disruption_excuses_what_failed_in_its_own_time(node, failed, symptom, kind):
    played = recording("workers")
    survey = played.survey(300)
    facts = Facts(tuple(in_survey(survey, starts_of(played.known_before))))
    failure = Failure(symptom, (Place(node, "startd"),), played.zero + failed - 1, played.zero + failed)
    answer = judge(failure, facts, Timers(), CATALOGUE, survey.now)
    assert (answer.by.kind if isinstance(answer, Excused) else answer) == (kind or Counts())
