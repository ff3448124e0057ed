"""Phrases that several formats share, and the escaping that keeps foreign text harmless."""

import re
import time

from probe.model import Change, Comparison, Evidence, Finding, Report
from probe.wording import count, some, span

# Controls, line separators, direction overrides, lone surrogates, and what XML forbids.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_SCOPES = {
    "node": "one node",
    "version": "one version",
    "feature": "one feature",
    "access-point": "the access point",
    "pool": "the whole pool",
}


def printable(text: str) -> str:
    """The text on one line, with everything a terminal or parser could act on spelt out."""
    spaced = re.sub(r"[\t\r\n]+", " ", text)
    return _UNPRINTABLE.sub(lambda match: ascii(match.group())[1:-1], spaced)


def printable_lines(text: str) -> list[str]:
    return [printable(line.rstrip()) for line in text.strip("\r\n").split("\n")]


def clip(text: str, size: int) -> str:
    """The text in at most `size` bytes of UTF-8."""
    data = text.encode()
    return text if len(data) <= size else data[: size - 3].decode(errors="ignore") + "..."


def moment(epoch: float) -> str:
    try:
        return time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(epoch))
    except (OverflowError, OSError, ValueError):
        return "an unknown time"


def location(evidence: Evidence) -> str:
    return evidence.source if evidence.line is None else f"{evidence.source}:{evidence.line}"


def finding_facts(finding: Finding, limit: int) -> list[tuple[str, str]]:
    """Labelled one-line facts, leaving out the empty ones."""
    facts = [
        ("Nodes", some(finding.nodes, limit)),
        ("Versions", some(finding.versions, limit)),
        ("Schedds", some(finding.schedds, limit)),
        ("Canaries", some(finding.canaries, max(limit, 12))),
        ("Follows", _SCOPES[finding.scope] if finding.scope else ""),
        ("Count", f"{finding.count:,}" if finding.count > 1 else ""),
        ("Jobs", some(finding.jobs, limit)),
        ("Since", moment(finding.since) if finding.since else ""),
        ("Proved", finding.proved),
        ("Likely", finding.likely),
    ]
    return [(label, value) for label, value in facts if value]


def age_remark(report: Report) -> str:
    """For the end of a summary, which is all that many notifications carry."""
    age = report.started - (report.verdict_time or float("inf"))
    return f" (canary results {span(age)} old)" if age >= 1 else ""


def run_facts(report: Report) -> list[tuple[str, str]]:
    """What was probed, how much of it, and how fresh the verdict is."""
    facts = [("Pool", _pool(report)), ("Coverage", _coverage(report))]
    if report.verdict_time is not None:
        facts.append(("Verdict from", _when(report, report.verdict_time)))
    if report.failing_since is not None:
        facts.append(("Failing since", _when(report, report.failing_since)))
    return [(label, value) for label, value in facts if value]


def unread_lines(report: Report) -> list[str]:
    entries = report.unread + [entry for result in report.canaries for entry in result.unread]
    return list(dict.fromkeys(f"{entry.what}: {entry.reason}" for entry in entries))


def change_sections(comparison: Comparison) -> list[tuple[str, list[Change]]]:
    sections = [
        ("Regressions", comparison.regressions),
        ("Fixes", comparison.fixes),
        ("Failures that were already there", comparison.old_failures),
        ("Not tested on both sides", comparison.untested),
        ("Nodes and versions", comparison.node_changes),
        ("Changed settings", comparison.setting_changes),
        ("Slow-downs", comparison.slowdowns),
    ]
    return [(title, changes) for title, changes in sections if changes]


def detail_lines(report: Report) -> list[str]:
    """What a monitoring system shows under the summary, the most important first. Not yet escaped."""
    lines = [report.comparison.decision] if report.comparison else []
    lines += [f"{finding.severity} {finding.symptom}: {finding.summary}" for finding in report.findings[:10]]
    if len(report.findings) > 10:
        lines.append(f"and {count(len(report.findings) - 10, 'more finding')}")
    lines += [f"{label}: {value}" for label, value in run_facts(report)]
    lines += [f"Note: {note}" for note in report.notes]
    for finding in report.findings[:10]:
        advice = [f"nodes: {some(finding.nodes, 10)}"] if finding.nodes else []
        advice += [f"evidence: {location(item)}: {item.text}" for item in finding.evidence[:2]]
        advice += [f"remedy: {finding.remedy}"] if finding.remedy else []
        # A runner cuts or rewrites pipes, and a command that has been altered must not be run.
        advice += [f"run: {command}" for command in finding.commands[:2] if "|" not in command]
        lines += [f"{finding.symptom} {line}" for line in advice]
    return lines + [f"Not read: {line}" for line in unread_lines(report)]


def _pool(report: Report) -> str:
    pool = report.pool
    if not (pool.nodes or pool.slots):
        return pool.name
    size = f"{count(pool.nodes, 'node')}, {count(pool.slots, 'slot')}, {count(pool.cores, 'core')}"
    return f"{pool.name} ({size})" if pool.name else size


def _coverage(report: Report) -> str:
    coverage = report.coverage
    if not coverage.targets:
        return ""
    if coverage.each == "pool":
        return "any node that matched, not each node" if coverage.tested else "no canary was judged"
    noun = "version group" if coverage.each == "version" else "node"
    parts = [f"{coverage.tested:,} of {count(coverage.targets, noun)} tested"]
    parts += [f"{coverage.skipped:,} skipped"] if coverage.skipped else []
    parts += [f"{coverage.deferred:,} left to a later run"] if coverage.deferred else []
    return ", ".join(parts)


def _when(report: Report, epoch: float) -> str:
    age = report.started - epoch
    return f"{moment(epoch)} ({span(age)} before this run)" if age >= 1 else moment(epoch)
