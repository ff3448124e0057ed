"""Pure rules that turn evidence into findings."""

from collections.abc import Sequence

from probe.catalogue import Catalogue
from probe.model import Evidence, Finding
from probe.rules.causality import explain_consequences
from probe.rules.failures import failures_in
from probe.rules.findings import findings_from


def diagnose(evidence: Sequence[Evidence], catalogue: Catalogue) -> list[Finding]:
    """One finding for each symptom in the evidence, causes before consequences."""
    failures, echoes = failures_in(evidence, catalogue)
    return findings_from(explain_consequences(failures, echoes, catalogue), failures, catalogue)
