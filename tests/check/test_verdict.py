"""The verdict is a pure function of a report."""

import copy
from itertools import permutations

import pytest
from probe.verdict import conclude

from probe.catalogue import load_catalogue
from probe.catalogue.symptom import Symptom
from probe.check.verdict import decide
from probe.model import CanaryResult, Coverage, Finding, Node, Pool, Report, Silence, Unread, UsersJobs

SITE = [Symptom(id="backup-running", context=True), Symptom(id="cvmfs-down", follows=["disk-full"])]
CATALOGUE = load_catalogue(SITE)


def canary(outcome="passed", node="wn1", **fields):
    return CanaryResult(name="control", outcome=outcome, node=node, **{"turnaround": 2.0, **fields})


def finding(symptom, severity="CRITICAL", **fields):
    return Finding(symptom=symptom, severity=severity, summary="any words", **fields)


def verdict(*findings, canaries=None, wanted=True, audited=True, **fields):
    canaries = [canary()] if canaries is None else canaries
    fields.setdefault("pool", Pool(nodes=2))
    report = Report(status="UNKNOWN", summary="", findings=list(findings), canaries=canaries, **fields)
    untouched = copy.deepcopy(report)
    decided = decide(report, CATALOGUE, wanted_canaries=wanted, audited=audited)
    assert report == untouched
    conclude(report, CATALOGUE, wanted_canaries=wanted, audited=audited)
    assert report == decided
    return decided


@pytest.mark.parametrize(
    ("outcomes", "wanted", "audited", "status"),
    [
        (["passed", "skipped"], True, True, "OK"),
        ([], False, True, "OK"),
        ([], True, True, "UNKNOWN"),
        (["skipped"], True, True, "UNKNOWN"),
        (["passed", "pending"], True, True, "UNKNOWN"),
        (["passed"], True, False, "UNKNOWN"),
    ],
)
def test_only_proof_gives_ok(outcomes, wanted, audited, status):
    assert verdict(canaries=list(map(canary, outcomes)), wanted=wanted, audited=audited).status == status


NOW = 100_000.0
FULL = {"outcome": "pending", "node": None, "turnaround": None, "waits_for": "pool-busy"}
JOBS = UsersJobs(jobs=40, nodes=2, latest=NOW - 120)


def test_a_full_pool_is_ok_on_its_users_jobs_and_says_so():
    busy, waiting = finding("pool-busy", "WARNING"), [canary(**FULL)]
    report = verdict(busy, canaries=waiting, users_jobs=JOBS, started=NOW)
    assert (report.status, report.findings[0].severity) == ("OK", "INFO")
    assert (
        report.summary
        == "the pool is full; 40 jobs of its users finished well on 2 nodes, the last 2 min ago"
    )
    assert verdict(busy, canaries=waiting, started=NOW).status == "WARNING"
    assert (
        verdict(busy, canaries=waiting, users_jobs=JOBS, started=NOW, command="validate").status == "WARNING"
    )


@pytest.mark.parametrize(("worked", "status"), [("wn1", "OK"), ("wn2", "WARNING")])
def test_a_node_that_was_asked_for_needs_evidence_of_its_own(worked, status):
    report = verdict(
        finding("pool-busy", "WARNING"),
        canaries=[canary(**{**FULL, "node": "wn1", "target": "wn1"})],
        coverage=Coverage(each="node"),
        nodes=[Node(name=worked, last_worked=NOW - 60)],
        users_jobs=JOBS,
        started=NOW,
    )
    assert report.status == status


@pytest.mark.parametrize(
    ("carried", "evidence", "status"),
    [
        (True, {"last_passed": NOW - 300}, "OK"),
        (True, {"last_passed": NOW - 3000}, "UNKNOWN"),
        (True, {"last_passed": NOW + 3000}, "UNKNOWN"),  # the clock has stepped back
        (False, {"last_passed": NOW - 300, "users_jobs": JOBS}, "UNKNOWN"),  # nobody will judge this wait
    ],
)
def test_a_wait_with_no_reason_yet_leaves_only_a_recent_pass_standing(carried, evidence, status):
    waiting = canary("pending", None, carried_over=carried)
    report = verdict(canaries=[waiting], started=NOW, **evidence)
    assert report.status == status
    assert status != "OK" or report.summary == "1 canary waiting; a canary last passed 5 min ago"


