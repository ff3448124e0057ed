"""Users' jobs that hang on one node, and the long jobs that only look like that."""

import pytest

from tests.audit.snapshots import NOW
from tests.audit.test_black_holes import NODES, SINGLE, Pool, ended, running

OTHERS = ("wn1", "wn3", "wn4")


def short(node, at=-400, **attributes):
    return ended(node, 12, 0, 20, at, 21, **attributes)


def hung(jobs=8, at=-600, others=OTHERS, **attributes):
    elsewhere = [job for node in others for job in short(node, **attributes)]
    return [*short("wn2", -1000, **attributes), *running("wn2", jobs, at, **attributes), *elsewhere]


def alarms(jobs, nodes=NODES, **wn2):
    found = Pool(nodes).audit(*jobs, **wn2).findings
    return [(each.symptom, each.severity, *each.nodes, each.count) for each in found]


def blamed(audited):
    return [node for finding in audited.findings for node in finding.nodes]


def test_jobs_that_hang_on_one_node_name_it():
    assert alarms(hung()) == [("job-stalled", "WARNING", "wn2", 8)]
    (finding,) = Pool().audit(*hung()).findings
    assert finding.summary.endswith(
        "on wn2 for 10 min or more, while similar jobs finish elsewhere within 21 s"
    )


def test_two_clusters_name_a_node_on_which_no_job_has_ever_finished():
    jobs = [
        *running("wn2", 4, -600),
        *running("wn2", 4, -600, cluster=2),
        *short("wn1"),
        *short("wn3", cluster=2),
    ]
    assert alarms(jobs) == [("job-stalled", "WARNING", "wn2", 8)]


def test_it_stands_when_the_other_nodes_have_moved_on_and_ends_with_the_jobs():
    pool, stuck = Pool(), running("wn2", 8, -600)
    pool.check(*hung())
    later = [job for node in OTHERS for job in ended(node, 20, 0, 50, 100, 51, cluster=2)]
    pool.check(*stuck, *later, at=1200)
    assert blamed(pool.last) == ["wn2"]
    assert blamed(pool.audit(*running("wn2", 8, 1300), at=1500)) == []


def test_of_two_nodes_the_one_that_works_is_no_black_hole():
    jobs = [*hung(others=()), *ended("wn1", 90, 0, 4, -500, 5)]
    assert alarms(jobs, ["wn1", "wn2"]) == [("job-stalled", "WARNING", "wn2", 8)]


INNOCENT = {
    "a few jobs": hung(4),
    "not for long": hung(at=-300),
    "long jobs on every node": [*hung(), *(job for node in OTHERS for job in running(node, 3, -600))],
    "the cluster's last jobs are its long ones": [
        *hung(others=()),
        *(job for node in OTHERS for job in short(node, -1000)),
    ],
    "its first jobs are": [*running("wn2", 8, -600), *(job for node in OTHERS for job in short(node))],
    "later jobs have finished there": [*hung(), *short("wn2")],
    "one of their like took as long": [*hung(), *ended("wn1", 1, 0, 100, -300)],
    "another cluster is short": [*hung(others=()), *short("wn1", cluster=2), *short("wn3", cluster=2)],
    "single jobs": hung(**SINGLE),
}


@pytest.mark.parametrize("case", INNOCENT)
def test_long_jobs_are_innocent(case):
    assert [alarm for alarm in alarms(INNOCENT[case]) if alarm[0] == "job-stalled" or "wn2" in alarm] == []


@pytest.mark.parametrize(
    "node",
    [
        {"activity": "Suspended"},
        {"draining": True},
        {"daemon_start_time": NOW - 60},
        {"last_heard_from": NOW - 400, "my_current_time": NOW - 400},
    ],
    ids=["suspended", "draining", "reset", "silent"],
)
def test_a_node_that_is_away_or_in_use_is_left_to_other_rules(node):
    assert alarms(hung(), **node) == []


@pytest.mark.parametrize(
    ("ago", "state", "counts"), [(100, "Unclaimed", True), (900, "Claimed", True), (900, "Unclaimed", False)]
)
def test_finished_jobs_prove_nothing_once_no_job_runs(ago, state, counts):
    audited = Pool().audit(*ended("wn1", 3, 0, 50, -ago - 50), state=state)
    assert bool(audited.users_jobs) == counts


def test_nor_do_they_beside_claims_on_which_the_schedd_starts_nothing():
    assert Pool().audit(*ended("wn1", 3, 0, 50, -950), state="Claimed", activity="Idle").users_jobs is None
