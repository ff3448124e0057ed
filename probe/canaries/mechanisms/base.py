"""What a mechanism can do differently from a plain job."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Optional

from probe.bindings.daemons import Queue
from probe.bindings.records import Event, Job
from probe.canaries.mechanisms.sandbox import Sandbox
from probe.config import CanarySettings, Config
from probe.deadline import Deadline
from probe.pool.survey import Machine, Survey
from probe.state.batch import Batch, Trial

Problem = tuple[str, str]  # symptom id, and what was seen
# For any job but a cluster's first, the schedd reports a limit only by these codes.
_LIMITS = {"MAX_JOBS_SUBMITTED": -2, "MAX_JOBS_PER_OWNER": -3, "MAX_JOBS_PER_SUBMISSION": -4}


def limit_named(error: str) -> str:
    """The schedd's limit that refused a submission, the probe's or DAGMan's, or nothing."""
    named = (knob for knob, code in _LIMITS.items() if re.search(rf"{knob}|Schedd says {code}\b", error))
    return next(named, "")


def without_starter(queue: Queue) -> str:
    """The reason to leave out a canary that tests the work of HTCondor's starter."""
    return "the element's batch system is not HTCondor" if queue.batch_system == "other" else ""


class Check(NamedTuple):
    """What it means when one of the payload's reports is missing, or wrong."""

    missing: str = "input-transfer-failed"
    wrong: str = "data-corrupted"
    complaint: str = "{what} reached the job with a wrong checksum"  # may also use {seen} and {stderr}
    absent: str = "{what} did not reach the job"
    on_worker: bool = False  # though the symptom usually arises on the access point


@dataclass(frozen=True)
class SiteFacts:
    """What is known when canaries are planned."""

    config: Config
    survey: Survey
    local: Mapping[str, str]  # HTCondor's configuration on this machine
    folder: Path = Path()  # of the canaries' files, once there is one
    by_name: bool = False  # the canaries were named, and not chosen by a profile


class Mechanism:
    """A plain job. Each mechanism is a subclass in a file of its own, and a line in MECHANISMS."""

    # Whether the site uses it
    feature = ""  # its name in `canaries.features`
    in_queue = ""  # what a user's job looks like when it relies on that feature
    setting = ""  # the key under [canaries] that only a site that uses the feature sets
    used_if_available = False  # a site that has the feature relies on it
    costly = False  # even `full` leaves it out unless the site uses it; `validate` sends it
    # How it is sent
    busy = ""  # if `where` only asks for a free slot: the reason to skip it, as it does not wait for one
    spools = False
    slow = False  # slow canaries are submitted first
    not_when_spooled = ""  # the reason to skip it, if it cannot be spooled
    likes_shared_files = False  # it needs `Trial.shares_files`
    # How it fails
    symptom = ""  # the feature's own, given when only this canary loses its starter
    stalls: Collection[str] = ()  # the stages at which a hang gets that symptom
    renames: Collection[str] = ()  # the general symptoms that it replaces
    checks: Mapping[str, Check] = {}  # by the key of a report

    def unavailable(self, queue: Queue, site: SiteFacts) -> str:
        """What the site or this schedd lacks for it. It is then left out, unless it is asked for."""
        return ""

    def where(self, config: Config) -> str:
        """An expression on the slots that it applies to."""
        return ""

    def fault_in_ads(self, machine: Machine, site: SiteFacts) -> Optional[Problem]:
        """What the node's own ads say is broken, so that no job with the feature would ever start there."""
        return None

    def unusable_on(self, machine: Machine, site: SiteFacts) -> str:
        """Why it does not apply on this node, or nothing."""
        return ""

    def warm_up(self, batch: Batch) -> None:
        """Make any slow imports. `prepare` runs with the account's rights, which may not reach Python."""

    def prepare(self, sandbox: Sandbox) -> None:
        """Add files, steps, submit commands and the reports that must come back."""

    def amend(self, sandbox: Sandbox, commands: dict[str, str]) -> dict[str, str]:
        """The job to submit, given the finished description. Both are in the submit language."""
        return commands

    def own_events(self, trial: Trial, events: list[Event]) -> list[Event]:
        """The events that concern the trial, if several jobs write to its log."""
        return events

    def ending(self, folder: Path, end: Event) -> Optional[Problem]:
        """What is wrong with how the job ended, before anything that the payload says is read."""
        return None

    def remark(self, said: Mapping[str, str]) -> str:
        """From the payload's reports, what a pass has left unproved."""
        return ""

    def while_queued(self, trial: Trial, job: Job, queue: Queue, deadline: Deadline) -> None:
        """Act on the job. Called with each fresh ad."""

    def needs_second_try(self, trial: Trial, settings: CanarySettings) -> bool:
        """Whether a first try's failure may be the test's own, so that only a second try's counts."""
        return False

    def why_not_applicable(self, trial: Trial, settings: CanarySettings) -> str:
        """Why a failure shows only that the canary does not apply here, or nothing."""
        return ""
