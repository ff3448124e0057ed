"""What was done on purpose raises nothing, and the same lines without that proof do."""

import json
import re
import time

import pytest

from probe.cli.main import main
from probe.logs import read_text
from probe.rules import diagnose
from tests.rules.samples import CATALOGUE, event, findings_in, log, symptoms_in

LOST = "shadow-connection-lost"
AP = "<198.51.100.3:9618?alias=ap.example.net&sock=schedd_96>"


def refused(*clocks, peer=f"schedd at {AP}"):
    return log(*(f"{clock} ERROR: SECMAN:2003:TCP connection to {peer} failed." for clock in clocks))


def master(daemon="SCHEDD", status=0, back="10:00:10"):
    lines = [f"10:00:00 The {daemon} (pid 96) exited with status {status}"]
    start = f'{back} Started DaemonCore process "/usr/sbin/condor_{daemon.lower()}", pid and pgroup = 97'
    return log(*lines, *([start] if back else []))


@pytest.mark.parametrize(
    ("logs", "expected"),
    [
        ([master(), refused("10:00:02", "10:00:08")], []),
        ([master(back="10:08:00"), refused("10:07:00")], []),
        ([refused("10:00:02")], ["daemon-unreachable"]),
        ([master(), refused("10:00:02", "10:30:00")], ["daemon-unreachable"]),
        ([master(back=""), refused("10:00:02", "10:06:00")], ["daemon-unreachable"]),
        ([master("NEGOTIATOR"), refused("10:00:02")], ["daemon-unreachable"]),
        ([master(status=4), refused("10:00:02")], ["daemon-crashed"]),
    ],
)
def test_an_orderly_restart_excuses_failures_to_reach_that_daemon_while_it_lasts(logs, expected):
    assert symptoms_in(*logs) == expected


def test_a_collectors_start_excuses_its_peers_but_a_workers_own_start_does_not():
    failure = refused("10:00:21", peer="collector cm.example.net")
    started = "10:00:00 ** condor_{} (CONDOR_{}) STARTING UP"
    assert symptoms_in(log(started.format("collector", "COLLECTOR")), failure) == []
    assert symptoms_in(log(started.format("startd", "STARTD")), failure) == ["daemon-unreachable"]


def shadow(text, job="81.0"):
    placed = "Request to run on slot1_2@wn3.example.net <198.51.100.7:9618> was ACCEPTED"
    return log(f"09:59:00 ({job}) (4410): {placed}", f"10:00:00 ({job}) (4410): {text}")


CUT_SHORT = "DoUpload: SHADOW at 198.51.100.3 failed to send file(s) to <198.51.100.7:4021>"
GONE = "Reconnect FAILED: Job not found at execution machine"


@pytest.mark.parametrize(
    ("text", "job", "code", "expected"),
    [
        (CUT_SHORT, 81, 1022, []),
        (CUT_SHORT, 82, 1022, ["input-transfer-failed"]),
        (f"{CUT_SHORT}: (errno 5) Input/output error", 81, 1022, ["input-transfer-failed"]),
        (CUT_SHORT, 81, 1005, ["input-transfer-failed"]),
    ],
)
def test_a_vacate_in_the_event_log_excuses_the_transfer_that_it_cut_short(text, job, code, expected):
    assert symptoms_in(shadow(text), event(4, job, f"Job was evicted. Code {code} Subcode 0")) == expected


@pytest.mark.parametrize(
    ("host", "clock", "expected"),
    [
        ("wn3", "10:00:00", []),
        ("wn4", "10:00:00", [LOST]),
        ("wn3", "09:00:00", [LOST]),
    ],
)
@pytest.mark.parametrize(
    "order", ["Initiating quick draining.", "State change: received VACATE_ALL_FAST command"]
)
def test_a_drain_or_a_vacate_excuses_the_starters_that_it_ends(order, host, clock, expected):
    startd = log(
        "08:00:00 ** condor_startd (CONDOR_STARTD) STARTING UP",
        f"08:00:00 DaemonCore: command socket at <198.51.100.7:9618?alias={host}.example.net>",
        f"{clock} {order}",
    )
    assert symptoms_in(shadow(GONE), startd) == expected


