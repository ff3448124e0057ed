"""Pure rules that turn evidence into findings."""

from collections.abc import Sequence
from typing import Optional

from msgspec.structs import replace

from probe.catalogue import Catalogue
from probe.model import SEVERITY_RANK, Evidence, Excuse, Finding
from probe.rules.causality import explain_consequences
from probe.rules.failures import failures_in
from probe.rules.findings import findings_from


def diagnose(
    evidence: Sequence[Evidence],
    catalogue: Catalogue,
    *,
    pool_faults: bool = False,
    excuses: Optional[list[Excuse]] = None,
) -> list[Finding]:
    """One finding for each symptom in the evidence, causes before consequences.

    With `pool_faults`, users' own mistakes are INFO, and are kept apart from the pool's of the same symptom.
    The failures that a disruption explains are added to `excuses`.
    """
    failures, echoes = failures_in(evidence, catalogue, excuses)
    causes = explain_consequences(failures, echoes, catalogue)
    findings = findings_from(causes, failures, catalogue, users_apart=pool_faults, evidence=evidence)
    return users_as_info(findings) if pool_faults else findings


def users_as_info(findings: Sequence[Finding]) -> list[Finding]:
    """The findings with users' own mistakes as INFO, so that only the pool's decide the status."""
    return by_severity(
        [replace(each, severity="INFO") if each.fault == "user" else each for each in findings]
    )


def by_severity(findings: Sequence[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: -SEVERITY_RANK[finding.severity])
