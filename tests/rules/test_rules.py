import pytest

from probe.collect.daemon_logs import Log, refused_claims
from probe.model import Evidence
from probe.rules import diagnose
from tests.rules import samples
from tests.rules.samples import CATALOGUE, event, findings_in, symptoms_in

SUBMITTED = event(0, 81, "Job submitted from host: <198.51.100.3:9618>")
EXECUTING = event(1, 81, "Job executing on host: <198.51.100.7:9618>", "SlotName: slot1_2@wn3.example.net")
DISCONNECTED = event(22, 81, "Job disconnected, attempting to reconnect")
GONE = event(24, 81, "Job reconnection failed", "Job not found at execution machine")
EXPIRED = event(24, 81, "Job reconnection failed", "Job disconnected too long", clock="10:40:00")


def texts(evidence):
    return " ".join(each.text for each in evidence)


@pytest.mark.parametrize(
    ("code", "subcode", "text", "expected"),
    [
        (13, 2, "", "input-transfer-failed"),
        (12, 2, "", "output-transfer-failed"),
        (12, 28, "STARTER at 198.51.100.7 failed to write to file /scratch/in.dat", "input-transfer-failed"),
        (13, -1004, "Transfer input files failure at execution point", "transfer-plugin-failed"),
        (13, 256, "non-zero exit (1) from /usr/libexec/condor/curl_plugin", "transfer-plugin-failed"),
        (9, 0, "Failed to execute 'a'", "stream-setup-failed"),
        (26, 0, "Project suspended", "policy-hold"),
        (26, 0, "HTCondor-CE held job due to no matching routes, route job limit", "job-not-routed"),
        (26, 0, "Your job used too much RAM", "memory-exceeded"),
        (34, 102, "", "memory-exceeded"),
        (34, 104, "Job has exceeded allocated disk (1 GB)", "policy-hold"),
        (1024, 0, "", "execute-dir-unusable"),
        (1008, 0, "", "shadow-connection-lost"),
        (1002, 0, "x509_send_delegation failed", "proxy-delegation-failed"),
        (41, 0, "the cloud is out", "unclassified"),
        (None, None, "the cloud is out", "unclassified"),
        (1, 0, "memory usage exceeded request_memory", None),
        (16, 0, "Spooling input data files", None),
        (1011, 0, "", None),
        (1005, 0, "", None),
    ],
)
def test_codes_come_first_and_text_second(code, subcode, text, expected):
    evidence = Evidence(text=text, source="job ad", kind="job-ad", code=code, subcode=subcode)
    assert [f.symptom for f in diagnose([evidence], CATALOGUE)] == ([expected] if expected else [])


def test_what_the_probe_saw_is_taken_as_it_is():
    seen = Evidence(
        text="in.dat has the wrong checksum", source="probe", symptom="data-corrupted", node="wn3"
    )
    (finding,) = diagnose([seen], CATALOGUE)
    assert (finding.symptom, finding.summary, finding.nodes) == ("data-corrupted", seen.text, ["wn3"])


def test_only_the_first_false_transfer_record_is_the_cause():
    (finding,) = findings_in(samples.FAILED_DOWNLOAD)
    assert "marker" in texts(finding.evidence)
    assert "fit.sh" not in texts(finding.evidence)
    for consequence in ("fit.sh", "exited with status 4", "problem finding resource"):
        assert consequence in texts(finding.consequences)


@pytest.mark.parametrize(
    ("version", "verdict"),
    [
        ("8.8.5", "8.8.5 has that bug"),
        ("8.9.6", "8.9.6 has that bug"),
        ("8.8.9", "other end"),
        ("9.0.1", "other end"),
    ],
)
def test_a_known_bug_is_weighed_against_the_version(version, verdict):
    (finding,) = findings_in(samples.APPEND_SEEK.replace("8.8.5", version))
    assert verdict in finding.likely
    assert "Lost connection" in texts(finding.consequences)


def test_a_missing_library_explains_the_other_ends_delegation_error():
    (finding,) = findings_in(samples.NO_GLOBUS)
    assert (finding.nodes, finding.jobs) == (["wn3.example.net"], ["81.0"])
    assert "put_x509_delegation" in texts(finding.consequences)


