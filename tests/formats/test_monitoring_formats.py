import re
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from msgspec.structs import replace
from prometheus_client.parser import text_string_to_metric_families

from probe.formats import render
from probe.formats.prometheus import MAX_NAMED_NODES
from probe.model import EXIT_CODES, Finding, Report
from tests.formats.reports import (
    HOSTILE_REPORTS,
    PROXY,
    STARTED,
    healthy,
    mixed,
    run_of,
    suite,
    thousand_nodes,
)

CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")
PERFDATUM = re.compile(r"[a-z_]+=(U|[0-9]+(\.[0-9]+)?s?);[-@~:.0-9]*;[-@~:.0-9]*;0")
quick = settings(max_examples=40)


def perfdata(report):
    return dict(item.split("=") for item in render("nagios", report).split("\n")[0].split("|")[1].split())


def samples(report):
    families = text_string_to_metric_families(render("prometheus", report))
    return [sample for family in families for sample in family.samples]


def value(report, name, **labels):
    [sample] = [
        sample
        for sample in samples(report)
        if sample.name == f"htcondor_probe_{name}" and labels.items() <= sample.labels.items()
    ]
    return sample.value


def test_nagios_leads_with_the_verdict_and_follows_with_the_cause():
    first, *details = render("nagios", mixed()).splitlines()
    assert first.startswith("HTCONDOR CRITICAL: proxy fails on 23.9.6 workers | turnaround=4s;;;0 passed=9;")
    assert f"{PROXY} evidence: StarterLog.slot1:42: x509_delegation failed" in details
    assert f"{PROXY} nodes: wn2" in details


@pytest.mark.parametrize(
    ("turnaround", "expected"), [(1e-5, "0s"), (None, "U"), (100.0, "100s"), (1.23456, "1.235s")]
)
def test_perfdata_has_plain_numbers_and_the_ranges(turnaround, expected):
    report = replace(healthy(), turnaround=turnaround, warning="@10:20", critical="~:90.5")
    assert perfdata(report)["turnaround"] == f"{expected};@10:20;~:90.5;0"


@pytest.mark.parametrize("name", ["nagios", "checkmk"])
def test_the_summary_of_a_carried_verdict_gives_its_age(name):
    assert "5 canaries (canary results 10 min old)" in render(
        name, replace(healthy(), verdict_time=STARTED - 600)
    )
    assert " old)" not in render(name, healthy())


def test_perfdata_labels_do_not_depend_on_the_run():
    assert list(perfdata(run_of([], idle={"wn1": "25.0.1"}))) == list(perfdata(thousand_nodes()))


def test_nagios_output_fits_its_runners_however_much_there_is_to_say():
    long = "\xe9\\" * 3000
    findings = [Finding(symptom="unclassified", severity="CRITICAL", summary=long, remedy=long)] * 50
    output = render("nagios", run_of(suite("wn1"), findings=findings))
    assert len(output.split("\n")[0].encode()) < 1024
    assert len(output.replace("\\", "\\\\").replace("\n", "\\n").encode()) < 8192
    assert output.endswith("(cut short: --format text shows everything)\n")


def test_nagios_suggests_no_command_that_it_would_have_to_alter():
    finding = Finding(symptom="s", severity="WARNING", summary="a || b", commands=["ls | wc", "condor_q"])
    output = render("nagios", run_of([], findings=[finding]))
    assert "a or b" in output
    assert re.findall("run: (.*)", output) == ["condor_q"]


@quick
@given(HOSTILE_REPORTS)
def test_no_text_becomes_perfdata(report):
    output = render("nagios", report)
    first, _, details = output.partition("\n")
    assert first.startswith(f"HTCONDOR {report.status}: ")
    assert all(PERFDATUM.fullmatch(item) for item in first.partition("|")[2].split())
    assert "|" not in details
    assert not CONTROL.search(output)
    assert len(output.encode()) < 8192


def test_checkmk_names_the_service_after_the_check():
    line = render("checkmk", replace(mixed(), check="gpu"))
    assert line.startswith('2 "HTCondor gpu" turnaround=4|passed=9|failed=1|')
    assert f" proxy fails on 23.9.6 workers\\nCRITICAL {PROXY}: " in line
    assert render("checkmk", Report(status="UNKNOWN", summary="C:\\new")) == '3 "HTCondor" - C:\\ new\n'


@quick
@given(HOSTILE_REPORTS)
def test_checkmk_is_one_well_formed_line(report):
    output = render("checkmk", report)
    metric = r"[a-z_]+=[0-9.]+"
    assert re.fullmatch(rf'{EXIT_CODES[report.status]} "[\w .-]+" (-|{metric}(\|{metric})*) .+\n', output)
    assert not CONTROL.search(output)


def test_prometheus_gives_status_results_phases_findings_coverage_and_time():
    report = replace(mixed(), check="gpu", verdict_time=STARTED - 300)
    assert value(report, "status", check="gpu") == 2
    assert value(report, "canary_results", canary="proxy", outcome="failed") == 1
    assert value(report, "canary_results", canary="control", outcome="failed") == 0
    assert value(report, "canary_phase_seconds", canary="proxy", phase="run") == 1
    assert value(report, "findings", symptom=PROXY, severity="CRITICAL") == 1
    assert value(report, "coverage_targets", state="tested") == 2
    assert value(report, "last_run_timestamp_seconds") == STARTED + 6.5
    assert value(report, "verdict_timestamp_seconds") == STARTED - 300


def test_prometheus_names_the_faulty_nodes_of_every_finding_in_a_bounded_number_of_series():
    many = Finding(symptom="many", severity="CRITICAL", summary="", nodes=[f"n{n}" for n in range(500)])
    report = mixed()
    report.findings.insert(0, many)
    assert value(report, "node_fault", node="wn2", symptom=PROXY) == 1
    assert len(samples(report)) == len(samples(mixed())) + MAX_NAMED_NODES
    assert len(samples(thousand_nodes())) < len(samples(mixed())) + MAX_NAMED_NODES


@quick
@given(HOSTILE_REPORTS)
def test_no_text_becomes_a_metric(report):
    parsed = samples(report)
    assert len({(sample.name, *sorted(sample.labels.items())) for sample in parsed}) == len(parsed)
    assert all(sample.name.startswith("htcondor_probe_") and sample.timestamp is None for sample in parsed)
    assert len({sample.labels["check"] for sample in parsed}) == 1


def test_junit_has_a_case_for_each_canary():
    root = ElementTree.fromstring(render("junit", run_of(suite("wn1", proxy="failed", inputs="pending"))))
    cases = {case.get("name"): case[0] for case in root.find("*[@name='htcondor-probe.canaries']")}
    assert [case.tag for case in cases.values()].count("system-out") == 3
    assert cases["inputs on 25.14.1/Debian13 from ap"].tag == "skipped"
    failure = cases["proxy on 25.14.1/Debian13 from ap"]
    assert (failure.tag, failure.get("message")) == (
        "failure",
        f"failed on wn1 (25.14.1): {PROXY}: no proxy arrived",
    )


@quick
@given(HOSTILE_REPORTS)
def test_junit_fails_a_pipeline_exactly_when_the_exit_code_does(report):
    root = ElementTree.fromstring(render("junit", report).encode())
    problems = len(root.findall(".//failure")) + len(root.findall(".//error"))
    assert bool(problems) == (report.status != "OK")
    assert int(root.get("failures")) + int(root.get("errors")) == problems
    assert int(root.get("tests")) == 1 + len(report.findings) + len(report.canaries)
