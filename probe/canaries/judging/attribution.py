"""From the canary-by-node results, say what each failure follows."""

from collections import defaultdict
from collections.abc import Collection
from typing import Optional

from msgspec import structs

from probe.canaries.mechanisms import mechanism_of
from probe.catalogue import Catalogue
from probe.config.canary import CONTROL
from probe.model import POOL_WIDE, SEVERITY_RANK, CanaryResult, Finding, Scope
from probe.state.batch import Trial
from probe.wording import count, some

SAMPLE = 5


def attribute(trials: list[Trial], catalogue: Catalogue, silenced: Collection[str] = ()) -> list[Finding]:
    """One finding for each way in which canaries failed or were kept waiting. Silenced nodes stay apart."""
    trials = weighed_together(trials, catalogue)
    passed = [trial.result for trial in trials if trial.result.outcome == "passed"]
    ran, waited, blips = (defaultdict[object, list[Trial]](list) for _ in range(3))
    # One symptom can have another cause on each node, and a node's cause stands for all its canaries.
    kinds = {(t.result.node, c.symptom): c.cause for t in trials if (c := _cause(t)) and c.cause}
    for trial in trials:
        cause, outcome, apart = _cause(trial), trial.result.outcome, trial.result.node in silenced
        if cause and outcome in ("failed", "pending"):
            key = cause.symptom, kinds.get((trial.result.node, cause.symptom), ""), apart
            # A policy can hold a canary before it starts, which says nothing of the node it was meant for.
            began = (trial.started or cause.symptom == "policy-hold") and not _is_a_wait(cause)
            (ran[key] if began and outcome == "failed" else waited[key, cause.scope]).append(trial)
        elif trial.earlier and trial.earlier.cause and outcome == "passed":
            blips[trial.earlier.cause.symptom].append(trial.earlier)
    return [
        *(_failure(group, passed, catalogue) for group in ran.values()),
        *(_wait(group, passed, catalogue) for group in waited.values()),
        *(_blip(group) for group in blips.values()),
    ]


def weighed_together(trials: list[Trial], catalogue: Catalogue) -> list[Trial]:
    """Copies of the trials, with each failure renamed or skipped as the other results suggest."""
    copies = [structs.replace(trial, result=structs.replace(trial.result)) for trial in trials]
    _skip_closed_targets(copies)
    _fold_into_control(copies, catalogue)
    for trial in copies:
        _blame_the_feature(trial, copies, catalogue)
    return copies


def _cause(trial: Trial) -> Optional[Finding]:
    return trial.cause or trial.waiting_on


def _is_a_wait(cause: Finding) -> bool:
    """Whether it is a failure to be matched, which blames no node that the canary was on before."""
    return cause.symptom in ("no-match", "matching-stalled") or cause.daemon in POOL_WIDE


def _skip_closed_targets(trials: list[Trial]) -> None:
    """Where canaries run elsewhere, a target that the site keeps them from is no fault."""
    started = {(trial.result.target, trial.canary.name) for trial in trials if trial.started}
    targets, names = {target for target, _ in started}, {name for _, name in started}
    for trial in trials:
        cause, result = _cause(trial), trial.result
        whole_target = bool(targets) and result.target not in targets
        own_needs = bool(trial.canary.submit) and result.name in names and result.target_kind != "pool"
        if cause and cause.symptom == "no-match" and not cause.nodes and (whole_target or own_needs):
            result.outcome, result.reason, result.symptom = "skipped", cause.summary, None
            result.evidence, result.turnaround, trial.cause, trial.waiting_on = [], None, None, None


def _fold_into_control(trials: list[Trial], catalogue: Catalogue) -> None:
    """Where even the control fails, the other canaries' failures are its consequences."""
    places: dict[object, list[tuple[Trial, Finding]]] = defaultdict(list)
    for trial in trials:
        if trial.result.outcome == "failed" and trial.started and trial.cause:
            places[trial.result.node, trial.result.schedd].append((trial, trial.cause))
    for failures in places.values():
        lead = next((cause for trial, cause in failures if trial.canary.name == CONTROL), None)
        if lead and _vagueness(
            lead, catalogue
        ):  # a vague failure of the control cannot replace a precise one
            failures = [(trial, cause) for trial, cause in failures if _vagueness(cause, catalogue)]
            lead = min((cause for _, cause in failures), key=lambda cause: _vagueness(cause, catalogue))
        for trial, cause in failures:
            if lead and cause.symptom != lead.symptom:
                trial.cause, trial.result.symptom = lead, lead.symptom


