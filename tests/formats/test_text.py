import re

from hypothesis import given, settings
from msgspec.structs import replace
from rich.cells import cell_len

from probe.formats.text import render
from probe.model import Coverage, Evidence, Finding, Node, Report, Schedd, Unread
from probe.upgrade import compare_runs
from tests.formats.reports import (
    HOSTILE_REPORTS,
    NEW,
    OLD,
    STARTED,
    healthy,
    mixed,
    result,
    run_of,
    suite,
    thousand_nodes,
)


def rows(report, **options):
    return [re.split(r" {2,}", line.strip()) for line in render(report, **options).splitlines()]


def test_the_table_shows_each_canary_on_each_node_with_trouble_first():
    table = rows(mixed())
    assert table[table.index(["wn2", "wn1"]) + 1] == ["canary", OLD, NEW]
    assert ["proxy", "FAIL 3.0 s", "pass 4.0 s"] in table


def test_a_finding_says_what_to_do_and_then_quotes_its_evidence():
    table = rows(mixed())
    start = table.index(["Nodes", "wn2"])
    assert table[start + 1 : start + 6] == [
        ["Likely", "OpenSSL refuses the request"],
        ["Remedy", "Upgrade the worker."],
        ["Run", "condor_version"],
        ["Evidence", "StarterLog.slot1:42: x509_delegation failed"],
        ["Led to", "ShadowLog:7: Connection reset by peer"],
    ]


def test_time_in_the_queue_is_not_given_as_a_canarys_own():
    waited = [
        result("control", "wn1", outcome="failed", turnaround=600.0, phases={}),
        result("inputs", "wn1", turnaround=603.0, phases={"match": 600.0, "run": 3.0}),
    ]
    table = rows(run_of(waited))
    assert ["control", "FAIL, queued 10 min"] in table and ["inputs", "pass 3.0 s, queued 10 min"] in table


def test_validate_shows_schedd_versions_against_worker_versions():
    report = run_of(suite("wn1") + suite("wn2", OLD, proxy="failed") + suite("wn1", schedd="ce"))
    report.pool.schedds = [Schedd(name="ap", version=NEW), Schedd(name="ce", version="9.0.17")]
    table = rows(report)
    start = table.index(["workers", "schedd 9.0.17", "schedd 25.14.1"])
    assert table[start + 1 : start + 3] == [
        ["23.9.6/Debian13", "not tested", "FAIL: proxy; 4 passed"],
        ["25.14.1/Debian13", "5 passed", "5 passed"],
    ]
    assert "schedd 9.0.17" not in render(replace(report, command="check"))


def test_a_thousand_nodes_fit_a_screen_or_two_and_the_odd_one_stands_out():
    report = thousand_nodes()
    lines = render(report, width=80).splitlines()
    assert len(lines) < 60
    assert max(map(len, lines)) <= 80
    assert ["40 nodes [1]", "wn777.example.org", "959 nodes [2]"] in rows(report, width=80)
    assert "wn999.example.org" in render(report, verbose=True)


def test_canaries_that_scattered_over_a_group_share_a_column_unless_they_failed():
    results = [replace(r, node=f"wn{n}") for n, r in enumerate(suite("", proxy="failed"), 1)]
    table = rows(run_of([*results, result("shared-fs", None, outcome="skipped")]))
    assert ["wn5", "wn1 and 3 more"] in table
    assert ["proxy", "FAIL 3.0 s", "-"] in table
    assert ["shared-fs", "-", "skipped"] in table


def test_a_wide_table_continues_below_instead_of_squeezing():
    nodes = [f"worker-with-a-long-name-{number}.example.org" for number in range(3)]
    output = render(run_of([r for node in nodes for r in suite(node, each="node")]), width=60)
    assert all(node in output for node in nodes)
    assert max(map(len, output.splitlines())) <= 60


def test_it_says_what_was_not_proved_and_how_old_the_verdict_is():
    report = run_of(
        [*suite("wn1"), result("shared-fs", "wn1", outcome="skipped", reason="no shared folder")],
        coverage=Coverage(each="node", targets=9, tested=1, skipped=1, deferred=7),
        nodes=[Node(name="wn3", skipped="draining")],
        unread=[Unread("ShadowLog", "permission denied")],
        notes=["swept 2 orphans"],
        verdict_time=STARTED - 600,
        failing_since=STARTED - 3 * 86400,
    )
    output = render(report)
    for phrase in (
        "1 of 9 nodes tested, 1 skipped, 7 left to a later run",
        "shared-fs skipped: no shared folder",
        "wn3: draining",
        "ShadowLog: permission denied",
        "swept 2 orphans",
        "Verdict from: 2027-01-15 07:50:00 UTC (10 min before this run)",
        "Failing since: 2027-01-12 08:00:00 UTC (3 days before this run)",
    ):
        assert phrase in output


