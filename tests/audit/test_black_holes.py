"""What users' jobs say of a node, over several runs that share a memory."""

import random
from itertools import count

import msgspec
import pytest
from msgspec.structs import replace

from probe.audit.black_holes import suspects
from probe.audit.run import Audited
from probe.bindings.ads.users_jobs import EndedJob, StartedJob
from probe.model import CanaryResult
from probe.state.memory.episode_records import Episode
from probe.state.memory.quarantines import QuarantineRecord
from probe.state.memory.records import DAY, Failure, KnownNode, PoolState
from tests.audit.snapshots import NOW, findings, slot, snapshot

NODES = ["wn1", "wn2", "wn3", "wn4"]
_procs = count()


def ad(node, at, cluster=1, owner="mira", cmd="/home/run.sh", **attributes):
    job = {"owner": owner, "cmd": cmd, "total_submit_procs": 500, "remote_host": f"slot1_1@{node}"}
    job["global_job_id"] = f"ap#{cluster}.{next(_procs)}#{NOW + attributes.pop('queued', -5000)}"
    times = {"job_current_start_date": NOW + at, "job_current_start_executing_date": NOW + at}
    return {**job, **times, **attributes}


def ended(node, jobs, code=1, seconds=1, at=-300, every=1, cluster=1, **attributes):
    return [
        EndedJob(
            **ad(node, at + n * every, cluster, **attributes),
            exit_code=code,
            entered_current_status=NOW + at + n * every + seconds,
        )
        for n in range(jobs)
    ]


def running(node, jobs=8, at=-2000, **attributes):
    return [StartedJob(**ad(node, at, **attributes)) for _ in range(jobs)]


class Pool:
    def __init__(self, nodes=NODES):
        self.known = PoolState(nodes={name: KnownNode() for name in nodes})

    def audit(self, *jobs, at=0, canaries=(), **wn2):
        slots = [slot(name, last_heard_from=NOW + at, my_current_time=NOW + at) for name in self.known.nodes]
        slots[1:2] = [replace(each, **wn2) for each in slots[1:2]]
        finished = [job for job in jobs if isinstance(job, EndedJob)]
        started = [job for job in jobs if not isinstance(job, EndedJob)]
        seen = snapshot(finished=finished, started=started, slots=slots, known=self.known, canaries=canaries)
        seen.now = NOW + at
        return Audited(seen, {"all": findings(seen)}, True, suspects(seen), seen.work)

    def check(self, *jobs, **options):
        self.last = self.audit(*jobs, **options)
        self.known = msgspec.json.decode(msgspec.json.encode(self.last.remember(self.known)), type=PoolState)
        holes = (finding for finding in self.last.findings if finding.symptom == "black-hole-node")
        return [(finding.severity, *finding.nodes, finding.count) for finding in holes]


def sweep(nodes, jobs, share, code=1, seconds=1):
    """A cluster in which that share of the jobs end at once, wherever they run."""
    chance = random.Random(jobs)
    return [
        job
        for n in range(jobs)
        for job in ended(
            chance.choice(nodes),
            1,
            *((code, 1) if chance.random() < share else (0, seconds)),
            -3000 + n // 10,
        )
    ]


