"""Phrases that several formats share, and the escaping of text from logs and ads."""

import re
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Optional, Union

from probe.model import (
    PHASES,
    Change,
    Comparison,
    Evidence,
    Finding,
    Outcome,
    Phase,
    Quarantine,
    Report,
    Silence,
    grouped,
    slowest_phases,
)
from probe.wording import count, natural_order, some, span

# Controls, line separators, direction overrides, lone surrogates, and what XML forbids.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_SCOPES = {
    "node": "one node",
    "version": "one version",
    "feature": "one feature",
    "access-point": "the access point",
    "pool": "the whole pool",
}
_FAULTS = {"pool": "the pool's", "user": "the user's", "unknown": "not known"}
_SIDES = {"worker": "; it arises on the worker", "access-point": "; it arises on the access point"}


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


def cited(evidence: Evidence) -> str:
    return f"{location(evidence)}: {evidence.text}"


def finding_facts(finding: Finding, limit: int) -> list[tuple[str, str]]:
    """Labelled one-line facts, leaving out the empty ones."""
    facts = [
        ("Nodes", some(finding.nodes, limit)),
        ("Cost", cost(finding)),
        ("Likely", finding.likely),
        ("Versions", some(finding.versions, limit)),
        ("Schedds", some(finding.schedds, limit)),
        ("Canaries", some(finding.canaries, max(limit, 12))),
        ("Follows", _SCOPES[finding.scope] if finding.scope else ""),
        ("Count", f"{finding.count:,}" if finding.count > 1 else ""),
        ("Jobs", some(finding.jobs, limit)),
        ("Since", moment(finding.since) if finding.since else ""),
        ("Seen", _seen(finding)),
        ("Fault", _FAULTS[finding.fault] + _SIDES.get(finding.side or "", "")),
        ("Proved", finding.proved),
    ]
    return [(label, value) for label, value in facts if value]


def is_headline(finding: Finding, report: Report) -> bool:
    """Whether the report's first line already quotes this finding, which then need not be repeated."""
    return finding is report.findings[0] and finding.summary in report.summary


def cost(finding: Finding) -> str:
    """A phrase for the users' jobs that the fault has cost, if any are known."""
    jobs = sum(finding.jobs_lost.values())
    owners = f" of {some(finding.users)}" if finding.users else ""
    return f"{count(jobs, 'job')}{owners} lost" if jobs else f"it affects jobs{owners}" if owners else ""


def age_remark(report: Report) -> str:
    """The age of old canary results, to append to the summary: many notifications show nothing else."""
    age = report.started - (report.verdict_time or float("inf"))
    return f" (canary results {span(age)} old)" if age >= 1 else ""


def silence_remark(report: Report) -> str:
    """The number of silenced nodes, to append to the summary, so that an OK does not hide them."""
    nodes = {silence.node for silence in report.silences}
    return f" ({count(len(nodes), 'node')} silenced)" if nodes else ""


def silence_lines(silences: Sequence[Silence], limit: Optional[int] = None) -> list[str]:
    """A line for each set of nodes that were silenced together, with up to `limit` of them."""
    ordered = sorted(silences, key=lambda each: (each.until, each.reason, natural_order(each.node)))
    work = grouped(ordered, lambda each: (each.until, each.reason))
    return [_until(alike, limit) for alike in work.values()]


def quarantine_lines(quarantines: Sequence[Quarantine], limit: Optional[int] = None) -> list[str]:
    """A line for each set of nodes that were closed together, with up to `limit` of them."""
    closed = grouped(quarantines, lambda each: (moment(each.until), each.by, each.reason))
    return [_until(alike, limit, alike[0].by) for alike in closed.values()]


def _until(alike: Sequence[Union[Silence, Quarantine]], limit: Optional[int], by: str = "") -> str:
    nodes, reason = some([each.node for each in alike], limit or len(alike)), alike[0].reason
    return f"{nodes} until {moment(alike[0].until)}" + (by and f", by {by}") + (reason and f": {reason}")


def planned_work(report: Report, limit: Optional[int] = None) -> dict[str, list[str]]:
    return {
        "Silenced": silence_lines(report.silences, limit),
        "Closed to users": quarantine_lines(report.quarantines, limit),
    }


def excuse_lines(report: Report) -> list[str]:
    """The failures that do not count, each with its proof."""
    lines = []
    for each in report.excuses:
        times = f" ({each.count:,} times)" if each.count > 1 else ""
        what = each.symptom + (each.job and f" of job {each.job}") + (each.node and f" on {each.node}")
        proof = f"; {cited(each.proof)}" if each.proof else ""
        when = f" at {moment(each.time)}" if each.time else ""  # a log may have no dates
        lines.append(f"{what}{times}: {each.reason} ({each.kind}{when}){proof}")
    return lines


