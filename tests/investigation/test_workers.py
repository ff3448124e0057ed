"""The rules that name a worker's fault, each beside its nearest innocent case."""

from dataclasses import replace

import pytest

from probe.catalogue import load_catalogue
from probe.collect.inspection import Directory, Inspection
from probe.investigation.cause import restated
from probe.investigation.exits import describe_exit, exit_code
from probe.investigation.workers import Case, explain
from probe.logs import read_log_text
from probe.model import Evidence

CATALOGUE = load_catalogue()
GIB = 1024**3
ROOMY = Directory("EXECUTE", "/scratch", 100 * GIB, 50 * GIB, 10**6, 10**5, ("rw", "nosuid"))


def case(symptom="starter-crashed", **facts):
    seen = Evidence(text="what HTCondor said", source="job 7.0", symptom=symptom)
    finding = CATALOGUE.finding(symptom, "at first sight", nodes=["wn2"], jobs=["7.0"], evidence=[seen])
    return Case(finding, "wn2", "ap", "probe", **facts)


def seeing(has_account=None, reaches_peer=None, **changes):
    directory = ROOMY._replace(**changes)
    return Inspection({"EXECUTE": ROOMY, directory.setting: directory}, {}, has_account, reaches_peer)


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (32512, "exited with status 127: a shared library"),
        (44 << 8, "exited with status 44: it could not write a log"),
        (9, "died on signal 9 (SIGKILL)"),
        (11 | 0x80, "died on signal 11 (SIGSEGV): it crashed"),
        (77 << 8, "exited with status 77"),
    ],
)
def test_a_wait_status_in_words(status, words):
    assert describe_exit(exit_code(status)).startswith(words)


@pytest.mark.parametrize(
    ("symptom", "changes", "kind"),
    [
        ("starter-crashed", {"free": 0}, "execute-full"),
        ("input-transfer-failed", {"free": 4 * 1024**2}, "execute-full"),
        ("execute-dir-unusable", {"free_inodes": 0}, "execute-inodes"),
        ("execute-dir-unusable", {"options": ("ro",)}, "execute-read-only"),
        ("exec-failed", {"options": ("rw", "noexec")}, "execute-noexec"),
        ("input-transfer-failed", {"options": ("rw", "noexec")}, None),
        ("starter-crashed", {"inodes": 0, "free_inodes": 0}, None),
        ("starter-crashed", {"size": 0, "free": 0}, None),
        ("data-corrupted", {"free": 0}, None),
        ("starter-crashed", {}, None),
    ],
)
def test_the_execute_directory(symptom, changes, kind):
    cause = explain(case(symptom, inspection=seeing(**changes), needed_bytes=8 * 1024**2), CATALOGUE)
    assert (cause and cause.kind) == kind


def test_a_failure_on_the_access_point_is_not_the_workers_disk():
    failed = case("input-transfer-failed", inspection=seeing(free=0))
    failed.finding.side = "access-point"
    assert explain(failed, CATALOGUE) is None


def test_a_log_that_cannot_be_written_is_only_likely_a_full_disk():
    guess = explain(case(exit_code=44), CATALOGUE)
    assert guess.symptom == "execute-dir-unusable" and guess.likely
    assert explain(case(exit_code=44, inspection=seeing()), CATALOGUE).symptom == "starter-crashed"


def test_a_job_without_starter_log_tells_of_the_full_disk():
    text = "Error from slot1_1@wn2: couldn't create dir /scratch/dir_9: No space left on device"
    said = Evidence(text=text, source="job 8.0", kind="job-ad", job="8.0", code=1024)
    cause = explain(case(exit_code=44, inspection_failure=[said]), CATALOGUE)
    assert cause.symptom == "execute-dir-unusable" and "No space left" in cause.summary


def test_the_workers_own_log_outranks_an_exit_status():
    line = '03/04/26 10:00:00 ERROR: Uid for "bob" not found in passwd file and SOFT_UID_DOMAIN is False'
    cause = explain(case(exit_code=1, logs=read_log_text(line, "StarterLog.slot1_1")), CATALOGUE)
    assert cause.symptom == "job-user-unusable" and cause.quoted


ALIKE = case(exit_code=1, as_owner=True, everywhere=True, users_run=True)


def test_every_node_failing_alike_while_users_run_points_to_the_account():
    guess = explain(ALIKE, CATALOGUE)
    proof = explain(replace(ALIKE, inspection=seeing(has_account=False), users_run=False), CATALOGUE)
    assert (guess.kind, guess.side) == (proof.kind, proof.side) == ("own-account", "access-point")
    assert guess.likely and not proof.likely


@pytest.mark.parametrize(
    "innocent",
    [
        {"as_owner": False},
        {"users_run": False},
        {"everywhere": False},
        {"executed": True},
        {"account_elsewhere": True},
        {"settings": {"STARTER_ALLOW_RUNAS_OWNER": "False"}},
        {"exit_code": -11},
        {"settings": {"SOFT_UID_DOMAIN": "True"}},
        {"inspection": seeing(has_account=True)},
        {"inspection_failure": [Evidence(text="Starter failed to initialize", source="job 8.0")]},
    ],
)
def test_what_clears_the_account(innocent):
    assert explain(replace(ALIKE, **innocent), CATALOGUE).symptom == "starter-crashed"


def test_an_account_that_one_node_lacks_is_that_nodes_fault():
    cause = explain(case(exit_code=1, as_owner=True, inspection=seeing(has_account=False)), CATALOGUE)
    assert cause.kind == "account" and "wn2" in cause.summary and cause.side is None


def test_the_way_back_is_not_called_blocked_if_a_job_can_take_it():
    assert explain(case("network-blocked"), CATALOGUE).kind == "blocked-back"
    cause = explain(case("network-blocked", inspection=seeing(reaches_peer=True)), CATALOGUE)
    assert cause.symptom == "input-transfer-failed"


def test_a_restated_finding_keeps_its_evidence_and_gets_the_causes_commands():
    failed = case(exit_code=127)
    catalogue = CATALOGUE.at(pool="cm.example.org", job_left=True)
    finding = restated(failed.finding, explain(failed, CATALOGUE), catalogue)
    assert (finding.symptom, finding.nodes, finding.cause) == ("missing-library", ["wn2"], "exit127")
    assert {item.symptom for item in finding.evidence} == {"missing-library"}
    assert finding.evidence[-1].text == "what HTCondor said"
    assert any("-pool cm.example.org wn2" in command for command in finding.commands)


def test_a_full_log_disk_counts_only_if_the_starter_could_not_log():
    inspection = seeing(setting="LOG", free=0)
    assert explain(case(exit_code=44, inspection=inspection), CATALOGUE).kind == "log-full"
    assert explain(case(exit_code=-11, inspection=inspection), CATALOGUE).symptom == "starter-crashed"


def test_a_slot_user_is_suspected_only_if_jobs_run_as_it_and_the_starter_got_that_far():
    failed = case(exit_code=1, settings={"SLOT1_1_USER": "slot1"})
    assert explain(failed, CATALOGUE).symptom == "starter-crashed"
    failed.finding.evidence[0].code = 1007
    assert explain(failed, CATALOGUE).kind == "slot-user"
    for innocent in ({"as_owner": True}, {"inspection": seeing()}, {"settings": {"NOBODY_SLOT_USER": ""}}):
        assert explain(replace(failed, **innocent), CATALOGUE).symptom == "starter-crashed"
