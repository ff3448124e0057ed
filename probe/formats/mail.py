"""The message for the person on call: what has changed, what it costs, what to do, and one line of proof."""

import shlex
from typing import Callable

from probe.formats import wording
from probe.formats.wording import cited, clip, is_headline, printable
from probe.model import POOL_WIDE, Finding, Report
from probe.system.wrapping import hanging
from probe.wording import count, some

MAX_LINES = 24  # for one fault
MAX_FAULTS = 3  # that are described in full
MAX_COMMANDS = 3  # the command that lists the lost jobs is always one of them
WIDTH = 100
LABEL_WIDTH = 12
LINE_BYTES = 300


def render(report: Report, check_name: str, pasteable: Callable[[str], str]) -> str:
    in_full = _one_for_each_place(_new_or_worse(report))[:MAX_FAULTS]
    head = [f"HTCONDOR {report.status}: {report.summary}{wording.silence_remark(report)}"]
    head += _at_most(wording.news_lines(report), 2 + 2 * max(len(in_full), 1), "change")
    rest = [f for f in report.problems if all(f is not g for g in in_full) and not is_headline(f, report)]
    others = [f"Also {f.severity} {f.symptom}: {f.summary}" for f in rest]
    closed = [f"Closed to users: {line}" for line in wording.quarantine_lines(report.quarantines, 5)]
    notes = [f"Note: {note}" for note in report.notes]
    repaired = _repaired_in_quarantine(report)
    tail = _at_most(others, 2 if repaired else 3, "finding")
    tail += _at_most(closed, 2, "quarantine") + _at_most(notes, 2, "note")
    tail = [clip(printable(line), LINE_BYTES) if "`" not in line else line for line in tail]
    if repaired:
        tail.append(f"To open: {pasteable(f'htcondor-probe quarantine --lift {shlex.join(repaired)}')}")
    named = f" --name {check_name}" if check_name else ""
    tail = ["", *tail, f"More: {pasteable(f'htcondor-probe status{named}')}"]
    room = MAX_LINES - (len(head) + len(tail) if len(in_full) == 1 else 0)
    blocks = [line for finding in in_full for line in _block(finding, report, room)]
    return "".join(f"{printable(line).rstrip()}\n" for line in (*head, *blocks, *tail))


def _new_or_worse(report: Report) -> list[Finding]:
    """The findings that are new or worse.

    All count as new if the last mail was UNKNOWN, or there was none.
    """
    news = report.news or []
    if not news or any(item.kind == "status" and item.before in (None, "UNKNOWN") for item in news):
        return report.problems
    changed = {(n.symptom, place) for n in news if n.kind in ("new", "worse") for place in n.places or [""]}
    return [f for f in report.problems if any((f.symptom, place) in changed for place in f.places)]


def _repaired_in_quarantine(report: Report) -> list[str]:
    """The nodes whose last fault has just ended, but whose quarantine an admin must lift."""
    ended = {place for item in report.news or () if item.kind == "ended" for place in item.places}
    ended.difference_update(*(finding.nodes for finding in report.problems))
    return [each.node for each in report.quarantines if each.node in ended and not each.automatic]


def _one_for_each_place(findings: list[Finding]) -> list[Finding]:
    """Causes come before their effects, so the first finding in a place is the one to act on."""
    kept: list[Finding] = []
    covered: set[str] = set()
    for finding in findings:
        if not covered.issuperset(finding.places):
            kept.append(finding)
            covered.update(finding.places)
    return kept


def _block(finding: Finding, report: Report, room: int) -> list[str]:
    said = is_headline(finding, report)
    title = f"{finding.severity} {finding.symptom} on {some(finding.places, 5) or 'the pool'}"
    listing = [each for each in finding.commands[MAX_COMMANDS - 1 :] if each in finding.listings][:1]
    commands = finding.commands[: MAX_COMMANDS - len(listing)] + listing
    adds = [item for item in finding.evidence if item.text not in finding.summary]
    proof = "".join(cited(item) for item in (adds or finding.evidence)[:1])
    texts = {"": "" if said else finding.summary, "Cost": _cost(finding, report), "Likely": finding.likely}
    prose = {
        label: hanging(f"  {label}".ljust(LABEL_WIDTH), printable(text), WIDTH)
        for label, text in {**texts, "Remedy": finding.remedy}.items()
        if text
    }
    last = [("" if index else "  Run").ljust(LABEL_WIDTH) + each for index, each in enumerate(commands)]
    last += ["  Evidence".ljust(LABEL_WIDTH) + clip(printable(proof), LINE_BYTES)] if proof else []
    while sum(map(len, prose.values())) > max(room - len(last) - 2, len(prose)):
        longest = max(prose.values(), key=len)
        longest[-2:] = [f"{longest[-2]} ..."]
    return ["", title, *(row for rows in prose.values() for row in rows), *last]


def _cost(finding: Finding, report: Report) -> str:
    """What users have lost, and how much of the pool the fault touches."""
    blamed = set(finding.nodes)
    nodes = [node for node in report.nodes if node.name in blamed]
    if blamed and len(nodes) == len(blamed):
        extent = f"{sum(node.cores for node in nodes):,} of {count(report.pool.cores, 'core')} are affected"
    elif blamed:
        extent = f"the pool is without {count(len(blamed), 'node')}" if not nodes else ""
    elif finding.scope == "feature":
        extent = f"jobs that work like the canary {some(finding.canaries)} are affected"
    elif finding.schedds and (finding.daemon == "schedd" or finding.scope == "access-point"):
        extent = f"the jobs of every user of {some(finding.schedds)} are affected"
    else:
        stops_pool = finding.severity == "CRITICAL" or (finding.daemon in POOL_WIDE and not report.nodes)
        extent = "every user's new jobs are affected" if stops_pool else ""
    # A canary's finding counts no users' jobs, so take them from another finding on the same nodes.
    counted = (other for other in report.findings if other.jobs_lost and blamed.issuperset(other.jobs_lost))
    return "; ".join(filter(None, [wording.cost(finding) or wording.cost(next(counted, finding)), extent]))


def _at_most(lines: list[str], limit: int, noun: str) -> list[str]:
    if len(lines) <= limit:
        return lines
    return [*lines[: limit - 1], f"and {count(len(lines) - limit + 1, f'more {noun}')}"]