SINGLE = {"total_submit_procs": 1}
HOLES = {
    "long siblings still run": [*running("wn1"), *ended("wn2", 40)],
    "one long sibling": [*running("wn1", 1), *ended("wn2", 252)],
    "short siblings pass": [*ended("wn1", 40, 0), *ended("wn2", 40)],
    "exit status 0": [*running("wn1"), *ended("wn2", 40, 0)],
    "a signal": [*running("wn1"), *ended("wn2", 40, 0, exit_by_signal=True, exit_signal=4)],
    "it worked before": [*running("wn1"), *ended("wn2", 9, 0, 900, -2000), *ended("wn2", 40)],
    "short jobs passed there before": [
        *ended("wn1", 40, 0),
        *ended("wn2", 30, 0, at=-900),
        *ended("wn2", 40),
    ],
    "its old jobs run on": [*running("wn1"), *running("wn2", 7), *ended("wn2", 40)],
    "other jobs pass there": [
        *running("wn1"),
        *ended("wn2", 40),
        *ended("wn2", 60, 0, cluster=2, owner="jo"),
    ],
    "they fail late": [*ended("wn1", 12, 0, 200, -900), *ended("wn2", 8, 1, 200, -900, 60)],
    "a late failure came first": [
        *running("wn1", at=-200),
        *ended("wn2", 1, 1, 9000, -9500),
        *ended("wn2", 20),
    ],
    "a few fail elsewhere": [*sweep(["wn1", "wn3"], 100, 0.1), *ended("wn2", 40)],
    "a DAG's nodes": [
        *running("wn1", **SINGLE),
        *(ended("wn2", 1, cluster=n, **SINGLE)[0] for n in range(9)),
    ],
}
INNOCENT = {
    "they fail everywhere": [job for node in NODES for job in ended(node, 40)],
    "they only ever ran there": ended("wn2", 252),
    "a typo in the next cluster": [*running("wn1"), *running("wn3"), *ended("wn2", 252, cluster=2)],
    "three users' mistakes": [job for n in range(3) for job in ended("wn2", 9, cluster=n, owner=f"u{n}")],
    "no-op jobs": [*running("wn1"), *ended("wn2", 252, 0, cluster=2)],
    "no-op jobs everywhere": [job for node in NODES for job in ended(node, 40, 0, 0)],
    "a fast node": [*ended("wn1", 40, 0, 70, every=0), *ended("wn2", 40, 0, 12)],
    "too few": [*running("wn1"), *ended("wn2", 4)],
    "one event ends its long jobs": [*ended("wn1", 40, 0, 200), *ended("wn2", 40, seconds=200)],
    "none has got that far elsewhere": [*running("wn1", at=-900), *ended("wn2", 8, 1, 200, -900, 60)],
    "their siblings have only just begun": [*running("wn1", at=-3), *ended("wn2", 8, at=-10)],
    "new jobs fail wherever a slot frees": [
        *running("wn1"),
        *running("wn4"),
        *ended("wn2", 40),
        *ended("wn3", 40),
    ],
    "they work on one node only": [*ended("wn1", 40, 0), *ended("wn2", 40), *ended("wn3", 40)],
    "one has lived there since": [*running("wn1"), *ended("wn2", 40), *running("wn2", 1, -100)],
    "later single jobs": [*running("wn1", **SINGLE), *ended("wn2", 40, queued=-310, **SINGLE)],
    "nine in ten fail": sweep(NODES, 2000, 0.9),
    "nine in ten have nothing to do": sweep(NODES, 2000, 0.9, 0, 600),
}


@pytest.mark.parametrize("case", HOLES)
def test_a_node_that_loses_one_users_jobs(case):
    assert [found[:2] for found in Pool().check(*HOLES[case])] == [("WARNING", "wn2")]


@pytest.mark.parametrize("case", INNOCENT)
def test_jobs_that_blame_nobody(case):
    assert Pool().check(*INNOCENT[case]) == []


@pytest.mark.parametrize("share", [0.05, 0.3, 0.6, 0.9])
def test_nor_do_long_jobs_that_fail_by_chance(share):
    chance, nodes = random.Random(1), [f"wn{n}" for n in range(500)]
    starts = [(node, at) for node in nodes for at in range(-3000, -300, 150)]
    jobs = [ended(node, 1, int(chance.random() < share), 140, at)[0] for node, at in starts]
    assert Pool(nodes).check(*jobs) == []


@pytest.mark.parametrize("share", [0.05, 0.3, 0.6, 0.9])
def test_chance_blames_no_node_of_a_large_pool(share):
    nodes = [f"wn{n}" for n in range(500)]
    assert Pool(nodes).check(*sweep(nodes, 10_000, share)) == []


def test_two_black_holes_do_not_hide_each_other():
    jobs = [*running("wn1", at=-300), *running("wn4", at=-300), *ended("wn2", 40), *ended("wn3", 30)]
    assert Pool().check(*jobs) == [("WARNING", "wn2", 40), ("WARNING", "wn3", 30)]


def test_the_finding_says_how_how_many_whose_and_since_when():
    pool, others = Pool(), {"cluster": 2, "owner": "jo"}
    jobs = [*running("wn1"), *running("wn3", **others), *ended("wn2", 40, 127), *ended("wn2", 3, **others)]
    assert pool.check(*jobs, *ended("wn2", 9, cluster=3, owner="typo")) == [("CRITICAL", "wn2", 43)]
    (found,) = pool.last.findings
    assert (found.jobs_lost, found.users, found.first_seen) == ({"wn2": 43}, ["jo", "mira"], NOW - 300)
    assert found.summary == (
        "43 jobs of mira, jo ended at once on wn2 in the last 5 min, "
        "while similar jobs run well elsewhere: exit code 127"
    )


@pytest.mark.parametrize(
    ("node", "outcome", "symptom", "severity"),
    [
        ("wn2", "passed", None, "WARNING"),
        ("wn2", "pending", None, "WARNING"),
        ("wn1", "failed", "starter-crashed", "WARNING"),
        ("wn2", "failed", "submit-refused", "WARNING"),
        ("wn2", "failed", "canary-failed", "CRITICAL"),
    ],
)
def test_only_a_canary_that_fails_there_changes_the_finding(node, outcome, symptom, severity):
    canary = CanaryResult(name="cvmfs", node=node, outcome=outcome, symptom=symptom)
    assert Pool().check(*HOLES["long siblings still run"], canaries=[canary]) == [(severity, "wn2", 40)]


