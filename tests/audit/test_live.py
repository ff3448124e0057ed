"""What the ads show with no canary run."""

import shlex
import signal
import time

import pytest

from probe.audit.queues import history_older_than
from probe.bindings.client import Bindings, NoAnswer
from probe.bindings.daemons import Collector
from probe.bindings.silence import Silence
from probe.deadline import Deadline
from probe.demo.faults import FAULTS, start_with_fault
from probe.demo.pool import free_port
from tests.harness import Probe, Result, run_probe

AUDIT = ("--no-canaries", "--claim-grace", "0")
NOBODY_HOME = f'"<127.0.0.1:{free_port()}>"'
SHORT = {"executable": "/bin/true", "arguments": ""}


def pinned(host):
    return {"requirements": f'Machine == "{host.name}"'}


def advertise(pool, command, *ads):
    text = "\n".join("".join(f"{name} = {value}\n" for name, value in ad.items()) for ad in ads)
    pool.run("condor_advertise", "-multiple", command, stdin=text)


def slot(name, **attributes):
    machine = f'"{name}.pool.test"'
    ad = {"MyType": '"Machine"', "Name": f'"slot1@{name}.pool.test"', "Machine": machine, "Cpus": 4}
    return {**ad, "MyAddress": NOBODY_HOME, "StartdIpAddr": NOBODY_HOME, "State": '"Unclaimed"', **attributes}


def test_a_busy_pool_with_jobs_coming_and_going_is_clean(probe):
    probe.pool.submit(2)
    probe.pool.submit(60, arguments="1")
    for _ in range(4):
        result = probe.check(*AUDIT)
        assert (result.code, result.report["findings"], result.report["load"]["jobs"]) == (0, [], 0), result


@pytest.mark.core
def test_the_stuck_claim_command_frees_the_cores(make_pool):
    pool = make_pool()
    start_with_fault(pool, "stuck-claim")
    probe = Probe(pool)
    assert probe.check("--no-canaries").code == 0  # within the grace, a schedd may yet reconnect
    finding = probe.check(*AUDIT).findings[0]
    assert (finding["symptom"], finding["nodes"]) == ("stuck-claim", ["wn1.pool.test"])
    assert "1 core lost" in finding["summary"]
    pool.run(*shlex.split(finding["commands"][0]))
    pool.wait_until(lambda: "Busy" not in pool.status("-af", "Activity"), "the slot to be freed")
    assert probe.check(*AUDIT).code == 0


def test_a_claim_kept_idle_on_purpose_is_not_stuck(probe):
    probe.pool.submit(**SHORT, keep_claim_idle="600")
    probe.pool.wait_until(lambda: not probe.pool.queue(), "the job to end")
    probe.pool.wait_until(lambda: "Claimed Idle" in probe.pool.status("-af", "State", "Activity"), "the ad")
    result = probe.check(*AUDIT)
    assert result.code == 0, result


def test_only_claims_that_no_readable_queue_explains_are_stuck(probe):
    schedd = probe.pool.status("-schedd", "-af", "Name")[0]
    old = {"EnteredCurrentActivity": int(time.time()) - 7200, "RemoteScheddName": f'"{schedd}"'}
    idle = {**old, "State": '"Claimed"', "Activity": '"Idle"'}
    gone = {"GlobalJobId": f'"{schedd}#77.0#1"'}
    advertise(
        probe.pool,
        "UPDATE_STARTD_AD",
        slot("idle", **idle),
        slot("preempting", **old, **gone, State='"Preempting"', Activity='"Vacating"'),
        slot("flocked", **{**idle, "Activity": '"Busy"'}, GlobalJobId='"far.example.org#1.0#1"'),
        slot("dedicated", **idle, RemoteUser='"DedicatedScheduler@ap.pool.test"'),
        slot("ocu", **idle, OCU="true"),
        slot("pslot", **idle, PartitionableSlot="true"),
        slot("young", **{**idle, "EnteredCurrentActivity": int(time.time())}),
    )
    result = probe.check("--no-canaries")
    assert (result.symptoms, result.blamed) == (["stuck-claim"], {"idle.pool.test", "preempting.pool.test"})
    assert "8 cores lost" in result.findings[0]["summary"]


