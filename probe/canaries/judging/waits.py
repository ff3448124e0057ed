"""What to say of a canary that has not finished, and when one that sits on a slot is overdue."""

from typing import NamedTuple, Optional

from msgspec import structs

from probe.canaries.mechanisms import mechanism_of
from probe.judge import Timers
from probe.judge.timers import BLOCKED_SECONDS, SLACK_SECONDS
from probe.model import Finding
from probe.state.batch import Trial
from probe.wording import span

SLOW_STEPS = 3  # for a transfer, an image or a site's script, which may take long with good reason
# Keys of `Trial.suspected` that are followed by a node's name.
MATCHED, UNCLAIMED = "matched", "unclaimed"  # it was given to an idle canary; the schedd could not reach it
SILENT = "silent"  # its startd has not answered the probe
_STAGES = {
    "no-shadow": ("waiting for the schedd to start its shadow (JOB_START_DELAY)", "pool-busy"),
    "activation": ("waiting for its worker to start a starter", "job-stalled"),
    "input-queued": ("waiting in the input transfer queue (MAX_CONCURRENT_UPLOADS)", "pool-busy"),
    "input": ("transferring input", "job-stalled"),
    "input-done": ("in set-up on its worker", "job-stalled"),
    "run": ("running", "job-stalled"),
    "suspended": ("suspended by its worker's policy", "pool-busy"),
    "output-queued": ("waiting in the output transfer queue (MAX_CONCURRENT_DOWNLOADS)", "pool-busy"),
    "output": ("transferring output", "job-stalled"),
    "disconnected": ("cut off from its worker", "shadow-connection-lost"),
}
_ON_THE_WORKER = ("input-done", "run")  # the other stages need the access point as well


class Stall(NamedTuple):
    symptom: str
    nodes: list[str]  # at fault, if the stage shows that
    due: Optional[float] = None  # when it becomes a failure; None if a limit or a policy explains it


def as_warning(finding: Finding) -> Finding:
    """How a wait shows until the judge counts it."""
    return structs.replace(finding, severity="WARNING") if finding.severity == "CRITICAL" else finding


def on_a_slot(trial: Trial) -> bool:
    return trial.stage in _STAGES


def _stage(trial: Trial) -> tuple[str, str]:
    """A job counts as running from its claim on, before its shadow has started."""
    return _STAGES[trial.stage if trial.started else "no-shadow"]


def stall(
    trial: Trial, now: float, timers: Timers = Timers(), *, schedd_stalled: bool = False
) -> Optional[Stall]:
    """Nothing until the stage has outlasted one daemon's wait for another."""
    if not on_a_slot(trial) or now - trial.marks[trial.stage] <= BLOCKED_SECONDS + SLACK_SECONDS:
        return None
    if schedd_stalled:  # a shadow waits for its schedd at every step
        return Stall("daemon-overloaded", [])
    mechanism = mechanism_of(trial.canary)
    own = mechanism.symptom if trial.stage in mechanism.stalls else ""
    symptom, on_the_worker = own or _stage(trial)[1], trial.stage in _ON_THE_WORKER
    if symptom == "pool-busy":
        return Stall(symptom, [])
    slow = own or trial.stage in ("input", "output") or (trial.stage == "run" and trial.canary.script)
    due = trial.marks[trial.stage] + BLOCKED_SECONDS + timers.step * (SLOW_STEPS if slow else 1)
    return Stall(symptom, [trial.result.node] if trial.result.node and (own or on_the_worker) else [], due)


def watched_node(trial: Trial) -> str:
    """The node that the canary is on, or has been matched to in vain."""
    if on_a_slot(trial):
        return trial.result.node or ""
    keys = (key.partition(" ") for key in trial.suspected)
    return next((node for kind, _, node in keys if kind in (MATCHED, UNCLAIMED)), "")


def silent_since(suspected: dict[str, float], node: str) -> Optional[float]:
    return suspected.get(f"{SILENT} {node}")


def after_look(suspected: dict[str, float], node: str, silent_at: Optional[float]) -> dict[str, float]:
    """`silent_at` is None if the startd answered. That ends a silence, so two blips are not one outage."""
    others = {key: at for key, at in suspected.items() if not key.startswith(SILENT)}
    return {**others, f"{SILENT} {node}": silent_since(suspected, node) or silent_at} if silent_at else others


def pending_reason(trial: Trial, now: float, *, has_slots: bool = True) -> str:
    if trial.state == "failing" and trial.result.reason:
        return trial.result.reason
    if on_a_slot(trial):
        return f"it has been {_stage(trial)[0]} for {span(now - trial.marks[trial.stage])}"
    if trial.waiting_on:
        return trial.waiting_on.summary
    if trial.setback:
        return trial.result.reason
    if trial.cluster is None:
        return "it was not submitted in time"
    waited = span(now - (trial.result.submitted or 0))
    if trial.started:
        return f"it has started, and is unfinished after {waited}"
    if not has_slots:
        return f"it has not started in {waited}, and the pool has no slots of its own now"
    return f"it has not started in {waited}; a healthy pool can take over a minute"
