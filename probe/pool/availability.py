"""Whether a node can take canaries now."""

from typing import Optional

from probe.pool.survey import Machine, Survey
from probe.wording import span


def skip_reason(machine: Machine, survey: Survey, stale_after: Optional[float]) -> str:
    """Why a node cannot take canaries now, or nothing."""
    if machine.ad.op_sys.upper() not in ("LINUX", ""):
        return f"the payload needs Linux, not {machine.ad.op_sys}"
    if all(slot.offline for slot in machine.slots):
        return "offline"
    if 0 < machine.ad.last_heard_from < survey.now - survey.stale_after(stale_after):
        return f"silent for {span(survey.now - machine.ad.last_heard_from)}"
    parents = machine.parents or machine.slots
    if all(slot.draining or slot.state == "Drained" for slot in parents):
        return "draining"
    if all(slot.state == "Owner" for slot in parents):
        return "in use by its owner"
    return ""


def skip_reasons(survey: Survey, stale_after: Optional[float]) -> dict[str, str]:
    return {name: skip_reason(machine, survey, stale_after) for name, machine in survey.machines.items()}


def has_room(machine: Machine) -> bool:
    return any(slot.state == "Unclaimed" and slot.cpus > 0 for slot in machine.slots)