def _vagueness(cause: Finding, catalogue: Catalogue) -> int:
    return catalogue[cause.symptom].vague if cause.symptom in catalogue else 0


def _blame_the_feature(trial: Trial, trials: list[Trial], catalogue: Catalogue) -> None:
    """If only one feature's canary loses its starter, and does so twice, the feature is the cause."""
    cause, result = trial.cause, trial.result
    symptom = mechanism_of(trial.canary).symptom
    if not (cause and symptom and _vagueness(cause, catalogue) and result.outcome == "failed"):
        return
    neighbours = [t for t in trials if t.result.node == result.node and t.canary.mechanism is None]
    failures = sum(t.canary.name == result.name and t.cause is not None for t in trials)
    repeated = trial.earlier or trial.interruptions or failures > 1
    if repeated and neighbours and all(other.result.outcome == "passed" for other in neighbours):
        result.symptom = symptom
        trial.cause = structs.replace(
            catalogue.finding(symptom, cause.summary, commands=cause.commands),
            evidence=cause.evidence,
            consequences=cause.consequences,
            proved="Plain canaries pass on the same node.",
            likely=f"{catalogue[symptom].title}; the worker's StarterLog would prove it.",
        )


def _merged(group: list[Trial]) -> Finding:
    """The best-supported cause in the group, standing for all of it."""

    def support(cause: Finding) -> tuple[int, bool, int]:
        return SEVERITY_RANK[cause.severity], bool(cause.cause), len({item.source for item in cause.evidence})

    lead = max(filter(None, map(_cause, group)), key=support)
    results = [trial.result for trial in group]
    return structs.replace(
        lead,
        count=len(group),
        canaries=list(dict.fromkeys(result.name for result in results)),
        jobs=[result.job for result in results if result.job][:SAMPLE],
        schedds=sorted({result.schedd for result in results}),
        evidence=lead.evidence[:SAMPLE],
        consequences=lead.consequences[:SAMPLE],
    )


def _failure(group: list[Trial], passed: list[CanaryResult], catalogue: Catalogue) -> Finding:
    finding = _merged(group)
    failed = [trial.result for trial in group]
    nodes = sorted({result.node for result in failed if result.node})
    versions = sorted({result.version for result in failed if result.version})
    same = [result for result in passed if result.name in finding.canaries]
    elsewhere = [result for result in same if result.node not in nodes and result.schedd in finding.schedds]
    other_schedds = sorted({r.schedd for r in same if r.node in nodes and r.schedd not in finding.schedds})
    scope, where = _scope(finding, nodes, versions, elsewhere, other_schedds, passed)
    worker_side = finding.side == "worker" and not other_schedds
    # Where either end may be at fault, only a pass elsewhere shows that it is the node.
    may_be_the_node = finding.side != "access-point" and (finding.side != "pool" or bool(elsewhere))
    at_fault = (scope in ("node", "version") and may_be_the_node) or worker_side
    verb = "fails" if len(finding.canaries) == 1 else "fail"
    names = some(finding.canaries) if len(finding.canaries) <= 3 else f"{len(finding.canaries)} canaries"
    return structs.replace(
        finding,
        summary=f"{names} {verb} {where}: {finding.summary}",
        # A canary makes no mistakes of its own, but a site knows best what its own symptom is worth.
        severity=catalogue.severity(
            finding.symptom, None if finding.symptom in catalogue.site_ids else "CRITICAL"
        ),
        fault="pool",
        first_seen=min(filter(None, (result.ended for result in failed)), default=None),
        scope=scope,
        nodes=nodes if at_fault else [],
        versions=versions if at_fault else [],
    )


