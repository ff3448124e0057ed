import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from probe.model import Finding, Pool, Schedd
from probe.upgrade import compare_runs
from tests.formats.reports import NEW, OLD, PROXY, healthy, mixed, result, run_of, suite, thousand_nodes

NEWER = "26.0.1"
EACH = pytest.mark.parametrize("each", ["version", "node", "pool"])


def outcome(before, after):
    """The status, whether it is a go, and the lists that are not empty."""
    report = compare_runs(before, after)
    comparison = report.comparison
    assert comparison.decision.startswith("GO: " if comparison.go else "NO-GO: ")
    kinds = ("regressions", "fixes", "old_failures", "untested", "slowdowns")
    return report.status, comparison.go, [kind for kind in kinds if getattr(comparison, kind)]


def summaries(changes):
    return [change.summary for change in changes]


def audit(symptom="stuck-claim", nodes=("wn1",), severity="CRITICAL", **fields):
    return Finding(symptom=symptom, severity=severity, summary="trouble", nodes=list(nodes), **fields)


def dead_pool():
    return run_of([], findings=[audit("daemon-unreachable", [])], pool=Pool(name="cm"))


CLEAN = ("OK", True, [])
REGRESSION = ("CRITICAL", False, ["regressions"])
FIX = ("OK", True, ["fixes"])
OLD_FAILURE = ("WARNING", True, ["old_failures"])
UNTESTED = ("OK", True, ["untested"])


@EACH
def test_a_new_version_is_held_to_what_the_old_ones_passed(each):
    before, after = run_of(suite("wn1", each=each)), run_of(suite("wn2", OLD, each=each, proxy="failed"))
    before.nodes[0].transient = True  # or its leaving would be a regression too
    assert outcome(before, after) == REGRESSION
    report = compare_runs(before, after)
    assert report.summary == f"regression: {PROXY} on wn2 (23.9.6), canary proxy"
    [change] = report.comparison.regressions
    assert change.summary == f"proxy fails on wn2 (23.9.6) with {PROXY}; it passed before on 25.14.1"
    assert (change.canary, change.symptom, change.nodes, change.versions) == ("proxy", PROXY, ["wn2"], [OLD])


@EACH
@pytest.mark.parametrize("successor", ["wn1", "wn2"], ids=["replaced", "upgraded"])
def test_a_failure_that_went_with_its_version_is_a_fix(each, successor):
    before = run_of(suite("wn2", OLD, each=each, proxy="failed"))
    assert outcome(before, run_of(suite(successor, each=each))) == FIX


def test_adding_and_removing_an_old_worker():
    assert outcome(healthy(), mixed()) == REGRESSION
    assert outcome(mixed(), healthy()) == FIX
    assert outcome(compare_runs(healthy(), mixed()), healthy()) == FIX
    assert outcome(mixed(), run_of(suite("wn1"), idle={"wn2": NEW})) == FIX


def test_a_group_is_compared_whichever_node_its_canaries_land_on():
    def on(node, **outcomes):
        return run_of(suite(node, OLD, **outcomes), idle={"wn1": OLD, "wn2": OLD})

    assert outcome(on("wn1"), on("wn2")) == CLEAN
    assert outcome(on("wn1"), on("wn2", proxy="failed")) == REGRESSION
    assert outcome(on("wn1", proxy="failed"), on("wn2", proxy="failed")) == OLD_FAILURE
    assert outcome(on("wn1", proxy="failed"), on("wn2")) == FIX


def test_a_bad_node_that_catches_other_canaries_this_time_is_neither_regression_nor_fix():
    def catching(name):
        caught = result(name, "wn2", outcome="failed", symptom="execute-dir-unusable")
        return run_of([caught if r.name == name else r for r in suite("wn1")])

    assert outcome(catching("control"), catching("inputs")) == OLD_FAILURE


def test_an_old_failure_is_a_warning_until_it_spreads():
    def failing(*nodes):
        outcomes = {node: "failed" if node in nodes else "passed" for node in ("wn1", "wn2")}
        return run_of([r for node in outcomes for r in suite(node, each="node", proxy=outcomes[node])])

    assert outcome(failing("wn2"), failing("wn2")) == OLD_FAILURE
    assert compare_runs(failing("wn2"), failing("wn2")).findings[0].severity == "WARNING"
    assert outcome(failing("wn2"), failing("wn1", "wn2")) == (
        "CRITICAL",
        False,
        ["regressions", "old_failures"],
    )
    assert outcome(failing("wn2"), failing("wn1")) == ("CRITICAL", False, ["regressions", "fixes"])


def test_one_nodes_old_failure_does_not_excuse_a_whole_new_group():
    assert outcome(mixed(), run_of(suite("wn2", NEWER, proxy="failed"), idle={"wn1": NEWER})) == REGRESSION
    assert outcome(mixed(), run_of(suite("wn1") + suite("wn2", NEWER, proxy="failed"))) == OLD_FAILURE


