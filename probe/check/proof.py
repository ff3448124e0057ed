"""What an OK may rest on: canaries that passed, or users' jobs that finished well, and how lately."""

from typing import Optional

from probe.model import CanaryResult, Report
from probe.wording import count, natural_order, some, span

RECENT_SECONDS = 900.0  # for how long a canary's result is evidence of how the pool is now


def is_recent(moment: Optional[float], report: Report) -> bool:
    return moment is None or -RECENT_SECONDS < report.ended - moment < RECENT_SECONDS + report.duration


def proof_of_work(report: Report, passed: list[CanaryResult], pending: list[CanaryResult]) -> str:
    """What shows that jobs work now, and how old that is. Nothing else can make a check OK."""

    def ago(moment: float) -> str:
        return f"{span(max(0, report.ended - moment))} ago"

    waiting = f"{count(len(pending), 'canary', 'canaries')} waiting"
    if passed:
        age = f", {ago(report.verdict_time)}" if report.verdict_time else ""
        return _passes(report, passed) + age + (f", {waiting}" if pending else "")
    full = any(canary.waits_for == "pool-busy" for canary in pending)
    carried = any(canary.carried_over for canary in pending)
    state = "the pool is full" if full else waiting
    if report.last_passed and carried and is_recent(report.last_passed, report):
        return f"{state}; a canary last passed {ago(report.last_passed)}"
    if (jobs := report.users_jobs) and (full or carried):
        finished = f"{count(jobs.jobs, 'job')} of its users finished well on {count(jobs.nodes, 'node')}"
        return f"{state}; {finished}, the last {ago(jobs.latest)}"
    return ""


def may_wait(canary: CanaryResult, report: Report, passed: list[CanaryResult]) -> bool:
    """Whether other evidence can stand in for a canary that has not run."""
    if canary.carried_over or report.command == "validate" or canary.waits_for != "pool-busy":
        return canary.carried_over
    if canary.target_kind != report.coverage.each or canary.target == "pool":
        return True
    # It was asked for on that node or version, so the evidence must be from there.
    worked = {node.name for node in report.nodes if is_recent(node.last_worked or 0, report)}
    worked.update(each.node for each in passed if each.node)
    return any(canary.target in (n.name, f"{n.version}/{n.os}") for n in report.nodes if n.name in worked)


def _passes(report: Report, passed: list[CanaryResult]) -> str:
    nodes = sorted({canary.node for canary in passed if canary.node}, key=natural_order)
    # Pilots, flocking and a compute element bring nodes that the collector does not list.
    listed = f"{len(nodes)} of {count(report.pool.nodes, 'node')}"
    where = listed if len(nodes) <= report.pool.nodes else some(nodes)
    summary = f"{count(len(passed), 'canary', 'canaries')} passed on {where}"
    summary += f" in {span(max(canary.turnaround or 0 for canary in passed))}"
    if skipped := sum(canary.outcome == "skipped" and not canary.waits_for for canary in report.canaries):
        summary += f", {skipped} skipped"
    if any(canary.outcome == "failed" for canary in report.canaries):
        summary += ", and some failed in ways that the site ignores"
    return summary
