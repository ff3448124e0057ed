"""What became of each canary between two runs."""

from typing import Literal, NamedTuple, Optional

from probe.model import Change, Phase, grouped
from probe.upgrade.runs import Run, Tally, Trial
from probe.wording import natural_order, some, span

Kind = Literal["regression", "old", "no-baseline", "unproved", "untested", "fix", "slowdown"]

# Matching waits on the negotiator and on other users, so it says nothing about an upgrade.
TIMED_PHASES: tuple[Phase, ...] = ("transfer_in", "run", "transfer_out")
# On a healthy pool, a transfer now and then stalls for five seconds, and a loaded node adds a few.
SLOWDOWN_FACTOR = 2.0
SLOWDOWN_SECONDS = 10.0


class Difference(NamedTuple):
    kind: Kind
    trial: Trial
    verb: str  # goes between the canary's name and the place
    remark: str
    before: str
    after: str


def differences(before: Run, after: Run) -> list[Difference]:
    found = [
        _against_baseline(trial, before, after) for trial in after.trials if trial not in after.tolerated
    ]
    # What went through a schedd that is not tested now is listed once, under that schedd's name.
    comparable = (before.schedds & after.schedds) or before.schedds
    found += [
        _against_later_run(trial, after) for trial in before.trials if trial.result.schedd in comparable
    ]
    return [difference for difference in found if difference]


def changes(found: list[Difference], kinds: tuple[Kind, ...], *, name_schedd: bool) -> list[Change]:
    """The differences of these kinds, with those that differ only in their node merged."""

    def key(item: Difference) -> object:
        result, remark = item.trial.result, "" if item.kind == "slowdown" else item.remark
        canary = (result.name, result.schedd, result.symptom, item.trial.group.version)
        return item.kind, canary, item.verb, remark

    merged = grouped((item for kind in kinds for item in found if item.kind == kind), key)
    return [_change(items, name_schedd) for items in merged.values()]


def place(nodes: list[str], versions: list[str]) -> str:
    if nodes:
        return f"{some(nodes, 2)} ({some(versions)})" if versions else some(nodes, 2)
    return f"{some(versions)} workers" if versions else "the pool"


def _change(items: list[Difference], name_schedd: bool) -> Change:
    first = items[0]
    result = first.trial.result
    nodes = sorted({item.trial.node for item in items} - {""}, key=natural_order)
    versions = [first.trial.group.version] if first.trial.group.version else []
    symptom = (result.symptom or "") if result.outcome == "failed" else ""
    summary = f"{result.name} {first.verb} on {place(nodes, versions)}"
    summary += f" from {result.schedd}" if name_schedd else ""
    summary += f" with {symptom}" if symptom else ""
    return Change(
        summary=f"{summary}; {first.remark}",
        canary=result.name,
        symptom=symptom,
        schedd=result.schedd,
        nodes=nodes,
        versions=versions,
        before=first.before,
        after=first.after,
    )


def _baseline_for(trial: Trial, before: Run, after: Run) -> Tally:
    """The baseline's results to compare this one with: its node's, else its group's, else any group's."""
    own = before.on_node(trial)
    group = before.in_group(trial, trial.group)
    if trial.pinned and not own.judged and own.trials:
        return own
    if not trial.node and (sent := before.sent_to(trial, trial.result.target)).trials:
        return sent
    if own.judged:
        upgraded = before.nodes[trial.node] != trial.group
        stands_for_others = not trial.pinned and after.group_sizes[trial.group] > 1
        # If this node is the sample for a newly upgraded group, its own earlier failure is no excuse.
        if own.passed or not (upgraded and stands_for_others):
            return own
    # A node that worked on its old version has regressed, even if the new one already failed elsewhere.
    former = before.in_group(trial, before.nodes.get(trial.node, trial.group))
    if group.failed and not group.passed and former.passed:
        return former
    if group.judged or trial.group in before.targeted_groups:
        return group
    return before.anywhere(trial)


