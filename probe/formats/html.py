"""One self-contained page, with no script and nothing fetched, to attach to a change ticket."""

from typing import NamedTuple

from probe.formats import tables, templates, wording
from probe.model import PHASES, CanaryResult, Phase, Report, grouped

GLYPHS = {"passed": "\u2713", "failed": "\u2717", "pending": "\u2026", "skipped": "\u2013"}
# Up to this many nodes get a row each. With more, nodes with the same results share a row.
SEPARATE_ROWS = 12
TIMELINE_ROWS = 3
FAILED_TIMELINE_ROWS = 2


class Segment(NamedTuple):
    phase: str
    seconds: float
    percent: float


class Bar(NamedTuple):
    result: CanaryResult
    role: str  # why this result is shown, such as "slowest"
    seconds: float
    segments: list[Segment]


def render(report: Report) -> str:
    places = tables.places(report)
    return templates.fill(
        "report.html",
        report=report,
        glyphs=GLYPHS,
        phases=[*PHASES, *wording.further_phases(report)],
        pattern=_pattern,
        names=tables.canary_names(report),
        rows=[[place] for place in places] if len(places) <= SEPARATE_ROWS else tables.alike(places),
        versions=tables.version_table(report),
        reasons=tables.reasons(report),
        timelines=_timelines(report),
        skipped_nodes=tables.skipped_nodes(report),
        unread=wording.unread_lines(report),
    )


def _pattern(phase: Phase) -> str:
    """The CSS class for this phase's bar."""
    return phase if phase in (*PHASES, "failing") else "further"


def _timelines(report: Report) -> dict[str, list[Bar]]:
    timed = (
        result for result in report.canaries if result.outcome in ("passed", "failed") and _length(result)
    )
    picked = {name: _pick(results) for name, results in grouped(timed, lambda result: result.name).items()}
    scale = max((_length(result) for results in picked.values() for result, _ in results), default=0.0)
    return {name: [_bar(result, role, scale) for result, role in results] for name, results in picked.items()}


def _length(result: CanaryResult) -> float:
    return max(result.turnaround or 0.0, sum(max(seconds, 0.0) for seconds in result.phases.values()))


def _pick(results: list[CanaryResult]) -> list[tuple[CanaryResult, str]]:
    if len(results) <= TIMELINE_ROWS:
        return [(result, "") for result in results]
    failed = [result for result in results if result.outcome == "failed"]
    passed = sorted((result for result in results if result.outcome == "passed"), key=_length)
    picked = [(result, f"of {len(failed):,} failed") for result in failed[:FAILED_TIMELINE_ROWS]]
    if len(passed) <= 2:
        return picked + [(result, "") for result in passed]
    return [*picked, (passed[len(passed) // 2], f"median of {len(passed):,}"), (passed[-1], "slowest")]


def _bar(result: CanaryResult, role: str, scale: float) -> Bar:
    done: list[Phase] = list(result.phases)  # a phase that is not in PHASES has no fixed position
    if set(done) <= set(PHASES):
        done.sort(key=PHASES.index)
    parts: list[tuple[str, float]] = [(phase, max(result.phases[phase], 0.0)) for phase in done]
    rest = _length(result) - sum(seconds for _, seconds in parts)
    if result.outcome == "failed" and rest > 0:
        parts.append(("failing", rest))
    segments = [Segment(phase, seconds, round(100 * seconds / scale, 2)) for phase, seconds in parts]
    return Bar(result, role, _length(result), segments)
