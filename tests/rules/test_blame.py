"""Whose fault a finding is, where it lies, and what it is likely to be."""

import pytest

from probe.catalogue import Catalogue, Signature, Symptom, load_catalogue
from probe.logs import read_text
from probe.model import Evidence
from probe.rules import diagnose
from tests.rules.samples import CATALOGUE, event, findings_in, log

AT_THE_AP = (
    "Transfer input files failure at access point ap while sending files to execution point slot1@wn3."
)
AT_THE_EP = (
    "Transfer input files failure at execution point slot1@wn3 while receiving files from access point ap."
)


def held(text, code, subcode=0, job="81.0", node="wn3"):
    return Evidence(text=text, source="job ad", kind="job-ad", code=code, subcode=subcode, job=job, node=node)


@pytest.mark.parametrize(
    ("text", "code", "subcode", "fault"),
    [
        (AT_THE_AP, 13, 2, "user"),
        (AT_THE_AP, 13, 116, "pool"),
        (AT_THE_EP, 13, 28, "pool"),
        ("Transfer output files failure at access point ap: Disk quota exceeded", 12, 122, "user"),
        (AT_THE_EP, 13, -1004, "pool"),
        ("unable to establish standard output stream", 9, 2, "user"),
        ("unable to establish standard output stream", 9, 0, "unknown"),
        ("Job proxy has expired", 4, 0, "user"),
        ("Job credentials are not available", 4, 0, "pool"),
        ("No space left on device", 3, 0, "user"),
        ("the moon is full", 41, 0, "unknown"),
        ("the moon is full", 1002, 0, "pool"),
    ],
)
def test_the_fault_follows_from_the_report(text, code, subcode, fault):
    assert [finding.fault for finding in diagnose([held(text, code, subcode)], CATALOGUE)] == [fault]


@pytest.mark.parametrize(
    ("code", "symptom"),
    [
        (17, "version-skew"),
        (23, "job-user-unusable"),
        (1003, "input-transfer-failed"),
        (1012, "daemon-crashed"),
    ],
)
def test_a_code_alone_names_its_symptom(code, symptom):
    assert diagnose([held("", code)], CATALOGUE)[0].symptom == symptom


def test_a_missing_credential_is_no_failed_delegation():
    (finding,) = diagnose([held("Job credentials are not available", 4)], CATALOGUE)
    assert finding.symptom == "credential-unavailable"


def test_a_failure_at_the_access_point_blames_no_worker():
    (finding,) = diagnose([held(AT_THE_AP, 13, 5)], CATALOGUE)
    assert (finding.side, finding.nodes) == ("access-point", [])
    assert diagnose([held(AT_THE_EP, 13, 5)], CATALOGUE)[0].nodes == ["wn3"]


def test_many_mistakes_of_users_do_not_hide_one_full_disk():
    evidence = [held(AT_THE_AP, 13, 2, job=f"{n}.0") for n in range(40)] + [
        held(AT_THE_EP, 13, 28, node="wn9")
    ]
    assert [finding.fault for finding in diagnose(evidence, CATALOGUE)] == ["pool"]
    apart = diagnose(evidence, CATALOGUE, pool_faults=True)
    assert [(f.fault, f.severity, f.count, f.nodes) for f in apart] == [
        ("pool", "CRITICAL", 1, ["wn9"]),
        ("user", "INFO", 40, []),
    ]


def test_a_sites_symptom_is_the_pools_unless_it_says_otherwise():
    signatures = [
        Signature(pattern="CVMFS is down"),
        Signature(pattern="no such repo", fault="user", side="pool"),
    ]
    catalogue = load_catalogue([Symptom(id="cvmfs-down", side="worker", signatures=signatures)])
    blames = [diagnose([held(text, 26)], catalogue)[0] for text in ("CVMFS is down", "no such repo")]
    assert [(each.fault, each.side) for each in blames] == [("pool", "worker"), ("user", "pool")]


def test_a_withdrawn_request_does_not_rule_out_a_sites_signature():
    catalogue = load_catalogue([Symptom(id="gave-up", signatures=[Signature(pattern="was canceled")])])
    evidence = read_text(log("10:00:00 CEDAR:6007:operation was canceled"), "SchedLog", catalogue=catalogue)
    assert [finding.symptom for finding in diagnose(evidence, catalogue)] == ["gave-up"]


def test_a_new_symptom_needs_no_place_in_the_order():
    new = Symptom(id="moon-full", signatures=[Signature(pattern="the moon is full")])
    catalogue = Catalogue([*CATALOGUE, new], CATALOGUE.common, (), {})
    assert (
        diagnose([held("Error from slot1@wn3: the moon is full", 1002)], catalogue)[0].symptom == "moon-full"
    )


@pytest.mark.parametrize(
    ("error", "likely"),
    [
        ("(errno=8: 'Exec format error')", "another architecture"),
        ("(errno=2: 'No such file or directory')", "is missing"),
        ("(errno=13: 'Permission denied')", "noexec"),
    ],
)
def test_likely_follows_from_the_error(error, likely):
    assert likely in diagnose([held(f"Failed to execute 'fit': {error}", 6)], CATALOGUE)[0].likely


def test_likely_is_left_out_where_nothing_points_to_a_cause():
    assert (
        diagnose([held("Failed to execute 'fit': (errno=22: 'Invalid argument')", 6)], CATALOGUE)[0].likely
        == ""
    )


