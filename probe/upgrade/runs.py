"""A run's canary results, indexed so that the other run can find their counterparts."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Optional

from probe.model import CanaryResult, Finding, Phase, Report, grouped, slowest_phases


class Group(NamedTuple):
    version: str
    os: str

    def __str__(self) -> str:
        return "/".join(filter(None, self)) or "an unknown version"


@dataclass(frozen=True, eq=False)
class Trial:
    """A canary result, with the node and version group that it applies to."""

    result: CanaryResult
    node: str
    group: Group
    pinned: bool  # it was sent to this node by name, and is no sample of a version group or the pool


@dataclass
class Tally:
    trials: list[Trial] = field(default_factory=list)

    @cached_property
    def passed(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.result.outcome == "passed"]

    @cached_property
    def failed(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.result.outcome == "failed"]

    @cached_property
    def slowest(self) -> dict[Phase, float]:
        return slowest_phases(trial.result for trial in self.passed)

    @cached_property
    def passing_versions(self) -> list[str]:
        return sorted({trial.group.version for trial in self.passed} - {""})

    @cached_property
    def sampled(self) -> bool:
        """Whether any of these canaries was a sample of its whole group."""
        return any(not trial.pinned for trial in self.trials)

    @property
    def judged(self) -> bool:
        return bool(self.passed or self.failed)


class Run:
    def __init__(self, report: Report) -> None:
        self.report = report
        self.nodes = {node.name: Group(node.version, node.os) for node in report.nodes}
        self.trials = [self._locate(result) for result in report.canaries]
        for trial in self.trials:
            if trial.node:
                self.nodes.setdefault(trial.node, trial.group)
        self.group_sizes = Counter(self.nodes.values())
        self.targeted_groups = {trial.group for trial in self.trials if trial.result.target != "pool"}
        self.schedds = {result.schedd for result in report.canaries}
        self._tallies: dict[tuple[str, Optional[str], object], Tally] = defaultdict(Tally)
        for trial in self.trials:
            places: list[object] = [None, trial.group, *([trial.node] if trial.node else [])]
            for place in [*places, ("target", trial.result.target)]:
                for schedd in (None, trial.result.schedd):
                    self._tallies[trial.result.name, schedd, place].trials.append(trial)

    def anywhere(self, like: Trial) -> Tally:
        return self._tally(like, None)

    def on_node(self, like: Trial) -> Tally:
        return self._tally(like, like.node)

    def in_group(self, like: Trial, group: Group) -> Tally:
        return self._tally(like, group)

    def sent_to(self, like: Trial, target: str) -> Tally:
        return self._tally(like, ("target", target))

    def has_same_trouble(self, like: Trial) -> bool:
        """Whether this canary has no result on the node, but another failed there with the same symptom."""
        trouble = (like.node, like.group, like.result.symptom)
        return bool(like.node) and not self.on_node(like).judged and trouble in self._troubles

    def failures_behind(self, finding: Finding) -> list[Trial]:
        """The failed canaries that a finding explains; none for one that came from the audit."""
        named = [trial for name in finding.canaries for trial in self._failures.get(name, [])]
        nodes = set(finding.nodes)
        placed = [trial for trial in named if not nodes or not trial.node or trial.node in nodes]
        return [trial for trial in placed if trial.result.symptom in (finding.symptom, None)]

    @cached_property
    def tolerated(self) -> set[Trial]:
        """The trials that the site accepts: failures rated INFO, and canaries pending on silenced nodes."""
        minor: set[Trial] = set()
        serious: set[Trial] = set()
        for finding in self.report.findings:
            (minor if finding.severity == "INFO" else serious).update(self.failures_behind(finding))
        silenced = {silence.node for silence in self.report.silences}
        waiting = {t for t in self.trials if t.node in silenced and t.result.outcome == "pending"}
        return (minor - serious) | waiting

    @cached_property
    def _troubles(self) -> set[tuple[str, Group, Optional[str]]]:
        return {(t.node, t.group, t.result.symptom) for trials in self._failures.values() for t in trials}

    @cached_property
    def _failures(self) -> dict[str, list[Trial]]:
        return grouped(Tally(self.trials).failed, lambda trial: trial.result.name)

    def _tally(self, like: Trial, place: object) -> Tally:
        # For a schedd that this run did not use, compare with the results of all its schedds.
        schedd = like.result.schedd if like.result.schedd in self.schedds else None
        return self._tallies.get((like.result.name, schedd, place)) or Tally()

    def _locate(self, result: CanaryResult) -> Trial:
        version, is_group, os = result.target.partition("/")
        if is_group:
            return Trial(result, result.node or "", Group(version, os), pinned=False)
        pinned = result.target not in ("pool", result.version)
        node = result.node or (result.target if pinned else "")
        listed = self.nodes.get(node, Group("", ""))
        return Trial(result, node, Group(result.version or listed.version, result.os or listed.os), pinned)
