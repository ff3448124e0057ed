"""`diagnose --job` on real daemons, with a job in each state."""

import re

import pytest
from msgspec import convert

from probe.demo.faults import start_with_fault
from probe.demo.pool import PrivatePool
from probe.demo.releases import find_release
from probe.formats import render
from probe.model import Report
from tests.harness import Result, run_probe

LIMITS = {
    "LICENCE_LIMIT": "1",
    "GROUP_NAMES": "physics",
    "GROUP_QUOTA_physics": "1",
    "GROUP_ACCEPT_SURPLUS": "false",
}
POLICY = {"START": 'TARGET.Project isnt "barred"'}
SCHEDD = {
    "START_LOCAL_UNIVERSE": "TotalLocalJobsRunning < 0",
    "MAX_RUNNING_SCHEDULER_JOBS_PER_OWNER": "0",
    "START_VANILLA_UNIVERSE": 'JOB.Project isnt "paused"',
}
SECRET = "plum-and-quince"
pytestmark = pytest.mark.live


class Jobs:
    """A pool of 8 cores, with jobs known by what they stand for."""

    def __init__(self, pool):
        self.pool, self.ids = pool, {}

    def submit(self, name, count=1, **commands):
        self.ids[name] = f"{self.pool.submit(count, **commands)}.{count - 1}"

    def wait_for(self, name, condition):
        cluster, proc = self.ids[name].split(".")
        constraint = f"ClusterId == {cluster} && ProcId == {proc} && {condition}"
        self.pool.wait_until(lambda: self.pool.queue(constraint=constraint), f"{name}: {condition}", 180)

    def diagnose(self, name, *options):
        return run_probe("diagnose", "--job", self.ids.get(name, name), *options, env=self.pool.environment)

    def explained(self, name):
        return Result(self.diagnose(name, "--format=json"))


@pytest.fixture(scope="module", params=["new", "old"])
def jobs(request):
    with PrivatePool(find_release(request.param)) as pool:
        pool.add_worker(**POLICY)
        pool.manager.settings.update(LIMITS)
        pool.access_point.settings.update(SCHEDD)
        pool.start()
        jobs = Jobs(pool)
        jobs.submit("completed", executable="/bin/false", log="completed.log")
        jobs.submit("held again", transfer_input_files="/nowhere/first", log="again.log")
        jobs.submit(
            "no program", executable="/nowhere/fit", arguments=f"\"-H 'X-Key: {SECRET}'\"", log="fit.log"
        )
        jobs.submit("running", concurrency_limits="licence")
        jobs.submit("in group", accounting_group="physics", accounting_group_user="ola")
        jobs.submit("under ceiling", accounting_group_user="kari", accounting_group="other")
        for name in ("running", "in group", "under ceiling"):
            jobs.wait_for(name, "JobStatus == 2")
        (kari,) = (line for line in pool.status("-submitters", "-af", "Name") if "kari" in line)
        pool.run("condor_userprio", "-setceiling", kari, "1")
        jobs.wait_for("held again", "JobStatus == 5")
        pool.run("condor_qedit", jobs.ids["held again"], "TransferInput", '"/nowhere/second"')
        pool.run("condor_release", jobs.ids["held again"])
        jobs.wait_for("held again", 'regexp("second", HoldReason)')
        jobs.wait_for("no program", "JobStatus == 5")
        # A 23.x schedd may give a claim that it holds already to a job that START_VANILLA_UNIVERSE refuses.
        pool.wait_until(
            lambda: pool.status("-direct", pool.workers[0].name, "-af", "State").count("Claimed") == 3,
            "the failed jobs' claims to end",
        )
        jobs.submit("on hold", hold="true")
        jobs.submit("removed", hold="true")
        pool.run("condor_rm", jobs.ids["removed"], "-reason", "no longer needed")
        jobs.submit("concurrency", concurrency_limits="licence")
        jobs.submit("quota", accounting_group="physics", accounting_group_user="ola")
        jobs.submit("ceiling", accounting_group_user="kari", accounting_group="other")
        jobs.submit("local", universe="local")
        jobs.submit("scheduler", universe="scheduler")
        jobs.submit("vanilla", **{"My.Project": '"paused"'})
        jobs.submit("policy", **{"My.Project": '"barred"'})
        jobs.submit("too large", request_memory="64GB", request_gpus="1")
        jobs.submit("clause", requirements='OpSys == "BEOS"')
        jobs.submit("deferred", deferral_time="time() + 7200")
        jobs.submit("turn", 3, request_cpus="8")
        pool.wait_until(
            lambda: len(pool.run("condor_history", "-af", "ClusterId").split()) == 2, "the history"
        )
        pool.wait_until(lambda: "licence" in pool.status("-af", "ConcurrencyLimits"), "the slots' ads")
        yield jobs