def news_lines(report: Report) -> list[str]:
    """What has changed since the last mail."""
    lines = []
    for item in report.news or ():
        what = f"{item.symptom} on {some(item.places) or 'the pool'}"
        since = item.since or report.started
        jobs = f"; it cost {count(item.jobs_lost, 'job')}" if item.jobs_lost else ""
        lasted = span((item.until or report.started) - since)
        was = [f"The status was {item.before}."] if item.before not in (None, report.status) else []
        was += [f"No longer in automatic quarantine: {some(item.places)}"] if item.places else []
        lines += {
            "new": [f"New: {what}, since {moment(since)}"],
            "worse": [f"Worse: {what}, since {moment(since)}"],
            "ended": [f"Ended: {what}, after {lasted}{jobs}"],
            "silenced": [f"Silenced, and not ended: {what}"],
            "unproved": [f"Not seen this time, and not known to be over: {what}"],
            "status": [f"Ended: the probe's own trouble, after {lasted}"] if item.until else was,
        }[item.kind]
    return lines


def reason_lines(report: Report, *outcomes: Outcome) -> list[str]:
    """Each distinct reason that canaries with these outcomes give, with their names."""
    names: dict[tuple[Outcome, str], dict[str, None]] = defaultdict(dict)
    for result in report.canaries:
        if result.outcome in outcomes and result.reason:
            names[result.outcome, result.reason][result.name] = None
    return [f"{some(list(canaries))} {outcome}: {reason}" for (outcome, reason), canaries in names.items()]


def further_phases(report: Report) -> dict[Phase, float]:
    """The longest time in each phase that only some canaries have, such as a compute element's routing."""
    return {phase: took for phase, took in slowest_phases(report.canaries).items() if phase not in PHASES}


def run_facts(report: Report) -> list[tuple[str, str]]:
    """What was probed, how much of it, and how fresh the verdict is."""
    proved = report.coverage.proved_in_last_day
    coverage = [
        _coverage(report),
        "" if proved is None else f"{count(proved, 'node')} proved in the last day",
    ]
    facts = [("Pool", _pool(report)), ("Coverage", "; ".join(filter(None, coverage)))]
    facts.append(("Missing nodes", some(report.pool.missing, 5)))
    if jobs := report.users_jobs:
        well = f"{count(jobs.jobs, 'job')} finished well on {count(jobs.nodes, 'node')}"
        facts.append(("Users' jobs", f"{well}, the last at {moment(jobs.latest)}"))
    further = [f"{phase} {span(took)}" for phase, took in further_phases(report).items()]
    facts.append(("Further phases", ", ".join(further)))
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
    for label, entries in planned_work(report, 5).items():
        more = f"; and {len(entries) - 3:,} more" if entries[3:] else ""
        lines += [f"{label}: {'; '.join(entries[:3])}{more}"] if entries else []
    lines += [f"{finding.severity} {finding.symptom}: {finding.summary}" for finding in report.findings[:10]]
    if len(report.findings) > 10:
        lines.append(f"and {count(len(report.findings) - 10, 'more finding')}")
    lines += news_lines(report)[:10]
    lines += [f"{label}: {value}" for label, value in run_facts(report)]
    lines += [f"Note: {note}" for note in report.notes + reason_lines(report, "passed")[:5]]
    for finding in report.findings[:10]:
        advice = [f"nodes: {some(finding.nodes, 10)}"] if finding.nodes else []
        said = {"cost": cost(finding), "likely": finding.likely, "remedy": finding.remedy}
        advice += [f"{label}: {text}" for label, text in said.items() if text]
        # Nagios treats "|" as the start of perfdata, so a command with a pipe cannot be shown unaltered.
        advice += [f"run: {command}" for command in finding.commands[:2] if "|" not in command]
        advice += [f"evidence: {cited(item)}" for item in finding.evidence[:2]]
        advice += [f"fault: {_FAULTS[finding.fault]}"] if finding.fault != "unknown" else []
        advice += [f"seen: {seen}"] if (seen := _seen(finding)) else []
        lines += [f"{finding.symptom} {line}" for line in advice]
    lines += [f"Not read: {line}" for line in unread_lines(report)]
    return lines + [f"Note: {note}" for note in report.details]


def _seen(finding: Finding) -> str:
    ends = (moment(epoch) for epoch in (finding.first_seen, finding.last_seen) if epoch is not None)
    return " to ".join(dict.fromkeys(ends))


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
        return "the pool as a whole" if coverage.tested else "no canary was judged"
    noun = "version group" if coverage.each == "version" else "node"
    parts = [f"{coverage.tested:,} of {count(coverage.targets, noun)} tested"]
    parts += [f"{coverage.skipped:,} skipped"] if coverage.skipped else []
    parts += [f"{coverage.deferred:,} left to a later run"] if coverage.deferred else []
    return ", ".join(parts)


def _when(report: Report, epoch: float) -> str:
    age = report.started - epoch
    return f"{moment(epoch)} ({span(age)} before this run)" if age >= 1 else moment(epoch)
