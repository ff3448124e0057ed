"""Put a job's present state first, and what went wrong in its earlier attempts after it."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, Optional

from msgspec.structs import replace

from probe.bindings.ads.job_state import JobNow
from probe.bindings.records import COMPLETED, HELD, IDLE, REMOVED, RUNNING
from probe.catalogue import Catalogue
from probe.catalogue.codes import SPOOLING
from probe.model import Evidence, Finding
from probe.rules import diagnose
from probe.rules.idle_job import Wait, counted, reason_for
from probe.wording import count, span

# By JobStatus, with those that most need explaining first.
STATES = {HELD: "held", IDLE: "idle", REMOVED: "removed", 7: "suspended", RUNNING: "running", 6: "running"}
STATES[COMPLETED] = "completed"


class JobFacts(NamedTuple):
    jobs: Sequence[JobNow]  # the one to explain first, and then the rest of its cluster
    in_queue: bool
    now: float  # by the schedd's clock
    present: list[Evidence]  # the hold and remove reasons that the jobs have now
    wait: Optional[Wait] = None


def explain(facts: JobFacts, earlier: Sequence[Finding], catalogue: Catalogue) -> tuple[str, list[Finding]]:
    """One sentence on the job as it is now, and the findings with the present ones first."""
    job = facts.jobs[0]
    present = diagnose(facts.present, catalogue)
    own = next(iter(diagnose([each for each in facts.present if each.job == job.id], catalogue)), None)
    detail = own.summary if own else _detail(job)
    if facts.wait:
        reason = reason_for(facts.wait)
        detail = reason.text
        if job.num_shadow_starts and (failure := _first_failure(earlier, job)) and not reason.symptom:
            detail = f"it has been started {count(job.num_shadow_starts, 'time')}: {failure.summary}"
        elif reason.symptom:
            given = {"remedy": reason.remedy, "fault": reason.fault}
            finding = catalogue.finding(
                reason.symptom,
                f"Job {job.id} is idle: {reason.text}",
                severity="WARNING"
                if reason.symptom == "matching-stalled"
                else None,  # one look proves little
                cause=reason.cause,
                jobs=[job.id],
                proved=counted(facts.wait.fit) if facts.wait.fit else "",
                evidence=[reason.evidence(job)],
                **{name: value for name, value in given.items() if value},  # type: ignore[arg-type]
            )
            present.append(finding)
    findings = _joined(present, earlier)
    if all(each.job_status == COMPLETED for each in facts.jobs):  # whatever went wrong is over
        findings = [replace(each, severity="INFO") if job.id in each.jobs else each for each in findings]
    sentence = f"{_heading(facts)}{': ' * bool(detail)}{detail}"
    if more := [
        each.symptom for each in findings if each.summary not in sentence and detail not in each.summary
    ]:
        sentence += f"; also found: {', '.join(dict.fromkeys(more))}"
    return sentence, findings


def _heading(facts: JobFacts) -> str:
    job = facts.jobs[0]
    age = span(facts.now - (job.completion_date or job.entered_current_status))
    if job.job_status in (COMPLETED, REMOVED):
        verb = "completed" if job.job_status == COMPLETED else "was removed"
        heading = f"job {job.id} {verb} {age} ago" + " and has left the queue" * (not facts.in_queue)
    else:
        heading = f"job {job.id} is {STATES.get(job.job_status, 'in an unknown state')} ({age})"
    if len(facts.jobs) == 1:
        return heading
    states = Counter(STATES.get(each.job_status, "other") for each in facts.jobs)
    tally = ", ".join(f"{number} {state}" for state, number in states.items())
    return f"of {len(facts.jobs)} jobs of cluster {job.cluster_id}, {tally}; {heading}"


def _detail(job: JobNow) -> str:
    if job.job_status == HELD:
        if job.hold_reason_code == SPOOLING:
            return f"{job.hold_reason}; it is released when its input has arrived"
        return f"{job.hold_reason}; condor_release {job.id} lets it run"
    if job.job_status == REMOVED:
        return job.remove_reason
    where = job.remote_host or job.last_remote_host
    place = f"on {where}" if where else "at its grid resource" if job.grid_resource else "on the access point"
    if job.job_status == COMPLETED:
        how = (
            f"was killed by signal {job.exit_signal}"
            if job.exit_by_signal
            else f"exited with {job.exit_code}"
        )
        return f"it {how} {place}"
    if job.transferring_input or job.transferring_output:
        files, knob = ("output", "DOWNLOADS") if job.transferring_output else ("input", "UPLOADS")
        if job.transfer_queued:
            return f"{place}, its {files} waits in the schedd's transfer queue (MAX_CONCURRENT_{knob})"
        return f"{place}, its {files} is being transferred"
    memory = f", using {job.memory_usage:,.0f} of its {job.request_memory:,.0f} MB" * bool(job.memory_usage)
    return place + memory + f", in attempt {job.num_shadow_starts}" * (job.num_shadow_starts > 1)


def _first_failure(findings: Sequence[Finding], job: JobNow) -> Optional[Finding]:
    return next((each for each in findings if job.id in each.jobs and each.severity != "INFO"), None)


def _joined(present: list[Finding], earlier: Sequence[Finding]) -> list[Finding]:
    """Earlier attempts that failed as the job does now only add their evidence."""
    joined = {each.symptom: each for each in present}
    rest = []
    for each in earlier:
        if same := joined.get(each.symptom):
            texts = {line.text for line in same.evidence}
            more = [line for line in each.evidence if line.text not in texts]
            joined[each.symptom] = replace(
                same,
                evidence=same.evidence + more,
                consequences=same.consequences + each.consequences,
                nodes=same.nodes or each.nodes,
            )
        else:
            rest.append(each)
    return [*joined.values(), *rest]
