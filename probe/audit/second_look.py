"""Look again at the claims that the survey made suspect: jobs end all the time, and the collector lags."""

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Optional

from probe.audit.queues import QueueView, history_older_than, running_jobs
from probe.audit.snapshot import JoblessClaim
from probe.bindings.ads.survey import JobChange
from probe.bindings.client import Bindings, CondorError
from probe.bindings.daemons import Collector
from probe.bindings.expressions import one_of
from probe.bindings.records import Slot
from probe.deadline import Deadline, OutOfTime
from probe.model import Unread
from probe.pool.session import Session

SECOND_LOOK_SECONDS = 1.0
COLLECTOR_LAG_SECONDS = 5.0  # a startd reports a change of state after about three
MAX_NODES_ASKED = 8


def jobless_claims(session: Session, views: Sequence[QueueView], deadline: Deadline) -> list[JoblessClaim]:
    survey, grace = session.survey, session.request.claim_grace
    known = {view.queue.name: view for view in views if view.complete}
    now = survey.now
    suspects = [
        slot
        for slot in _jobless(survey.slots, known)
        if max(0, now - slot.entered_current_activity + slot.clock_offset) >= grace
    ]
    if not suspects:
        return []
    began = time.monotonic()
    deadline.sleep(SECOND_LOOK_SECONDS)
    held: set[str] = set()
    left: dict[str, float] = {}
    for view in known.values():
        if own := [slot for slot in suspects if _schedd_of(slot, known) is view]:
            view.running |= running_jobs(view.queue, deadline)
            if jobs := {slot.global_job_id for slot in own} - view.running - {""}:
                left.update(_departures(view, jobs, session, deadline))
            if not all(slot.global_job_id for slot in own):
                with suppress(CondorError):  # bindings before 24.11 cannot ask
                    held.update(view.queue.call("claims", Optional[list[str]], deadline) or ())  # type: ignore[arg-type]
    # An idle claim that its schedd still holds is being kept for the next job.
    suspects = [slot for slot in _jobless(suspects, known) if slot.global_job_id or slot.name not in held]
    fresh, direct = _ask_again(suspects, session, began, deadline)
    found = []
    for slot in suspects:
        if (ad := fresh.get(slot.name)) and _claim(ad) == _claim(slot) and _is_claimed_for_one_job(ad):
            # A dead startd's ad lingers, so an ad proves nothing past the moment at which it was sent.
            asked = slot.startd in direct
            sent = ad.my_current_time - slot.clock_offset if asked else ad.last_heard_from
            since = max(slot.entered_current_activity - slot.clock_offset, left.get(slot.global_job_id, 0))
            found.append(JoblessClaim(ad, sent - since, asked))
    return found


def _schedd_of(slot: Slot, known: dict[str, QueueView]) -> Optional[QueueView]:
    """None for a flocked job, or a schedd that could not be read: nothing can be said of those."""
    if name := slot.global_job_id.partition("#")[0] or slot.remote_schedd_name:
        return known.get(name)
    on_that_host = [view for view in known.values() if view.queue.ad.machine == slot.client_machine]
    return on_that_host[0] if len(on_that_host) == 1 else None


def _jobless(slots: Sequence[Slot], known: dict[str, QueueView]) -> list[Slot]:
    """The claims for which their schedd runs no job."""
    running = {job for view in known.values() for job in view.running}
    ours = tuple(f"{name}#" for name in known)
    return [
        slot
        for slot in slots
        # Nearly every slot of a large pool has a job, so that is the quick test.
        if (
            job.startswith(ours) and job not in running
            if (job := slot.global_job_id)
            else slot.activity != "Busy" and _schedd_of(slot, known)
        )
        and _is_claimed_for_one_job(slot)
    ]


def _is_claimed_for_one_job(slot: Slot) -> bool:
    if slot.state not in ("Claimed", "Preempting") or slot.partitionable_slot or slot.ocu or slot.offline:
        return False
    # A data slot keeps the id of the first job that needed its files, and the dedicated scheduler gathers
    # idle claims for parallel jobs.
    return not slot.is_data_slot and not slot.remote_user.startswith("DedicatedScheduler")


def _departures(view: QueueView, jobs: set[str], session: Session, deadline: Deadline) -> dict[str, float]:
    """When these jobs stopped running, by the collector's clock. A job that was lost has no entry."""
    constraint = one_of("GlobalJobId", jobs)
    stop = history_older_than(session.request.claim_grace + session.timers.classad_lifetime)
    found = view.queue.records("jobs", JobChange, deadline, constraint=constraint)
    try:
        query = {"constraint": constraint, "limit": len(jobs), "since": stop}
        found += view.queue.records("history", JobChange, deadline.within(5), **query)
    except CondorError as error:
        session.unread.append(Unread(f"job history of {view.queue.name}", str(error)))
    return {job.global_job_id: job.entered_current_status - view.clock_offset for job in found}


def _ask_again(
    suspects: list[Slot], session: Session, began: float, deadline: Deadline
) -> tuple[dict[str, Slot], set[str]]:
    """The slots as they are now, by name, and the startds that answered for themselves."""
    addresses = {slot.startd: slot.my_address for slot in suspects}

    def ask(startd: str, bindings: Bindings) -> Optional[list[Slot]]:
        with suppress(CondorError, OutOfTime):
            return Collector(bindings, addresses[startd]).slots(deadline.within(2))
        return None

    asked = list(addresses)[:MAX_NODES_ASKED]
    answers = {name: ads for name, ads in zip(asked, session.in_parallel(asked, ask)) if ads}
    fresh = [slot for ads in answers.values() for slot in ads]
    if unasked := {slot.machine for slot in suspects if slot.startd not in answers}:
        deadline.sleep(min(COLLECTOR_LAG_SECONDS - (time.monotonic() - began), deadline.remaining - 1))
        listed = session.collector.slots(deadline, one_of("Machine", unasked))
        fresh += [slot for slot in listed if slot.startd not in answers]
    return {slot.name: slot for slot in fresh}, set(answers)


def _claim(slot: Slot) -> tuple[str, str, str, float]:
    return slot.state, slot.activity, slot.global_job_id, slot.entered_current_activity
