"""Signals, crashes, overlapping runs, carry-over and the state folder."""

import errno
import os
import signal
import stat

import pytest

from probe.check import run_check
from probe.config.request import Request
from probe.demo.faults import start_with_fault
from tests.harness import Probe, Result, run_probe

CONTROL = ("--canary", "control")


@pytest.fixture
def busy(make_pool):
    """A probe on a pool whose one core is taken, so that canaries stay queued."""
    pool = make_pool(workers=0)
    pool.add_worker(NUM_CPUS="1")
    start_with_fault(pool, "full-pool")
    return Probe(pool)


def start_queued(probe, *arguments, count=1):
    process = probe.start(*arguments)
    probe.pool.wait_until(lambda: len(probe.canaries_queued()) >= count or process.poll(), "the canaries")
    assert process.poll() is None, process.communicate()
    return process


def kill(process):
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()


def free_the_core(probe):
    probe.pool.run("condor_rm", "-constraint", "HTCondorProbe isnt true")


def test_a_signal_removes_the_canaries(busy):
    for signum in (signal.SIGTERM, signal.SIGINT):
        process = start_queued(busy, "--profile", "full", "--carry-over", "600", count=11)
        os.killpg(process.pid, signum)
        result = Result.of(process)
        assert (result.code, result.report["summary"]) == (3, "interrupted before the verdict")
        assert (busy.canaries_queued(), busy.work_files(), busy.pool.queue("JobStatus")) == ([], [], ["2"])


@pytest.mark.core
def test_the_next_run_sweeps_orphans_and_nothing_else(busy):
    live = start_queued(busy, *CONTROL, "--name", "live")
    (own,) = busy.canaries_queued("ClusterId")
    killed = start_queued(busy, "--profile", "full", count=12)
    home = busy.canaries_queued("HTCondorProbeHome")[0]
    # What a run leaves when it and its helper process die between submit and spool.
    tags = {"+HTCondorProbe": "true", "+HTCondorProbeRun": '"0123456789abcdef"'}
    unspooled = busy.pool.submit(hold="true", **tags, **{"+HTCondorProbeHome": f'"{home}"'})
    foreign = busy.pool.submit(**tags, **{"+HTCondorProbeHome": '"another machine"'})
    kill(killed)
    assert len(busy.work_files()) == 2
    result = busy.check(*CONTROL, "-t", "25")
    assert any(note.startswith("removed 12 canaries") for note in result.report["notes"]), result
    assert sorted(busy.canaries_queued("ClusterId")) == sorted([own, str(foreign)])
    assert str(unspooled) not in busy.pool.queue()
    assert len(busy.work_files()) == 1
    free_the_core(busy)
    busy.pool.run("condor_rm", str(foreign))
    assert Result.of(live).code == 0


def test_a_sweep_spares_another_users_jobs_even_for_a_queue_superuser(make_pool):
    pool = make_pool()
    pool.access_point.settings["QUEUE_SUPER_USERS"] = pool.account.name
    pool.access_point.settings["QUEUE_SUPER_USER_MAY_IMPERSONATE"] = ".*"
    pool.start()
    tags = {"+HTCondorProbe": "true", "+HTCondorProbeExpires": "1", "+Owner": '"daemon"'}
    pool.submit(hold="true", **tags)
    assert pool.queue("Owner") == ["daemon"]
    assert Probe(pool).check(*CONTROL).code == 0
    assert pool.queue("Owner", "JobStatus") == ["daemon 5"]


def test_with_no_next_run_the_canaries_expire(probe):
    kill(start_queued(probe, "--canary", "spool", "-t", "12"))
    config = probe.config('[submit]\nrequirements = "TARGET.Absent"')
    kill(start_queued(probe, config, *CONTROL, "-t", "12", "--state-dir", probe.state / "other", count=2))
    probe.pool.wait_until(lambda: not probe.pool.queue(), "the canaries to expire")
    assert len(probe.pool.run("condor_history", "-af", "ClusterId").split()) == 2


def test_overlapping_runs_share_one_set_of_canaries(busy):
    first = start_queued(busy, *CONTROL)
    second = busy.start(*CONTROL)
    impatient = busy.check(*CONTROL, "-t", "6")
    assert (impatient.code, len(busy.canaries_queued())) == (3, 1), impatient
    free_the_core(busy)
    assert [Result.of(run).canaries[0]["job"] for run in (first, second)] == ["2.0", "2.0"]


def test_carry_over(busy):
    check = (*CONTROL, "--carry-over", "600", "-t", "25")
    first = busy.check(*check)
    assert (first.code, first.symptoms, first.canaries[0]["carried_over"]) == (1, ["pool-busy"], True), first
    queued = busy.canaries_queued()
    assert (busy.check(*check).code, busy.canaries_queued(), len(queued)) == (1, queued, 1)

    free_the_core(busy)
    busy.wait_for_empty_queue()
    collected = busy.check(*CONTROL, "--carry-over", "600")
    assert (collected.code, collected.canaries[0]["job"], busy.work_files()) == (0, f"{queued[0]}.0", [])

    busy.pool.submit()
    busy.pool.wait_until(lambda: "Busy" in busy.pool.status("-af", "Activity"), "a full pool")
    recent = busy.check(*check)
    assert (recent.code, [each["outcome"] for each in recent.canaries]) == (0, ["pending"]), recent
    assert recent.report["summary"].startswith("the pool is full; a canary last passed")

    overdue = busy.check(*CONTROL, "--carry-over", "1", "-t", "25")
    assert (overdue.code, overdue.symptoms) == (1, ["pool-busy"]), overdue
    assert (busy.canaries_queued(), busy.work_files()) == ([], [])


