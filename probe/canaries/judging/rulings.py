"""Name a canary's failure, or say what its removal means."""

from collections.abc import Sequence
from typing import NamedTuple, Optional

from probe.bindings.records import Job
from probe.canaries.judging.events import Story
from probe.canaries.mechanisms.sandbox import EVENTS
from probe.catalogue import Catalogue
from probe.model import Evidence, Finding, Outcome
from probe.rules import diagnose
from probe.state.batch import Setback, Trial
from probe.wording import count


class Ruling(NamedTuple):
    outcome: Outcome
    reason: str = ""
    setback: Setback = ""
    cause: Optional[Finding] = None


def observed(trial: Trial, symptom: str, text: str, source: str, catalogue: Catalogue) -> Finding:
    """A failure that the probe saw for itself."""
    result = trial.result
    seen = Evidence(text=text, source=source, job=result.job, node=result.node or "", symptom=symptom)
    jobs, nodes = [result.job] if result.job else [], [result.node] if result.node and trial.started else []
    return catalogue.finding(symptom, text, evidence=[seen], jobs=jobs, nodes=nodes)


def failure_in(
    evidence: Sequence[Evidence], trial: Trial, story: Story, job: Optional[Job], catalogue: Catalogue
) -> Finding:
    """The cause of a failure that the job's events or ad tell of."""
    # A canary that fails again and again removes itself, which is not the cause.
    evidence = [item for item in evidence if "job attribute PeriodicRemove" not in item.text]
    causes = [finding for finding in diagnose(evidence, catalogue) if finding.symptom != "pool-busy"]
    if causes and job and causes[0].symptom == "shadow-connection-lost" and _lost_before_it_ran(job, story):
        text = f"The starter likely crashed: it vanished before the job began ({job.vacate_reason})"
        return observed(trial, "starter-crashed", text, f"job {job.id}", catalogue)
    if causes:
        return causes[0]
    if story.failure:
        return observed(trial, "unclassified", " ".join(story.failure.text.split()), EVENTS, catalogue)
    text = (
        f"the job was sent to a slot {count(job.num_shadow_starts if job else 0, 'time')} and never started"
    )
    return observed(trial, "claim-activation-failed", text, "job ad", catalogue)


def wrong_result(trial: Trial, symptom: str, text: str, catalogue: Catalogue) -> Finding:
    """The site may know the words that its own wrapper or canary script ended with."""
    named = diagnose([Evidence(text=text, source="", kind="reply")], catalogue)
    symptom = next((each.symptom for each in named if each.symptom in catalogue.site_ids), symptom)
    return observed(trial, symptom, text, f"canary {trial.canary.name}", catalogue)


def removal(trial: Trial, text: str, story: Story, catalogue: Catalogue, *, sent_on_hold: bool) -> Ruling:
    reason = " ".join(text.split("Job was aborted.")[-1].split())
    by_person = "via condor_rm" in reason or "(by user" in reason
    if sent_on_hold and not (trial.started or by_person or "PeriodicRemove" in reason):
        return Ruling("pending", f"it was removed after its hold: {reason}", setback="removed-on-hold")
    if "SYSTEM_PERIODIC_REMOVE" in reason:
        cause = observed(trial, "policy-hold", f"the job was removed: {reason}", EVENTS, catalogue)
        return Ruling("failed", cause.summary, cause=cause)
    if "PeriodicRemove" in reason:
        preempted = f"; it was preempted {count(story.preemptions, 'time')}" if story.preemptions else ""
        return Ruling("pending", f"it expired unfinished{preempted}")
    return Ruling("pending", f"it was removed: {reason}")


def _lost_before_it_ran(job: Job, story: Story) -> bool:
    """What the events would show, for a spooled job that has only its ad to speak for it."""
    return (
        not story.failure
        and not job.job_current_start_executing_date
        and bool(job.vacate_reason)
        and "expired" not in job.vacate_reason
    )
