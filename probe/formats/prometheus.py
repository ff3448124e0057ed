"""Metrics for node_exporter's textfile collector. However large the pool, the series stay few."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain, zip_longest
from typing import Optional

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from probe.formats.measures import OUTCOMES
from probe.formats.wording import printable
from probe.model import EXIT_CODES, CanaryResult, Report, slowest_phases

MAX_NAMED_NODES = 50  # series in each metric that has a label for the node


class _Metrics:
    def __init__(self, check: str) -> None:
        self.registry = CollectorRegistry()
        self.check = printable(check) or "default"

    def labelled(
        self, name: str, meaning: str, labels: Sequence[str], samples: Mapping[tuple[str, ...], float]
    ) -> None:
        if samples:
            gauge = Gauge(f"htcondor_probe_{name}", meaning, ["check", *labels], registry=self.registry)
            for values, number in samples.items():
                gauge.labels(self.check, *map(printable, values)).set(number)

    def single(self, name: str, meaning: str, number: Optional[float]) -> None:
        self.labelled(name, meaning, [], {} if number is None else {(): number})


def render(report: Report) -> str:
    metrics = _Metrics(report.check)
    _add_verdict(metrics, report)
    _add_canaries(metrics, report)
    _add_pool(metrics, report)
    return generate_latest(metrics.registry).decode()


def _add_verdict(metrics: _Metrics, report: Report) -> None:
    ended = report.started + report.duration
    metrics.single("status", "0 OK, 1 WARNING, 2 CRITICAL, 3 UNKNOWN.", EXIT_CODES[report.status])
    metrics.single("last_run_timestamp_seconds", "When the last run ended.", ended)
    metrics.single(
        "verdict_timestamp_seconds", "When the canary results were judged.", report.verdict_time or ended
    )
    metrics.single("failing_since_timestamp_seconds", "When the check began to fail.", report.failing_since)
    metrics.single("run_duration_seconds", "How long the last run took.", report.duration)
    metrics.labelled(
        "findings",
        "Findings by symptom and severity.",
        ["symptom", "severity"],
        Counter((finding.symptom, finding.severity) for finding in report.findings),
    )
    problems = [finding for finding in report.findings if finding.severity != "INFO"]
    blamed: dict[str, set[str]] = defaultdict(set)
    for finding in problems:
        blamed[finding.symptom].update(finding.nodes)
    faulty = {node for finding in problems for node in finding.nodes}
    metrics.single("vanished_nodes", "Nodes that node-vanished names.", len(blamed["node-vanished"]))
    metrics.single("diminished_nodes", "Nodes that capability-lost names.", len(blamed["capability-lost"]))
    metrics.single("faulty_nodes", "Nodes that a warning or critical finding blames.", len(faulty))
    # A node of each finding in turn, so that a fault of 500 nodes does not crowd out another.
    turns = zip_longest(*([(node, f.symptom, f.severity) for node in f.nodes] for f in problems))
    named = list(dict.fromkeys(filter(None, chain.from_iterable(turns))))[:MAX_NAMED_NODES]
    labels = ["node", "symptom", "severity"]
    metrics.labelled("node_fault", "1 for a node that a finding blames.", labels, dict.fromkeys(named, 1))
    lost = sum(sum(finding.jobs_lost.values()) for finding in problems)
    metrics.single("jobs_lost", "Users' jobs that the standing faults have cost.", lost)
    metrics.single("quarantined_nodes", "Nodes that are closed to users.", len(report.quarantines))
    metrics.labelled(
        "node_quarantine_end_timestamp_seconds",
        "When a node that is closed to users opens again.",
        ["node", "by", "reason", "automatic"],
        {
            (each.node, each.by, each.reason, str(each.automatic).lower()): each.until
            for each in report.quarantines[:MAX_NAMED_NODES]
        },
    )


def _add_canaries(metrics: _Metrics, report: Report) -> None:
    by_name: dict[str, list[CanaryResult]] = defaultdict(list)
    for result in report.canaries:
        by_name[result.name].append(result)
    metrics.single("turnaround_seconds", "Turnaround of the slowest canary that passed.", report.turnaround)
    metrics.labelled(
        "canary_results",
        "Canaries by name and outcome.",
        ["canary", "outcome"],
        {
            (name, outcome): sum(result.outcome == outcome for result in results)
            for name, results in by_name.items()
            for outcome in OUTCOMES
        },
    )
    metrics.labelled(
        "canary_phase_seconds",
        "The longest time that a canary of this name spent in a phase.",
        ["canary", "phase"],
        {
            (name, phase): seconds
            for name, results in by_name.items()
            for phase, seconds in slowest_phases(results).items()
        },
    )


def _add_pool(metrics: _Metrics, report: Report) -> None:
    coverage = report.coverage
    metrics.single("targets", "Pools, version groups or nodes that the sweep covers.", coverage.targets)
    metrics.labelled(
        "coverage_targets",
        "Targets by what the last run did with them.",
        ["state"],
        {("tested",): coverage.tested, ("skipped",): coverage.skipped, ("deferred",): coverage.deferred},
    )
    metrics.single("pool_nodes", "Nodes that the collector advertises.", report.pool.nodes)
    metrics.single("pool_slots", "Slots that the collector advertises.", report.pool.slots)
    metrics.single("pool_cores", "Cores that the collector advertises.", report.pool.cores)
    metrics.single(
        "pool_missing_nodes", "Known nodes that it no longer advertises.", len(report.pool.missing)
    )
    metrics.single("silenced_nodes", "Nodes whose findings are INFO for planned work.", len(report.silences))
    metrics.single(
        "proved_nodes", "Nodes on which a canary passed in the last day.", coverage.proved_in_last_day or 0
    )
    metrics.single("run_queries", "Queries that the last run sent to the pool.", report.load.queries)
    metrics.single("run_jobs", "Jobs that the last run submitted.", report.load.jobs)
