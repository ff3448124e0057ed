"""What a report holds reaches every format that has room for it."""

import json

import pytest
from msgspec.structs import replace

from probe.formats import FORMATS, View, render
from probe.formats.runfile import save_run
from probe.logs.saved_runs import load_run
from probe.model import Coverage, Finding, Silence
from tests.formats.reports import STARTED, healthy, mixed, result, run_of, suite

WORDED = ["text", "nagios", "checkmk", "junit", "html"]


def routed():
    return run_of([replace(each, phases={"routing": 7.0, **each.phases}) for each in suite("wn1")])


@pytest.mark.parametrize("name", ["text", "json", "prometheus", "junit", "html"])
def test_a_saved_run_with_a_further_phase_opens_and_shows_it(name, tmp_path):
    save_run(routed(), tmp_path / "run.json")
    assert "routing" in render(name, load_run(tmp_path / "run.json"))


@pytest.mark.parametrize("name", ["nagios", "checkmk"])
def test_a_further_phase_is_shown_but_moves_no_perfdata(name):
    usual, further = (render(name, run).replace("\\n", "\n").splitlines() for run in (healthy(), routed()))
    assert further[0] == usual[0]
    assert "Further phases: routing 7.0 s" in further


def test_a_further_phase_keeps_its_place_in_the_timeline():
    bar = render("html", routed()).partition('<td class="track">')[2]
    assert bar.index('title="routing') < bar.index('title="match')


@pytest.mark.parametrize("name", WORDED)
def test_a_finding_says_whose_fault_it_is_and_when_it_was_seen(name):
    report = mixed()
    report.findings = [replace(report.findings[0], fault="user", first_seen=STARTED - 60, last_seen=STARTED)]
    shown = render(name, report).replace("&#39;", "'")
    assert "the user's" in shown
    assert "2027-01-15 07:59:00 UTC to 2027-01-15 08:00:00 UTC" in shown


@pytest.mark.parametrize("name", WORDED)
@pytest.mark.parametrize("findings", [0, 40])
def test_no_number_of_findings_hides_a_silence(name, findings):
    finding = Finding(symptom="odd", severity="WARNING", summary="\\ " * 400)
    silences = [Silence(node=node, until=STARTED, reason="new disks") for node in ("wn10", "wn9")]
    shown = render(name, run_of(suite("wn1"), findings=[finding] * findings, silences=silences))
    assert "wn9, wn10 until 2027-01-15 08:00:00 UTC: new disks" in shown


def test_the_first_line_counts_silences_and_still_fits_nrpe():
    silences = [Silence(node=f"wn{n}", until=STARTED + n, reason="x" * 900) for n in range(2000)]
    first = render("nagios", replace(healthy(), summary="y" * 900, silences=silences)).splitlines()[0]
    assert "(2,000 nodes silenced) |" in first
    assert len(first) < 1024
    assert "silenced" not in render("nagios", healthy()).lower()


@pytest.mark.parametrize("name", WORDED)
def test_recent_proof_and_the_limits_of_a_pass_are_shown(name):
    partly = result("gpu", "wn1", reason="only the assignment was proved")
    shown = render(name, run_of([partly], coverage=Coverage(proved_in_last_day=0)))
    assert "0 nodes proved in the last day" in shown
    assert "only the assignment was proved" in shown
    assert "last day" not in render(name, healthy())


@pytest.mark.parametrize("name", sorted(set(FORMATS) - {"prometheus"}))
def test_routine_notes_need_verbose_only_in_text(name):
    report = replace(healthy(), notes=["read this"], details=["merely routine"])
    assert "read this" in render(name, report)
    assert ("merely routine" in render(name, report)) == (name != "text")
    assert "merely routine" in render(name, report, View(verbose=True))


def test_json_is_ascii_and_has_no_lone_surrogate():
    document = render("json", replace(healthy(), summary='caf\xe9 \U0001f600 \udc80 "\\\x7f'))
    assert document.isascii()
    assert json.loads(document)["summary"] == 'caf\xe9 \U0001f600 ? "\\\x7f'


@pytest.mark.parametrize("name", WORDED)
def test_a_missing_node_is_named_before_it_is_a_finding(name):
    report = healthy()
    report.pool.missing = ["wn-gone"]
    assert "wn-gone" in render(name, report)
