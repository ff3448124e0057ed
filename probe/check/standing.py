"""Findings for canaries that failed in an earlier run, and have not got a slot to run again."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from probe.catalogue import Catalogue
from probe.check.proof import RECENT_SECONDS
from probe.model import CanaryResult, Evidence, Finding
from probe.state.memory.records import Failure
from probe.wording import natural_order, some, span

SAMPLE = 5


def unanswered(
    due: Iterable[Failure], usable: Collection[str], results: Sequence[CanaryResult]
) -> list[Failure]:
    """The failures on which these results have nothing new. A node that takes no jobs does no harm."""
    news = [r for r in results if r.outcome == "failed" or (r.outcome == "skipped" and not r.attempts)]
    answered = {(result.name, place) for result in news for place in (result.node, "")}
    failing = {result.node for result in news if result.outcome == "failed"}
    return [
        failure
        for failure in due
        if failure.severity != "INFO"
        and (failure.canary, failure.node if failure.blamed else "") not in answered
        and (not failure.blamed or (failure.node in usable and failure.node not in failing))
    ]


def findings(
    failures: Iterable[Failure], catalogue: Catalogue, now: float, silenced: Collection[str] = ()
) -> list[Finding]:
    groups = defaultdict(list)
    for failure in failures:
        symptom = failure.symptom if failure.symptom in catalogue else "unclassified"
        groups[symptom, failure.cause, failure.blamed, failure.node in silenced].append(failure)
    return [_finding(symptom, alike, catalogue, now) for (symptom, *_), alike in groups.items()]


def _finding(symptom: str, alike: list[Failure], catalogue: Catalogue, now: float) -> Finding:
    latest = max(alike, key=lambda failure: failure.last)
    nodes = sorted({failure.node for failure in alike if failure.blamed}, key=natural_order)
    canaries = list(dict.fromkeys(failure.canary for failure in alike))
    where = f" on {some(nodes, 2)}" if nodes else ""
    summary = f"{some(canaries)} failed{where} {span(max(0, now - latest.last))} ago, with no result since"
    return catalogue.finding(
        symptom,
        f"{summary}: {latest.summary}" if latest.summary else summary,
        severity=latest.severity if now - latest.last < RECENT_SECONDS else "WARNING",
        nodes=nodes,
        canaries=canaries,
        schedds=sorted({failure.schedd for failure in alike}),
        count=len(alike),
        scope=latest.scope or ("node" if nodes else None),
        fault="pool",
        daemon=latest.daemon,
        cause=latest.cause,
        remedy=latest.remedy or catalogue[symptom].remedy,
        first_seen=min(failure.since for failure in alike),
        last_seen=latest.last,
        evidence=[
            Evidence(text=f.summary or summary, source="the probe's memory", node=f.node, symptom=symptom)
            for f in alike[:SAMPLE]
        ],
    )
