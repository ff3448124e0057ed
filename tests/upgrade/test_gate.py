"""A changed node is proved by its own canaries, in this run or an earlier one."""

import re
from pathlib import Path

from msgspec.structs import replace

from probe.cli.main import main
from probe.formats.runfile import save_run
from probe.logs.saved_runs import load_run
from probe.model import Schedd, Silence
from probe.upgrade import compare_runs
from tests.formats.reports import NEW, OLD, run_of, suite
from tests.upgrade.test_comparison import CLEAN, OLD_FAILURE, REGRESSION, outcome

NAMES = [result.name for result in suite("wn1")]
NO_ROOM = "every slot that could run it is in use"


def baseline(**outcomes):
    return run_of([*suite("wn1"), *suite("wn2", OLD, **outcomes)], idle={"wn3": OLD})


def after(results=(), unproved=None, others=None):
    """wn2 now runs the version that wn1 ran already."""
    report = run_of([*(others or suite("wn1") + suite("wn3", OLD)), *results], idle={"wn2": NEW})
    (changed,) = (node for node in report.nodes if node.name == "wn2")
    changed.unproved = unproved or {}
    changed.proved = [name for name in NAMES if name not in changed.unproved]
    return report


def test_another_node_of_its_version_does_not_prove_a_changed_node():
    report = compare_runs(baseline(), after(unproved={"control": NO_ROOM, "proxy": NO_ROOM}))
    assert (report.status, report.comparison.go) == ("UNKNOWN", False)
    assert report.comparison.decision == f"NO-GO: control, proxy are unproved on wn2 ({NEW}): {NO_ROOM}"


def test_what_earlier_runs_proved_is_not_untested():
    assert outcome(baseline(), after()) == CLEAN
    assert "1 changed node proved" in compare_runs(baseline(), after()).summary


def test_a_failure_there_is_a_regression_unless_the_baseline_had_it():
    failing = after(suite("wn2", each="node", proxy="failed"), {"proxy": "it failed"})
    assert outcome(baseline(), failing) == REGRESSION
    assert outcome(baseline(proxy="failed"), failing)[:2] == OLD_FAILURE[:2]


def test_a_silence_does_not_prove_a_changed_node():
    report = after(suite("wn2", each="node", proxy="failed"), {"proxy": "it failed"})
    report.findings = [replace(finding, severity="INFO") for finding in report.findings]
    assert compare_runs(baseline(), report).comparison.go
    report.silences = [Silence(node="wn2", until=2e9)]
    assert not compare_runs(baseline(), report).comparison.go


def test_the_full_rest_of_the_pool_holds_up_no_go_unless_the_schedd_changed_too():
    waiting = dict.fromkeys(NAMES, "pending")
    report = after(others=suite("wn1", **waiting) + suite("wn3", OLD, **waiting))
    assert outcome(baseline(), report) == ("OK", True, ["untested"])
    report.pool.schedds = [Schedd(name=each.name, version="26.0.1") for each in report.pool.schedds]
    assert outcome(baseline(), report)[:2] == ("UNKNOWN", False)


def test_another_nodes_old_failure_on_the_new_version_does_not_excuse_an_upgraded_node():
    failing = after(suite("wn2", each="node", proxy="failed"), {"proxy": "it failed"})

    def sampled(old):
        return run_of([*suite("wn1", proxy="failed"), *suite("wn3", OLD, proxy=old)], idle={"wn2": OLD})

    assert not compare_runs(sampled("passed"), failing).comparison.go
    assert compare_runs(sampled("failed"), failing).comparison.go


def test_the_manuals_file_never_holds_an_earlier_batchs_go(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/upgrade.md").read_text()
    flags, read = re.search(r"--baseline before.json (.*)\n *jq -e .comparison.go (\S+)", page).groups()
    monkeypatch.chdir(tmp_path)
    save_run(baseline(), "before.json")
    for later, go in ((after(), True), (after(unproved={"control": NO_ROOM}), False)):
        save_run(later, "later.json")
        main(["compare", "before.json", "later.json", *flags.split()])
        assert load_run(read).comparison.go is go
