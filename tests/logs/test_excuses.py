"""A failure that its own log excuses is shown with its proof, and counts without it."""

from typing import get_args

import pytest

from probe import rules
from probe.catalogue import Signature, Symptom, load_catalogue
from probe.catalogue.symptom import Excuse
from probe.logs import read_text
from tests.cli.test_diagnose import symptoms
from tests.rules.samples import event, log, symptoms_in

STARTED = "10:00:00 ** condor_schedd (CONDOR_SCHEDD) STARTING UP"
AT_WORK = "10:00:10 Started shadow for job 81.0 on slot1@wn3"
NO_ROUTE = "attempt to connect to <198.51.100.2:9618> failed: No route to host (connect errno = 113)."
LOST = "10:00:00 (81.0) (4410): Can no longer talk to condor_starter <198.51.100.7:9618>"
NO_MATCH = "10:00:20 Rejected 81.0 mira@example.net <198.51.100.3:9618>: no match found"
REGISTERED = "CCBListener: registered with CCB server cm.example.net as ccbid 7"
DAG_NODE = "10:00:00 Submitting HTCondor Node A job(s)..."
SUBMIT_FAILED = "10:00:00 ERROR: submit attempt failed"

# The symptom, a word of the reason, the proof's position and the lines.
CASES = [
    ("daemon-unreachable", "just started", 2, [STARTED, f"10:00:02 {NO_ROUTE}", AT_WORK]),
    ("daemon-unreachable", "burst", 1, [STARTED, AT_WORK, f"11:00:00 {NO_ROUTE}"]),
    ("daemon-unreachable", "restored", 1, [f"10:00:00 {NO_ROUTE}", f"10:01:00 {REGISTERED}"]),
    (
        "daemon-unreachable",
        "finished",
        1,
        [f"10:00:00 {NO_ROUTE}", "10:00:00 Failed to send STARTER_HOLD_JOB to starter <198.51.100.2:9618>"],
    ),
    (
        "starter-crashed",
        "told to stop",
        0,
        ["10:00:00 Got SIGTERM. Performing graceful shutdown.", "10:00:05 Starter pid 71 died on signal 9"],
    ),
    (
        "starter-crashed",
        "signal",
        0,
        [
            "10:00:00 slot1: Changing activity: Vacating -> Killing",
            "10:00:05 slot1: Starter pid 71 died on signal 9",
        ],
    ),
    ("shadow-connection-lost", "restored", 1, [LOST, "10:01:00 (81.0) (4410): Reconnect SUCCESS"]),
    ("shadow-connection-lost", "removed", 0, ["09:59:00 (81.0) (4410): Job 81.0 is being removed", LOST]),
    (
        "authentication-failed",
        "next method",
        1,
        ["10:00:00 err 20:unable to get local issuer certificate", "10:00:00 Authentication was a Success."],
    ),
    ("dag-failed", "later try", 2, [DAG_NODE, SUBMIT_FAILED, "10:00:09 assigned HTCondor ID (9.0.0)"]),
    ("no-match", "other matches", 0, [AT_WORK, NO_MATCH]),
    ("no-match", "other matches", 1, [NO_MATCH, AT_WORK]),
]


@pytest.mark.parametrize(("symptom", "reason", "proof", "lines"), CASES)
def test_an_excused_line_is_shown_with_its_proof(diagnose, saved, symptom, reason, proof, lines):
    report = diagnose(saved(log(*lines).encode()))
    (excuse,) = report["excuses"]
    assert (excuse["symptom"], excuse["count"], excuse["proof"]["line"]) == (symptom, 1, proof + 1)
    assert reason in excuse["reason"]
    assert symptom not in symptoms(report)

    report = diagnose(saved(log(*lines[:proof], *lines[proof + 1 :]).encode()))
    assert (symptoms(report), report.get("excuses", [])) == ([symptom], [])


def test_an_event_excuses_the_one_before_it(diagnose, saved):
    resource = "GridResource: condor ce.example.net ce.example.net:9619"
    text = event(26, 81, "Detected Down Grid Resource", resource) + event(25, 81, "Grid Resource Back Up")
    (excuse,) = diagnose(saved(text.encode()))["excuses"]
    assert (excuse["symptom"], excuse["job"], excuse["proof"]["line"]) == ("daemon-unreachable", "81.0", 4)


def test_many_excused_lines_are_counted_and_hide_no_other(diagnose, saved):
    mended = [LOST, "10:01:00 (81.0) (4410): Reconnect SUCCESS"] * 3000
    report = diagnose(saved(log(*mended, LOST, *(each.replace("4410", "4411") for each in mended)).encode()))
    assert [each["evidence"][0]["line"] for each in report["findings"]] == [6001]
    assert [each["count"] for each in report["excuses"]] == [6000]


def test_what_lies_outside_the_period_needs_no_excuse(diagnose, saved):
    assert not diagnose("--since", "2023-01-01", saved(log(AT_WORK, NO_MATCH).encode())).get("excuses")


@pytest.mark.parametrize(("clock", "expected"), [("10:00:45", []), ("13:00:00", ["daemon-unreachable"])])
def test_a_starter_that_had_finished_excuses_only_the_try_just_before(clock, expected):
    gone = f"{clock} Failed to send STARTER_HOLD_JOB to starter <198.51.100.2:9618>"
    assert symptoms_in(log(f"10:00:00 {NO_ROUTE}", gone)) == expected


