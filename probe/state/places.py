"""A fault is one symptom in one place. Mail, `history` and "since" all tell faults apart in this way."""

from probe.model import Finding


def places_of(finding: Finding) -> list[str]:
    """Its nodes, else daemons such as "schedd ap2", else "" for the pool as a whole."""
    if finding.nodes:
        return finding.nodes
    if finding.schedds and (finding.daemon or finding.scope == "access-point"):
        return [f"{finding.daemon or 'schedd'} {name}" for name in finding.schedds]
    return [finding.daemon]


def fault_key(symptom: str, place: str) -> str:
    return f"{symptom} {place}"