@pytest.mark.parametrize(
    ("job", "code", "expected"),
    [
        ("81.0", 1014, []),
        ("82.0", 1014, [LOST]),
        ("81.0", 1037, []),
        ("81.0", 1009, [LOST]),
        ("81.0", 1012, ["daemon-crashed", "shadow-connection-lost"]),
    ],
)
def test_a_starter_that_was_told_to_vacate_excuses_its_own_jobs_lost_connection(job, code, expected):
    starter = log(
        "09:59:00 ** condor_starter (CONDOR_STARTER) STARTING UP",
        f"09:59:00 Starting a VANILLA universe job with ID: {job}",
        f"10:00:00 Got vacate code={code} subcode=0 reason=Told to go",
    )
    assert symptoms_in(shadow(GONE), starter) == expected


def test_a_method_that_fails_is_excused_when_the_next_one_works():
    failed, worked = "10:00:00 TOKEN: No token found.", "10:00:00 Authentication was a Success."
    assert symptoms_in(log(failed, worked)) == []
    assert symptoms_in(log(worked, failed)) == ["authentication-failed"]


@pytest.mark.parametrize(("daemon", "expected"), [("SCHEDD", []), ("NEGOTIATOR", ["starter-crashed"])])
def test_a_schedds_restart_excuses_a_starter_that_it_cut_off_while_starting(daemon, expected):
    starter = log(
        "10:00:00 ** condor_starter (CONDOR_STARTER) STARTING UP",
        "10:00:00 Lost connection to shadow, last activity was 0 secs ago, waiting 0 secs for reconnect",
        "10:00:00 Failed to get job ad from shadow!",
    )
    startd = log("10:00:00 Starter pid 2956 exited with status 1")
    assert symptoms_in(master(daemon), starter, startd) == expected


def test_a_schedd_that_starts_without_having_stopped_excuses_no_waiting_starter():
    starter = log("10:00:00 Lost connection to shadow, waiting 2400 secs for reconnect")
    schedd = log("10:00:01 ** condor_schedd (CONDOR_SCHEDD) STARTING UP")
    assert symptoms_in(starter, schedd) == ["shadow-connection-lost", "stuck-claim"]


def startd(*lines, host="wn3"):
    return log(f"08:00:00 DaemonCore: command socket at <198.51.100.7:9618?alias={host}.example.net>", *lines)


def symptoms_of(**logs):
    evidence = [each for name, text in logs.items() for each in read_text(text, name)]
    return [finding.symptom for finding in diagnose(evidence, CATALOGUE)]


def test_a_startd_that_is_slow_to_exit_excuses_its_jobs_from_the_start_of_its_shutdown():
    exited = "10:00:30 **** condor_startd (condor_STARTD) pid 9 EXITING WITH STATUS 0"
    assert symptoms_in(startd("09:00:00 shutdown graceful", exited), shadow(GONE)) == []
    assert symptoms_in(startd(exited), shadow(GONE)) == [LOST]


@pytest.mark.parametrize(("slot", "expected"), [("slot1_2", []), ("slot1_9", [LOST])])
def test_a_preemption_excuses_only_its_own_slot(slot, expected):
    assert symptoms_in(startd(f"09:59:50 {slot}: State change: KILL is TRUE"), shadow(GONE)) == expected


@pytest.mark.parametrize("order", ["slot1_2: State change: KILL is TRUE", "Initiating quick draining."])
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("StartLog.old", [LOST]),
        ("wn4/StartLog.old", [LOST]),
        ("wn3/log/StartLog.old", []),
        ("wn3.StartLog", []),
        ("third/StartLog.old", []),
        ("third/other.StartLog.old", [LOST]),
        ("fourth/StartLog.old", [LOST]),
    ],
)
def test_a_log_without_a_banner_is_placed_by_its_directory_or_else_nowhere(order, name, expected):
    others = {"third/StartLog": startd(), "fourth/StartLog": startd(host="wn4"), "ShadowLog": shadow(GONE)}
    assert symptoms_of(**others, **{name: log(f"09:59:50 {order}")}) == expected


def test_hosts_that_share_a_short_name_are_two():
    drained = startd("10:00:00 Initiating quick draining.", host="wn3.rack2")
    assert symptoms_in(drained, shadow(GONE)) == [LOST]