def test_a_second_burst_counts_unless_the_connection_was_restored():
    first = STARTED, AT_WORK, f"11:00:00 {NO_ROUTE}", f"11:01:00 {REGISTERED}"
    assert symptoms_in(log(*first, f"12:00:00 {NO_ROUTE}")) == ["daemon-unreachable"]
    assert symptoms_in(log(*first, f"12:00:00 {NO_ROUTE}", f"12:01:00 {REGISTERED}")) == []


@pytest.mark.parametrize(("failures", "expected"), [(200, []), (201, ["daemon-unreachable"])])
def test_a_long_outage_counts_although_it_ended(failures, expected):
    assert symptoms_in(log(*[f"10:00:00 {NO_ROUTE}"] * failures, f"12:00:00 {REGISTERED}")) == expected


REMOVED = "10:00:00 (81.0) (4410): Job 81.0 is being removed"
TOLD_TO_STOP = "10:00:00 Got SIGTERM. Performing graceful shutdown."
BAD_CHECKSUM = "DoDownload: the transfer of out.dat ended with a checksum mismatch"
STARTER = [
    "10:00:00 ** condor_starter (CONDOR_STARTER) STARTING UP",
    "10:00:00 Communicating with shadow <198.51.100.3:9618?alias=ap.example.net>",
]


def banner(daemon, host, clock="09:00:00"):
    return [
        f"{clock} ** condor_{daemon} (CONDOR_{daemon.upper()}) STARTING UP",
        f"{clock} DaemonCore: command socket at <198.51.100.3:9618?alias={host}>",
    ]


def symptoms_with(site_symptom, *lines):
    catalogue = load_catalogue([site_symptom])
    evidence = read_text(log(*lines), "log", catalogue=catalogue)
    return [finding.symptom for finding in rules.diagnose(evidence, catalogue)]


def test_a_jobs_removal_excuses_a_broken_transfer_but_not_corruption():
    assert symptoms_in(log(REMOVED, f"10:00:01 (81.0) (4410): {BAD_CHECKSUM}")) == ["data-corrupted"]
    broken = "10:00:01 (81.0) (4410): DoDownload: SHADOW at 198.51.100.3 failed to receive file out.dat"
    assert symptoms_in(log(REMOVED, broken)) == []
    assert symptoms_in(log(broken)) == ["output-transfer-failed"]


def test_a_starter_that_lost_its_shadow_to_a_shutdown_still_reports_corruption():
    schedd = log(*banner("schedd", "ap.example.net"), TOLD_TO_STOP)
    lost = [*STARTER, "10:00:01 Lost connection to shadow, waiting 2400 secs for reconnect"]
    assert symptoms_in(schedd, log(*lost)) == []
    assert symptoms_in(schedd, log(*lost, f"10:00:09 {BAD_CHECKSUM}")) == ["data-corrupted"]


@pytest.mark.parametrize("excuse", get_args(Excuse))
def test_no_excuse_of_a_sites_signature_covers_corruption(excuse):
    ours = Symptom(id="ours", signatures=[Signature(pattern="out.dat", excused_by=(excuse,))])
    lines = STARTED, TOLD_TO_STOP, f"10:00:01 {BAD_CHECKSUM}", AT_WORK, f"10:01:00 {REGISTERED}"
    assert symptoms_with(ours, *lines) == ["data-corrupted"]


def test_a_site_may_give_corruption_its_own_name_but_no_excuse():
    lines = REMOVED, f"10:00:01 (81.0) (4410): {BAD_CHECKSUM}"
    signatures = [Signature(pattern="out.dat")]
    assert symptoms_with(Symptom(id="ours", signatures=signatures), *lines) == ["ours"]
    excusable = Symptom(id="ours", signatures=signatures, caused_by=["drain"])
    assert symptoms_with(excusable, *lines) == ["data-corrupted"]


def killed_in(slot):
    return [
        f"10:00:00 {slot}: Changing activity: Vacating -> Killing",
        "10:00:05 Starter pid 71 died on signal 9",
        "10:00:05 slot1_1: State change: starter exited",
    ]


def signal_sent_to(pid):
    return [f"10:00:00 Sent signal 9 to starter [pid {pid}]", "10:00:05 Starter pid 71 died on signal 9"]


def removal_of(job):
    return [f"09:59:00 ({job}) (4410): Job {job} is being removed", LOST]


def reconnection_of(shadow):
    return [LOST, f"10:01:00 {shadow}: Reconnect SUCCESS"]


def registration_on(host):
    failure = [*banner("startd", "wn1.example.net"), f"10:00:00 {NO_ROUTE}"]
    return [*failure, *banner("startd", host, "10:00:30"), f"10:01:00 {REGISTERED}"]


def kill_on(host):
    kill, *death = killed_in("slot1_1")
    return [*banner("startd", host), kill, *banner("startd", "wn1.example.net", "10:00:01"), *death]


@pytest.mark.parametrize(
    ("lines", "own", "other", "symptom"),
    [
        (killed_in, "slot1_1", "slot1_2", "starter-crashed"),
        (signal_sent_to, 71, 72, "starter-crashed"),
        (removal_of, "81.0", "82.0", "shadow-connection-lost"),
        (reconnection_of, "(81.0) (4410)", "(82.0) (4411)", "shadow-connection-lost"),
        (registration_on, "wn1.example.net", "wn2.example.net", "daemon-unreachable"),
        (kill_on, "wn1.example.net", "wn2.example.net", "starter-crashed"),
    ],
)
def test_a_proof_excuses_only_its_own_slot_process_job_or_host(lines, own, other, symptom):
    assert symptoms_in(log(*lines(own))) == []
    assert symptoms_in(log(*lines(other))) == [symptom]