def test_a_starter_left_waiting_is_a_likely_stuck_claim():
    assert symptoms_in(samples.NO_LEASE) == ["shadow-connection-lost", "stuck-claim"]


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        (SUBMITTED + DISCONNECTED + GONE, ["starter-crashed"]),
        (SUBMITTED + EXECUTING + DISCONNECTED + GONE, ["shadow-connection-lost"]),
        (SUBMITTED + DISCONNECTED + EXPIRED, ["shadow-connection-lost"]),
        (DISCONNECTED + GONE, ["shadow-connection-lost"]),
        (SUBMITTED + EXECUTING + DISCONNECTED + event(23, 81, "Job reconnected to slot1_2@wn3"), []),
    ],
)
def test_a_disconnection_is_read_by_what_came_before_and_after(log, expected):
    assert symptoms_in(log) == expected


def test_the_command_fetches_the_log_of_the_slot_that_failed():
    (finding,) = findings_in(SUBMITTED + EXECUTING + DISCONNECTED + EXPIRED)
    assert finding.commands[0].startswith("condor_fetchlog wn3.example.net STARTER.slot1_2  #")


def test_forty_jobs_told_of_in_two_logs_are_one_finding():
    reason = "Failed to execute '/scratch/fit.sh': (errno=8: 'Exec format error')"
    events = "".join(event(12, job, "Job was held.", reason, "Code 6 Subcode 8") for job in range(1, 41))
    shadows = "".join(f"03/03/22 10:00:00 ({job}.0) ({job}): {reason}\n" for job in range(1, 41))
    assert [(f.symptom, f.count) for f in findings_in(events, shadows)] == [("exec-failed", 40)]


def test_a_loop_comes_after_its_cause_and_before_an_unknown_one():
    def loop(reason):
        return event(7, 81, "Shadow exception!", f"Error from slot2@wn3: {reason}") * 3

    assert symptoms_in(loop("Failed to create scratch dir")) == [
        "execute-dir-unusable",
        "shadow-exception-loop",
    ]
    assert symptoms_in(loop("the moon is full")) == ["shadow-exception-loop", "unclassified"]


def test_separate_failures_stay_separate():
    other_job = (SUBMITTED + EXECUTING + DISCONNECTED + EXPIRED).replace("(081.", "(082.")
    assert symptoms_in(samples.OLD_OUTPUT_HOLD + other_job) == [
        "output-transfer-failed",
        "shadow-connection-lost",
    ]
    plugin = event(12, 7, "Job was held.", "plugin for type s3 not found").replace("03-03", "09-09")
    assert symptoms_in(samples.NO_GLOBUS, plugin) == ["missing-library", "transfer-plugin-failed"]


def test_an_unknown_failure_keeps_its_words():
    (finding,) = findings_in(event(12, 81, "Job was held.", "The moon is full", "Code 41 Subcode 0"))
    assert finding.symptom == "unclassified"
    assert "The moon is full" in finding.summary


@pytest.mark.parametrize(
    ("rejected", "rejecting", "busy", "able", "expected"),
    [
        (40, 0, 0, 0, ["no-match"]),
        (8, 32, 0, 0, ["no-match"]),
        (8, 2, 30, 0, ["pool-busy"]),
        (8, 2, 20, 10, []),
    ],
)
def test_a_match_analysis(rejected, rejecting, busy, able, expected):
    analysis = samples.ANALYSIS.format(rejected=rejected, rejecting=rejecting, busy=busy, able=able)
    running = "081.000:  Job is running.\n\n"
    assert symptoms_in(analysis) == expected
    assert symptoms_in(running + analysis) == symptoms_in(f"{analysis}\n{running}") == []


POLICY_HOLD = "Job 81.0 going into Hold state (code 3,0): The job attribute PeriodicHold is true"
BROKE_OFF = "DoUpload: SHADOW at 198.51.100.3 failed to send file(s) to <198.51.100.7:4021>"


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ([POLICY_HOLD, BROKE_OFF], ["policy-hold"]),
        (["Requesting graceful removal of job.", BROKE_OFF], []),
        ([BROKE_OFF, "Requesting graceful removal of job."], ["input-transfer-failed"]),
        (
            [POLICY_HOLD, f"{BROKE_OFF}: error reading from /data/in.dat: (errno 5) Input/output error"],
            ["input-transfer-failed", "policy-hold"],
        ),
    ],
)
def test_a_transfer_that_a_hold_or_removal_cuts_short_is_no_failure(lines, expected):
    assert symptoms_in("".join(f"03/03/22 10:00:00 (81.0) (4410): {line}\n" for line in lines)) == expected