def test_a_line_that_names_no_worker_is_excused_by_no_workers_drain():
    lost = log(f"10:00:01 (81.0) (4410): {GONE}")
    assert symptoms_in(startd("10:00:00 Initiating quick draining."), lost) == [LOST]


@pytest.mark.parametrize(("host", "expected"), [("ap", []), ("ap2", [LOST, "stuck-claim"])])
def test_a_starter_is_excused_only_by_its_own_schedds_restart(host, expected):
    starter = log(
        "09:00:00 ** condor_starter (CONDOR_STARTER) STARTING UP",
        f"09:00:00 Communicating with shadow {AP}",
        "10:00:01 Lost connection to shadow, waiting 2400 secs for reconnect",
    )
    logs = {"a/MasterLog": worker_master(host=host, start="08:00:00") + master(), "b/StarterLog": starter}
    assert symptoms_of(**logs) == expected


@pytest.mark.parametrize("told_by", ["SchedLog", "EventLog"])
@pytest.mark.parametrize("unexplained", [None, 3000])
def test_the_verdict_does_not_depend_on_the_number_of_vacates(told_by, unexplained, tmp_path, capsys):
    jobs = range(1, 5100)
    (tmp_path / "ShadowLog").write_text("".join(shadow(GONE, f"{job}.0") for job in jobs))
    vacate = {
        "SchedLog": lambda job: log(f"10:00:00 Sent vacate command to <198.51.100.7:9618> for job {job}.0"),
        "EventLog": lambda job: event(4, job, "Job was evicted. Code 1022 Subcode 0"),
    }[told_by]
    (tmp_path / told_by).write_text("".join(vacate(job) for job in jobs if job != unexplained))
    main(["diagnose", "--format=json", str(tmp_path)])
    report = json.loads(capsys.readouterr().out)
    assert [(each["count"], each["jobs"]) for each in report["findings"]] == [(1, ["3000.0"])] * bool(
        unexplained
    )
    (excuse,) = report["excuses"]
    assert (excuse["symptom"], excuse["kind"], excuse["node"]) == (LOST, "vacate", "wn3.example.net")
    assert excuse["count"] == len(jobs) - bool(unexplained)
    assert (excuse["proof"]["source"], excuse["proof"]["line"]) == (str(tmp_path / told_by), 1)


def test_a_collectors_start_does_not_excuse_a_starter_that_exits():
    started = log("10:00:00 ** condor_collector (CONDOR_COLLECTOR) STARTING UP")
    assert symptoms_in(started, log("10:00:09 Starter pid 4410 exited with status 1")) == ["starter-crashed"]


def worker_master(*lines, host="wn3", start="10:00:20", touched="3/3 07:59:50"):
    address = "198.51.100.7" if host == "wn3" else "198.51.100.8"
    return log(
        *lines,
        f"{start} ** condor_master (CONDOR_MASTER) STARTING UP",
        f"{start} ** Log last touched {touched}",
        f"{start} DaemonCore: private command socket at <{address}:0?alias={host}.example.net>",
    )


@pytest.mark.parametrize(
    ("worker", "severity"),
    [
        (worker_master(), "INFO"),
        (worker_master(start="09:55:00"), "INFO"),  # the dead connection is found minutes later
        (worker_master(host="wn4"), "CRITICAL"),
        (worker_master(touched="time unavailable (No such file or directory)"), "CRITICAL"),
        (worker_master(start="09:00:00"), "CRITICAL"),
        (worker_master(start="11:00:00"), "CRITICAL"),
    ],
)
def test_jobs_lost_to_a_worker_that_was_reset_and_came_back_are_told_of_but_no_alarm(worker, severity):
    (finding,) = findings_in(shadow(GONE), worker)
    assert (finding.symptom, finding.severity) == ("shadow-connection-lost", severity)
    assert (finding.nodes, finding.jobs) == (["wn3.example.net"], ["81.0"])


def test_a_reset_hides_no_failure_with_a_cause_of_its_own():
    failure = shadow(f"{CUT_SHORT}: (errno 5) Input/output error")
    (finding,) = findings_in(failure, worker_master())
    assert (finding.symptom, finding.severity) == ("input-transfer-failed", "CRITICAL")


