"""Slots that stay claimed for a job that no queue is running."""

import shlex
import time
from collections import defaultdict
from contextlib import suppress
from typing import Optional

from probe.audit.queues import QueueView, running_jobs
from probe.bindings.client import Bindings, CondorError
from probe.bindings.daemons import Collector
from probe.bindings.expressions import one_of
from probe.bindings.records import Slot
from probe.deadline import Deadline, OutOfTime
from probe.model import Evidence, Finding, Unread
from probe.pool.session import Session
from probe.wording import count, some, span

PREEMPTING_SECONDS = 60.0  # vacating takes a while even when all is well
SECOND_LOOK_SECONDS = 1.0
COLLECTOR_LAG_SECONDS = 5.0  # a startd reports a change of state after about three
MAX_NODES_ASKED = 8
SAMPLE = 10


def findings(session: Session, views: list[QueueView], deadline: Deadline) -> list[Finding]:
    known = {view.queue.name: view for view in views if view.complete}
    suspects = [
        slot
        for slot in session.survey.slots
        if _jobless(slot, known) and _overdue(slot, session.request.claim_grace)
    ]
    if not suspects:
        return []
    try:
        stuck, direct = _second_look(suspects, known, session, deadline)
    except CondorError as error:
        session.unread.append(Unread(f"a second look at {count(len(suspects), 'claim')}", str(error)))
        return []
    return [_finding(stuck, direct, session)] if stuck else []


def _schedd_of(slot: Slot, known: dict[str, QueueView]) -> Optional[QueueView]:
    """None for a flocked job, or a schedd that could not be read: nothing can be said of those."""
    if name := slot.global_job_id.partition("#")[0] or slot.remote_schedd_name:
        return known.get(name)
    on_that_host = [view for view in known.values() if view.queue.ad.machine == slot.client_machine]
    return on_that_host[0] if len(on_that_host) == 1 else None


def _jobless(slot: Slot, known: dict[str, QueueView]) -> bool:
    if slot.state not in ("Claimed", "Preempting") or slot.partitionable_slot or slot.ocu or slot.offline:
        return False
    if slot.remote_user.startswith("DedicatedScheduler"):  # it gathers idle claims for parallel jobs
        return False
    view = _schedd_of(slot, known)
    if view is None:
        return False
    return slot.global_job_id not in view.running if slot.global_job_id else slot.activity != "Busy"


def _overdue(slot: Slot, grace: float) -> bool:
    return _age(slot) >= (max(grace, PREEMPTING_SECONDS) if slot.state == "Preempting" else grace)


def _age(slot: Slot) -> float:
    return max(0.0, time.time() - slot.entered_current_activity)


def _second_look(
    suspects: list[Slot], known: dict[str, QueueView], session: Session, deadline: Deadline
) -> tuple[list[Slot], set[str]]:
    """Jobs end all the time and the collector lags, so ask the queues again, and then the slots."""
    began = time.monotonic()
    deadline.sleep(SECOND_LOOK_SECONDS)
    held: set[str] = set()
    for view in {id(view): view for slot in suspects if (view := _schedd_of(slot, known))}.values():
        view.running |= running_jobs(view.queue, deadline)
        if any(not slot.global_job_id and _schedd_of(slot, known) is view for slot in suspects):
            with suppress(CondorError):  # older schedds cannot list their claims
                held.update(view.queue.call("claims", Optional[list[str]], deadline) or ())  # type: ignore[arg-type]
    # An idle claim that its schedd still holds is being kept for the next job.
    suspects = [s for s in suspects if _jobless(s, known) and (s.global_job_id or s.name not in held)]
    addresses = {slot.machine: slot.my_address for slot in suspects}

    def ask(machine: str, bindings: Bindings) -> Optional[list[Slot]]:
        with suppress(CondorError, OutOfTime):
            return Collector(bindings, addresses[machine]).slots(deadline.within(2))
        return None

    asked = list(addresses)[:MAX_NODES_ASKED]
    answers = {name: ads for name, ads in zip(asked, session.in_parallel(asked, ask)) if ads}
    fresh = [slot for ads in answers.values() for slot in ads]
    if unasked := set(addresses) - set(answers):
        deadline.sleep(min(COLLECTOR_LAG_SECONDS - (time.monotonic() - began), deadline.remaining - 1))
        fresh += session.collector.slots(deadline, one_of("Machine", unasked))
    now = {slot.name: _claim(slot) for slot in fresh}
    return [slot for slot in suspects if now.get(slot.name) == _claim(slot)], set(answers)


def _claim(slot: Slot) -> tuple[str, str, str, float]:
    return slot.state, slot.activity, slot.global_job_id, slot.entered_current_activity


def _finding(stuck: list[Slot], direct: set[str], session: Session) -> Finding:
    by_node = defaultdict(list)
    for slot in sorted(stuck, key=_age, reverse=True):
        by_node[slot.machine].append(slot)
    sample = [slot for slots in by_node.values() for slot in slots][:SAMPLE]
    cores = round(sum(slot.cpus for slot in stuck))
    pool = ["-pool", session.request.pool] if session.request.pool else []
    nodes = sorted(by_node)
    return session.catalogue.finding(
        "stuck-claim",
        f"{count(len(stuck), 'slot')} on {some(nodes, 2)} claimed for up to {span(_age(sample[0]))} "
        f"with no job running; {count(cores, 'core')} lost",
        nodes=nodes,
        versions=sorted({slot.version for slot in stuck}),
        count=len(stuck),
        scope="node",
        proved="On two looks, the schedd that made the claim was not running the slot's job.",
        likely="" if direct >= set(nodes) else "Some of this rests on the collector's ads, which can lag.",
        evidence=[
            Evidence(
                text=slot.describe("name", "state", "activity", "global_job_id", "remote_schedd_name"),
                source="slot ad",
                node=slot.machine,
                symptom="stuck-claim",
            )
            for slot in sample
        ],
        commands=[shlex.join(["condor_vacate", *pool, "-fast", "-name", slot.name]) for slot in sample],
    )
