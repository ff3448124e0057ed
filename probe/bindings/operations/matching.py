"""Match idle canaries against slots, querying as few slots as possible."""

from typing import Any, Optional

from probe.bindings import matching
from probe.bindings.condor import _schedd, classad2, htcondor2, prepare_for  # type: ignore[attr-defined]
from probe.bindings.matching import Fits


def fits(
    schedd: dict[str, Any],
    constraint: str,
    pool: Optional[str],
    searches: list[tuple[str, list[str]]],
    pinned: list[int],
) -> Fits:
    """Try each search in turn. It has a constraint on slots, and the verdicts that end the searching."""
    idle, found = _schedd(schedd).query(constraint), Fits()
    projection = set(matching.SLOT_ATTRIBUTES)
    for job in idle:
        projection.update(name.rpartition(".")[2] for name in job.externalRefs(job.lookup("Requirements")))
    prepare_for(pool)
    for slot_constraint, final in searches:
        slots = htcondor2.Collector(pool).query(htcondor2.AdType.Startd, slot_constraint, sorted(projection))
        found.by_cluster = matching.match_all(idle, slots, classad2.ExprTree)
        found.machines = len({str(slot.get("Machine")) for slot in slots})
        found.requests += 1
        if all(fit.verdict in final or cluster in pinned for cluster, fit in found.by_cluster.items()):
            break
    # An undefined name in START may be a job attribute. If users' jobs set it, the slot is not broken.
    if names := {name for fit in found.by_cluster.values() for name in fit.undefined}:
        found.requests += 1
        if _schedd(schedd).query(
            " || ".join(f"{name} isnt undefined" for name in names), ["ProcId"], limit=1
        ):
            for fit in found.by_cluster.values():
                fit.broken = fit.broken and not fit.undefined
    return found