def test_one_dead_schedd_does_not_stop_the_rest(make_pool):
    pool = make_pool()
    other = pool.add_access_point("ap2")
    start_with_fault(pool, "stuck-claim")
    other.signal("schedd", signal.SIGSTOP)
    result = Probe(pool).check(*AUDIT, "-t", "45")
    assert (result.code, sorted(result.symptoms)) == (1, ["daemon-unreachable", "stuck-claim"]), result
    assert "ap2.pool.test" in result.report["unread"][0]["what"]


def test_a_job_looping_on_a_dying_starter(make_pool, new_release, old_release):
    for release in (new_release, old_release):
        pool = make_pool(workers=2, release=release)
        start_with_fault(pool, "starter-dies")
        job = pool.submit(**pinned(pool.workers[1]), log="job.log")
        pool.wait_until(lambda pool=pool: pool.queue(constraint="NumShadowStarts > 3"), "a loop")
        result = Probe(pool).check("--no-canaries")
        assert (result.symptoms, result.blamed) == (["shadow-exception-loop"], {"wn2.pool.test"}), result
        assert (result.canaries, result.findings[0]["jobs"]) == ([], [f"{job}.0"])
        asked = ("diagnose", "--format=json", "--run-as", pool.account.name, "--job")
        diagnosis = Result(run_probe(*asked, job, env=pool.environment))
        assert {"starter-crashed", "shadow-exception-loop"} & set(diagnosis.symptoms), diagnosis
        assert run_probe(*asked, "999.0", env=pool.environment).returncode == 3


@pytest.mark.core
def test_one_users_mistakes_leave_the_check_green(probe):
    pool = probe.pool
    missing = pool.submit(6, **SHORT, transfer_input_files="/no/such/input", skip_filechecks="true")
    pool.submit(6, executable="/no/such/program")
    pool.submit(6, executable="/bin/false")
    pool.submit(hold="true")
    pool.wait_until(lambda: pool.queue("JobStatus") == ["5"] * 13, "the holds")
    result = probe.check(*AUDIT)
    assert result.code == 0, result
    noted = {(f["symptom"], f["count"]) for f in result.report["findings"]}
    assert noted == {("input-transfer-failed", 6), ("exec-failed", 6)}
    asked = ("diagnose", "--format=json", "--run-as", pool.account.name, "--job", f"{missing}.0")
    assert Result(run_probe(*asked, env=pool.environment)).symptoms == ["input-transfer-failed"]


def test_streams_that_cannot_be_opened_are_grouped_and_left_to_a_canary(make_pool, old_release):
    pool = make_pool(release=old_release)
    FAULTS["stream-setup"].before_start(pool, pool.workers[0])
    pool.start()
    pool.submit(3, output="out", stream_output="true")
    pool.wait_until(lambda: pool.queue("JobStatus") == ["5"] * 3, "the holds")
    result = Probe(pool).check("--no-canaries")
    # A user's own missing directory is held in the very same words.
    noted = [(f["symptom"], f["count"], f["nodes"], f["fault"]) for f in result.report["findings"]]
    assert (result.code, noted) == (0, [("stream-setup-failed", 3, [], "unknown")])
    result = Probe(pool).check("-t", "150")
    assert (result.code, result.symptoms) == (2, ["stream-setup-failed"]), result


@pytest.mark.core
def test_nodes_that_swallow_jobs_which_are_then_retried_elsewhere(make_pool):
    pool = make_pool(workers=3)
    pool.workers[1].settings["USER_JOB_WRAPPER"] = str(pool.workers[1].add_script("wrapper", "exit 1"))
    pool.workers[2].settings["USER_JOB_WRAPPER"] = "/no/such/wrapper"
    pool.start()
    first_on = 'Machine == (NumShadowStarts is undefined ? "{}.pool.test" : "wn1.pool.test")'.format
    pool.submit(8, arguments="0", max_retries="1", requirements=first_on("wn2"))
    pool.submit(6, **SHORT, request_cpus="4", requirements=first_on("wn3"))
    pool.wait_until(lambda: not pool.queue(), "the jobs to end", 180)
    result = Probe(pool).check("--no-canaries")
    lost = [(finding["symptom"], finding["jobs_lost"]) for finding in result.findings]
    assert lost == [("black-hole-node", {"wn2.pool.test": 8}), ("black-hole-node", {"wn3.pool.test": 6})], (
        result,
        result.report["excuses"],
    )
    (listing,) = (command for command in result.findings[0]["commands"] if "lists the lost jobs" in command)
    assert result.findings[0]["listings"] == [listing]
    tool, *words = shlex.split(listing, comments=True)
    assert sorted(pool.run(tool, *words).splitlines()) == [f"1 {n} {pool.account.name} 1" for n in range(8)]


