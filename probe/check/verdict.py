"""Weigh the findings of a live run into one status and one line. Nothing here reads the pool or a clock."""

from typing import Optional

from msgspec import structs

from probe.catalogue import Catalogue
from probe.check.proof import is_recent, may_wait, proof_of_work
from probe.errors import ProbeError
from probe.model import SEVERITY_RANK, CanaryResult, Evidence, Finding, Report, Severity, worst_status
from probe.wording import count, some, span


def check_range(text: str, flag: str) -> None:
    try:
        _breaches(text, 0)
    except ValueError:
        raise ProbeError(f"{flag}: {text!r} is not a Nagios range such as 60, 10:60 or @10:60") from None


def decide(report: Report, catalogue: Catalogue, *, wanted_canaries: bool, audited: bool) -> Report:
    """A copy of the report with its findings weighed and ordered, and with its status and summary."""
    silenced = {silence.node for silence in report.silences}
    passed = [
        canary for canary in report.canaries if canary.outcome == "passed" and is_recent(canary.ended, report)
    ]
    pending = [c for c in report.canaries if c.outcome == "pending" and c.node not in silenced]
    proof = proof_of_work(report, passed, pending)
    unproved = [canary for canary in pending if not (proof and may_wait(canary, report, passed))]
    findings = [*_merge_twins(report.findings), *filter(None, [_slow(report, passed, catalogue)])]
    if pending and not any(canary.waits_for == "pool-busy" for canary in unproved):
        findings = [_as_context(finding, catalogue) for finding in findings]
    findings = _weigh_negotiator(findings, negotiated=bool(passed) and not report.verdict_time)
    findings = [part for finding in findings for part in apply_silences(finding, silenced)]
    findings = causes_first(_without_harmless_skew(findings, catalogue), catalogue)
    decided = structs.replace(
        report,
        findings=findings,
        status=worst_status(findings, proved=audited and not unproved and bool(proof or not wanted_canaries)),
        turnaround=max((canary.turnaround or 0 for canary in passed), default=None),
    )
    decided.summary = _summary(decided, proof, unproved, wanted_canaries=wanted_canaries, audited=audited)
    return decided


def _merge_twins(findings: list[Finding]) -> list[Finding]:
    """Merge a canary's finding into the audit's, if that has the same symptom and counts the lost jobs."""
    costed = {(each.symptom, node) for each in findings if each.jobs_lost for node in each.nodes}
    twins = [
        each
        for each in findings
        if each.canaries
        and each.nodes
        and not each.jobs_lost
        and costed.issuperset((each.symptom, node) for node in each.nodes)
    ]

    def joined(finding: Finding) -> Finding:
        for twin in twins:
            if twin.symptom == finding.symptom and set(twin.nodes) & set(finding.nodes):
                finding = structs.replace(
                    finding,
                    severity=max(finding.severity, twin.severity, key=SEVERITY_RANK.__getitem__),
                    canaries=twin.canaries,
                    evidence=[*finding.evidence, *twin.evidence],
                )
        return finding

    return [joined(each) for each in findings if each not in twins]


def _as_context(finding: Finding, catalogue: Catalogue) -> Finding:
    """A pool that is full and works is no alarm, unless the site says so."""
    if finding.symptom != "pool-busy":
        return finding
    return structs.replace(finding, severity=catalogue.severity(finding.symptom, "INFO"))


def apply_silences(finding: Finding, silenced: set[str]) -> list[Finding]:
    """The finding, with whatever it says of silenced nodes set apart as INFO."""
    quiet = [node for node in finding.nodes if node in silenced]
    if not quiet or finding.severity == "INFO":
        return [finding]
    others = [node for node in finding.nodes if node not in silenced]
    if not others:
        return [structs.replace(finding, severity="INFO")]
    summary = f"{finding.summary} (silenced: {some(quiet)})"

    def only(nodes: list[str], rest: list[str], severity: Severity) -> Finding:
        return structs.replace(
            finding,
            nodes=nodes,
            severity=severity,
            summary=summary,
            evidence=[item for item in finding.evidence if item.node not in rest],
            commands=[line for line in finding.commands if set(rest).isdisjoint(line.split())],
            jobs_lost={node: jobs for node, jobs in finding.jobs_lost.items() if node not in rest},
        )

    return [only(others, quiet, finding.severity), only(quiet, others, "INFO")]


