"""Facts about why one job is idle, from HTCondor's own evaluator."""

from collections import Counter
from itertools import combinations
from typing import Any, Optional

from probe.bindings import condor, matching
from probe.bindings.ads.job_state import Clause, PoolFit, Resource
from probe.bindings.condor import classad2, htcondor2  # type: ignore[attr-defined]
from probe.bindings.expressions import conjuncts
from probe.bindings.records import Ad

_STANDARD = ("Cpus", "Memory", "Disk")
_VALUES_SHOWN = 4
_SLOTS_ASKED = 200


def count(schedd: dict[str, Any], constraint: str) -> int:
    (totals,) = condor._schedd(schedd).query(constraint, opts=htcondor2.QueryOpt.SummaryOnly)
    return int(totals["Jobs"])


def is_true_of_schedd(schedd: dict[str, Any], constraint: str, attribute: str) -> bool:
    """Whether an expression in the schedd's ad, such as StartLocalUniverse, is true for the job."""
    jobs = condor._schedd(schedd).query(constraint)
    # The schedd is asked directly, as the collector's copy may be minutes old.
    ads = htcondor2.Collector(condor._address(schedd)).query(htcondor2.AdType.Schedd)
    return all(_holds(classad2.ExprTree(attribute), ad, job) for ad in ads for job in jobs)


def accounts(address: str, version: str) -> list[Ad]:
    condor.prepare_for(address)
    negotiator = htcondor2.Negotiator(classad2.ClassAd({"MyAddress": address, "CondorVersion": version}))
    return condor._records(list(negotiator.getPriorities()), "Account")


def fit(
    schedd: dict[str, Any], constraint: str, pool: Optional[str], vanilla_start: str
) -> Optional[PoolFit]:
    """None if the job has just left the queue."""
    job = next(iter(condor._schedd(schedd).query(constraint)), None)
    if job is None:
        return None
    requirements = job.lookup("Requirements")
    clauses = {text: classad2.ExprTree(text) for text in conjuncts(repr(requirements))}
    read = {name.lower() for name in _attributes(job.externalRefs(requirements))}
    requests = {name[7:]: _number(job, name) for name in job if name.lower().startswith("request")}
    requests = {name: amount for name, amount in requests.items() if amount and name.lower() in read}
    start = classad2.ExprTree(vanilla_start or "true")
    wanted = {*read, *_attributes(job.externalRefs(start)), *(f"TotalSlot{name}" for name in requests)}
    wanted |= {"State", "Requirements", "Start", "PartitionableSlot", "AvailableGPUs", *_STANDARD}
    wanted |= {f"TotalSlot{name}" for name in _STANDARD}
    # A GPU's properties move to the dynamic slot that uses it, and each is an attribute of its own.
    needs_gpus = "availablegpus" in read
    condor.prepare_for(pool)
    slots = htcondor2.Collector(pool).query(
        htcondor2.AdType.Startd,
        "DynamicSlot isnt true" + " || GPUs > 0" * needs_gpus,
        [] if needs_gpus else sorted(wanted),
    )

    def is_allowed(slot: Any) -> bool:
        return (
            not vanilla_start
            or _holds(start, classad2.ClassAd({"JOB": job, "SLOT": slot}), None) is not False
        )

    unclaimed = matching.unclaimed(slots)
    free = sum(job.symmetricMatch(slot) and is_allowed(slot) for slot in unclaimed)
    free_now = {name: max((_number(slot, name) for slot in unclaimed), default=0) for name in requests}
    for slot in slots:
        for name in {*_STANDARD, *requests} if slot.get("PartitionableSlot") is True else ():
            slot[name] = _number(slot, f"TotalSlot{name}") or _number(slot, name)
    suitable = [slot for slot in slots if _holds(requirements, job, slot)]
    willing = [slot for slot in suitable if job.symmetricMatch(slot)]
    return PoolFit(
        slots=len(slots),
        suitable=len(suitable),
        willing=len(willing),
        allowed=sum(map(is_allowed, willing)),
        free=free,
        resources=[
            Resource(name, amount, max((_number(slot, name) for slot in slots), default=0), free_now[name])
            for name, amount in requests.items()
        ],
        unmet=[] if suitable else _unmet(job, clauses, slots),
        refusal="" if willing else _refusal(job, suitable),
    )


def _refusal(job: Any, slots: list[Any]) -> str:
    refusals = Counter(
        text
        for slot in slots[:_SLOTS_ASKED]
        for text in matching.policy(slot)
        if not _holds(classad2.ExprTree(text), slot, job)
    )
    return next((text for text, _ in refusals.most_common(1)), "")


def _unmet(job: Any, clauses: dict[str, Any], slots: list[Any]) -> list[Clause]:
    """Every clause that no slot meets, or else two that none meets together, or else all that exclude any."""
    meeting = {
        text: {n for n, slot in enumerate(slots) if _holds(clause, job, slot)}
        for text, clause in clauses.items()
    }
    narrowing = [text for text in clauses if len(meeting[text]) < len(slots)]
    pairs = (list(pair) for pair in combinations(narrowing, 2) if not meeting[pair[0]] & meeting[pair[1]])
    unmet = [text for text in narrowing if not meeting[text]] or next(pairs, narrowing)
    return [Clause(text, len(meeting[text]), _values(job, clauses[text], slots)) for text in unmet]


def _values(job: Any, clause: Any, slots: list[Any]) -> list[str]:
    values = [f"the job has {name} = {_shown(job, name)}" for name in _attributes(job.internalRefs(clause))]
    for name in _attributes(job.externalRefs(clause)):
        offered = sorted({_shown(slot, name) for slot in slots if name in slot})
        more = ", ..." * (len(offered) > _VALUES_SHOWN)
        listed = ", ".join(offered[:_VALUES_SHOWN])
        values.append(f"slots have {name} = {listed}{more}" if offered else f"no slot has {name}")
    return values


def _attributes(references: list[str]) -> list[str]:
    return sorted({name.rpartition(".")[2] for name in references if name})


def _shown(ad: Any, name: str) -> str:
    value = ad.eval(name) if name in ad else classad2.Value.Undefined
    if isinstance(value, str):
        return f'"{value[:60]}"'
    return f"{value:.0f}" if isinstance(value, float) and value.is_integer() else str(value).lower()[:60]


def _number(ad: Any, name: str) -> float:
    value = ad.eval(name) if name in ad else 0
    return float(value) if type(value) in (int, float) else 0


def _holds(expression: Any, own: Any, other: Any) -> Optional[bool]:
    """None if it is undefined or an error."""
    return matching.truth(expression.eval(own, other))
