"""Slots that stay claimed for a job that no queue is running."""

import shlex
from collections.abc import Iterator

from probe.audit.snapshot import Snapshot
from probe.bindings.expressions import quote
from probe.bindings.records import Slot
from probe.model import Evidence, Finding
from probe.wording import count, some, span

PREEMPTING_SECONDS = 660.0  # by default, a job has ten minutes to vacate
SAMPLE = 10


def stuck_claims(snapshot: Snapshot) -> Iterator[Finding]:
    stuck = [
        claim
        for claim in sorted(snapshot.claims, key=lambda claim: -claim.seconds)
        if claim.seconds >= max(snapshot.claim_grace, PREEMPTING_SECONDS * (claim.slot.state == "Preempting"))
    ]
    if not stuck:
        return
    slots = [claim.slot for claim in stuck]
    nodes = sorted({slot.machine for slot in slots})
    cores = round(sum(slot.cpus for slot in slots))
    direct = all(claim.direct for claim in stuck)
    yield snapshot.catalogue.finding(
        "stuck-claim",
        f"{count(len(slots), 'slot')} on {some(nodes, 2)} claimed for up to {span(stuck[0].seconds)} "
        f"with no job running; {count(cores, 'core')} lost",
        nodes=nodes,
        versions=sorted({slot.version for slot in slots}),
        count=len(slots),
        scope="node",
        proved="On two looks, the schedd that made the claim was not running the slot's job.",
        likely="" if direct else "Some of this rests on the collector's ads, which can lag.",
        evidence=[
            Evidence(
                text=slot.describe("name", "state", "activity", "global_job_id", "remote_schedd_name"),
                source="slot ad",
                node=slot.machine,
                symptom="stuck-claim",
            )
            for slot in slots[:SAMPLE]
        ],
        commands=[_vacate(slot, snapshot.pool) for slot in slots[:SAMPLE]],
    )


def _vacate(slot: Slot, pool: str) -> str:
    """Slots' names are used again, so the command picks this claim, and does nothing once it has ended."""
    this_claim = (
        f"Name == {quote(slot.name)} && EnteredCurrentActivity == {slot.entered_current_activity:.0f}"
    )
    if slot.global_job_id:
        this_claim += f" && GlobalJobId == {quote(slot.global_job_id)}"
    words = ["condor_vacate", *(["-pool", pool] if pool else []), "-fast", "-constraint", this_claim]
    return shlex.join(words)
