"""Read a canary's way through a compute element from the little that the router copies back."""

import re
from collections.abc import Mapping
from typing import NamedTuple, Optional

from msgspec import structs

from probe.bindings.ads.ce_ads import RoutedJob
from probe.bindings.records import COMPLETED, HELD, IDLE, machine_of, version_of
from probe.canaries.judging.events import slot_named
from probe.canaries.judging.second_tries import MAX_INTERRUPTIONS
from probe.model import Phase

MAX_STARTS = 2
_NOTE = "htcondor-probe stopped it"
_NOTE_FIELDS = (
    "LastRemoteHost ?: RemoteHost",
    "MachineAttrCondorVersion0",
    "MachineAttrOpSysAndVer0",
    "VacateReasonCode",
    "VacateReasonSubCode",
    "VacateReason ?: LastShadowException",
)


class Worker(NamedTuple):
    node: str = ""
    version: str = ""
    os: str = ""


def for_routing(commands: Mapping[str, str]) -> dict[str, str]:
    """The submit description, made to report from the batch system why and where the job restarts.

    The router copies back neither the node nor a vacate reason, but it does copy a hold reason. So the
    batch job stops matching after MAX_STARTS, and holds itself with those facts as the reason.
    """
    fields = ', "|", '.join(f'({field}) ?: ""' for field in _NOTE_FIELDS)
    spent = f"NumShadowStarts > {MAX_STARTS} || (NumShadowStarts == {MAX_STARTS} && JobStatus == {IDLE})"
    note = {
        "periodic_hold": f"RoutedFromJobId isnt undefined && ({spent}) is true",
        "periodic_hold_reason": f'strcat("{_NOTE}|", {fields})',
    }
    return {
        **commands,
        **({} if "periodic_hold" in commands else note),
        "job_machine_attrs": f"{commands.get('job_machine_attrs', '')} CondorVersion OpSysAndVer".strip(),
        "requirements": f"({commands['requirements']}) && (MY.NumShadowStarts ?: 0) < {MAX_STARTS}",
    }


def keeps_restarting(job: RoutedJob) -> bool:
    ended = job.num_shadow_starts - (job.job_status != IDLE)
    return job.job_status not in (COMPLETED, HELD) and ended >= MAX_STARTS


def keeps_dying(job: RoutedJob, losses: int, *, others_pass: bool) -> bool:
    """For a canary that has lost its slot so many times in a row, with no word of why.

    A preemption is no shadow exception, and does not single out one canary again and again.
    """
    return (losses > 1 and job.num_shadow_exceptions > 0) or (losses >= MAX_INTERRUPTIONS and others_pass)


def from_note(job: RoutedJob) -> Optional[tuple[RoutedJob, Worker]]:
    """For a job that held itself: its ad as the batch schedd had it just before, and its last node."""
    words = job.hold_reason.split("|", len(_NOTE_FIELDS))
    if job.job_status != HELD or words[0] != _NOTE or len(words) <= len(_NOTE_FIELDS):
        return None
    slot, banner, os, code, subcode, reason = words[1:]
    before = structs.replace(
        job,
        job_status=IDLE,
        hold_reason="",
        hold_reason_code=0,
        hold_reason_sub_code=0,
        last_remote_host=slot,
        vacate_reason=reason,
        vacate_reason_code=_number(code),
        vacate_reason_sub_code=_number(subcode),
    )
    return before, Worker(machine_of(slot), version_of(banner), os)


def place_in_reason(text: str) -> Worker:
    return Worker(machine_of(slot_named(text)))


def place_reported(where: str) -> Worker:
    """From the payload's report. Behind another batch system there is no machine ad, only a host name."""
    said = dict(re.findall(r"(\w+)=([^;]{1,200})", where))
    version = version_of(said.get("CondorVersion", ""))
    return Worker(said.get("Machine") or said.get("Host", ""), version, said.get("OpSysAndVer", ""))


def is_routed(job: RoutedJob) -> bool:
    """A job that was given back keeps the id of its last batch job."""
    return bool(job.routed_to_job_id) and job.managed != "Schedd"


def phases(job: RoutedJob, submitted: float, taken: Optional[float], now: float) -> dict[Phase, float]:
    """`taken` is when the router was seen to take the job, which no ad records."""
    began, running, ended = (
        on_this_clock(moment, job, submitted, now)
        for moment in (job.job_current_start_date, job.job_current_start_executing_date, job.completion_date)
    )
    taken = min(taken, began or taken) if taken else None
    spans = {
        "routing": (submitted, taken if is_routed(job) else None),
        "match": (taken or submitted, began),
        "transfer_in": (began, running),
        "run": (running or began, ended),
    }
    return {name: round(max(0.0, b - a), 2) for name, (a, b) in spans.items() if a and b}


def on_this_clock(moment: float, job: RoutedJob, submitted: float, now: float) -> Optional[float]:
    """The element's clock may differ, so its times count from the submission."""
    return min(now, submitted + max(0.0, moment - job.q_date)) if moment else None


def _number(text: str) -> int:
    return int(text) if re.fullmatch(r"-?[0-9]{1,9}", text) else 0