def test_schedds_that_only_flock_here_or_refuse_the_probe(make_pool):
    pool = make_pool()
    home = {"COLLECTOR_HOST": f"127.0.0.1:{free_port()}", "FLOCK_COLLECTOR_HOSTS": pool.address}
    far = pool.add_host(
        "far", {"DAEMON_LIST": "MASTER SCHEDD", "FLOCK_NEGOTIATOR_HOSTS": "127.0.0.1", **home}
    )
    pool.add_access_point("shy", DENY_READ="*")
    pool.hosts.remove(far)  # its own pool's collector will never list it
    pool.start()
    pool.hosts.append(far)
    far.start()
    pool.wait_until(lambda: len(pool.status("-schedd", "-af", "Name")) == 3, "the flocking schedd's ad")
    pool.wait_until(lambda: len(pool.status("-master", "-af", "Name")) == 4, "this pool's masters")
    far.signal("schedd", signal.SIGSTOP)
    probe = Probe(pool)
    result = probe.check("--no-canaries")
    assert (result.code, result.report["findings"]) == (0, []), result
    assert ["shy.pool.test" in each["what"] for each in result.report["unread"]] == [True]
    assert [note for note in result.report["notes"] if "not audited" in note and "far.pool.test" in note]
    result = probe.check("--no-canaries", "-t", "15", probe.config('[audit]\nschedds = ["far"]'))
    assert (result.code, result.symptoms) == (1, ["daemon-unreachable"]), result
    assert ["far.pool.test" in each["what"] for each in result.report["unread"]] == [True]


def test_a_slot_that_holds_common_files_is_not_stuck(probe):
    pool = probe.pool
    (pool.folder / "common").write_text("shared")
    pool.submit(2, arguments="$$([ProcId * 3600])", **{"MY.CommonInputFiles": '"common"'})
    pool.wait_until(lambda: pool.queue("ProcId", "JobStatus") == ["1 2"], "the first job to end")
    data_slots = "-constraint", "IsDataSlot && GlobalJobId isnt undefined", "-af", "Name"
    pool.wait_until(lambda: pool.status(*data_slots), "the data slot's ad")
    result = probe.check(*AUDIT)
    assert (result.code, result.report["findings"]) == (0, []), result


def test_a_broken_slot_is_named_beside_an_odd_one(pool):
    advertise(
        pool,
        "UPDATE_STARTD_AD",
        slot("broken", SlotBrokenReason='"Could not clean up after job"'),
        slot("odd", Cpus='"many"', Draining="Cpus > 1", State=5, CondorVersion='""'),
    )
    result = Probe(pool).check("--no-canaries")
    assert (result.code, result.symptoms, result.blamed) == (1, ["slot-broken"], {"broken.pool.test"}), result


def test_odd_values_and_references_in_ads(probe):
    pool = probe.pool
    job = pool.submit(
        **SHORT, transfer_input_files="/no/such/input", skip_filechecks="true", **{"MY.ExitCode": '"none"'}
    )
    pool.wait_until(lambda: pool.queue("JobStatus") == ["5"], "the hold")
    result = probe.check("--no-canaries")
    assert (result.code, f"{job}.0" in result.report["unread"][0]["what"]) == (0, True), result
    advertise(pool, "UPDATE_STARTD_AD", slot("odd", Cpus='"many"'))
    pool.wait_until(lambda: len(pool.status("-constraint", 'Cpus is "many"', "-af", "Name")) == 1, "the ad")
    assert probe.check("--no-canaries").status == "UNKNOWN"
    advertise(
        pool, "UPDATE_STARTD_AD", slot("odd", BrokenReasons="{slot1_3Why}", slot1_3Why='"a busy mount"')
    )
    pool.wait_until(lambda: pool.status("-constraint", "size(BrokenReasons) > 0", "-af", "Name"), "the ad")
    assert (
        probe.check("--no-canaries").findings[0]["summary"] == "broken slots on odd.pool.test: a busy mount"
    )