@EACH
def test_a_failing_node_that_was_not_tried_again_is_no_fix(each):
    before = run_of(suite("wn2", OLD, each=each, proxy="failed"))
    assert outcome(before, run_of(suite("wn1", each=each), idle={"wn2": OLD})) == UNTESTED


def test_a_sweep_of_nodes_compares_with_a_validation():
    sweep = run_of(suite("wn1", each="node") + suite("wn2", each="node"))
    assert outcome(sweep, run_of(suite("wn1"), idle={"wn2": NEW})) == CLEAN
    assert outcome(healthy(), sweep) == CLEAN
    assert outcome(sweep, run_of(suite("wn1", each="node"), idle={"wn2": NEW})) == UNTESTED


def test_a_canary_that_never_reached_a_node_is_compared_by_its_target():
    refused = run_of([*suite("wn1")[:-1], result("proxy", None, outcome="failed", symptom="submit-refused")])
    assert outcome(healthy(), refused) == REGRESSION
    assert outcome(refused, healthy()) == FIX
    assert outcome(refused, refused) == OLD_FAILURE


def test_what_only_one_side_tested_is_listed_as_such():
    fewer = run_of(suite("wn1")[:-1])
    assert outcome(healthy(), fewer) == outcome(fewer, healthy()) == UNTESTED
    assert outcome(healthy(), run_of(suite("wn1", proxy="skipped"))) == UNTESTED
    assert outcome(fewer, run_of(suite("wn1", proxy="failed"))) == ("CRITICAL", False, ["untested"])
    assert compare_runs(healthy(), fewer).comparison.decision.endswith("1 not tested on both sides")


def test_a_canary_that_neither_side_ran_does_not_cloud_the_decision():
    skipping = run_of(suite("wn1", proxy="skipped"))
    assert outcome(skipping, skipping) == CLEAN


def test_a_run_that_proved_too_little_is_never_a_go():
    waiting = [replace(r, outcome="pending", node=None) for r in suite("wn1")]
    busy = audit("pool-busy", [], "WARNING", canaries=["control"])
    assert outcome(healthy(), run_of(suite("wn1", proxy="pending"))) == ("UNKNOWN", False, ["untested"])
    assert outcome(healthy(), run_of(waiting, findings=[busy])) == ("UNKNOWN", False, ["untested"])
    assert outcome(healthy(), run_of([], idle={"wn1": NEW})) == ("UNKNOWN", False, ["untested"])
    assert outcome(healthy(), replace(healthy(), status="UNKNOWN")) == ("UNKNOWN", False, [])
    assert outcome(dead_pool(), dead_pool()) == ("WARNING", False, ["old_failures"])


def test_a_dead_pool_fixes_nothing_and_loses_no_node():
    before = run_of(suite("wn1", proxy="failed"), findings=[audit()])
    assert outcome(before, dead_pool()) == ("CRITICAL", False, ["regressions", "untested"])
    assert compare_runs(before, dead_pool()).comparison.node_changes == []


@pytest.mark.parametrize("results", [suite("wn1"), []], ids=["with canaries", "audit alone"])
def test_audit_findings_are_new_old_or_fixed(results):
    def having(*findings):
        return run_of(results, findings=findings, idle={"wn1": NEW})

    assert outcome(having(), having()) == CLEAN
    assert outcome(having(), having(audit(severity="WARNING"))) == REGRESSION
    assert outcome(having(audit()), having(audit())) == OLD_FAILURE
    assert outcome(having(audit()), having(audit(nodes=["wn1", "wn2"]))) == REGRESSION
    assert outcome(having(audit()), having()) == FIX
    assert outcome(having(), having(audit(severity="INFO"))) == CLEAN


def test_a_canarys_regression_is_named_ahead_of_the_audits():
    after = replace(mixed(), findings=[audit(severity="WARNING"), *mixed().findings])
    summary = compare_runs(healthy(), after).summary
    assert summary == f"regression: {PROXY} on wn2 (23.9.6), canary proxy; 1 more regression"


def test_a_failure_that_the_site_rates_info_gates_nothing():
    assert outcome(healthy(), run_of(suite("wn1", proxy="failed"), severity="INFO")) == CLEAN


@pytest.mark.parametrize(
    ("symptom", "canaries"), [("version-skew", []), ("slow-turnaround", ["control"]), (PROXY, ["proxy"])]
)
def test_skew_slowness_and_a_pass_on_retry_warn_but_are_no_regression(symptom, canaries):
    after = run_of(suite("wn1"), findings=[audit(symptom, severity="WARNING", canaries=canaries)])
    assert outcome(healthy(), after) == ("WARNING", True, [])
    assert compare_runs(healthy(), after).summary == f"no regression; warning: {symptom}"
    assert outcome(after, healthy()) == CLEAN


def test_a_go_names_the_version_that_no_canary_reached():
    decision = compare_runs(healthy(), run_of(suite("wn1"), idle={"wn2": NEWER})).comparison.decision
    assert decision == "GO: no regression; no canary ran on 26.0.1/Debian13"