def canary(node, outcome):
    return CanaryResult(name="cvmfs", node=node, outcome=outcome, symptom="canary-failed")


@pytest.mark.parametrize(
    ("canaries", "found"),
    [
        ([canary("wn2", "passed")], []),
        ([canary("wn2", "failed")], [("CRITICAL", "wn2", 252)]),
        ([canary("wn2", "failed"), canary("wn1", "failed")], []),
    ],
    ids=["passes", "fails", "fails everywhere"],
)
def test_a_canary_decides_on_jobs_that_only_ever_ran_there(canaries, found):
    pool = Pool()
    assert (pool.check(*ended("wn2", 252), canaries=canaries), pool.last.suspects) == (found, ["wn2"])


def test_a_suspect_on_which_canaries_have_passed_is_left_in_peace():
    pool = Pool()
    pool.check(*ended("wn2", 252))
    pool.known.nodes["wn2"].proved = NOW
    assert (pool.check(at=300), pool.last.suspects) == ([], [])


def test_a_slow_trickle_adds_up_over_the_runs_and_no_job_counts_twice():
    pool, jobs = Pool(), ended("wn2", 40, at=0, every=100)
    found = [pool.check(*running("wn1"), *jobs[max(0, n - 9) : n], at=100 * n) for n in range(2, 41, 2)]
    assert (found[0], found[-1]) == ([], [("WARNING", "wn2", 40)])


def test_two_checks_that_overlap_count_each_job_once():
    pool, lost, good = Pool(), ended("wn2", 60), ended("wn1", 60, 0)
    first, second = pool.audit(*lost[:40], *good[:40]), pool.audit(*lost, *good)
    for order in ((first, second), (second, first)):
        pool.known = order[1].remember(order[0].remember(Pool().known))
        assert (pool.check(), pool.last.users_jobs.jobs) == ([("WARNING", "wn2", 60)], 60)


@pytest.fixture
def eaten():
    pool = Pool()
    assert pool.check(*HOLES["long siblings still run"]) == [("WARNING", "wn2", 40)]
    return pool


def test_it_stands_for_a_day_once_the_queue_is_eaten(eaten):
    assert [len(eaten.check(at=at)) for at in (300, 7200, DAY - 300, DAY)] == [1, 1, 1, 0]


@pytest.mark.parametrize(
    "good",
    [ended("wn2", 1, 0, at=100), running("wn2", 1, 100), running("wn2", 1, 100, cluster=2)],
    ids=["passed", "still running", "submitted again"],
)
def test_it_ends_when_such_a_job_lives_there(eaten, good):
    assert eaten.check(*good, at=300) == []


def test_other_jobs_and_canaries_end_it_only_after_a_quiet_hour(eaten):
    assert eaten.check(*ended("wn2", 9, 0, at=100, cluster=2, owner="jo"), at=300)
    assert eaten.known.work["wn2"].last_worked == 0  # they ended at once too
    assert eaten.check(at=3600) == []


def test_after_a_quarantine_only_new_jobs_accuse(eaten):
    eaten.known.quarantines["wn2"] = QuarantineRecord(since=NOW + 10, until=NOW + 500)
    assert eaten.check(at=300)
    assert eaten.check(*HOLES["long siblings still run"], at=600) == []
    assert eaten.check(*running("wn1"), *ended("wn2", 9, at=700), at=900) == [("WARNING", "wn2", 9)]


@pytest.mark.parametrize(
    ("failed", "closed", "passes", "ends"),
    [
        ((-100, -100), True, True, True),
        ((-100, 200), True, True, True),
        ((-100, 200), True, False, False),
        ((-100, -100), False, True, False),
        ((200, 200), True, True, False),
        ((-900, -900), True, True, False),
        (None, True, True, False),
    ],
    ids=["mended", "mended later", "still fails", "open", "failed later", "failed earlier", "never failed"],
)
def test_the_canary_that_failed_beside_the_jobs_clears_a_closed_node(eaten, failed, closed, passes, ends):
    if closed:
        eaten.known.quarantines["wn2"] = QuarantineRecord(since=NOW + 10, until=NOW + DAY)
    if failed:
        times = {"since": NOW + failed[0], "last": NOW + failed[1], "tried": NOW}
        place = {"schedd": "ap", "node": "wn2", "blamed": True, "only_there": True}
        eaten.known.failures["cvmfs"] = Failure(canary="cvmfs", symptom="canary-failed", **place, **times)
    assert eaten.check(at=300)
    eaten.known.nodes["wn2"].proved = NOW + 310
    if passes:
        eaten.known.failures.clear()
    assert (eaten.check(at=600) == []) == ends