def test_a_job_that_stayed_in_the_queue_does_not_end_the_scan_of_the_history(pool):
    history = pool.folder / "history.sample"
    now, spooled = int(time.time()), "JobStatus == 4 && CompletionDate is undefined"
    ads = [(8, now, "false"), (9, 1000, "false"), (1, now, "false"), (2, 1000, spooled), (3, now, "false")]
    record = "ClusterId = {}\nProcId = 0\nEnteredCurrentStatus = {}\nLeaveJobInQueue = {}\n*** \n"
    history.write_text("".join(record.format(*ad) for ad in ads))
    found = pool.run(
        "condor_history", "-file", str(history), "-since", history_older_than(3600), "-af", "ClusterId"
    )
    assert found.split() == ["3", "2", "1"]


def test_a_silent_startd_is_stale(make_pool):
    pool = make_pool(workers=2)
    start_with_fault(pool, "frozen-startd")
    probe = Probe(pool)
    config = probe.config("[audit]\nstale_ad = 20")
    pool.wait_until(lambda: probe.check(config, "--no-canaries").code, "the ad to age", 180)
    result = probe.check(config, "--canary", "control", "--each", "node")
    assert (result.symptoms, result.blamed) == (["daemon-unreachable"], {"wn2.pool.test"}), result
    assert result.outcomes("skipped") == {("control", "wn2.pool.test")}


def test_queries_do_not_grow_with_the_slots(probe):
    probe.check(*AUDIT)  # the first also reads the pool's timers
    few = probe.check(*AUDIT).report
    advertise(probe.pool, "UPDATE_STARTD_AD", *(slot(f"extra{number}") for number in range(300)))
    probe.pool.wait_until(lambda: len(probe.pool.status("-af", "Name")) == 301, "the ads")
    many = probe.check(*AUDIT).report
    assert (many["pool"]["slots"], many["load"]) == (301, few["load"])


def test_a_long_answer_is_not_taken_for_silence(mocker):
    clock = mocker.patch("probe.bindings.silence.time").monotonic
    worked = mocker.patch("probe.system.linux.processor_seconds")
    clock.return_value = worked.return_value = 0
    silence = Silence(1, limit=25)
    verdicts = []
    for seconds, processor_seconds in ((20, 1), (40, 2), (60, 3), (80, 3), (100, 3)):
        clock.return_value, worked.return_value = seconds, processor_seconds
        verdicts.append(silence.too_long())
    assert verdicts == [False, False, False, False, True]


def test_a_frozen_collector_is_silent(pool, mocker):
    mocker.patch.dict("os.environ", pool.environment)
    with Bindings(pool.account) as bindings:
        collector = Collector(bindings, None)
        assert len(collector.slots(Deadline.after(120))) == 1
        pool.manager.signal("collector", signal.SIGSTOP)
        mocker.patch.multiple("probe.bindings.client", SILENCE_SECONDS=1.5, FAIR_WAIT=1.5)
        with pytest.raises(NoAnswer):
            collector.slots(Deadline.after(120))


def test_an_overloaded_schedd_that_does_not_answer_is_busy_and_not_broken(pool):
    (real,) = pool.status("-schedd", "-af", "Name")
    pool.access_point.signal("schedd", signal.SIGSTOP)
    ad = dict(line.split(" = ", 1) for line in pool.status("-schedd", "-long") if line)
    strain = {
        "RecentDaemonCoreDutyCycle": 0.99,
        "TransferQueueNumWaitingToUpload": 40,
        "TransferQueueUploadWaitTime": 1800,
    }
    advertise(pool, "UPDATE_SCHEDD_AD", {**ad, **strain})
    result = Probe(pool).check("-t", "20")
    assert (result.code, set(result.symptoms)) == (1, {"daemon-overloaded"}), result
    summaries = " ".join(finding["summary"] for finding in result.findings)
    assert f"{real} is too busy to answer" in summaries
    assert "busy 99% of the time" in summaries and "40 jobs waiting up to 30 min" in summaries


def test_the_audit_needs_no_other_user_even_as_root(pool, tmp_path):
    run = run_probe("check", "--no-canaries", "--state-dir", tmp_path, env=pool.environment)
    assert run.returncode == 0, run.stdout
