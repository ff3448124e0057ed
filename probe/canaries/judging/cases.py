"""Facts for an investigation that come from the failed canary and from the other canaries."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Optional

from msgspec import structs

from probe.config import Config
from probe.config.canary import Canary
from probe.investigation.cause import Cause
from probe.investigation.workers import Case
from probe.model import Evidence, Finding
from probe.pool.survey import Survey
from probe.state.batch import Trial


def failing_alike(trials: Sequence[Trial]) -> dict[tuple[str, str], set[str]]:
    """The nodes that fail, by schedd and symptom, for the schedds from which no canary passes."""
    working = {trial.result.schedd for trial in trials if trial.result.outcome == "passed"}
    alike = defaultdict(set)
    for trial in trials:
        if trial.cause and trial.started and trial.result.node and trial.result.schedd not in working:
            alike[trial.result.schedd, trial.cause.symptom].add(trial.result.node)
    return dict(alike)


def never_reached_a_worker(trial: Trial, trials: Sequence[Trial], case: Case, schedd: str) -> Optional[Cause]:
    """A worker is blamed only on evidence from it, or on a pass elsewhere."""
    heard = trial.stage or case.executed or case.exit_code is not None or case.logs
    quoted = any(case.node in item.text for item in trial.result.evidence if item.kind != "SchedLog")
    passed = any(other.result.outcome == "passed" and other.result.schedd == schedd for other in trials)
    if heard or quoted or passed or case.finding.side == "access-point":
        return None
    return Cause(
        "no-starter",
        case.finding.symptom,
        f"{case.finding.summary}; no worker has reported on it, and no canary from {schedd} passes",
        likely="The shadow on the access point fails before it calls the worker.",
        remedy="Read SchedLog and ShadowLog on the access point.",
        side="access-point",
    )


def users_run_on(nodes: Iterable[str], survey: Survey) -> bool:
    """The survey is from before the canaries, so its jobs are users'."""
    slots = (slot for node in nodes if node in survey.machines for slot in survey.machines[node].slots)
    return any(slot.activity == "Busy" and slot.global_job_id for slot in slots)


def asks_to_run_as_owner(canary: Canary, config: Config) -> bool:
    commands = {name.lower(): value for name, value in {**config.submit, **canary.submit}.items()}
    return str(commands.get("run_as_owner")).lower() != "false"


def with_cause(evidence: Sequence[Evidence], finding: Finding) -> list[Evidence]:
    """A result's evidence, so that a saved run is diagnosed as it was judged."""
    relabelled = (structs.replace(item, symptom=item.symptom and finding.symptom) for item in evidence)
    return [finding.evidence[0], *relabelled]