def _scope(
    finding: Finding,
    nodes: list[str],
    versions: list[str],
    elsewhere: list[CanaryResult],
    other_schedds: list[str],
    passed: list[CanaryResult],
) -> tuple[Optional[Scope], str]:
    place = f"on {some(nodes, 2)}" + (f" ({some(versions)})" if versions else "") if nodes else "in the pool"
    origin = f" from {some(finding.schedds)}" if other_schedds else ""
    passes = "passes" if len(finding.canaries) == 1 else "pass"
    on_access_point = finding.side == "access-point"
    if elsewhere and not on_access_point:
        good_versions = sorted({result.version for result in elsewhere if result.version})
        good_nodes = sorted({result.node for result in elsewhere if result.node})
        if versions and good_versions and not set(versions) & set(good_versions):
            if len(nodes) > len(versions):
                where = f"on all {some(versions)} workers tested ({some(nodes, 2)})"
                return "version", f"{where}{origin}, {passes} on {some(good_versions)}"
            return "node", f"{place}{origin}, {passes} on {some(good_versions)}"
        return "node", f"{place}{origin}, {passes} on {count(len(good_nodes), 'other node')}"
    if other_schedds:
        return "access-point", f"from {some(finding.schedds)}, {passes} from {some(other_schedds)}"
    others_pass = any(result.node in nodes for result in passed)
    if len(nodes) > 1:
        place = f"on {len(nodes)} nodes" if elsewhere else f"on all {len(nodes)} nodes tested"
    elif nodes and not on_access_point:
        return "node", place
    if on_access_point:
        return "access-point", place
    return ("feature", f"{place}, where other canaries pass") if others_pass else ("pool", place)


def _wait(group: list[Trial], passed: list[CanaryResult], catalogue: Catalogue) -> Finding:
    finding = _merged(group)
    blamed = {node for cause in filter(None, map(_cause, group)) for node in cause.nodes}
    submitted = any(trial.cluster for trial in group)
    nodes = sorted(blamed) if submitted else []
    targets = list(dict.fromkeys(t.result.target for t in group if t.result.target_kind != "pool"))
    subject = some(finding.canaries) if len(group) == 1 else f"{len(group)} canaries"
    verb = "did not finish" if any(trial.stage for trial in group) else "did not start"
    where = f" on {some(nodes or targets, 2)}" if submitted and (nodes or targets) else ""
    if finding.symptom == "no-match" and passed:  # often a node that is kept for other work
        finding.severity = catalogue.severity("no-match", "WARNING")
    if not finding.cause and finding.symptom in catalogue:
        # Only now are its job and schedd known. By the time that anyone reads it, the canary has left.
        job, node, schedd = (next(iter(each), "") for each in (finding.jobs, nodes, finding.schedds))
        here = catalogue.at(job_left=True)
        finding.commands = here.next_steps(finding.symptom, job=job, node=node, schedd=schedd)
    return structs.replace(
        finding,
        first_seen=finding.first_seen or min(filter(None, (t.result.submitted for t in group)), default=None),
        summary=f"{subject} {verb if submitted else 'could not be submitted'}{where}: {finding.summary}",
        nodes=nodes,
        versions=sorted({t.result.version for t in group if t.result.version and t.result.node in nodes}),
        scope=finding.scope or ("node" if nodes else "pool" if submitted else "access-point"),
    )


def _blip(group: list[Trial]) -> Finding:
    finding = _merged(group)
    nodes = sorted({trial.result.node for trial in group if trial.result.node})
    once = f"{some(finding.canaries)} failed once on {some(nodes, 2)}"
    summary = f"{once} and passed on a retry: {finding.summary}"
    severity = min(finding.severity, "WARNING", key=lambda level: SEVERITY_RANK[level])
    finding = structs.replace(finding, severity=severity, summary=summary, fault="pool", likely="A blip.")
    if finding.side == "access-point":
        return structs.replace(finding, nodes=[], scope="access-point")
    return structs.replace(finding, nodes=nodes, scope="node")