def test_each_schedd_is_held_to_its_own_record_and_a_new_one_to_the_others():
    both = run_of(suite("wn1") + suite("wn1", schedd="ce", proxy="failed"))
    assert outcome(both, both) == OLD_FAILURE
    assert outcome(healthy(), both) == REGRESSION
    assert "from ce" in compare_runs(healthy(), both).comparison.regressions[0].summary
    assert outcome(both, healthy()) == UNTESTED
    assert outcome(healthy(), run_of(suite("wn1", schedd="renamed"))) == CLEAN


@pytest.mark.parametrize(
    ("then", "now", "slower"),
    [
        ({"match": 2.0}, {"match": 600.0}, False),
        ({"transfer_in": 0.1}, {"transfer_in": 5.6}, False),
        ({"transfer_in": 60.0}, {"transfer_in": 90.0}, False),
        ({"transfer_in": 2.0}, {"transfer_in": 30.0}, True),
    ],
)
def test_slowdowns_ignore_matching_and_noise(then, now, slower):
    before, after = (run_of([result("large", "wn1", phases=phases)]) for phases in (then, now))
    assert outcome(before, after) == ("OK", True, ["slowdowns"] if slower else [])


def test_nodes_that_vanished_joined_or_changed_version_are_listed():
    before = run_of(suite("wn1"), idle={"wn2": OLD, "wn3": OLD, "wn4": OLD})
    before.pool.schedds = [Schedd(name="ap", version=OLD)]
    comparison = compare_runs(
        before, run_of(suite("wn1"), idle={"wn2": NEW, "wn3": NEW, "wn5": NEW})
    ).comparison
    assert summaries(comparison.node_changes) == [
        "wn4 vanished (was 23.9.6/Debian13)",
        "wn2, wn3 went from 23.9.6/Debian13 to 25.14.1/Debian13",
        "wn5 joined with 25.14.1/Debian13",
        "schedd ap went from 23.9.6 to 25.14.1",
    ]
    assert comparison.decision.startswith("NO-GO: regression: node-vanished: 1 of 4 nodes is gone")


def test_changed_settings_are_listed_and_unread_ones_are_not():
    before = {"schedd ap": {"A": "1", "B": "x"}, "startd wn1": {"C": "1"}, "startd wn2": {"C": "1"}}
    after = {"schedd ap": {"A": "2"}, "startd wn1": {}, "startd wn2": {"C": "3"}, "startd wn9": {"C": "3"}}
    report = compare_runs(replace(healthy(), settings=before), replace(healthy(), settings=after))
    assert summaries(report.comparison.setting_changes) == [
        "A on schedd ap: 1 -> 2",
        "B on schedd ap: x -> (not set)",
        "C on startd wn2, wn9: 1 -> 3",
    ]
    assert report.status == "OK"


def test_a_doubtful_baseline_is_pointed_out():
    baseline = replace(dead_pool(), started=2e9, pool=Pool(name="other"))
    assert len(compare_runs(baseline, healthy()).notes) == 3


def test_many_nodes_failing_one_way_are_one_line():
    after = thousand_nodes()
    before = run_of([replace(r, outcome="passed") for r in after.canaries])
    assert [len(change.nodes) for change in compare_runs(before, after).comparison.regressions] == [40, 1]


@st.composite
def runs(draw):
    each = draw(st.sampled_from(["version", "node", "pool"]))
    nodes = st.dictionaries(st.sampled_from(["wn1", "wn2", "wn3"]), st.sampled_from([OLD, NEW]), min_size=1)
    versions = draw(nodes)
    results = {}
    for node, version in versions.items():
        for name in ("control", "proxy"):
            ending = draw(st.sampled_from(["passed", "passed", "failed", "pending", "skipped"]))
            made = result(name, node, version, ending, each=each, schedd=draw(st.sampled_from(["ap", "ce"])))
            if each != "node" and ending != "passed" and draw(st.booleans()):
                made.node = None
            results[name, made.target, made.schedd] = made
    return run_of(list(results.values()), idle=versions)


@settings(max_examples=200)
@given(runs())
def test_a_run_compared_with_itself_has_only_old_failures(run):
    report = compare_runs(run, run)
    assert report.status == {"CRITICAL": "WARNING"}.get(run.status, run.status)
    assert not report.comparison.regressions + report.comparison.fixes + report.comparison.slowdowns


@settings(max_examples=200)
@given(runs(), runs())
def test_no_failure_is_lost_and_a_go_needs_proof(before, after):
    report = compare_runs(before, after)
    comparison = report.comparison
    listed = comparison.regressions + comparison.old_failures + comparison.untested
    failed = {r.name for r in after.canaries if r.outcome == "failed"}
    assert {change.canary for change in listed if change.after == "failed"} == failed
    assert not failed or report.status != "OK"
    assert not comparison.go or report.status in ("OK", "WARNING")
    assert not comparison.go or any(r.outcome == "passed" for r in after.canaries)
