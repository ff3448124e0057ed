"""What to say of a canary that has not finished."""

from collections.abc import Sequence
from typing import NamedTuple, Optional

from probe.bindings.ads.canaries import GroupAccount
from probe.canaries.mechanisms import mechanism_of
from probe.state.batch import Trial
from probe.wording import span

STALLED_SECONDS = 20.0
NO_GROUP = "<none>"
_STAGES = {
    "input-queued": ("waiting in the input transfer queue (MAX_CONCURRENT_UPLOADS)", "pool-busy"),
    "input": ("transferring input", "input-transfer-failed"),
    "input-done": ("in set-up on its worker", "exec-failed"),
    "run": ("running", "unclassified"),
    "suspended": ("suspended by its worker's policy", "pool-busy"),
    "output-queued": ("waiting in the output transfer queue (MAX_CONCURRENT_DOWNLOADS)", "pool-busy"),
    "output": ("transferring output", "output-transfer-failed"),
    "disconnected": ("cut off from its worker", "shadow-connection-lost"),
}


class Stall(NamedTuple):
    symptom: str
    nodes: list[str]


def on_a_slot(trial: Trial) -> bool:
    return trial.stage in _STAGES


def stall(trial: Trial, now: float, *, schedd_stalled: bool = False) -> Optional[Stall]:
    if not on_a_slot(trial) or now - trial.marks[trial.stage] <= STALLED_SECONDS:
        return None
    if schedd_stalled:  # a shadow waits for its schedd at every step
        return Stall("daemon-overloaded", [])
    symptom = mechanism_of(trial.canary).stalls.get(trial.stage, _STAGES[trial.stage][1])
    return Stall(symptom, [trial.result.node] if trial.result.node and symptom != "pool-busy" else [])


def pending_reason(trial: Trial, now: float, *, has_slots: bool = True) -> str:
    if on_a_slot(trial):
        return f"it has been {_STAGES[trial.stage][0]} for {span(now - trial.marks[trial.stage])}"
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


def quota_reached(accounting_group: str, groups: Sequence[GroupAccount]) -> str:
    """The quota that keeps this submitter's jobs idle, in words, or nothing."""
    submitter = accounting_group.lower()
    own = [group for group in groups if f"{submitter}.".startswith(f"{group.name.lower()}.")]
    own = own or [group for group in groups if group.name == NO_GROUP and len(groups) > 1]
    group = max(own, key=lambda each: len(each.name), default=None)
    if (
        group is None
        or group.surplus_policy not in ("no", "")
        or group.effective_quota - group.weighted_resources_used >= 1
    ):
        return ""
    if group.name == NO_GROUP:
        return "jobs with no accounting group have no quota left; set accounting_group under [submit]"
    if group.effective_quota < 1:
        return f"accounting group {group.name} has no quota (GROUP_QUOTA_{group.name})"
    return f"accounting group {group.name} is using all of its quota of {group.effective_quota:g}"
