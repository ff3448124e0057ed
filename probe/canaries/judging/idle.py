"""Why a canary is idle: what the slots show, and the order in which all the rules are tried."""

import re
from collections.abc import Sequence
from typing import Callable, Optional

from probe.bindings.matching import Fit
from probe.canaries.judging import matchmaking
from probe.canaries.judging.idle_facts import FREE, Idle, Reason
from probe.canaries.judging.waits import MATCHED, UNCLAIMED
from probe.judge.timers import SLACK_SECONDS
from probe.logs.times import epoch_of
from probe.model import Evidence
from probe.state.batch import Trial
from probe.wording import some


def _no_slot_suits(idle: Idle) -> Optional[Reason]:
    fit, trial, pool = idle.fit, idle.trial, idle.pool
    if fit.verdict == "full" or (pool.slots_may_come and not trial.pinned):
        return None
    clause = Evidence(text=fit.clause, source="match analysis")
    if fit.verdict == "unsatisfied" and fit.machines:
        summary = "the node is open to jobs but has no working starter: its slots lack HasFileTransfer"
        finding = idle.finding("starter-crashed", "no-starter", summary, nodes=fit.machines, side="worker")
    elif fit.broken and (pool.none_can_start or not (trial.pinned and fit.undefined)):
        lacking = f", as nothing defines {some(fit.undefined)}" if fit.undefined else ""
        cause, why = "start-undefined", f"the clause {fit.clause} of the workers' START is undefined{lacking}"
        remedy = "Correct START on the workers, or mend what should publish the attribute that it tests."
        if fit.lacks:
            cause, why = "no-resource", f"the slots offer no {fit.lacks} at all"
            remedy = f"Compare RESERVED_{fit.lacks.upper()} on the workers with what they have free."
        blame = {"fault": "pool", "side": "worker", "nodes": fit.machines if trial.pinned else []}
        finding = idle.finding("no-match", cause, f"no job can start: {why}", remedy=remedy, **blame)
    else:
        # A policy is the site's own choice: a desktop in use, or a node that is kept for other work.
        policy = {} if fit.verdict == "unsatisfied" else {"severity": "WARNING", "fault": "pool"}
        finding = idle.finding("no-match", "", unmatched(fit, trial), clause, **policy)
        gone = fit.verdict == "unsatisfied" and trial.result.target in fit.clause
        if trial.pinned and (gone or fit.verdict == "closed" or trial.result.target not in pool.named):
            return Reason(finding, skip=True)
    return Reason(finding, "cycle", idle.since(finding.symptom), shown=not pool.refilling)


def unmatched(fit: Fit, trial: Trial) -> str:
    if fit.verdict == "unsatisfied" and trial.pinned and trial.result.target in fit.clause:
        return "the node has left the pool"
    if fit.verdict != "closed":
        return fit.explanation
    because = "START is false" if fit.clause.lower() == "false" else f"{fit.clause} is false"
    return f"{'the node is' if trial.pinned else 'the nodes are'} closed to every job ({because})"


def _full(idle: Idle) -> Optional[Reason]:
    place = "the node" if idle.trial.pinned else "the pool"
    return idle.busy(f"{place} is full: {idle.fit.explanation}") if idle.fit.verdict == "full" else None


def _logged_at(line: Evidence, now: float) -> float:
    return epoch_of(line.time) or now


def _failed_claims(idle: Idle) -> Optional[Reason]:
    """A startd that refuses the schedd's claims. Notes the nodes that the startd watcher should try."""
    trial, pool = idle.trial, idle.pool
    idle.since(FREE)
    worked = {other.result.node for other in pool.started}
    claims = pool.log.claims if pool.log else {}
    for node, logged in claims.items():
        # Older lines were about other canaries, and the node may have been restarted since.
        lines = [line for line in logged if _logged_at(line, pool.now) >= (trial.result.submitted or 0) - 1]
        if not lines or node in worked or (trial.pinned and node != trial.result.target):
            continue
        reason = re.split(r"> for [^ :]+: ", lines[-1].text)[-1].strip()
        denied = re.search("DENIED|AUTHENTICATE", reason)
        if node in pool.pilots and not denied:  # a pilot that was killed stays listed, and is still matched
            if trial.pinned:
                return idle.busy("the pilot takes no claim, and has likely ended")._replace(skip=True)
            continue
        if not denied and "NOT accepted" not in reason:
            idle.since(f"{UNCLAIMED} {node}")
        # A startd also turns a claim down when another took the slot first, but not time after time.
        if denied or len({line.time for line in lines}) > 2:
            summary = f"the startd refuses the schedd's claim: {reason}"
            finding = idle.finding("claim-activation-failed", "", summary, *lines[-2:], nodes=[node])
            finding.proved = "The negotiator made the match, and the claim on the slot failed."
            since = idle.since(f"refused {node}") - pool.timers.cycle + SLACK_SECONDS
            return Reason(finding, "cycle", since, seen=_logged_at(lines[-1], pool.now))
    # A node that was given to this job or another, and still shows the slot as free, may not answer.
    node = idle.fit.machines[0] if len(idle.fit.machines) == 1 else ""
    if (idle.matched or idle.rejection) and node and node not in worked:
        idle.since(f"{MATCHED} {node}")
        if idle.claim_hangs and node not in claims:
            idle.since(f"{UNCLAIMED} {node}")
    return None


_Rules = Sequence[Callable[[Idle], Optional[Reason]]]
_WITH_NO_FREE_SLOT: _Rules = (
    _no_slot_suits,
    matchmaking.negotiation_fails,
    matchmaking.negotiator_stands_still,
    _full,
)
_BESIDE_FREE_SLOTS: _Rules = (
    _failed_claims,
    matchmaking.schedd_limits,
    matchmaking.negotiation_fails,
    matchmaking.negotiator_stands_still,
    matchmaking.not_advertised,
    matchmaking.limits,
    matchmaking.cycles_pass,
)


def reason_for(idle: Idle) -> Optional[Reason]:
    """The first rule that gives a reason decides."""
    idle.held = {}
    rules = _BESIDE_FREE_SLOTS if idle.fit.verdict == "free" else _WITH_NO_FREE_SLOT
    return next(filter(None, (rule(idle) for rule in rules)), None)
