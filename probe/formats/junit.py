"""JUnit XML that holds a failure or an error exactly when the exit code is not 0."""

from typing import Optional
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from probe.formats import wording
from probe.formats.wording import cited, printable, printable_lines
from probe.model import CanaryResult, Finding, Report, grouped

_COUNTED = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def render(report: Report) -> str:
    # A site can rate a symptom INFO, so a failed canary does not always fail the run.
    run_failed = report.status != "OK"
    groups = {
        "verdict": [_verdict_case(report)],
        "findings": [_finding_case(finding, run_failed) for finding in report.findings],
        "canaries": [_canary_case(result, run_failed) for result in report.canaries],
    }
    root = Element("testsuites", name="htcondor-probe", time=f"{report.duration:.3f}")
    for name, cases in groups.items():
        if cases:
            suite = SubElement(root, "testsuite", name=f"htcondor-probe.{name}")
            suite.extend(cases)
            _number_repeated_names(cases)
            _add_totals(suite)
    _add_totals(root)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def _verdict_case(report: Report) -> Element:
    lines = [f"{report.status}: {report.summary}"]
    lines += [f"{label}: {value}" for label, value in wording.run_facts(report)]
    lines += [
        f"{label}: {line}" for label, entries in wording.planned_work(report).items() for line in entries
    ]
    lines += report.notes + report.details + [f"Not read: {line}" for line in wording.unread_lines(report)]
    if report.comparison:
        for title, changes in wording.change_sections(report.comparison):
            lines += [f"{title}:", *(f"  {change.summary}" for change in changes)]
        lines.append(report.comparison.decision)
    tag = {"OK": "system-out", "UNKNOWN": "error"}.get(report.status, "failure")
    return _case("verdict", report.check or report.command, report.duration, tag, lines)


def _finding_case(finding: Finding, run_failed: bool) -> Element:
    lines = [f"{finding.severity}: {finding.summary}"]
    lines += [f"{label}: {value}" for label, value in wording.finding_facts(finding, 50)]
    lines += [f"Evidence: {cited(item)}" for item in finding.evidence]
    lines += [f"Consequence: {cited(item)}" for item in finding.consequences]
    lines += [f"Remedy: {finding.remedy}"] if finding.remedy else []
    lines += [f"Run: {command}" for command in finding.commands]
    tag = "failure" if run_failed and finding.severity != "INFO" else "system-out"
    return _case("findings", finding.symptom, None, tag, lines)


def _canary_case(result: CanaryResult, run_failed: bool) -> Element:
    where = f" on {result.node}" if result.node else ""
    where += f" ({result.version})" if result.version else ""
    lines = [": ".join(filter(None, [result.outcome + where, result.symptom, result.reason]))]
    lines += [cited(item) for item in result.evidence]
    tags = {"passed": "system-out", "failed": "failure" if run_failed else "skipped"}
    # Named by target, not by where it landed, so that a pipeline can follow one case across runs.
    name = f"{result.name} on {result.target}" + (f" from {result.schedd}" if result.schedd else "")
    return _case("canaries", name, result.turnaround, tags.get(result.outcome, "skipped"), lines)


def _case(group: str, name: str, seconds: Optional[float], tag: str, lines: list[str]) -> Element:
    case = Element("testcase", classname=f"htcondor-probe.{group}", name=printable(name))
    case.set("time", f"{seconds or 0:.3f}")
    child = SubElement(case, tag)
    if tag != "system-out":
        child.set("message", printable(lines[0]))
    child.text = "\n".join(part for line in lines for part in printable_lines(line))
    return case


def _number_repeated_names(cases: list[Element]) -> None:
    """GitLab keeps only one of the cases that share a name."""
    for name, alike in grouped(cases, lambda case: case.attrib["name"]).items():
        for number, case in enumerate(alike[1:], 2):
            case.set("name", f"{name} ({number})")


def _add_totals(element: Element) -> None:
    element.set("tests", str(len(element.findall(".//testcase"))))
    for attribute, tag in _COUNTED.items():
        element.set(attribute, str(len(element.findall(f".//{tag}"))))
