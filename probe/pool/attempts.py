"""What ads say of a job's attempts to run. A reason is tied to a node only if both are of one attempt."""

import re
import time
from typing import NamedTuple, Optional

from probe.bindings.records import HELD, IDLE, RUNNING, Job, machine_of
from probe.catalogue import codes
from probe.model import Evidence
from probe.privacy import scrub

USER_HOLD = codes.USER_HOLD
PREEMPTED = codes.codes_of("harmless")
RECOVERED_SECONDS = 600.0  # an attempt that has run this long has left its loop
MAX_REASON = 2000
_SPEAKER = re.compile(r"(?:Shadow Exception: )?Error from \S+@([\w.-]+):")


class ReportedAttempt(NamedTuple):
    """One try at running a job that ended in a hold, a vacate or a shadow exception."""

    job: Job
    number: int  # counted by shadow starts
    node: str  # empty if the ad does not say where the reason arose
    reason: str
    code: int
    subcode: int
    began: float  # by the schedd's clock
    executed: bool  # the job's own program had started
    ended: float = 0  # by the schedd's clock, if the ad says

    @property
    def evidence(self) -> Evidence:
        # Scrub before the final cut, as a secret that was cut in two would not be recognised.
        text = scrub(self.reason[: 10 * MAX_REASON])[:MAX_REASON]
        return Evidence(
            text=text or f"code {self.code}",
            source=f"job {self.job.id}",
            kind="job-ad",
            job=self.job.id,
            node=self.node,
            code=self.code or None,
            subcode=self.subcode if self.code else None,
        )


def from_epoch(ad: Job) -> ReportedAttempt:
    """An epoch ad is the job as one attempt ended, so its host and its reason belong together."""
    reason = ad.vacate_reason, ad.vacate_reason_code, ad.vacate_reason_sub_code
    node = machine_of(ad.remote_host)
    began, ended = ad.job_current_start_date, ad.epoch_write_date
    return ReportedAttempt(ad, ad.num_shadow_starts, node, *reason, began, has_executed(ad), ended)


def last_attempt(job: Job) -> Optional[ReportedAttempt]:
    """The latest attempt for whose end the ad of a queued job still has a reason."""
    running = job.job_status == RUNNING
    ended = job.num_shadow_starts - running
    if job.job_status == HELD and (job.hold_reason or job.hold_reason_code):
        reason, node = (job.hold_reason, job.hold_reason_code, job.hold_reason_sub_code), job.node
    elif job.vacate_reason or job.vacate_reason_code:
        # A new start deletes it, except before 24.0: beside a running job it may be either attempt's.
        reason = job.vacate_reason, job.vacate_reason_code, job.vacate_reason_sub_code
        node = "" if running else machine_of(job.last_remote_host)
    elif job.last_shadow_exception:
        # It is never cleared, so it is the last attempt's only if every attempt ended that way.
        reason = job.last_shadow_exception, 0, 0
        node = machine_of(job.last_remote_host) if job.num_shadow_exceptions >= ended else ""
    else:
        return None
    if not node and (speaker := _SPEAKER.match(reason[0])):
        node = speaker[1]
    executed = job.job_current_start_executing_date > 0 if running else has_executed(job)
    # A running job's ad has lost the start of the attempt before, which was no earlier than its first.
    began = job.job_current_start_date if not running else job.job_last_start_date or job.job_start_date
    stopped = job.entered_current_status if job.job_status in (IDLE, HELD) else 0
    return ReportedAttempt(job, ended, node, *reason, began, executed, stopped)


def has_executed(job: Job) -> bool:
    """Whether its latest attempt got as far as the job's own program."""
    return 0 < job.job_current_start_date <= job.job_current_start_executing_date


def failed_starts(job: Job) -> int:
    """How often the job has failed to start or lost its shadow. Preemptions and holds do not count."""
    running = job.job_status == RUNNING
    running_for = (job.server_time or time.time()) - job.job_current_start_executing_date
    if running and has_executed(job) and running_for > RECOVERED_SECONDS:
        return 0
    if job.vacate_reason_code and job.vacate_reason_code in PREEMPTED:
        return 0
    return codes.failures_counted(
        shadow_starts=job.num_shadow_starts,
        job_starts=job.num_job_starts,
        reconnects=job.num_job_reconnects,
        holds=job.num_holds,
        exceptions=job.num_shadow_exceptions,
        running=running,
        vacates=job.num_vacates_by_reason,
    )