def test_failures_to_connect_are_excused_only_as_daemons_start_or_stop():
    def log(*lines):
        return "".join(f"03/03/22 10:{line}\n" for line in lines)

    banner = "00:00 ** condor_schedd (CONDOR_SCHEDD) STARTING UP"
    refused = "Failed to start non-blocking update to <198.51.100.2:9618>."
    at_work = "00:30 Started shadow for job 81.0"
    stopping = "09:00 Got SIGTERM. Performing graceful shutdown."
    assert symptoms_in(log(banner, f"00:01 {refused}", at_work, stopping, f"09:01 {refused}")) == []
    assert symptoms_in(log(banner, f"00:01 {refused}")) == ["daemon-unreachable"]
    assert symptoms_in(log(banner, at_work, f"05:00 {refused}")) == []
    assert symptoms_in(log(banner, at_work, f"05:00 {refused}", f"10:00 {refused}")) == ["daemon-unreachable"]
    assert symptoms_in(log(at_work, f"05:00 {refused}")) == ["daemon-unreachable"]


STARTD = "slot1@wn3.example.net <198.51.100.7:9618> for mira"
CANCELED = "CEDAR:6007:operation was canceled"
HUNG_UP = "required authentication of 198.51.100.3 failed: AUTHENTICATE:1002:Failure performing handshake"


@pytest.mark.parametrize("detail", ["", f"SECMAN:2003:TCP connection to startd {STARTD} failed.|"])
def test_a_claim_request_that_the_schedd_withdraws_is_no_refusal(detail):
    lines = [
        f"03/03/22 10:00:00 Match record ({STARTD}, 81.0) deleted",
        f"03/03/22 10:00:00 Canceling request for claim {STARTD} 81.0",
        f"03/03/22 10:00:00 Failed to send REQUEST_CLAIM to startd {STARTD}: {detail}{CANCELED}",
    ]
    assert symptoms_in("\n".join(lines)) == []
    assert refused_claims(Log(lines, 1), "81.0") == {}
    lines.insert(0, f"03/03/22 10:00:00 Timed out requesting claim {STARTD} after REQUEST_CLAIM_TIMEOUT=1800")
    assert symptoms_in("\n".join(lines)) == ["claim-activation-failed"]
    assert refused_claims(Log(lines, 1), "81.0") == {"slot1@wn3.example.net": {1: lines[0]}}


@pytest.mark.parametrize(
    ("detail", "expected"),
    [
        ("", []),
        ("|AUTHENTICATE:1004:Failed to authenticate using FS", []),
        (
            "|AUTHENTICATE:1004:Failed to authenticate using FS|FS:1004:Unable to lstat",
            ["authentication-failed"],
        ),
    ],
)
def test_a_caller_that_hangs_up_is_excused_only_where_claims_succeed(detail, expected):
    def log(*lines):
        return "".join(f"03/03/22 10:00:00 {line}\n" for line in lines)

    failure = [
        "AUTHENTICATE: handshake failed!",
        "SECMAN: required authentication with starter at <198.51.100.7:4000> failed, so aborting command",
        f"DC_AUTHENTICATE: {HUNG_UP}{detail}",
    ]
    assert symptoms_in(log(*failure)) == ["authentication-failed"]
    assert symptoms_in(log(*failure, "slot1_2: State change: claiming protocol successful")) == expected


@pytest.mark.parametrize(
    "text",
    [
        "My job used more memory than I expected, and the container failed, so I removed it.",
        'SYSTEM_PERIODIC_HOLD_REASON = "memory usage exceeded request_memory"',
        "03/03/22 10:00:00 Failed to open Munge library: libmunge.so.2: cannot open shared object file",
        "03/03/22 10:00:00 Starter pid 4410 exited with status 0",
        "03/03/22 10:00:00 attempt to connect to <198.51.100.7:4000> failed: Connection refused\n"
        "03/03/22 10:00:00 Failed to send STARTER_VACATE_JOB to starter at <198.51.100.7:4000>: "
        "SECMAN:2003:TCP connection to starter at <198.51.100.7:4000> failed.",
        event(21, 81, "Warning from starter on slot2@wn3:", "Using the default Singularity image"),
        event(5, 81, "Job terminated.", "(1) Normal termination (return value 3)"),
    ],
)
def test_harmless_text_raises_nothing(text):
    assert symptoms_in(text) == []
