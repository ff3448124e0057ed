"""The comparison as a whole: its lists, its status and the go or no-go line."""

from functools import partial
from typing import Optional

from msgspec.structs import replace

from probe.catalogue import Catalogue
from probe.model import Change, Comparison, Report, worst_status
from probe.upgrade import canaries, findings, gate, inventory, losses
from probe.upgrade.runs import Run
from probe.wording import count, natural_order, some


def compare_runs(before: Report, after: Report, catalogue: Optional[Catalogue] = None) -> Report:
    """The later run, with its comparison filled in and its verdict relative to the baseline."""
    earlier, later = Run(before), Run(after)
    differences = gate.not_settled(earlier, later, canaries.differences(earlier, later))
    listed = partial(canaries.changes, differences, name_schedd=len(earlier.schedds | later.schedds) > 1)
    rated = findings.rate(earlier, later, differences, catalogue)
    proved = _proved_something(before, after)
    no_baseline, unproved = (
        listed(("no-baseline",)),
        gate.unproved(later, differences) + listed(("unproved",)),
    )
    comparison = Comparison(
        go=False,
        decision="",
        regressions=listed(("regression",)) + rated.new,
        # A finding that is absent counts as fixed only if the run could examine the pool.
        fixes=listed(("fix",)) + (rated.gone if proved else []),
        old_failures=listed(("old",)) + rated.old,
        untested=no_baseline + unproved + listed(("untested",)) + inventory.dropped_schedds(earlier, later),
        node_changes=inventory.node_changes(earlier, later),
        setting_changes=inventory.setting_changes(before, after),
        slowdowns=listed(("slowdown",)),
    )
    status = worst_status(rated.findings, proved=True)
    blocker = ""
    if comparison.regressions:
        status, blocker = "CRITICAL", _describe_regressions(comparison.regressions)
    elif no_baseline:
        status, blocker = ("CRITICAL" if status == "OK" else status), no_baseline[0].summary
    elif unproved:
        status, blocker = "UNKNOWN", _and_more(unproved[0].summary, len(unproved) - 1, "gap")
    elif awaited := losses.awaited(before, after):
        status, blocker = "UNKNOWN", f"after a restart, the collector has yet to hear from {some(awaited)}"
    elif not proved:
        status = "WARNING" if comparison.old_failures and after.status != "UNKNOWN" else "UNKNOWN"
        blocker = f"this run proved too little: {after.summary}"
    elif comparison.old_failures:
        status = "WARNING"
    summary = blocker or _describe_go(comparison, rated.cautions, later)
    decision = f"NO-GO: {blocker}" if blocker else f"GO: {summary}"
    return replace(
        after,
        status=status,
        summary=summary,
        findings=rated.findings,
        notes=list(dict.fromkeys(after.notes + _baseline_caveats(before, after))),
        comparison=replace(comparison, go=not blocker, decision=decision),
    )


def _proved_something(before: Report, after: Report) -> bool:
    if any(node.proved for node in after.nodes):  # UNKNOWN is then acceptable if canaries are merely pending
        return after.status != "UNKNOWN" or any(result.outcome == "pending" for result in after.canaries)
    if after.status == "UNKNOWN":
        return False
    if before.canaries or after.canaries:
        return any(result.outcome == "passed" for result in after.canaries)
    return after.status == "OK" or after.pool.slots > 0  # two audits


def _describe_regressions(regressions: list[Change]) -> str:
    first = regressions[0]
    if not first.canary:
        return _and_more(f"regression: {first.summary}", len(regressions) - 1, "regression")
    alike = [change for change in regressions if change.canary and change.symptom == first.symptom]
    nodes = sorted({node for change in alike for node in change.nodes}, key=natural_order)
    versions = sorted({version for change in alike for version in change.versions}, key=natural_order)
    names = list(dict.fromkeys(change.canary for change in alike))
    noun = "canary" if len(names) == 1 else "canaries"
    what = f"{first.symptom or 'failure'} on {canaries.place(nodes, versions)}, {noun} {some(names, 2)}"
    return _and_more(f"regression: {what}", len(regressions) - len(alike), "regression")


def _describe_go(comparison: Comparison, cautions: list[str], later: Run) -> str:
    vanished = sum(len(change.nodes) for change in comparison.node_changes if not change.after)
    parts = ["no regression"]
    if changed := [node.name for node in later.report.nodes if node.proved]:
        parts.append(f"{count(len(changed), 'changed node')} proved")
    for label, changes in (("still failing", comparison.old_failures), ("fixed", comparison.fixes)):
        if changes:
            names = dict.fromkeys(change.symptom or change.canary for change in changes)
            parts.append(f"{label}: {some(list(names), 2)}")
    parts += [f"warning: {some(list(dict.fromkeys(cautions)), 2)}"] if cautions else []
    if later.trials:
        tried = {trial.group for trial in later.trials if trial.result.outcome in ("passed", "failed")}
        tried.update(later.nodes[node] for node in changed)
        untried = sorted({str(group) for group in later.nodes.values() if group not in tried})
        parts += [f"no canary ran on {some(untried, 2)}"] if untried else []
    parts += [f"{count(vanished, 'node')} vanished"] if vanished else []
    parts += [count(len(comparison.slowdowns), "slow-down")] if comparison.slowdowns else []
    parts += [f"{len(comparison.untested):,} not tested on both sides"] if comparison.untested else []
    return "; ".join(parts)


def _and_more(text: str, others: int, noun: str) -> str:
    return f"{text}; {count(others, f'more {noun}')}" if others else text


def _baseline_caveats(before: Report, after: Report) -> list[str]:
    caveats = []
    if before.pool.name and after.pool.name and before.pool.name != after.pool.name:
        caveats.append(f"the baseline is of pool {before.pool.name}, and this run of {after.pool.name}")
    if before.started > after.started:
        caveats.append("the baseline is newer than the run it is compared with")
    if after.canaries and not any(result.outcome == "passed" for result in before.canaries):
        caveats.append("no canary passed in the baseline, so it can reveal no regression in them")
    return caveats
