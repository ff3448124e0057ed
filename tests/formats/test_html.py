from html.parser import HTMLParser

from hypothesis import given, settings

from probe.formats import render
from probe.model import Evidence, Finding
from probe.upgrade import compare_runs
from tests.formats.browser import ask
from tests.formats.reports import HOSTILE_REPORTS, healthy, mixed, run_of, suite, thousand_nodes

SIZE = "height: page.documentElement.scrollHeight, width: page.documentElement.scrollWidth"


def test_the_page_shows_verdict_versions_grid_findings_and_timeline(tmp_path):
    shown = ask(
        tmp_path,
        render("html", compare_runs(healthy(), mixed())),
        """{verdict: texts("h1")[0], versions: texts("#versions tbody td"),
            row: texts(".grid tbody tr:first-child > *"), finding: texts(".finding")[0],
            changes: texts("#comparison h3"),
            bar: [...page.querySelector(".track div").children].map(part => part.offsetWidth),
            fetched: frames[0].performance.getEntriesByType("resource").length}""",
    )
    assert shown["verdict"].startswith("CRITICAL NO-GO: regression: proxy-delegation-failed on wn2 (23.9.6)")
    assert shown["versions"] == ["\u2717 FAIL: proxy; 4 passed", "\u2713 5 passed"]
    assert shown["row"] == ["wn2", "23.9.6", *["\u2713"] * 4, "\u2717 FAIL"]
    assert shown["changes"] == ["Regressions", "Nodes and versions"]
    for phrase in ("StarterLog.slot1:42", "x509_delegation failed", "Upgrade the worker.", "condor_version"):
        assert phrase in shown["finding"]
    match, transfer_in, running, transfer_out = shown["bar"]
    assert match > running > transfer_in > 10
    assert abs(transfer_in - transfer_out) <= 1
    assert shown["fetched"] == 0


def test_a_thousand_nodes_stay_a_short_page_that_names_them_all(tmp_path):
    page = render("html", thousand_nodes())
    shown = ask(tmp_path, page, f'{{rows: texts(".grid tbody th"), {SIZE}}}')
    assert shown["rows"] == ["40 nodes alike", "wn777.example.org", "959 nodes alike"]
    assert shown["height"] < 2000
    assert shown["width"] <= 1200
    assert all(f"wn{number}.example.org" in page for number in range(1, 1001))


def test_text_from_jobs_stays_text_and_fits_a_narrow_screen(tmp_path):
    text = '</pre></title><img src=x onerror="document.title=1"><script>document.title=1</script>' + "x" * 300
    evidence = [Evidence(text=text, source=text)]
    finding = Finding(symptom="s", severity="CRITICAL", summary=text, evidence=evidence, commands=[text])
    page = render("html", run_of(suite(text), findings=[finding]))
    question = f'{{quoted: texts("pre"), live: page.querySelectorAll("img, script").length, {SIZE}}}'
    shown = ask(tmp_path, page, question, width=400)
    assert shown["quoted"] == [text, text]
    assert shown["live"] == 0
    assert shown["width"] <= 400


class Tags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.names, self.attributes = set(), set()
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        self.names.add(tag)
        self.attributes.update(name for name, _ in attrs)


@settings(max_examples=30)
@given(HOSTILE_REPORTS)
def test_no_text_becomes_markup(report):
    page = render("html", report)
    tags = Tags(page)
    assert "script" not in tags.names
    document = {"lang", "charset", "http-equiv", "content", "name"}
    assert tags.attributes <= document | {"id", "class", "scope", "rowspan", "title", "style"}
    assert b"\x00" not in page.encode()
