"""What a job's ad says of its attempts to run."""

import re
import time

from probe.bindings.records import RUNNING, Job

USER_HOLD = 1

PREEMPTED = frozenset(
    {0, USER_HOLD, 1000, 1001, 1004, 1009, 1010, 1011, *range(1013, 1020), 1022, 1023, 1025}
)


RECOVERED_SECONDS = 600.0  # an attempt that has run this long has left its loop


_PREEMPTION_NAME = re.compile(r"Startd(?!Exception|Held)|Vacate|ClaimDeactivated|Checkpoint$|JobRemoved")


def failed_starts(job: Job) -> int:
    """How often the job has failed to start or lost its shadow. Preemptions do not count."""
    running = job.job_status == RUNNING
    executing = running and 0 < job.job_current_start_date <= job.job_current_start_executing_date
    if executing and time.time() - job.job_current_start_executing_date > RECOVERED_SECONDS:
        return 0
    if job.vacate_reason_code and job.vacate_reason_code in PREEMPTED:
        return 0
    if job.num_vacates_by_reason is not None:
        failures = sum(
            n for name, n in job.num_vacates_by_reason.items() if not _PREEMPTION_NAME.search(name)
        )
    else:
        failures = job.num_shadow_starts - job.num_job_starts - running
    return max(0, failures - job.num_holds, job.num_shadow_exceptions - job.num_holds)