@pytest.mark.parametrize(
    "event",
    [{"draining": True}, {"last_drain_start_time": NOW - 299, "last_drain_stop_time": NOW - 200}],
    ids=["draining", "drained"],
)
def test_jobs_that_a_drain_ends_blame_nobody(event):
    assert Pool().check(*HOLES["long siblings still run"], **event) == []


def test_an_earlier_drain_excuses_nothing():
    drain = {"last_drain_start_time": NOW - 900, "last_drain_stop_time": NOW - 800}
    assert Pool().check(*HOLES["long siblings still run"], **drain)


def test_good_jobs_are_remembered_for_the_window_with_their_features():
    pool = Pool()
    used = ended("wn1", 1, 0, 200, -900, proxy="/tmp/x509", transfer_input="a, https://data.example.org/b")
    pool.check(*used, *ended("wn1", 2, 0, 200), *ended("wn2", 3, 1, 200), *ended("elsewhere", 5, 0, 200))
    pool.check(at=300)
    proof, work = pool.last.users_jobs, pool.known.work["wn1"]
    assert (proof.jobs, proof.nodes, proof.latest) == (3, 1, NOW - 99)
    assert (work.began, work.features) == (NOW - 299, {"proxy": NOW - 900, "url": NOW - 900})
    assert (
        {name for work in pool.known.work.values() for name in work.features},
        "elsewhere" in pool.known.work,
    ) == ({"proxy", "url"}, False)
    pool.check(at=3600)
    assert pool.last.users_jobs is None


@pytest.mark.parametrize(
    ("jobs", "works"),
    [
        (ended("wn2", 9, 0, 0), False),
        (ended("wn2", 9, 0, 20), True),
        ([*ended("wn2", 9, 0, 0), *ended("wn1", 9, 0, 0)], True),
    ],
    ids=["at once", "after a while", "as short as elsewhere"],
)
def test_which_jobs_show_that_a_failed_node_works(jobs, works):
    pool, times = Pool(), dict.fromkeys(("since", "last", "tried"), NOW - 900)
    pool.known.failures["x"] = Failure(
        canary="control", schedd="ap", node="wn2", blamed=True, symptom="", **times
    )
    pool.check(*jobs)
    assert bool(pool.known.work["wn2"].began) == works


def test_a_run_with_its_clock_far_ahead_blinds_no_later_one():
    pool, ahead = Pool(), int(40 * DAY)
    pool.check(*ended("wn2", 20, 0, at=ahead - 300), at=ahead)
    assert (pool.check(*HOLES["long siblings still run"]), pool.last.users_jobs) == (
        [("WARNING", "wn2", 40)],
        None,
    )


@pytest.mark.parametrize(("nodes", "cores"), [(3, 8), (60, 32)])
def test_a_sweep_of_mostly_idle_jobs_blames_nobody_from_its_start_to_its_end(nodes, cores):
    """Each slot takes jobs until it gets a long one, so the jobs that are seen running are the survivors."""
    pool, chance, jobs = Pool([f"wn{n}" for n in range(nodes)]), random.Random(nodes), []
    for node in [*pool.known.nodes] * cores:
        at = chance.randrange(60)
        while at < 1200:
            seconds = 1 if chance.random() < 0.9 else chance.randrange(600, 1500)
            jobs += ended(node, 1, int(seconds == 1), seconds, at)
            at += seconds + 1
    for at in range(300, 3000, 300):
        begun = [job for job in jobs if job.job_current_start_date <= NOW + at]
        done = [job for job in begun if at - 320 < job.entered_current_status - NOW <= at]
        busy = [job for job in begun if job.entered_current_status > NOW + at]
        busy = [msgspec.convert(msgspec.to_builtins(job), StartedJob) for job in busy]
        assert pool.check(*done, *busy, at=at) == []


def test_the_jobs_that_a_node_loses_between_its_last_finding_and_its_repair_are_counted():
    pool, elsewhere = Pool(), running("wn1")
    assert pool.check(*elsewhere, *ended("wn2", 62)) == [("WARNING", "wn2", 62)]
    fields = {"severity": "WARNING", "summary": "", "check": "", "since": NOW, "last": NOW, "jobs_lost": 62}
    pool.known.episodes = {
        name: Episode(symptom=name, node="wn2", **fields) for name in ("black-hole-node", "exec-failed")
    }
    mended = [*ended("wn2", 18, at=10), *ended("wn2", 3, code=0, seconds=100, at=60)]
    assert pool.check(*elsewhere, *mended, at=300) == []
    assert [episode.jobs_lost for episode in pool.known.episodes.values()] == [80, 62]
