"""The doctor's decisions, with no pool."""

import json
from pathlib import Path

import pytest

from probe.bindings import fs_check
from probe.bindings.records import Daemon, Slot
from probe.config import Config
from probe.config.request import Request
from probe.doctor import canary, credentials, text
from probe.doctor.checklist import TOPICS, Item, conclude
from probe.model import CanaryResult, Evidence, Finding, Report
from probe.pool.survey import Machine
from probe.system.tokens import Token
from tests.harness import run_probe

ALL_WELL = [Item(topic, "OK", "fine") for topic in TOPICS]
NOW, DAY = 1_800_000_000, 86400
SCHEDD = Daemon(name="ap", machine="ap")


@pytest.mark.parametrize(
    ("marks", "status"),
    [
        (["INFO"], "OK"),
        (["WARNING"], "WARNING"),
        (["WARNING", "UNKNOWN"], "UNKNOWN"),
        (["UNKNOWN", "CRITICAL"], "CRITICAL"),
    ],
)
def test_the_worst_line_decides(marks, status):
    assert conclude([*ALL_WELL, *(Item("logs", mark, "so") for mark in marks)]).status == status


@pytest.mark.parametrize("extra", [[], [Item("token", "WARNING", "old")]])
def test_what_was_not_checked_is_not_proved(extra):
    checklist = conclude([*ALL_WELL[:-2], *extra])
    assert (checklist.status, checklist.unchecked) == ("UNKNOWN", list(TOPICS[-2:]))


@pytest.mark.parametrize(
    ("token", "status", "said"),
    [
        (Token("IDTOKEN", "t"), "OK", "never expires"),
        (Token("IDTOKEN", "t", expires=NOW + 15 * DAY), "OK", "expires in 15 days"),
        (Token("IDTOKEN", "t", expires=NOW + 3 * DAY), "WARNING", "expires in 3 days"),
        (Token("IDTOKEN", "t", expires=NOW - 3 * DAY), "WARNING", "expired 3 days ago"),
        (Token("SciToken", "t", expires=NOW + 1200, issued=NOW), "OK", "expires in 20 min"),
        (Token("IDTOKEN", "t", flaw="is open to other users"), "WARNING", "open to other users"),
    ],
)
def test_tokens(token, status, said):
    [item] = credentials.judge([token], "tokens.d", "probe", NOW)
    assert (item.status, bool(item.fix)) == (status, status != "OK")
    assert said in item.summary


def planned(domains, **submit):
    workers = [Machine(name, [Slot(machine=name, uid_domain=domain)]) for name, domain in domains.items()]
    return canary.plan(Request(Config(submit=submit)), SCHEDD, "Example.org", workers, Path("/state"))


def test_the_test_job_goes_where_it_needs_the_account():
    plan = planned({"ap": "example.org", "wn1": "wn1", "wn2": "example.org"}, Requirements="HasCVMFS")
    assert plan.sharing == ["wn2"]
    assert all(part in plan.request.config.submit["requirements"] for part in ("HasCVMFS", "UidDomain"))


def test_the_test_job_goes_anywhere_if_no_worker_needs_the_account():
    assert planned({"ap": "example.org", "wn1": "wn1"}).request.config.submit == {}


@pytest.mark.parametrize(
    ("result", "symptom", "marks", "fix"),
    [
        ({"outcome": "passed", "job": "1.0"}, None, ["OK", "OK", "OK"], ""),
        ({"outcome": "failed"}, "submit-refused", ["CRITICAL"], "[submit]"),
        ({"outcome": "failed"}, "authentication-failed", ["CRITICAL"], "ALLOW_WRITE"),
        ({"job": "1.0"}, None, ["OK", "UNKNOWN"], "longer -t"),
        ({"job": "1.0"}, "pool-busy", ["OK", "UNKNOWN"], "accounting_group"),
        ({"outcome": "failed", "job": "1.0"}, "no-match", ["OK", "CRITICAL"], "requirements"),
        ({"outcome": "failed", "job": "1.0"}, "job-user-unusable", ["OK", "OK", "CRITICAL"], "Create"),
        ({"outcome": "failed", "job": "1.0"}, "execute-dir-unusable", ["OK", "OK", "CRITICAL"], "its remedy"),
    ],
)
def test_the_line_that_fails_is_the_stage_that_the_test_job_reached(result, symptom, marks, fix):
    finding = Finding(
        symptom=symptom, severity="WARNING", summary="why", canaries=["control"], remedy="its remedy"
    )
    unrelated = Finding(symptom="stuck-claim", severity="CRITICAL", summary="not the set-up")
    report = Report(
        status="CRITICAL",
        summary="",
        canaries=[CanaryResult(name="control", **result)],
        findings=[unrelated, *([finding] if symptom else [])],
    )
    items = list(canary.judge(report, planned({})))
    assert [(item.topic, item.status) for item in items] == list(zip(["submit", "quota", "workers"], marks))
    assert fix in items[-1].fix


def test_a_refusal_by_the_fs_check_gets_its_own_fix_after_the_cause_has_reworded_it():
    finding = Finding(
        symptom="authentication-failed",
        severity="CRITICAL",
        summary="the cause",
        canaries=["control"],
        evidence=[Evidence(text=f"AUTHENTICATE:1004: {fs_check.REFUSAL}", source="schedd")],
    )
    result = CanaryResult(name="control", outcome="failed", reason=finding.summary)
    report = Report(status="CRITICAL", summary="", canaries=[result], findings=[finding])
    assert [item.fix for item in canary.judge(report, planned({}))] == [fs_check.FIX]


def test_only_a_command_overflows_the_width():
    command = "install -d " + "/long" * 30
    page = text.render(
        conclude([Item("state", "UNKNOWN", "word \x1b[2J " * 40, "mend " * 40, [command])]), 80
    )
    assert [line.split("$ ")[1] for line in page.splitlines() if len(line) > 80] == [command]
    assert "\x1b" not in page


def test_a_mistake_in_the_configuration_file_is_a_line_of_the_checklist(tmp_path):
    (tmp_path / "probe.toml").write_text("timout = 5")
    done = run_probe("doctor", "--format", "json", "--config", tmp_path / "probe.toml")
    [item] = json.loads(done.stdout)["items"]
    assert (done.returncode, item["topic"]) == (3, "configuration")
    assert "timout" in item["summary"]