@pytest.mark.core
def test_every_canary_can_be_judged_after_the_fact(busy):
    check = ("--profile", "full", "--carry-over", "600")
    busy.pool.wait_until(lambda: busy.check(*check, "-t", "12").symptoms == ["pool-busy"], "all to wait")
    free_the_core(busy)
    busy.pool.wait_until(lambda: busy.pool.queue("JobStatus") == ["4"], "all but the spooled job to leave")
    result = busy.check(*check)
    assert (result.code, len(result.outcomes("passed")), busy.pool.queue()) == (0, 11, []), result


def test_a_canary_that_someone_removes_is_not_a_pass(busy):
    process = start_queued(busy, *CONTROL)
    busy.pool.run("condor_rm", "-constraint", "HTCondorProbe")
    result = Result.of(process)
    assert (result.code, result.canaries[0]["outcome"]) == (3, "pending"), result


def test_canaries_outlive_a_schedd_restart(busy):
    process = start_queued(busy, *CONTROL, "--canary", "spool", "-t", "300", count=2)
    busy.pool.wait_until(lambda: busy.canaries_queued("JobStatus") == ["1", "1"], "the spooling")
    before = busy.pool.access_point.pids("schedd")
    busy.pool.run("condor_restart", "-fast", "-schedd")
    busy.pool.wait_until(lambda: not set(before) & set(busy.pool.access_point.pids()), "the schedd to stop")
    reconnected = ("condor_q", "-allusers", "-constraint", "JobStatus == 2", "-af", "ClusterId")
    busy.pool.wait_until(lambda: busy.pool.run(*reconnected, check=False), "the schedd to return")
    free_the_core(busy)
    result = Result.of(process)
    assert (result.code, len(result.outcomes("passed"))) == (0, 2), result


def test_status_quiet_and_failing_since(probe):
    check = ("check", "--no-canaries", "--quiet")
    assert probe.json("status").code == 3
    assert [bool(probe.run(*check).stdout) for _ in range(2)] == [True, False]
    assert probe.json("status").code == 0
    stale = probe.json("status", "--max-age", "0")
    assert stale.code == 3 and stale.report["summary"].startswith("stale")

    probe.pool.manager.kill()
    runs = [probe.run(*check, "-t", "25") for _ in range(2)]
    assert [(run.returncode, bool(run.stdout)) for run in runs] == [(2, True), (2, False)]
    stored = probe.json("status", "--no-canaries")
    assert (stored.code, stored.symptoms) == (2, ["daemon-unreachable"])
    assert stored.report["failing_since"] == stored.findings[0]["since"] < stored.report["started"]
    assert probe.json("status", "--profile", "full").code == 3  # another check
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in (probe.state, *probe.state.rglob("*"))} == {
        0
    }


def test_a_damaged_state_file_is_set_aside(probe):
    probe.check("--no-canaries")
    (state,) = probe.state.glob("checks/*.json")
    state.write_bytes(state.read_bytes()[:100])
    assert probe.json("status").code == 3
    result = probe.check("--no-canaries")
    assert result.code == 0 and "set aside" in result.report["notes"][0]
    assert len(state.with_suffix(".damaged").read_bytes()) == 100
    assert probe.json("status").code == 0


def test_an_ordinary_user_under_cron_with_no_home(pool, public_install):
    def as_cron(*arguments):
        command = ["/usr/bin/env", "-i", "HOME=/nonexistent", f"CONDOR_CONFIG={pool.access_point.config}"]
        return run_probe(*arguments, command=command, cwd="/", preexec_fn=pool.account.become)

    run = as_cron(public_install / "check_htcondor", "--profile", "full")
    assert (run.returncode, run.stderr) == (0, ""), run.stdout
    assert run.stdout.startswith("HTCONDOR OK: 11 canaries passed")
    assert as_cron(public_install / "htcondor-probe", "status").stdout.startswith("HTCONDOR OK")


def test_a_disk_that_takes_no_state_still_gives_a_verdict(probe, mocker):
    mocker.patch.dict(os.environ, probe.pool.environment)
    mocker.patch("probe.state.store.write_atomically", side_effect=OSError(errno.ENOSPC, "No space left"))
    mocker.patch(
        "shutil.disk_usage", side_effect=lambda path: mocker.Mock(free=0 if path == probe.state else 2**40)
    )
    mocker.patch(
        "probe.canaries.running.workspace.fallback_folders", return_value=[probe.pool.folder / "spare"]
    )
    request = Request(account=probe.pool.account, canaries=["control"], state_dir=str(probe.state))
    report = run_check(request).report
    assert (report.status, report.canaries[0].outcome) == ("OK", "passed")
    assert "No space left" in report.notes[0]
    assert (probe.pool.folder / "spare" / "work").is_dir()


def test_a_schedd_that_freezes_under_queued_canaries(busy):
    process = start_queued(busy, "--profile", "full", "-t", "50", count=11)
    busy.pool.access_point.signal("schedd", signal.SIGSTOP)
    result = Result.of(process)
    # At -t the watchdog would end the run as UNKNOWN, so a verdict shows that it kept its deadline.
    assert (result.code, result.symptoms[:1], busy.work_files()) == (2, ["daemon-unreachable"], []), result
