"""Spot a preemption before the job began, which the access point reports as it does a starter's crash."""

import re
from typing import Optional

from probe.bindings.client import CondorError
from probe.bindings.daemons import Collector
from probe.bindings.records import Job
from probe.canaries.judging.events import Story
from probe.collect.daemon_logs import Excerpt
from probe.deadline import Deadline, OutOfTime
from probe.pool.session import Session
from probe.pool.survey import Machine
from probe.rules.failures import STARTER_IS_GONE

# A startd counts only the preemptions by a better claim; a drain or an owner shows in its slots.
_SENDING_JOBS_AWAY = (
    "RecentJobPreemptions > 0 || Draining is true || "
    '(DynamicSlot isnt true && (State == "Drained" || State == "Owner" || Start is false))'
)
_ENDED_BY_THE_OTHER_SIDE = re.compile(r"RELEASE_CLAIM|lease expired")


def looks_like_one(story: Story, job: Optional[Job]) -> bool:
    if story.failure:
        return "run" not in story.stages and bool(STARTER_IS_GONE.search(story.failure.text))
    return bool(
        job and not job.job_current_start_executing_date and STARTER_IS_GONE.search(job.vacate_reason)
    )


def shown_in(activation: Excerpt) -> bool:
    """Whether StartLog has the startd preempt the claim, and the starter then leave in good order."""
    lines = "\n".join(activation[number] for number in sorted(activation))
    before, orderly_exit, _ = lines.partition("exited with status 0")
    return bool(orderly_exit) and "-> Preempting/" in before and not _ENDED_BY_THE_OTHER_SIDE.search(before)


def under_way_on(machine: Machine, session: Session, deadline: Deadline) -> bool:
    try:
        startd = Collector(session.bindings, machine.ad.my_address)
        return bool(startd.slots(deadline.within(1), _SENDING_JOBS_AWAY))
    except (CondorError, OutOfTime):
        return False