@pytest.mark.parametrize(("host", "expected"), [("wn3", []), ("wn4", ["daemon-unreachable"])])
def test_a_workers_shutdown_excuses_no_failure_to_reach_another(host, expected):
    stop = "10:00:00 **** condor_master (condor_MASTER) pid 9 EXITING WITH STATUS 0"
    failure = shadow("attempt to connect to <198.51.100.7:9618> failed: Connection refused")
    assert symptoms_in(worker_master(host=host, start="08:00:00") + log(stop), failure) == expected


TOLD_TO_STOP = log(
    "08:00:00 ** condor_schedd (CONDOR_SCHEDD) STARTING UP",
    "10:00:00 Got SIGTERM. Performing graceful shutdown.",
)


@pytest.mark.parametrize(("clock", "expected"), [("10:00:01", []), ("09:50:00", ["network-blocked"])])
def test_a_schedd_that_is_stopping_excuses_a_transfer_that_never_began_and_the_starters_exit(clock, expected):
    starter = log(f'{clock} ERROR "Could not initiate file transfer" at line 9 in file jic_shadow.cpp')
    startd = log(
        f"{clock} Starter pid 4410 exited with status 4", f"{clock} slot1_4: State change: starter exited"
    )
    evidence = [
        *read_text(TOLD_TO_STOP, "SchedLog"),
        *read_text(starter, "StarterLog.slot1_4"),
        *read_text(startd, "StartLog"),
    ]
    assert [finding.symptom for finding in diagnose(evidence, CATALOGUE)] == expected


def test_a_restart_excuses_an_authentication_that_timed_out_but_not_one_that_was_refused():
    slow = log("10:00:20 ERROR: AUTHENTICATE:1006:exceeded 1646301620 deadline during authentication")
    refusal = log("10:00:20 ERROR: AUTHENTICATE:1004:Failed to authenticate using IDTOKENS")
    assert symptoms_in(master("COLLECTOR"), slow) == []
    assert symptoms_in(slow) == symptoms_in(master("COLLECTOR"), refusal) == ["authentication-failed"]


def test_a_lost_reschedule_is_no_fault_while_jobs_are_matched():
    why = "AUTHENTICATE:1004:Failed to authenticate using FS"
    lost = f"10:00:20 Failed to send RESCHEDULE to negotiator cm.example.net: {why}"
    matched = "10:00:21 Finished negotiating for mira in local pool: 1 matched, 0 rejected"
    assert symptoms_in(log(lost, matched)) == []
    assert symptoms_in(log(lost)) == ["authentication-failed"]
    assert symptoms_in(log(f"10:00:20 ERROR: {why}", matched)) == ["authentication-failed"]


@pytest.mark.parametrize(
    ("clocks", "expected"), [(["10:09:00"], []), (["10:09:00", "10:12:00"], ["authentication-failed"])]
)
def test_one_slow_authentication_of_a_working_daemon_is_no_fault(clocks, expected):
    slow = "ERROR: AUTHENTICATE:1006:exceeded 1646301620 deadline during authentication"
    working = log(
        "10:00:00 ** condor_schedd (CONDOR_SCHEDD) STARTING UP",
        "10:01:00 Finished negotiating for mira in local pool: 1 matched, 0 rejected",
        *(f"{clock} {slow}" for clock in clocks),
    )
    assert symptoms_in(working) == expected


@pytest.mark.parametrize(("clock", "expected"), [("10:03:00", []), ("12:00:00", [LOST])])
def test_an_attempt_that_a_restart_cut_off_may_end_soon_after_but_not_hours_later(clock, expected):
    cut_off = shadow("CCBClient: received failure message from CCB server collector 198.51.100.2:9618")
    assert symptoms_in(master("COLLECTOR"), cut_off + log(f"{clock} (81.0) (4410): {GONE}")) == expected


@pytest.mark.parametrize(("job", "expected"), [("81.0", []), ("82.0", [LOST])])
def test_a_schedd_that_preempts_a_job_excuses_its_lost_connection(job, expected):
    schedd = log(f"10:00:00 Sent vacate command to <198.51.100.7:9618> for job {job}")
    assert symptoms_in(shadow(GONE), schedd) == expected


