"""Diagnose a saved run again, with today's catalogue."""

from collections.abc import Sequence

from msgspec.structs import replace

from probe.catalogue import Catalogue
from probe.model import CanaryResult, Finding, Report
from probe.rules import by_severity as by_severity
from probe.rules import diagnose


def rediagnose(run: Report, catalogue: Catalogue) -> list[Finding]:
    """Findings from each failed canary's evidence, and the run's findings that came from elsewhere."""
    by_symptom: dict[str, list[tuple[CanaryResult, Finding]]] = {}
    for canary in run.canaries:
        findings = diagnose(canary.evidence, catalogue) if canary.outcome == "failed" else []
        if findings:
            by_symptom.setdefault(findings[0].symptom, []).append((canary, findings[0]))
    redone = {(canary.name, canary.symptom) for pairs in by_symptom.values() for canary, _ in pairs}
    saved = {finding.symptom: finding for finding in reversed(run.findings) if finding.canaries}
    fresh = [_merged(pairs) for pairs in by_symptom.values()]
    # If the symptom is unchanged, keep the saved finding: the run also knew which nodes passed.
    unchanged = {
        symptom
        for symptom, pairs in by_symptom.items()
        if symptom in saved and all(canary.symptom == symptom for canary, _ in pairs)
    }
    kept = [
        finding
        for finding in run.findings
        if finding.symptom in unchanged
        or not any((name, finding.symptom) in redone for name in finding.canaries)
    ]
    kept = [
        replace(finding, severity=catalogue.severity(finding.symptom, finding.severity)) for finding in kept
    ]
    return by_severity([*(finding for finding in fresh if finding.symptom not in unchanged), *kept])


def _merged(pairs: Sequence[tuple[CanaryResult, Finding]]) -> Finding:
    canaries = [canary for canary, _ in pairs]
    return replace(
        pairs[0][1],
        count=len(canaries),
        canaries=sorted({canary.name for canary in canaries}),
        nodes=sorted({canary.node for canary in canaries if canary.node}),
        versions=sorted({canary.version for canary in canaries if canary.version}),
        schedds=sorted({canary.schedd for canary in canaries if canary.schedd}),
        jobs=[canary.job for canary in canaries if canary.job][:10],
    )