def test_a_pass_that_was_collected_long_after_proves_nothing_now():
    assert verdict(canaries=[canary(submitted=NOW - 86400)], started=NOW).status == "UNKNOWN"


def test_an_incomplete_audit_says_why_and_hides_no_failure():
    unread = [Unread("the audit", "bug in the probe")]
    assert "bug in the probe" in verdict(audited=False, unread=unread).summary
    assert verdict(finding("starter-crashed"), audited=False, unread=unread).status == "CRITICAL"


@pytest.mark.parametrize(
    "ordered",
    [
        [finding("missing-library"), finding("starter-crashed"), finding("claim-activation-failed")],
        [finding("disk-full"), finding("cvmfs-down", canaries=["control"]), finding("backup-running")],
        [finding("node-vanished", daemon="startd"), finding("no-match", canaries=["control"])],
        [finding("exec-failed", canaries=["control"]), finding("stuck-claim"), finding("pool-busy")],
        [finding("starter-crashed"), finding("missing-library", "WARNING"), finding("disk-full", "INFO")],
    ],
)
def test_causes_come_first_in_whatever_order_they_were_found(ordered):
    for found in permutations(ordered):
        report = verdict(*found)
        assert report.findings == ordered
        assert report.summary.startswith(ordered[0].symptom)


def test_a_missing_negotiator_is_said_once_and_canaries_overrule_the_ads():
    unlisted = finding("daemon-unreachable", daemon="negotiator")
    stalled = finding("daemon-unreachable", daemon="negotiator", canaries=["control"])
    assert verdict(unlisted, stalled, canaries=[canary("pending")]).findings == [stalled]
    assert verdict(unlisted).status == "OK"
    assert verdict(unlisted, verdict_time=1.0).status == "CRITICAL"  # those canaries passed long ago
    assert verdict(finding("daemon-unreachable", daemon="schedd")).status == "CRITICAL"


def test_a_fault_that_canaries_and_users_jobs_both_show_is_one_finding():
    seen = finding("black-hole-node", nodes=["wn1"], canaries=["control"])
    cost = finding("black-hole-node", "WARNING", nodes=["wn1"], jobs_lost={"wn1": 40})
    (both,) = verdict(seen, cost).findings
    assert (both.severity, both.canaries, both.jobs_lost) == ("CRITICAL", ["control"], {"wn1": 40})
    assert len(verdict(finding("black-hole-node", nodes=["wn2"], canaries=["control"]), cost).findings) == 2


def test_mixed_versions_are_mentioned_only_beside_a_fault():
    skew = finding("version-skew", "INFO")
    assert skew not in verdict(skew, finding("backup-running", "WARNING")).findings
    assert skew in verdict(skew, finding("cvmfs-down", "WARNING")).findings


def test_a_silence_covers_its_node_and_no_other():
    silences = [Silence(node="wn2", until=9)]
    waiting = [canary(), canary("pending", "wn2")]
    alone = verdict(finding("starter-crashed", nodes=["wn2"]), canaries=waiting, silences=silences)
    assert (alone.status, alone.findings[0].severity) == ("OK", "INFO")
    shared = verdict(finding("starter-crashed", nodes=["wn2", "wn3"]), silences=silences)
    assert [(f.severity, f.nodes) for f in shared.findings] == [("CRITICAL", ["wn3"]), ("INFO", ["wn2"])]
    assert verdict(finding("submit-refused"), silences=silences).status == "CRITICAL"


@pytest.mark.parametrize(("seconds", "status"), [(9, "OK"), (11, "WARNING"), (61, "CRITICAL")])
def test_the_slowest_canary_is_held_to_the_ranges(seconds, status):
    report = verdict(canaries=[canary(), canary(turnaround=seconds)], warning="10", critical="60")
    assert (report.status, report.turnaround) == (status, seconds)


def test_an_ok_names_workers_that_no_collector_lists_and_counts_those_that_are_away():
    assert verdict(pool=Pool()).summary == "1 canary passed on wn1 in 2.0 s"
    away = verdict(pool=Pool(nodes=2, missing=["wn3"]))
    assert away.summary == "1 canary passed on 1 of 2 nodes in 2.0 s, with 1 node away"