@pytest.mark.parametrize(
    ("version", "has_bug"),
    [
        ("23.0.22", True),
        ("23.0.24", False),
        ("23.9.6", True),
        ("24.0.6", True),
        ("24.0.7", False),
        ("24.6.1", True),
        ("25.0.1", False),
    ],
)
def test_the_proxy_bug_is_weighed_against_the_receivers_version(version, has_bug):
    text = "ReliSock::get_x509_delegation(): delegation failed: X509Credential::Request() failed"
    (finding,) = diagnose([Evidence(text=text, source="StarterLog", version=version)], CATALOGUE)
    assert (f"{version} has that bug" in finding.likely) == has_bug


@pytest.mark.parametrize(
    "paste",
    [
        "[mira@ap ~]$ condor_q\nError: Can't find address for schedd ap\n[mira@ap ~]$ ",
        "mira@ap:~/fit$ condor_q Error: Can't find address for schedd ap",
        "$ condor_q\nError: Can't find address for schedd ap\n$ exit",
        "Error: Can't find address for schedd ap\"",
    ],
)
def test_a_summary_has_no_prompt_or_stray_quote(paste):
    (finding,) = findings_in(paste)
    assert finding.summary == "A daemon cannot be reached: Error: Can't find address for schedd ap"


def test_one_jobs_mistake_does_not_explain_anothers_lost_connection():
    mistake = event(
        12, 81, "Job was held.", "Error from slot1@wn3: Failed to execute 'fit'", "Code 6 Subcode 2"
    )
    lost = "Reconnect FAILED: Job not found at execution machine"
    findings = findings_in(mistake, log(f"10:00:00 (81.0) (4410): {lost}", f"10:00:01 (82.0) (4411): {lost}"))
    assert [(f.symptom, f.jobs) for f in findings] == [
        ("exec-failed", ["81.0"]),
        ("shadow-connection-lost", ["82.0"]),
    ]


def test_the_effects_of_mistakes_too_many_to_keep_are_not_put_down_to_the_pool():
    reason = "Error from slot1@wn3: Failed to execute 'fit'"
    events = "".join(event(12, job, "Job was held.", reason, "Code 6 Subcode 2") for job in range(1, 200))
    hung = "10:00:30 slot1_{0}[{0}.0]: starter (pid 7) is not responding to the request to hardkill its job."
    assert [f.symptom for f in findings_in(events, log(hung.format(1), hung.format(120)))] == ["exec-failed"]


def test_an_unknown_error_does_not_vanish_under_a_users_mistake():
    mistake = event(12, 81, "Job was held.", "Failed to execute 'fit'", "Code 6 Subcode 2")
    evidence = read_text(log("10:00:00 ERROR: the moon is full") + mistake, "mail")
    findings = diagnose(evidence, CATALOGUE, pool_faults=True)
    assert [(f.symptom, f.severity) for f in findings] == [
        ("unclassified", "WARNING"),
        ("exec-failed", "INFO"),
    ]


def test_one_workers_fault_does_not_take_in_a_later_failure_elsewhere():
    broken = log(
        "10:00:00 ** condor_starter (CONDOR_STARTER) STARTING UP",
        "10:00:00 DaemonCore: command socket at <198.51.100.7:9618?alias=wn3.example.net>",
        "10:00:00 couldn't create dir /scratch/dir_22: Read-only file system",
    )
    lost = log("10:06:00 (82.0) (4411): Reconnect FAILED: Job disconnected too long")
    assert [(f.symptom, f.nodes) for f in findings_in(broken, lost)] == [
        ("execute-dir-unusable", ["wn3.example.net"]),
        ("shadow-connection-lost", []),
    ]


def test_one_jobs_mistake_does_not_take_in_the_next_job_on_its_slot():
    def starter_exit(job, clock):
        lines = f"slot1_1: Remote job ID is {job}", "Starter pid 44 exited with status 4"
        return log(*(f"{clock} {line}" for line in (*lines, "slot1_1: State change: starter exited")))

    reason = "Error from slot1_1@wn3.example.net: Failed to execute '/data/fit': (errno=2: 'No such file')"
    held = event(12, 81, "Job was held.", reason, "Code 6 Subcode 2")
    findings = findings_in(held, starter_exit("81.0", "10:00:00") + starter_exit("82.0", "10:00:01"))
    assert [(each.symptom, each.jobs) for each in findings] == [
        ("exec-failed", ["81.0"]),
        ("starter-crashed", ["82.0"]),
    ]


@pytest.mark.parametrize(
    ("symptom", "evidence", "known", "fault"),
    [
        ("exec-failed", held("Cannot find/execute USER_JOB_WRAPPER file /opt/w", 6, 2), {}, "pool"),
        ("exec-failed", held("PREPARE_JOB failed", 19, 2), {}, "pool"),
        ("exec-failed", held("Failed to execute '/data/hook': (errno=2: 'No such file')", 6, 2), {}, "user"),
        ("input-transfer-failed", held("reading from /data/Input/output error", 13, 2), {}, "user"),
        ("input-transfer-failed", held(AT_THE_EP, 13, 28), {"limits_disk": True}, "user"),
        ("input-transfer-failed", held(AT_THE_AP, 13, 28), {"limits_disk": True}, "pool"),
        ("policy-hold", held("the pool is broken", 3, -1004), {}, "user"),
        ("unclassified", held("the moon is full", 41), {"retried": True}, "pool"),
    ],
)
def test_what_a_user_can_bring_about_is_not_the_pools_fault(symptom, evidence, known, fault):
    assert CATALOGUE.blame(symptom, evidence, **known).fault == fault
