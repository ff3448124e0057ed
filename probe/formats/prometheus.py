"""Metrics for node_exporter's textfile collector. However large the pool, the series stay few."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import chain, zip_longest
from typing import Any, Union

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from probe.formats.measures import OUTCOMES
from probe.formats.wording import printable
from probe.model import EXIT_CODES, Report, grouped, slowest_phases

MAX_NAMED_NODES = 50  # series in each metric that has a label for the node
# The name and then any labels; the meaning; and one number, or one for each set of the labels' values.
Metric = tuple[str, str, Union[float, Mapping[Any, float], None]]


def render(report: Report) -> str:
    registry, check = CollectorRegistry(), printable(report.check) or "default"
    for words, meaning, value in chain(_verdict(report), _faults(report), _canaries(report), _pool(report)):
        name, *labels = words.split()
        samples = {(): value} if isinstance(value, (int, float)) else value
        if samples:
            gauge = Gauge(f"htcondor_probe_{name}", meaning, ["check", *labels], registry=registry)
            for values, number in samples.items():
                gauge.labels(check, *map(printable, values)).set(number)
    return generate_latest(registry).decode()


def _verdict(report: Report) -> Iterator[Metric]:
    yield "status", "0 OK, 1 WARNING, 2 CRITICAL, 3 UNKNOWN.", EXIT_CODES[report.status]
    yield "last_run_timestamp_seconds", "When the last run ended.", report.ended
    judged = report.verdict_time or report.ended
    yield "verdict_timestamp_seconds", "When the canary results were judged.", judged
    yield "failing_since_timestamp_seconds", "When the check began to fail.", report.failing_since
    yield "run_duration_seconds", "How long the last run took.", report.duration
    findings = Counter((finding.symptom, finding.severity) for finding in report.findings)
    yield "findings symptom severity", "Findings by symptom and severity.", findings


def _faults(report: Report) -> Iterator[Metric]:
    def blamed(*symptoms: str) -> int:
        return len(
            {node for f in report.problems if not symptoms or f.symptom in symptoms for node in f.nodes}
        )

    yield "vanished_nodes", "Nodes that node-vanished names.", blamed("node-vanished")
    yield "diminished_nodes", "Nodes that capability-lost names.", blamed("capability-lost")
    yield "faulty_nodes", "Nodes that a warning or critical finding blames.", blamed()
    # A node of each finding in turn, so that a fault of 500 nodes does not crowd out another.
    turns = zip_longest(*([(node, f.symptom, f.severity) for node in f.nodes] for f in report.problems))
    named = list(dict.fromkeys(filter(None, chain.from_iterable(turns))))[:MAX_NAMED_NODES]
    yield "node_fault node symptom severity", "1 for a node that a finding blames.", dict.fromkeys(named, 1)
    lost = sum(sum(finding.jobs_lost.values()) for finding in report.problems)
    yield "jobs_lost", "Users' jobs that the standing faults have cost.", lost
    yield "quarantined_nodes", "Nodes that are closed to users.", len(report.quarantines)
    closed = report.quarantines[:MAX_NAMED_NODES]
    yield (
        "node_quarantine_end_timestamp_seconds node by reason automatic",
        "When a node that is closed to users opens again.",
        {(each.node, each.by, each.reason, str(each.automatic).lower()): each.until for each in closed},
    )


def _canaries(report: Report) -> Iterator[Metric]:
    outcomes: dict[tuple[str, ...], float] = {}
    phases: dict[tuple[str, ...], float] = {}
    for name, results in grouped(report.canaries, lambda result: result.name).items():
        outcomes.update({(name, each): sum(r.outcome == each for r in results) for each in OUTCOMES})
        phases.update({(name, phase): seconds for phase, seconds in slowest_phases(results).items()})
    yield "turnaround_seconds", "Turnaround of the slowest canary that passed.", report.turnaround
    yield "canary_results canary outcome", "Canaries by name and outcome.", outcomes
    meaning = "The longest time that a canary of this name spent in a phase."
    yield "canary_phase_seconds canary phase", meaning, phases


def _pool(report: Report) -> Iterator[Metric]:
    pool, coverage = report.pool, report.coverage
    yield "targets", "Pools, version groups or nodes that the sweep covers.", coverage.targets
    states = {("tested",): coverage.tested, ("skipped",): coverage.skipped, ("deferred",): coverage.deferred}
    yield "coverage_targets state", "Targets by what the last run did with them.", states
    yield "pool_nodes", "Nodes that the collector advertises.", pool.nodes
    yield "pool_slots", "Slots that the collector advertises.", pool.slots
    yield "pool_cores", "Cores that the collector advertises.", pool.cores
    yield "pool_missing_nodes", "Known nodes that it no longer advertises.", len(pool.missing)
    yield "silenced_nodes", "Nodes whose findings are INFO for planned work.", len(report.silences)
    yield "proved_nodes", "Nodes on which a canary passed in the last day.", coverage.proved_in_last_day or 0
    yield "run_queries", "Queries that the last run sent to the pool.", report.load.queries
    yield "run_jobs", "Jobs that the last run submitted.", report.load.jobs
