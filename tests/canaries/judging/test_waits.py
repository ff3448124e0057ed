"""Canaries that sit on a slot, and the nodes that fall silent under them."""

import pytest

from probe.canaries.judging.waits import after_look, silent_since, stall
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
        ([5, 27], 5),
        ([5, None, 27], 27),
        ([5, 170, None], None),
    ],
)
def test_only_an_answer_ends_a_silence(looks, expected):
    suspected = {}
    for silent_at in looks:
        suspected = after_look(suspected, "wn1", silent_at)
    assert (silent_since(suspected, "wn1"), silent_since(suspected, "wn2")) == (expected, None)