def causes_first(findings: list[Finding], catalogue: Catalogue) -> list[Finding]:
    """The worst first. Among equals, a symptom comes after those that the catalogue says it follows.

    Beyond that, a daemon that is down explains failed canaries, and those explain what users' jobs suffer.
    """
    present = {finding.symptom for finding in findings if finding.severity != "INFO"}
    causes = {f.symptom: len(_causes(f.symptom, catalogue) & present - {f.symptom}) for f in findings}

    def rank(finding: Finding) -> tuple[int, bool, int, bool, bool]:
        return (
            -SEVERITY_RANK[finding.severity],
            _is_context(finding, catalogue),
            causes[finding.symptom],
            not finding.daemon,
            not finding.canaries,
        )

    return sorted(findings, key=rank)


def _causes(symptom: str, catalogue: Catalogue) -> set[str]:
    """What can bring a symptom about, directly or through others."""
    found: set[str] = set()
    todo = [symptom]
    while todo:
        current = todo.pop()
        further = set(catalogue[current].follows) - found if current in catalogue else set()
        found |= further
        todo += further
    return found


def _is_context(finding: Finding, catalogue: Catalogue) -> bool:
    # A verdict that was carried over may name a site's symptom that the config has since dropped.
    return finding.symptom in catalogue and catalogue[finding.symptom].context


def _weigh_negotiator(findings: list[Finding], *, negotiated: bool) -> list[Finding]:
    """Canaries know better than the collector's ads whether anything negotiates."""

    def is_down(finding: Finding) -> bool:
        return finding.daemon == "negotiator" and finding.symptom == "daemon-unreachable"

    if any(is_down(finding) and finding.canaries and finding.severity != "INFO" for finding in findings):
        return [finding for finding in findings if finding.canaries or not is_down(finding)]
    return [structs.replace(f, severity="INFO") if negotiated and is_down(f) else f for f in findings]


def _without_harmless_skew(findings: list[Finding], catalogue: Catalogue) -> list[Finding]:
    """Versions that differ but are compatible are worth a mention only beside a fault."""
    if any(f.severity != "INFO" and not _is_context(f, catalogue) for f in findings):
        return findings
    return [f for f in findings if (f.symptom, f.severity) != ("version-skew", "INFO")]


def _summary(
    report: Report,
    proof: str,
    pending: list[CanaryResult],
    *,
    wanted_canaries: bool,
    audited: bool,
) -> str:
    if problems := report.problems:
        more = f" (+{len(problems) - 1} more)" if len(problems) > 1 else ""
        return f"{problems[0].symptom}: {problems[0].summary}{more}"
    if pending:
        waiting = f"{len(pending)} of {len(report.canaries)} canaries pending"
        return f"no verdict yet: {waiting}; {pending[0].reason}"
    if wanted_canaries and not proof:
        reasons = [*(canary.reason for canary in report.canaries if canary.reason), *report.notes]
        return f"no canary passed: {next(iter(reasons), 'there was no time to run one')}"
    if not audited and report.unread:
        return f"the audit is incomplete: {report.unread[0].what}: {report.unread[0].reason}"
    if not audited:
        return "the time ran out before the audit was complete"
    if wanted_canaries:
        return proof + _absences(report)
    pool = f"{count(report.pool.nodes, 'node')}, {count(report.pool.slots, 'slot')}"
    return f"the audit of {pool} found nothing wrong{_absences(report)}; no canaries were run"


def _absences(report: Report) -> str:
    return f", with {count(len(report.pool.missing), 'node')} away" if report.pool.missing else ""


def _slow(report: Report, passed: list[CanaryResult], catalogue: Catalogue) -> Optional[Finding]:
    slowest = max(passed, key=lambda canary: canary.turnaround or 0, default=None)
    limits: list[tuple[Severity, str]] = [("CRITICAL", report.critical), ("WARNING", report.warning)]
    for severity, limit in limits:
        if slowest and _breaches(limit, slowest.turnaround or 0):
            times = ", ".join(f"{phase} {span(seconds)}" for phase, seconds in slowest.phases.items())
            return catalogue.finding(
                "slow-turnaround",
                f"{slowest.name} took {span(slowest.turnaround or 0)}, against the range {limit}",
                severity=severity,
                canaries=[slowest.name],
                evidence=[Evidence(text=times, source=f"canary {slowest.name}", job=slowest.job)],
            )
    return None


def _breaches(limit: str, value: float) -> bool:
    if not limit:
        return False
    from nagiosplugin import Range

    if limit.strip("@~:.-0123456789") or not limit.strip("@~:"):  # Range also takes "nan" and spaces
        raise ValueError(limit)
    return not Range(limit).match(value)
