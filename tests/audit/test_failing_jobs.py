"""Jobs that stop working on every node, nodes that evict every job, and what only looks like either."""

import pytest

from probe.bindings.ads.users_jobs import TroubledJob
from tests.audit.snapshots import NOW, alarms, slot, snapshot
from tests.audit.test_black_holes import NODES, Pool, ended, running, sweep

MIRA, JO = {"cluster": 1, "owner": "mira"}, {"cluster": 2, "owner": "jo"}
REMOVED = {"remove_reason": "The system macro SYSTEM_PERIODIC_REMOVE expression 'true' evaluated to TRUE"}


def good(*users, at=-2000, nodes=NODES):
    return [each for user in users for node in nodes for each in ended(node, 3, 0, 100, at, **user)]


def bad(*users, nodes=NODES, code=1, seconds=1, **attributes):
    return [
        each
        for user in users
        for node in nodes
        for each in ended(node, 5, code, seconds, **user, **attributes)
    ]


def said(pool, *jobs, **options):
    pool.check(*jobs, **options)
    return [(f.severity, f.nodes, f.count) for f in pool.last.findings if f.symptom == "jobs-failing"]


FAULTS = {
    "at once": [*good(MIRA, JO), *bad(MIRA, JO)],
    "late": [*good(MIRA, JO), *bad(MIRA, JO, seconds=200)],
    "removed by the schedd": [*good(MIRA, JO), *bad(MIRA, JO, code=0, seconds=90, **REMOVED)],
    "long jobs run on": [*running("wn1", **MIRA), *running("wn2", **JO), *bad(MIRA, JO)],
    "one program needs no mount": [
        *good(MIRA, JO),
        *bad(MIRA, JO),
        *good({"cluster": 3, "owner": "sam"}, at=-200),
    ],
}
INNOCENT = {
    "one user": [*good(MIRA, JO), *bad(MIRA)],
    "they never worked": bad(MIRA, JO),
    "their next clusters have typos": [*good(MIRA, JO), *bad({**MIRA, "cluster": 3}, {**JO, "cluster": 4})],
    "one node": [*good(MIRA, JO), *bad(MIRA, JO, nodes=["wn2"])],
    "most programs work": [
        *good(MIRA, JO),
        *bad(MIRA, JO),
        *good({"cluster": 3, "owner": "sam"}, {"cluster": 4, "owner": "kim"}, at=-200),
    ],
    "the failures are retried last": [*good(MIRA, JO), *bad(MIRA, JO, num_shadow_starts=2)],
    "their siblings have only just begun": [
        *good(MIRA, JO),
        *bad(MIRA, JO, at=-30),
        *(each for user in (MIRA, JO) for each in running("wn1", 40, -25, **user)),
    ],
    "their siblings take longer to finish": [
        *bad(MIRA, JO),
        *(each for user in (MIRA, JO) for node in NODES for each in ended(node, 9, 0, 200, -450, **user)),
    ],
    "one user's work again": [*good(MIRA, JO), *bad(MIRA, JO), *good(JO, at=-200, nodes=["wn1"])],
}


@pytest.mark.parametrize("case", FAULTS)
def test_jobs_that_stop_working_everywhere_warn_and_blame_no_node(case):
    pool = Pool()
    assert said(pool, *FAULTS[case]) == [("WARNING", [], 40)]
    assert [node for finding in pool.last.findings for node in finding.nodes] == []


@pytest.mark.parametrize("case", INNOCENT)
def test_users_mistakes_are_no_fault_of_the_pool(case):
    assert said(Pool(), *INNOCENT[case]) == []


@pytest.mark.parametrize("share", [0.3, 0.9, 0.99])
def test_sweeps_that_mostly_fail_are_none_either(share):
    jobs = sweep(NODES, 2000, share) + sweep(NODES, 1999, share)
    for each in jobs[2000:]:
        each.owner = "jo"
    assert said(Pool(), *jobs) == []


@pytest.mark.parametrize(
    ("later", "at", "stands"),
    [
        ([], 3000, True),
        ([], 3600, False),
        (good(MIRA, at=100), 300, False),
        (running("wn1", 1, 100, **{**MIRA, "cluster": 9}), 300, False),
    ],
    ids=["the queue is eaten", "for an hour", "they work again", "submitted again"],
)
def test_it_is_remembered_until_such_jobs_work(later, at, stands):
    pool = Pool()
    assert (said(pool, *good(MIRA, JO)), len(said(pool, *bad(MIRA, JO)))) == ([], 1)
    assert bool(said(pool, *later, at=at)) == stands