def test_a_failure_that_began_in_this_run_is_not_dated_before_it():
    assert "Failing since: 2027-01-15 08:00:00 UTC\n" in render(replace(mixed(), failing_since=STARTED))


def test_a_comparison_ends_with_the_decision():
    assert render(compare_runs(healthy(), mixed())).splitlines()[-1].startswith("NO-GO: regression: ")
    assert render(compare_runs(healthy(), healthy())).splitlines()[-1] == "GO: no regression"


def test_a_diagnosis_has_no_table_and_keeps_long_lines_and_markup_whole():
    line = "[bold]ERROR[/bold] :smile: " + "word " * 40 + "end"
    evidence = [Evidence(text=line, source="-", line=3)]
    finding = Finding(symptom="unclassified", severity="WARNING", summary="odd", evidence=evidence)
    output = render(Report(status="WARNING", summary="odd", command="diagnose", findings=[finding]))
    assert f"-:3: {line}\n" in output
    assert "canary" not in output
    assert "Pool" not in output


def test_colour_adds_nothing_but_colour():
    coloured = render(mixed(), colour=True)
    assert "\x1b[1;31mFAIL" in coloured
    plain = re.sub(r"\x1b\[[0-9;]*m", "", coloured)
    assert plain.split() == render(mixed()).split()


@settings(max_examples=40)
@given(HOSTILE_REPORTS)
def test_no_text_reaches_the_terminal_as_an_escape(report):
    output = render(report)
    assert output.startswith(f"HTCONDOR {report.status}:")
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e\ud800-\udfff]", output)


def test_at_80_columns_only_a_command_overflows_and_no_word_is_cut():
    words = "the well-known starter \u4e16\u754c\u4e16\u754c exits " * 9
    path = "/var/lib/condor/execute" * 6
    command = f"ls -ld {path}  # on wn2, as root"
    report = replace(mixed(), summary=words, notes=[words])
    evidence = [Evidence(text=f"{words}\n{words}", source=path, line=1)]
    report.findings = [replace(report.findings[0], evidence=evidence, remedy=words, commands=[command])]
    output = render(report, width=80)
    assert [line for line in output.splitlines() if cell_len(line) > 80] == [f"  Run       {command}"]
    assert all(output.split().count(word) == 5 * 9 for word in ("well-known", "starter", "exits"))
    assert output.count("execute") == output.count("condor/") == 12


def test_a_long_decision_and_a_wide_version_table_fit_80_columns():
    failing = dict.fromkeys(["control", "inputs", "outputs", "stream-output", "proxy"], "failed")
    after = run_of(suite("wn1", **failing) + suite("worker-0002.farm.example.org", OLD, **failing))
    assert max(map(len, render(compare_runs(healthy(), after), width=80).splitlines())) <= 80


def test_the_failure_is_said_once_and_the_status_again_at_the_end():
    output = render(mixed(), width=80)
    assert output.count("proxy fails on 23.9.6 workers") == 1
    assert output.endswith("\nHTCONDOR CRITICAL: 1 finding, shown above\n")
    assert "proxy fails on 23.9.6 workers" in render(replace(mixed(), summary="something else"))


def test_on_a_screen_the_decision_counts_the_regressions_that_the_verdict_named():
    output = render(compare_runs(healthy(), mixed()), width=80)
    assert output.count("regression: proxy-delegation-failed") == 1
    assert output.endswith("\nNO-GO: 1 regression, shown above\n")
    assert render(compare_runs(healthy(), healthy()), width=80).endswith("\nGO: no regression\n")


def test_a_refusal_that_a_finding_quotes_is_not_listed_again_as_unread():
    unread = [Unread(what=f"collector {host}", reason="connection refused") for host in ("cm1", "cm2")]
    report = replace(mixed(), unread=unread)
    evidence = [Evidence(text="connection refused", source="collector cm1")]
    report.findings = [replace(report.findings[0], evidence=evidence)]
    output = render(report, width=80)
    assert output.count("collector cm1: connection refused") == 1
    assert "Not read\n  - collector cm2: connection refused\n" in output


def test_mail_starts_with_the_whole_verdict_and_has_no_perfdata():
    summary = "many words " * 30 + "end"
    output = render(replace(mixed(), summary=summary))
    assert output.startswith(f"HTCONDOR CRITICAL: {summary}\n")
    assert "turnaround=" not in output


def test_nodes_that_passed_their_turn_share_a_line_and_one_that_failed_has_a_column():
    in_turn = [result("control", node, each="node") for node in ("wn3", "wn2")]
    shown = rows(
        run_of([*suite("wn1", each="pool"), *in_turn, result("control", "wn4", NEW, "failed", each="node")])
    )
    assert ["wn4", "wn1"] in shown and ["- control on wn2, wn3"] in shown
