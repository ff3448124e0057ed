"""Why a job does or does not match: HTCondor's own evaluator, clause by clause."""

import re
from typing import Any, Callable, Optional

from msgspec import Struct

from probe.bindings.expressions import conjuncts
from probe.bindings.records import Match

RESOURCES = ("Cpus", "Memory", "Disk", "GPUs")
SLOT_ATTRIBUTES = (
    *("Machine", "State", "Requirements", "Start", "PartitionableSlot", "HasFileTransfer"),
    *RESOURCES,
    *(f"TotalSlot{resource}" for resource in RESOURCES),
)
SAMPLE = 5
MAX_POLICIES = 50
Parse = Callable[[str], Any]


class Fit(Match, kw_only=True):
    broken: bool = False  # no job can start: a clause of START is undefined, or `lacks` is set
    lacks: str = ""  # a resource of which the slot has none, even when empty
    undefined: list[str] = []  # the attributes that it lacks, and that a job could supply


class Fits(Struct):
    by_cluster: dict[int, Fit] = {}
    machines: int = 0  # in the widest search that was made
    requests: int = 0  # besides the one for the jobs


def match_all(jobs: list[Any], slots: list[Any], parse: Parse) -> dict[int, Any]:
    """A `Fit` for each job, by cluster."""
    free, matches = unclaimed(slots), {}
    for job in jobs:
        if machines := _matching_machines(job, free):
            matches[int(job["ClusterId"])] = Fit(verdict="free", machines=machines)
    # A job that fits no slot now may only be waiting for room, so ask again of an empty pool.
    for slot in slots:
        _make_empty(slot)
    for job in jobs:
        if int(job["ClusterId"]) not in matches:
            fits = any(job.symmetricMatch(slot) for slot in slots)
            matches[int(job["ClusterId"])] = Fit(verdict="full") if fits else _obstacle(job, slots, parse)
    return matches


def _matching_machines(job: Any, slots: list[Any]) -> list[str]:
    machines: list[str] = []
    for slot in slots:
        if job.symmetricMatch(slot) and str(slot.get("Machine")) not in machines:
            machines.append(str(slot.get("Machine")))
            if len(machines) == SAMPLE:
                break
    return machines


def unclaimed(slots: list[Any]) -> list[Any]:
    return [slot for slot in slots if slot.get("State") in ("Unclaimed", "Backfill")]


def _make_empty(slot: Any) -> None:
    """Give a partitionable slot's ad the resources that it would have with no job running."""
    if slot.get("PartitionableSlot") is True:
        for resource in RESOURCES:
            if f"TotalSlot{resource}" in slot:
                slot[resource] = slot.eval(f"TotalSlot{resource}")


def _machines(slots: list[Any]) -> list[str]:
    return sorted({str(slot.get("Machine")) for slot in slots})[:SAMPLE]


def _lacks_a_starter(slot: Any, parse: Parse) -> bool:
    """Whether the slot lacks HasFileTransfer, which happens when the startd cannot run its starter."""
    return "HasFileTransfer" not in slot and parse("Start").eval(slot) is not False


def _obstacle(job: Any, slots: list[Any], parse: Parse) -> Fit:
    for clause in conjuncts(repr(job.lookup("Requirements"))):
        expression = parse(clause)
        candidates, slots = slots, [slot for slot in slots if truth(expression.eval(job, slot))]
        if slots:
            continue
        if candidates and "Has" in clause and all(_lacks_a_starter(slot, parse) for slot in candidates):
            return Fit(verdict="unsatisfied", clause=clause, machines=_machines(candidates))
        return Fit(verdict="unsatisfied", clause=clause)
    # Test one slot for each distinct policy, and prefer one that would accept other jobs.
    kinds = {repr([slot.get(name) for name in ("Requirements", "Start", "State")]): slot for slot in slots}
    refusals = (_refusal(job, slot, parse) for slot in list(kinds.values())[:MAX_POLICIES])
    fit = min(refusals, key=lambda each: (each.verdict == "closed", each.broken))
    fit.machines = [] if fit.verdict == "unsatisfied" else _machines(slots)
    return fit


def _refusal(job: Any, slot: Any, parse: Parse) -> Fit:
    for clause in policy(slot):
        value = parse(clause).eval(slot, job)
        if truth(value):
            continue
        for name in RESOURCES if clause == "WithinResourceLimits" else ():
            if truth(parse(f"MY.{name} < TARGET.Request{name}").eval(slot, job)):
                if name in ("Memory", "Disk") and slot.eval(name) <= 0:
                    return Fit(verdict="refused", clause=clause, broken=True, lacks=name)
                return Fit(verdict="unsatisfied", clause=f"{name} >= Request{name}")
        if truth(value) is False:
            return Fit(verdict="closed" if parse(clause).eval(slot) is False else "refused", clause=clause)
        lacking = [name for name in slot.externalRefs(parse(clause)) if name.rpartition(".")[2] not in job]
        if any(name.upper().startswith("TARGET.") for name in lacking):
            return Fit(verdict="refused", clause=clause)
        names = [name for name in lacking if re.fullmatch(r"\w+", name)]
        return Fit(verdict="refused", clause=clause, broken=True, undefined=names)
    return Fit(verdict="refused", clause="Requirements")


def policy(slot: Any) -> list[str]:
    """The clauses of the slot's Requirements, with START replaced by its own clauses."""
    clauses = []
    for clause in conjuncts(repr(slot.lookup("Requirements"))) if "Requirements" in slot else []:
        opened = clause.lower() == "start" and "Start" in slot
        clauses += conjuncts(repr(slot.lookup("Start"))) if opened else [clause]
    return clauses


def truth(value: Any) -> Optional[bool]:
    """A ClassAd value as a condition. None for Undefined and Error, which Python would take as true."""
    return bool(value) if type(value) in (bool, int, float) else None