def test_a_starter_that_is_gone_after_its_job_was_removed_is_no_loss():
    gone = log(f"10:00:50 (81.0) (4410): {GONE}")
    assert symptoms_in(shadow("Requesting graceful removal of job.") + gone) == []
    assert symptoms_in(shadow("File transfer completed successfully.") + gone) == [LOST]


@pytest.mark.parametrize(("clock", "expected"), [("09:40:10", []), ("09:30:00", [LOST])])
def test_an_expired_lease_is_excused_by_a_shutdown_during_it(clock, expected):
    expired = shadow("Reconnect FAILED: Job disconnected too long: JobLeaseDuration (1200 seconds) expired")
    assert symptoms_in(startd(f"{clock} shutdown graceful"), expired) == expected


@pytest.mark.parametrize(
    ("line", "symptom"),
    [
        ("NewCluster(): MAX_JOBS_SUBMITTED exceeded, submit failed. Current total is 9.", "submit-refused"),
        ("(81.0) (4410): activateClaim(): Too many retries, giving up.", "claim-activation-failed"),
        ("slot1: State change: claim no longer recognized by the schedd - removing claim", "stuck-claim"),
    ],
)
def test_what_a_busy_pool_logs_counts_only_when_somebody_picks_it_out(line, symptom):
    assert symptoms_in(log(f"10:00:00 {line}")) == [symptom]
    assert symptoms_in(log(*["09:59:00 Number of Active Workers 0"] * 70, f"10:00:00 {line}")) == []


def test_a_workers_shutdown_does_not_excuse_another_that_cannot_reach_the_schedd():
    stop = master("STARTD") + log("10:00:00 **** condor_master (condor_MASTER) pid 9 EXITING WITH STATUS 0")
    starter = log('10:00:05 ERROR "Could not initiate file transfer" at line 9 in file jic_shadow.cpp')
    evidence = [*read_text(stop, "wn4/MasterLog"), *read_text(starter, "wn3/StarterLog.slot1")]
    assert [finding.symptom for finding in diagnose(evidence, CATALOGUE)] == ["network-blocked"]


def test_a_shadow_that_took_over_after_a_schedds_restart_still_names_its_worker():
    found = "09:59:00 (81.0) (4410): Found starter: <198.51.100.7:9618?alias=wn3.example.net&sock=slot1_2_8>"
    (finding,) = findings_in(log(found, f"10:00:00 (81.0) (4410): {GONE}"), worker_master())
    assert (finding.severity, finding.nodes) == ("INFO", ["wn3.example.net"])


@pytest.mark.parametrize(("clock", "expected"), [("10:04:00", []), ("10:07:00", ["daemon-unreachable"])])
def test_a_negotiator_misses_a_restarted_schedd_until_its_next_ad(clock, expected):
    failure = log(f"{clock} Failed to send NEGOTIATE command to mira@example.net ({AP})")
    assert symptoms_of(MasterLog=master(), NegotiatorLog=failure) == expected


@pytest.mark.parametrize(("stopped", "expected"), [("SCHEDD", []), ("MASTER", [LOST])])
def test_a_shadow_depends_on_its_schedd_but_not_on_a_worker_whose_logs_lie_beside_it(stopped, expected):
    stop = log(f"10:00:00 **** condor_x (condor_{stopped}) pid 9 EXITING WITH STATUS 0")
    logs = {"MasterLog": worker_master(host="wn4", start="08:00:00") + stop, "ShadowLog": shadow(GONE)}
    assert symptoms_of(**logs) == expected


def test_one_lost_job_is_found_among_days_of_preemptions(tmp_path, capsys):
    shadows, orders = [], [startd()]
    for job in range(1, 5100):
        stamp = time.strftime("%m/%d/%y %H:%M:%S", time.gmtime(1_646_400_000 + job * 200))
        shadows.append(re.sub(r"(?m)^\S+ \S+", stamp, shadow(GONE, f"{job}.0")))
        orders.append(f"{stamp} slot1_2: State change: KILL is TRUE\n" * (job != 3000))
    (tmp_path / "ShadowLog").write_text("".join(shadows))
    (tmp_path / "StartLog").write_text("".join(orders))
    main(["diagnose", "--format=json", str(tmp_path)])
    assert [each["jobs"] for each in json.loads(capsys.readouterr().out)["findings"]] == [["3000.0"]]
