"""What a failure follows, and whom it blames."""

import copy

import pytest

from probe.canaries.judging.attribution import attribute, weighed_together
from probe.catalogue import Symptom, load_catalogue
from probe.config.canary import Canary
from probe.model import Evidence
from probe.rules import diagnose
from tests.canaries.trials import CATALOGUE, failed, trial

AT_ACCESS_POINT = (
    "Transfer input files failure at access point ap while sending files to execution point slot1@wn1. "
    "Details: reading from file /home/u/absent: (errno 2) No such file or directory"
)


def only_finding(*trials, catalogue=CATALOGUE):
    (finding,) = attribute(list(trials), catalogue)
    return finding


@pytest.mark.parametrize(
    ("trials", "scope", "nodes"),
    [
        ([failed(), trial(node="wn2")], "node", ["wn1"]),
        (
            [failed(version="23.9.6"), failed(node="wn2", version="23.9.6"), trial(node="wn3")],
            "version",
            ["wn1", "wn2"],
        ),
        ([failed(), trial(schedd="ap2")], "access-point", []),
        (
            [failed("inputs", cause="data-corrupted"), failed("inputs", "wn2", "data-corrupted"), trial()],
            "feature",
            [],
        ),
        ([failed(), failed(node="wn2")], "pool", ["wn1", "wn2"]),
    ],
)
def test_a_failure_follows_what_its_passes_do_not_share(trials, scope, nodes):
    finding = only_finding(*trials)
    assert (finding.scope, finding.nodes, finding.fault) == (scope, nodes, "pool")


@pytest.mark.parametrize("nodes", [["wn1"], ["wn1", "wn2"]])
def test_a_failure_at_the_access_point_blames_no_worker(nodes):
    (cause,) = diagnose(
        [Evidence(text=AT_ACCESS_POINT, source="job", code=13, subcode=2, node="wn1")], CATALOGUE
    )
    finding = only_finding(*(failed("inputs", node, cause) for node in nodes), trial())
    assert (finding.scope, finding.nodes) == ("access-point", [])


def test_a_built_in_symptom_is_critical_and_a_sites_own_keeps_its_severity():
    catalogue = load_catalogue([Symptom(id="slow-disk", severity="INFO")])
    assert CATALOGUE["stream-not-live"].severity == "WARNING"
    assert only_finding(failed("stream-output", cause="stream-not-live")).severity == "CRITICAL"
    assert (
        only_finding(failed(cause=catalogue.finding("slow-disk", "slow")), catalogue=catalogue).severity
        == "INFO"
    )


def test_where_the_control_fails_the_rest_follow_and_the_trials_stay_as_they_were():
    trials = [failed(cause="execute-dir-unusable"), failed("inputs", cause="input-transfer-failed")]
    before = copy.deepcopy(trials)
    assert only_finding(*trials).canaries == ["control", "inputs"]
    assert trials == before


def test_only_one_features_canary_losing_its_starter_twice_names_the_feature():
    lost = failed("proxy", earlier=failed("proxy"))
    assert only_finding(lost, trial()).symptom == "proxy-delegation-failed"
    assert only_finding(failed("proxy"), trial()).symptom == "starter-crashed"


def test_a_failure_that_passes_on_its_retry_only_warns():
    assert only_finding(trial(earlier=failed())).severity == "WARNING"


def test_a_canary_with_needs_of_its_own_is_skipped_where_they_are_not_met():
    gpu = Canary(name="gpu", submit={"request_gpus": 1})
    unmatched = failed("gpu", "cpu1", "no-match", canary=gpu, started=False)
    trials = [trial(node="cpu1"), unmatched, trial("gpu", "gpu1", canary=gpu)]
    assert attribute(trials, CATALOGUE) == []
    assert weighed_together(trials, CATALOGUE)[1].result.outcome == "skipped"
    assert only_finding(*trials[:2]).symptom == "no-match"  # it runs nowhere


def test_a_node_that_lost_what_a_built_in_canary_needs_is_not_excused():
    unmatched = failed("url", cause="no-match", started=False)
    assert only_finding(trial(), unmatched, trial("url", "wn2")).symptom == "no-match"


def test_a_canary_that_was_sent_away_and_then_refused_blames_no_node():
    finding = only_finding(failed(cause="no-match"), trial(node="wn2"))
    assert (finding.severity, finding.nodes) == ("WARNING", [])


@pytest.mark.parametrize(
    ("symptom", "daemon"), [("matching-stalled", ""), ("daemon-unreachable", "negotiator")]
)
def test_a_canary_that_waits_again_does_not_blame_the_node_that_it_left(symptom, daemon):
    waiting = failed(target="pool", cause=CATALOGUE.finding(symptom, "no match", daemon=daemon))
    assert only_finding(waiting, trial(node="wn2")).nodes == []
