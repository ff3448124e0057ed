"""Canaries that sit on a slot, and the nodes that fall silent under them."""

import pytest

from probe.canaries.judging.waits import DOWN, SILENT, absence, note_absence, stall
from tests.canaries.trials import trial


@pytest.mark.parametrize(
    ("name", "stage", "seconds", "expected"),
    [
        ("control", "run", 20, None),
        ("control", "run", 30, ("job-stalled", ["wn1"], 115)),
        ("control", "activation", 30, ("job-stalled", [], 115)),
        ("control", "input", 30, ("job-stalled", [], 305)),
        ("url", "input", 30, ("transfer-plugin-failed", ["wn1"], 305)),
        ("container", "run", 30, ("container-failed", ["wn1"], 305)),
        ("control", "input-queued", 3000, ("pool-busy", [], None)),
        ("control", "suspended", 3000, ("pool-busy", [], None)),
    ],
)
def test_whose_a_stall_is_and_when_it_counts_on_default_timers(name, stage, seconds, expected):
    assert stall(trial(name, outcome="pending", stage=stage, marks={stage: 0}), seconds) == expected


def test_a_stall_under_a_stalled_schedd_blames_no_node_and_never_counts():
    stuck = trial(outcome="pending", stage="output", marks={"output": 100})
    assert stall(stuck, 2000, schedd_stalled=True) == ("daemon-overloaded", [], None)


@pytest.mark.parametrize(
    ("looks", "expected"),
    [
        ({5: DOWN, 27: DOWN}, (DOWN, 5)),
        ({5: DOWN, 8: "answered", 27: DOWN}, (DOWN, 27)),
        ({5: SILENT, 170: DOWN}, (SILENT, 5)),
        ({5: SILENT, 170: "answered"}, None),
    ],
)
def test_only_an_answer_ends_an_absence(looks, expected):
    suspected = {}
    for time, outcome in looks.items():
        suspected = note_absence(suspected, "wn1", outcome, time)
    assert absence(suspected, "wn1") == expected and absence(suspected, "wn2") is None
