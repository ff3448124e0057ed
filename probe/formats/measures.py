"""The numbers that the monitoring formats publish."""

from collections import Counter
from typing import NamedTuple, Optional

from probe.model import PHASES, Outcome, Report, slowest_phases

OUTCOMES: tuple[Outcome, ...] = ("passed", "failed", "skipped", "pending")


class Measure(NamedTuple):
    label: str
    value: Optional[float]
    unit: str = ""


def measures(report: Report) -> list[Measure]:
    """The same labels in the same order on every run, because RRD-based graphers store by position."""
    outcomes = Counter(result.outcome for result in report.canaries)
    phases = slowest_phases(report.canaries)
    return [
        Measure("turnaround", report.turnaround, "s"),
        *(Measure(outcome, outcomes[outcome]) for outcome in OUTCOMES),
        Measure("findings", len(report.problems)),
        *(Measure(phase, phases.get(phase), "s") for phase in PHASES),
        Measure("targets", report.coverage.targets),
        Measure("tested", report.coverage.tested),
        Measure("nodes", report.pool.nodes),
        Measure("slots", report.pool.slots),
        Measure("duration", report.duration, "s"),
    ]


def has_measures(report: Report) -> bool:
    """A diagnosis has none, and neither has a run that failed before it began."""
    return report.command != "diagnose" and bool(report.duration or report.canaries)


def plain_number(value: float) -> str:
    """Without an exponent, which perfdata parsers refuse."""
    return f"{value:.3f}".rstrip("0").rstrip(".")
