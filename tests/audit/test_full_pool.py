"""A full pool of separate hosts, in which users' jobs need a mount that one worker loses."""

import pytest

from tests.site.site import Site

pytestmark = pytest.mark.live

JOB = "#!/bin/sh\ncat /srv/cvmfs/release > /dev/null || exit 1\nexec sleep $1\n"
AUDIT = ("--no-canaries", "-t", "150")
WHOLE_NODE = {"executable": "/srv/job", "request_cpus": "8"}


@pytest.fixture
def site():
    with Site(workers=3, settings={"CLAIM_WORKLIFE": "-1"}) as site:
        site.add_access_point("ap2")
        for host in (*site.access_points, *site.workers):
            host.write("/srv/job", JOB, 0o755)
        for worker in site.workers:
            worker.make_directory("/srv/cvmfs")
            mount(worker)
        site.probe.options.append(site.probe.config("[canaries]\nnodes_per_run = 0"))
        yield site.start()


def mount(worker):
    worker.write("/srv/cvmfs/release", "1")


def holes(result):
    return [finding for finding in result.report["findings"] if finding["symptom"] == "black-hole-node"]


def running(site, seconds):
    executing = "JobCurrentStartExecutingDate >= JobCurrentStartDate"
    return site.queue(constraint=f"JobStatus == 2 && {executing} && time() - JobCurrentStartDate > {seconds}")


def test_long_jobs_die_on_the_worker_that_lost_the_mount_until_it_is_mended(site):
    broken = site.workers[1]
    broken.run("rm", "/srv/cvmfs/release")
    site.submit(22, "alice", **WHOLE_NODE)
    site.wait_until(lambda: len(site.queue()) == len(running(site, 25)) == 2, "the queue to be eaten")
    result = site.probe.check("--canary", "control", "-t", "150")
    assert (result.code, result.symptoms, result.blamed) == (1, ["black-hole-node"], {broken.name}), result
    assert ("control", broken.name) in result.outcomes("passed")
    (found,) = holes(result)
    assert (found["jobs_lost"], found["users"]) == ({broken.name: 20}, ["alice"])
    assert found["summary"].endswith("exit code 1")
    (listing,) = (command for command in found["commands"] if "lists the lost jobs" in command)
    assert found["listings"] == [listing]
    listed = site.access_point.shell(listing).splitlines()
    assert [line.split()[2:] for line in listed] == [["alice", "1"]] * 20
    assert [note for note in result.report["notes"] if "no canary was sent through ap2.site.test" in note]

    # The finding outlasts the queue, and takes the site's severity.
    stricter = site.access_point.write("/srv/strict.toml", '[severity]\n"black-hole-node" = "CRITICAL"')
    result = site.probe.check(*AUDIT, "--config", stricter)
    assert (result.code, [found["count"] for found in holes(result)]) == (2, [20]), result

    mount(broken)
    site.submit(2, "alice", arguments="4", **WHOLE_NODE)
    site.wait_until(lambda: len(site.queue()) == 2, "the jobs to end")
    result = site.probe.check(*AUDIT)
    assert (result.code, holes(result)) == (0, []), result


def test_two_users_short_jobs_fail_there_and_pass_elsewhere(site):
    healthy, _, broken = site.workers
    broken.run("rm", "/srv/cvmfs/release")
    split = f'Machine == (ProcId < 7 ? "{healthy.name}" : "{broken.name}")'
    jobs = {"executable": "/srv/job", "arguments": "0", "request_cpus": "4", "requirements": split}
    site.submit(14, "bob", **jobs)
    site.submit(14, "carol", site.access_points[1], max_retries="1", **jobs)
    site.wait_until(lambda: not any(site.queue(on=each) for each in site.access_points), "the jobs to end")
    result = site.probe.check(*AUDIT)
    assert (result.code, result.blamed) == (2, {broken.name}), result
    assert [(found["count"], found["users"]) for found in holes(result)] == [(14, ["bob", "carol"])]


def test_jobs_hang_on_a_mount_that_never_answers(site):
    stuck, healthy, _ = site.workers
    split = f'Machine == (ProcId < 10 ? "{stuck.name}" : "{healthy.name}")'
    cluster = site.submit(18, "bob", executable="/srv/job", arguments="0", requirements=split, hold="true")

    def release(procs):
        site.run("condor_release", "-constraint", f"ClusterId == {cluster} && {procs}")

    def stalled():
        return [f for f in site.probe.check(*AUDIT).findings if f["symptom"] == "job-stalled"]

    release("ProcId < 2")
    site.wait_until(lambda: len(site.queue()) == 16, "two jobs to finish there")
    stuck.shell("rm /srv/cvmfs/release; mkfifo /srv/cvmfs/release")
    release("ProcId < 10")
    site.wait_until(lambda: len(running(site, 1)) == 8, "its jobs to hang")
    release("true")
    site.wait_until(lambda: len(site.queue()) == len(running(site, 55)) == 8, "the others to finish")
    (found,) = site.wait_until(stalled, "the hang to outlast the others tenfold", 400)
    assert (found["severity"], found["nodes"], found["count"]) == ("WARNING", [stuck.name], 8)
