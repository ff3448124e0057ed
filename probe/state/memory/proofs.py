"""Keep the latest proof and the latest failure of each canary on each node."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from probe.model import CanaryResult, Finding
from probe.privacy import scrub
from probe.state.memory.records import (
    FORGET_SECONDS,
    MAX_OPEN,
    MAX_SUMMARY,
    Failure,
    KnownNode,
    PoolState,
    Proofs,
    failure_key,
    system_of,
)
from probe.state.memory.work import NodeWork


def note_results(
    known: PoolState,
    results: Sequence[CanaryResult],
    findings: Sequence[Finding],
    now: float,
    check: str = "",
) -> PoolState:
    """Record which nodes were tried and passed, and update the open failures."""
    nodes, forget_before = dict(known.nodes), known.pool.agreed(now) - FORGET_SECONDS
    proofs = {
        name: _on_current_system(nodes[name], each) for name, each in known.proofs.items() if name in nodes
    }
    failures = {
        key: failure
        for key, failure in known.failures.items()
        if failure.last > forget_before and (failure.node in nodes or not failure.blamed)
    }
    explaining = defaultdict(list)
    for finding in findings:
        for canary in finding.canaries if finding.severity != "INFO" else ():
            explaining[canary].append(finding)
    waiting = {result.node for result in results if _is_still_waiting(result)}
    # Passes first, so that a pass on one node does not clear this same run's failure on another.
    for result in sorted(results, key=lambda result: result.outcome == "failed"):
        name, ended = result.node or "", min(now, result.ended or now)
        if node := nodes.get(name):
            proofs[name] = _with_result(
                _on_current_system(node, proofs.get(name, Proofs())), node, result, ended, known.pool.looked
            )
            if result.outcome == "passed":
                node = replace(node, proved=min(now, max(ended, node.proved)))
            nodes[name] = node if name in waiting else replace(node, tried=now, changed=False)
        for key in {failure_key(result.name, result.schedd, place) for place in (name, "")} & failures.keys():
            failure = failures[key] = replace(failures[key], tried=now)
            # A failure to submit or match is over once the canary merely waits for a slot.
            only_waits = result.waits_for == "pool-busy" and not failure.node
            if only_waits or (result.outcome == "passed" and not ended < failure.last <= now):
                del failures[key]
        if result.outcome == "failed" and (causes := explaining[result.name]):
            failure = _failure(result, causes, name in nodes, ended, now)
            if failure.blamed or failure.scope != "node":  # forget the failure of a pilot that has left
                earlier = known.failures.get(failure.key, failure)
                last = min(max(earlier.last, ended), now)  # a clock that is behind must not make it older
                failures[failure.key] = replace(
                    failure, since=min(earlier.since, ended), last=last, check=check
                )
    passes = {(result.name, result.schedd) for result in results if result.outcome == "passed"}
    for key, failure in failures.items():
        if not failure.only_there and failure.tried < now and (failure.canary, failure.schedd) in passes:
            # It has passed elsewhere, so it is not pool-wide.
            failures[key] = replace(failure, severity="INFO")
    return replace(known, nodes=nodes, proofs=proofs, failures=dict(list(failures.items())[-MAX_OPEN:]))


def without_disproved(known: PoolState, features: Mapping[str, str]) -> PoolState:
    """Drop the failures that users' jobs have disproved by starting later and finishing well.

    `features` has each canary that a user's job can stand in for, with the feature that the job must use.
    """
    if known.pool.agreed(known.pool.ran) < known.pool.ran:  # a clock that is ahead makes any job seem later
        return known

    def is_disproved(failure: Failure) -> bool:
        # A job's success says nothing about corrupted data, or about another access point.
        if failure.canary not in features or failure.symptom == "data-corrupted" or not failure.node:
            return False
        work, feature = known.work.get(failure.node, NodeWork()), features[failure.canary]
        began = work.features.get(feature, 0) if feature else work.began
        return began > failure.last and failure.scope != "access-point"

    return replace(known, failures={key: f for key, f in known.failures.items() if not is_disproved(f)})


def _on_current_system(node: KnownNode, proofs: Proofs) -> Proofs:
    """Passes count only for the version and system that they were made on."""
    system = system_of(node.version, node.os)
    return proofs if proofs.system == system else replace(proofs, system=system, passed={})


def _is_still_waiting(result: CanaryResult) -> bool:
    return result.carried_over or (result.outcome == "skipped" and result.waits_for == "pool-busy")


def _with_result(
    proofs: Proofs, node: KnownNode, result: CanaryResult, ended: float, looked: float
) -> Proofs:
    name, passed, streak = result.name, dict(proofs.passed), dict(proofs.streak)
    if result.outcome == "failed":
        streak[name] = 0
        passed.pop(name, None)
    # Ignore a carried-over pass from before the startd started, as the node may have been upgraded since.
    elif result.outcome == "passed" and ended >= min(node.startd_started, looked):
        passed[name] = round(ended, 1)
        streak.update({name: streak[name] + 1} if name in streak else {})
    waiting_since = (proofs.waiting_since or looked) if _is_still_waiting(result) else 0
    if result.outcome == "skipped" and not result.attempts:  # it does not apply there, and was never sent
        waiting_since = proofs.waiting_since
    return replace(proofs, passed=passed, streak=streak, waiting_since=waiting_since)


def _failure(
    result: CanaryResult, causes: list[Finding], is_known: bool, ended: float, now: float
) -> Failure:
    name = result.node or ""
    own = [each for each in causes if name in each.nodes]
    finding = min(own or causes, key=lambda each: each.symptom != result.symptom)
    blamed = bool(own) and is_known
    return Failure(
        canary=result.name,
        schedd=result.schedd,
        node=name,
        blamed=blamed,
        only_there=blamed and finding.scope in ("node", "version"),
        symptom=finding.symptom,
        since=ended,
        last=ended,
        tried=now,
        severity=finding.severity,
        scope=finding.scope,
        daemon=finding.daemon,
        cause=finding.cause,
        summary=scrub(result.reason)[:MAX_SUMMARY],
        remedy=finding.remedy,
    )
