import pytest

from probe.bindings.ads.canaries import GroupAccount
from probe.canaries.judging.waits import quota_reached, stall
from tests.canaries.trials import trial


@pytest.mark.parametrize(
    ("name", "stage", "seconds", "expected"),
    [
        ("control", "input", 5, None),
        ("control", "input", 30, ("input-transfer-failed", ["wn1"])),
        ("url", "input", 30, ("transfer-plugin-failed", ["wn1"])),
        ("control", "input-queued", 30, ("pool-busy", [])),
        ("control", "suspended", 30, ("pool-busy", [])),
    ],
)
def test_a_stall_blames_the_node_unless_a_limit_or_policy_holds_the_job_up(name, stage, seconds, expected):
    assert stall(trial(name, outcome="pending", stage=stage, marks={stage: 100}), 100 + seconds) == expected


def test_a_stall_under_a_stalled_schedd_blames_no_node():
    stuck = trial(outcome="pending", stage="output", marks={"output": 100})
    assert stall(stuck, 200, schedd_stalled=True) == ("daemon-overloaded", [])


GROUPS = [
    GroupAccount("<none>", 0, 0, "no"),
    GroupAccount("cms", 8, 2, "no"),
    GroupAccount("cms.ops", 0, 0, "no"),
    GroupAccount("atlas", 4, 4, "no"),
    GroupAccount("spare", 0, 0, "byquota"),
]


@pytest.mark.parametrize(
    ("submitter", "words"),
    [
        ("cms.ops.probe", "cms.ops has no quota"),
        ("ATLAS.probe", "all of its quota of 4"),
        ("", "no accounting group"),
    ],
)
def test_the_quota_that_is_reached_is_named(submitter, words):
    assert words in quota_reached(submitter, GROUPS)


@pytest.mark.parametrize(
    ("submitter", "groups"), [("cms.probe", GROUPS), ("spare.probe", GROUPS), ("", GROUPS[:1])]
)
def test_room_surplus_or_no_groups_is_no_limit(submitter, groups):
    assert quota_reached(submitter, groups) == ""