IDLE = {
    "concurrency": ("pool-busy", "concurrency limit licence is reached: LICENCE_LIMIT = 1, 1 in use"),
    "quota": ("pool-busy", "group quota of physics is reached: it is 1, with 1 in use"),
    "ceiling": ("pool-busy", "has reached its ceiling of 1"),
    "local": ("pool-busy", "START_LOCAL_UNIVERSE holds it back: TotalLocalJobsRunning < 0"),
    "scheduler": ("pool-busy", "MAX_RUNNING_SCHEDULER_JOBS_PER_OWNER = 0 is reached"),
    "vanilla": ("no-match", 'START_VANILLA_UNIVERSE refuses it: JOB.Project isnt "paused"'),
    "policy": ("no-match", 'TARGET.Project isnt "barred"'),
    "too large": ("no-match", "requests 65,536 MB of memory, and the largest slot has 8,192"),
    "clause": ("no-match", 'OpSys == "BEOS" (slots have OpSys = "LINUX")'),
    "turn": ("pool-busy", "of users with better priority than "),
}


def test_an_idle_job_gets_what_holds_it_back_in_fewer_words_than_condor_q_needs(jobs):
    for name, (symptom, words) in IDLE.items():
        result = jobs.explained(name)
        assert (result.symptoms, result.report["unread"]) == ([symptom], []), (name, result)
        assert " is idle " in result.report["summary"] and words in result.report["summary"], (name, result)
        analysis = jobs.pool.run("condor_q", "-better-analyze", jobs.ids[name])
        assert len(render("text", convert(result.report, Report))) < len(analysis), name


def test_a_job_in_which_nothing_failed_is_told_as_it_is(jobs):
    states = {
        "on hold": "is held .*submitted on hold.*condor_release",
        "deferred": "is idle .*its deferral_time lets it start in",
        "running": f"is running .*on slot1_.*@{jobs.pool.workers[0].name}",
        "removed": "was removed .* has left the queue: no longer needed",
        "completed": "completed .* has left the queue: it exited with 1 on slot",
    }
    for name, pattern in states.items():
        result = jobs.explained(name)
        assert result.status == "OK" and re.search(pattern, result.report["summary"]), (name, result)


def test_a_held_job_gets_its_present_reason_first(jobs):
    result = jobs.explained("held again")
    assert result.symptoms[0] == "input-transfer-failed", result
    for summary in (result.report["summary"], result.findings[0]["summary"]):
        assert "/nowhere/second" in summary and "/nowhere/first" not in summary


def test_a_held_jobs_arguments_are_not_shown(jobs):
    output = jobs.diagnose("no program", "--format=json").stdout
    assert "'/nowhere/fit' with arguments [hidden]: (errno=2" in output and SECRET not in output


def test_a_cluster_is_counted_and_a_job_that_never_was_is_unknown(jobs):
    cluster = jobs.ids["turn"].partition(".")[0]
    assert jobs.explained(cluster).report["summary"].startswith(f"of 3 jobs of cluster {cluster}, 3 idle; ")
    missing = jobs.diagnose("9999.0")
    assert missing.returncode == 3 and "neither the queue nor the history" in missing.stdout + missing.stderr


def test_the_schedds_own_limits_are_named(jobs):
    access_point = jobs.pool.access_point
    for knob, value in (("CURB_MATCHMAKING", "true"), ("MAX_JOBS_RUNNING", "3")):
        access_point.settings[knob] = value
        access_point.write_config()
        jobs.pool.run("condor_reconfig", "-schedd")
        jobs.pool.wait_until(lambda knob=knob: knob in jobs.explained("turn").report["summary"], knob)


def test_each_reason_stays_with_the_node_where_it_arose(make_pool):
    pool = make_pool(workers=2)
    start_with_fault(pool, "execute-dir")
    healthy, faulty = (worker.name for worker in pool.workers)
    pool.submit(requirements=f'Machine == ((NumShadowStarts ?: 0) < 3 ? "{faulty}" : "{healthy}")')
    pool.wait_until(lambda: healthy in "".join(pool.queue("RemoteHost")), "the job to move", 180)
    result = Result(run_probe("diagnose", "--format=json", "--job", "1.0", env=pool.environment))
    assert (result.symptoms[0], result.blamed) == ("execute-dir-unusable", {faulty}), result
    assert "job 1.0" in {item["source"] for item in result.findings[0]["evidence"]}