def _against_baseline(trial: Trial, before: Run, after: Run) -> Optional[Difference]:
    """Judge a result of the later run by the baseline."""
    baseline = _baseline_for(trial, before, after)
    outcome = trial.result.outcome
    passed = "it passed before" + (
        f" on {some(baseline.passing_versions)}" if baseline.passing_versions else ""
    )
    if outcome == "failed":
        if before.has_same_trouble(trial):
            return Difference("old", trial, "fails", "that node failed this way before", "failed", outcome)
        if baseline.passed and not _failed_alike(trial, baseline):
            return Difference("regression", trial, "fails", passed, "passed", outcome)
        if baseline.failed:
            earlier = baseline.failed[0].result.symptom
            changed = f", with {earlier}" if earlier and earlier != trial.result.symptom else ""
            return Difference("old", trial, "fails", f"it failed before too{changed}", "failed", outcome)
        return Difference("no-baseline", trial, "fails", "the baseline did not test it there", "", outcome)
    if outcome == "passed":
        if not baseline.judged:
            return Difference("untested", trial, "passes", "the baseline did not test it there", "", outcome)
        return _slowdown(trial, baseline)
    verb = "is still pending" if outcome == "pending" else "was skipped"
    why = f"{trial.result.reason}; " if trial.result.reason else ""
    if baseline.passed:
        kind: Kind = "unproved" if outcome == "pending" else "untested"
        return Difference(kind, trial, verb, why + passed, "passed", outcome)
    if baseline.failed:
        return Difference("untested", trial, verb, f"{why}it failed before", "failed", outcome)
    return None


def _failed_alike(trial: Trial, baseline: Tally) -> bool:
    where = (trial.node, trial.group, trial.result.target, trial.result.schedd)
    return any(
        (old.node, old.group, old.result.target, old.result.schedd) == where for old in baseline.failed
    )


def _slowdown(trial: Trial, baseline: Tally) -> Optional[Difference]:
    for phase in TIMED_PHASES:
        now, then = trial.result.phases.get(phase), baseline.slowest.get(phase)
        if now is None or then is None or now < max(then * SLOWDOWN_FACTOR, then + SLOWDOWN_SECONDS):
            continue
        remark = f"{span(now)}, against at most {span(then)} before"
        verb = f"is slower in {phase.replace('_', ' ')}"
        return Difference("slowdown", trial, verb, remark, span(then), span(now))
    return None


def _against_later_run(trial: Trial, after: Run) -> Optional[Difference]:
    """Follow a result of the baseline into the later run: was it fixed, or not tested again?"""
    outcome = trial.result.outcome
    if outcome not in ("passed", "failed") or (outcome == "failed" and after.has_same_trouble(trial)):
        return None
    later, remark = _later_results(trial, after)
    if not later.trials:
        if outcome == "passed" and after.sent_to(trial, "pool").trials:
            return None
        return Difference("untested", trial, outcome, "this run did not test it there", outcome, "")
    if outcome == "failed" and later.passed and not later.failed:
        return Difference("fix", trial, "failed", remark, outcome, "passed")
    return None


def _later_results(trial: Trial, after: Run) -> tuple[Tally, str]:
    """The later run's results that correspond to a baseline result, and the remark to use if they passed."""
    current = after.nodes.get(trial.node)
    upgrade = f"it passes now on {current}" if current and current != trial.group else ""
    if (own := after.on_node(trial)).trials:
        return own, upgrade or "it passes now"
    if current:
        group = after.in_group(trial, current)
        if upgrade:
            return (group if group.sampled else Tally()), upgrade
        if group.sampled and not (trial.pinned and trial.result.outcome == "failed"):
            return group, "it passes now on another node of that version"
        return Tally(), ""
    gone = f"{trial.node} has left the pool, and " if trial.node else ""
    if (group := after.in_group(trial, trial.group)).trials:
        return group, f"{gone}it passes now"
    if not trial.node and trial.group in after.group_sizes:
        return Tally(), ""
    anywhere = after.anywhere(trial)
    where = f" on {some(anywhere.passing_versions)}" if anywhere.passing_versions else ""
    return anywhere, f"{gone}it passes now{where}"