def evicted(node="wn2", rounds=(-250, -150, -50), owners=("mira", "jo")):
    ad = {"remote_host": f"slot1_1@{node}", "vacate_reason_code": 1011, "vacate_reason": "PREEMPT"}
    ad.update(global_job_id="ap#1.0#1", total_submit_procs=500)
    return [
        TroubledJob(**ad, owner=owner, job_current_start_date=NOW + at, epoch_write_date=NOW + at + 5)
        for at in rounds
        for owner in owners * 3
    ]


def test_nodes_that_evict_every_job_are_one_finding():
    seen = snapshot(epochs=[*evicted("wn1"), *evicted("wn2")], started=running("wn2", 1))
    assert alarms(seen) == [("jobs-evicted", "WARNING", "wn1", "wn2")]


def test_one_users_jobs_show_it_if_their_like_live_only_elsewhere():
    seen = snapshot(epochs=evicted(owners=("mira",)), started=running("wn1"))
    assert alarms(seen) == [("jobs-evicted", "WARNING", "wn2")]


@pytest.mark.parametrize(
    "case",
    [
        {"epochs": evicted(rounds=(-150, -50))},
        {"epochs": evicted(owners=("mira",)), "started": running("wn1", cluster=2)},
        {"epochs": evicted(owners=("mira",)), "started": [*running("wn1"), *running("wn2", 3)]},
        {"epochs": evicted(rounds=(-900, -800, -700))},
        {"epochs": evicted(), "started": running("wn2", 1, -100)},
        {"epochs": evicted(), "finished": ended("wn2", 1, 0, 70, -100)},
        {"epochs": evicted(), "slots": [slot("wn1"), slot("wn2", backfill_slot=True)]},
        {"epochs": evicted(), "slots": [slot("wn1"), slot("wn2", state="Owner")]},
    ],
    ids=[
        "twice",
        "one user",
        "a few of a cluster",
        "over",
        "one lives",
        "one finished",
        "backfill",
        "its owner is back",
    ],
)
def test_evictions_that_a_policy_means(case):
    assert alarms(snapshot(**case)) == []


def live_finding(site, symptom):
    def look():
        result = site.probe.check("--no-canaries", "-t", "150")
        return next((each for each in result.findings if each["symptom"] == symptom), None)

    return site.wait_until(look, symptom)


@pytest.mark.live
def test_a_mount_that_every_worker_loses(make_site):
    site = make_site(workers=2, settings={"SYSTEM_PERIODIC_REMOVE": "Stuck && JobStatus == 2"})
    for host in (site.access_point, *site.workers):
        host.write("/srv/job", "#!/bin/sh\ncat /srv/release || { sleep $1; exit 1; }\n", 0o755)
        host.write("/srv/release", "1")
    site.start()
    one, other = (worker.name for worker in site.workers)
    jobs = {"executable": "/srv/job", "requirements": f'Machine == (ProcId % 2 ? "{one}" : "{other}")'}
    site.submit(16, "alice", arguments="0", hold="true", **jobs)
    site.submit(16, "bob", arguments="900", hold="true", **jobs, **{"MY.Stuck": "ProcId >= 8"})
    site.run("condor_release", "-constraint", "ProcId < 8")
    site.wait_until(lambda: len(site.queue()) == 16, "half of the jobs to finish")
    assert site.probe.check("--no-canaries", "-t", "150").code == 0

    for worker in site.workers:
        worker.run("rm", "/srv/release")
    site.run("condor_release", "-all")
    site.wait_until(lambda: not site.queue(), "the rest to fail or be removed")
    found = live_finding(site, "jobs-failing")
    assert (found["nodes"], found["users"], found["count"]) == ([], ["alice", "bob"], 16)
    assert "SYSTEM_PERIODIC_REMOVE" in str(found["evidence"]) and "exit code 1" in str(found["evidence"])
    assert " 1" in site.access_point.shell(found["commands"][0].replace(found["jobs"][0], "1.9"))


@pytest.mark.live
def test_a_worker_whose_policy_evicts_every_job(make_site):
    site = make_site()
    site.workers[0].settings.update(PREEMPT="true", NUM_CPUS="4")
    site.start()
    for user in ("alice", "bob"):
        site.submit(2, user)
    found = live_finding(site, "jobs-evicted")
    assert (found["nodes"], found["users"]) == ([site.workers[0].name], ["alice", "bob"])
    assert site.access_point.shell(found["commands"][0]).split()[0] == "true"
