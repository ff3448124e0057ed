"""Canary results arranged for people: by place, and by schedd version against worker version."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Optional

from probe.formats.wording import reason_lines
from probe.model import CanaryResult, Outcome, Report, grouped
from probe.wording import count, natural_order, some

_URGENCY: dict[Outcome, int] = {"failed": 0, "pending": 1, "passed": 2, "skipped": 3}


def most_urgent(outcomes: Iterable[Outcome]) -> Outcome:
    return min(outcomes, key=_URGENCY.__getitem__, default="skipped")


def canary_names(report: Report) -> list[str]:
    return list(dict.fromkeys(result.name for result in report.canaries))


@dataclass
class Place:
    """One row of the results: a node, several healthy nodes, or a target where no canary started."""

    name: str
    schedd: str
    version: str = ""
    results: dict[str, CanaryResult] = field(default_factory=dict)

    @property
    def outcome(self) -> Outcome:
        return most_urgent(result.outcome for result in self.results.values())


def places(report: Report) -> list[Place]:
    """The places that canaries went to, those in trouble first. `schedd` is empty if there is only one."""
    sent = grouped(report.canaries, lambda result: (result.schedd, result.target))
    several_schedds = len({schedd for schedd, _ in sent}) > 1
    found: dict[tuple[str, str], Place] = {}
    for (schedd, _), results in sent.items():
        for name, result in zip(_place_names(results), results):
            place = found.setdefault((name, schedd), Place(name, schedd if several_schedds else ""))
            place.version = place.version or result.version or ""
            rival = place.results.get(result.name)
            if rival is None or _URGENCY[result.outcome] < _URGENCY[rival.outcome]:
                place.results[result.name] = result
    return sorted(found.values(), key=lambda at: (_URGENCY[at.outcome], natural_order(at.name), at.schedd))


def _place_names(results: list[CanaryResult]) -> list[str]:
    """The row for each result of one target. Healthy nodes of one version share a row."""
    troubled = {result.node for result in results if result.outcome in ("failed", "pending")}
    clean: dict[Optional[str], set[str]] = defaultdict(set)
    for result in results:
        if result.node and result.node not in troubled:
            clean[result.version].add(result.node)
    shared = {node: some(sorted(nodes, key=natural_order), 1) for nodes in clean.values() for node in nodes}
    names = [shared.get(result.node, result.node) if result.node else "" for result in results]
    nowhere = "any node" if results[0].target_kind == "pool" else results[0].target
    # A skipped canary has no node, so it is shown with the target's other canaries.
    beside = next(filter(None, [*shared.values(), *names]), nowhere)
    return [name or (beside if r.outcome == "skipped" else nowhere) for name, r in zip(names, results)]


def extra_node_passes(report: Report) -> list[CanaryResult]:
    """Passes on single nodes in a run that also tests the pool or version groups.

    The text format lists them apart, as each would be a nearly empty column.
    """
    wider = any(result.target_kind != "node" for result in report.canaries)
    return [r for r in report.canaries if wider and r.target_kind == "node" and r.outcome == "passed"]


def nodes_by_canary(results: Iterable[CanaryResult]) -> list[str]:
    by_name = grouped(results, lambda result: result.name).items()
    return [
        f"{name} on {some(sorted((r.target for r in sent), key=natural_order), 8)}" for name, sent in by_name
    ]


def alike(all_places: Iterable[Place]) -> list[list[Place]]:
    """Places grouped by version and results, so that a thousand healthy nodes take one line."""

    def pattern(place: Place) -> object:
        return frozenset((name, result.outcome, result.symptom) for name, result in place.results.items())

    return list(grouped(all_places, lambda place: (place.schedd, place.version, pattern(place))).values())


def reasons(report: Report) -> list[str]:
    """Each distinct reason why canaries were skipped or are pending, with their names."""
    return reason_lines(report, "skipped", "pending")


def skipped_nodes(report: Report) -> list[str]:
    by_reason = grouped(report.nodes, lambda node: node.skipped)
    return [f"{some([n.name for n in nodes])}: {reason}" for reason, nodes in by_reason.items() if reason]


@dataclass
class VersionCell:
    results: list[CanaryResult] = field(default_factory=list)

    @property
    def outcome(self) -> Outcome:
        return most_urgent(result.outcome for result in self.results)

    def names(self, outcome: Outcome) -> list[str]:
        return list(dict.fromkeys(result.name for result in self.results if result.outcome == outcome))

    def lines(self) -> list[tuple[Outcome, str]]:
        lines: list[tuple[Outcome, str]] = []
        if failed := self.names("failed"):
            lines.append(("failed", f"FAIL: {', '.join(failed)}"))
        for outcome in ("pending", "passed", "skipped"):
            if number := sum(result.outcome == outcome for result in self.results):
                lines.append((outcome, f"{number:,} {outcome}"))
        return lines or [("skipped", "not tested")]


@dataclass
class VersionTable:
    schedds: list[str]
    workers: list[str]
    cells: dict[tuple[str, str], VersionCell]  # by schedd version, then worker version


def version_table(report: Report) -> VersionTable:
    schedd_versions = {schedd.name: schedd.version for schedd in report.pool.schedds}
    cells: dict[tuple[str, str], VersionCell] = defaultdict(VersionCell)
    for result in report.canaries:
        if worker := _worker_group(result):
            schedd = schedd_versions.get(result.schedd) or result.schedd or "unknown"
            cells[schedd, worker].results.append(result)
    schedds = sorted({schedd for schedd, _ in cells}, key=natural_order)
    workers = sorted({worker for _, worker in cells}, key=natural_order)
    return VersionTable(schedds, workers, {(s, w): cells[s, w] for s in schedds for w in workers})


def group_title(group: list[Place]) -> str:
    return group[0].name if len(group) == 1 else count(len(group), "node")


def _worker_group(result: CanaryResult) -> str:
    if result.target_kind == "version":
        return result.target
    return "/".join(filter(None, [result.version, result.os])) if result.version else ""
