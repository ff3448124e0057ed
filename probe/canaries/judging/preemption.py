"""Spot a preemption before the job began, which the access point reports as it does a starter's crash."""

import re
from typing import Optional

from probe.bindings.records import Job
from probe.canaries.judging.events import Story
from probe.collect.daemon_logs import Excerpt
from probe.rules.failures import STARTER_IS_GONE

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
