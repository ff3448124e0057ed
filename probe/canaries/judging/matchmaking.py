"""What the schedd, the collector and the negotiator can do to keep a canary from its slot."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Optional

from probe.bindings.ads.waits import MatchmakingAd
from probe.canaries.judging.idle_facts import FREE, Cycle, Idle, Negotiator, Reason
from probe.judge.timers import BLOCKED_SECONDS, SLACK_SECONDS
from probe.model import Evidence, Finding
from probe.wording import some, span

NO_GROUP = "<none>"
# A negotiator that cannot reach a schedd waits NEGOTIATOR_TIMEOUT for it twice, and answers nobody meanwhile.
UNREACHABLE_SCHEDD_SECONDS = 60.0
_LAST_LOOK = "last look"  # in `Trial.suspected`
_NO_FREE_SLOT = re.compile("no match found|PREEMPTION_|insufficient priority")
_OF_THE_SCHEDD: dict[str, Any] = {"scope": "access-point", "side": "access-point", "daemon": "schedd"}


def schedd_limits(idle: Idle) -> Optional[Reason]:
    ad = idle.pool.listed
    if ad and ad.max_jobs_running is not None and ad.shadows_running >= ad.max_jobs_running:
        return idle.busy(f"schedd {ad.name} is at its MAX_JOBS_RUNNING of {ad.max_jobs_running}")
    if ad and ad.curb_matchmaking:
        return idle.busy(f"schedd {ad.name} takes no matches now, as its CURB_MATCHMAKING is true")
    said = idle.pool.log.no_more_jobs[-1:] if idle.pool.log else ()
    if said and "Swap space" in said[0].text and not idle.pool.started:
        summary = f"schedd {idle.pool.schedd.name} starts no jobs, for lack of swap space (RESERVED_SWAP)"
        remedy = "Add swap space on the access point, or set RESERVED_SWAP = 0."
        return idle.stalled("no-swap", summary, idle.since("no swap"), *said, remedy=remedy, **_OF_THE_SCHEDD)
    if said and "MAX_JOBS_RUNNING" in said[0].text:
        return idle.busy(f"schedd {idle.pool.schedd.name} is at its MAX_JOBS_RUNNING", *said)
    return None


def negotiation_fails(idle: Idle) -> Optional[Reason]:
    pool, submitter, submitted = idle.pool, idle.job.submitter, idle.trial.result.submitted or 0
    for negotiator in () if pool.negotiated else pool.negotiators or ():
        cycle = next((each for each in negotiator.cycles if each.end > submitted), None)
        if cycle and submitter in cycle.failed:
            finding = _why_negotiation_fails(idle, negotiator)
            if pool.slow_schedd:
                return Reason(finding)
            since = idle.held[finding.cause] = min(idle.since(finding.cause), cycle.end)
            return Reason(finding, "restart", since)
    return None


def _why_negotiation_fails(idle: Idle, negotiator: Negotiator) -> Finding:
    schedd, log, submitter = idle.pool.schedd, idle.pool.log, idle.job.submitter
    host, text = schedd.machine or schedd.name, f"LastNegotiationCycleSubmittersFailed0 has {submitter}"
    said = Evidence(text=text, source=f"negotiator {negotiator.name}")

    def about(symptom: str, summary: str, *quoted: Evidence, **fields: Any) -> Finding:
        fields.update(scope="access-point", side="access-point")
        return idle.finding(symptom, "negotiation-fails", summary, *quoted, said, **fields)

    fails = f"the negotiator cannot negotiate with schedd {schedd.name} for {submitter}"
    if idle.pool.slow_schedd:
        return about("daemon-overloaded", f"{fails}, which is slow to answer")
    if log and log.refused_visits:
        summary = f"the schedd on {host} refuses the negotiator on {negotiator.host}"
        remedy = f"Allow the negotiator's identity in ALLOW_NEGOTIATOR on {host}."
        return about("authentication-failed", summary, log.refused_visits[-1], remedy=remedy)
    if log and not log.visits and negotiator.host != host:
        return about(
            "network-blocked",
            f"the network seems to block the negotiator on {negotiator.host} "
            f"from reaching the schedd on {host}",
            proved="The negotiator reports that it failed with this schedd, and SchedLog shows no visit.",
            likely="A firewall, since the schedd is up and reaches the collector.",
            remedy=f"Let {negotiator.host} connect to the schedd's port on {host}. "
            "NegotiatorLog has the error.",
        )
    return about("daemon-unreachable", fails)


def negotiator_stands_still(idle: Idle) -> Optional[Reason]:
    pool, timers = idle.pool, idle.pool.timers

    def unreachable(cause: str, summary: str) -> Finding:
        return idle.finding("daemon-unreachable", cause, summary, scope="pool", daemon="negotiator")

    if pool.negotiators is None or pool.negotiated or pool.refilling or pool.slots_may_come:
        return None
    if not pool.negotiators:
        summary = "no negotiator is advertised, so nothing matches jobs to slots"
        return Reason(unreachable("absent", summary), "restart", idle.since("no negotiator"))
    for negotiator in pool.negotiators:  # any one of several may be the one that serves the canaries
        name = f"negotiator {negotiator.name}"
        latest = next(iter(negotiator.cycles), Cycle(negotiator.started))
        if negotiator.error:
            since = max(idle.since(name), latest.end)
            if not negotiator.silent:
                summary = f"{name} is down, or cannot be reached ({negotiator.error})"
                return Reason(unreachable("down", summary), "restart", since)
            # It answers nobody during a cycle, so silence counts only well beyond its usual one.
            overdue = since + 5 * latest.seconds + UNREACHABLE_SCHEDD_SECONDS + SLACK_SECONDS
            summary = f"{name} has stalled: silent for {span(pool.now - since)}, with no canary matched"
            shown = pool.now - since > 2 * latest.seconds + BLOCKED_SECONDS and idle.fit.verdict == "free"
            if pool.now >= overdue or idle.fit.verdict == "free":
                return Reason(unreachable("silent", summary), "cycle", overdue, shown)
        elif negotiator.fresh and (idled := pool.now - latest.end) > 2 * timers.cycle + BLOCKED_SECONDS:
            summary = f"{name} has stalled: it answers, but has finished no cycle for {span(idled)}"
            return Reason(unreachable("no-cycles", summary), "restart", idle.since(f"{name} idles"))
    return None


def last_advertised(ads: Sequence[MatchmakingAd], submitters: Collection[str]) -> float:
    """When a schedd's submitter ads last showed the canaries as idle, or 0. Until then no cycle serves them.

    Other users' ads stand in only where the site names submitters in a way of its own.
    """
    own = [ad for ad in ads if ad.name in submitters] or ads
    return max((ad.last_heard_from for ad in own if ad.idle_jobs), default=0)


def not_advertised(idle: Idle) -> Optional[Reason]:
    pool, submitted = idle.pool, idle.trial.result.submitted or 0
    if pool.advertised_at is None or pool.refilling:
        return None
    if pool.advertised_at >= max(submitted - SLACK_SECONDS, pool.now - pool.timers.matching):
        return None
    errors = pool.log.failed_updates if pool.log else ()
    silent = pool.now - pool.listed_at > pool.timers.schedd_interval + pool.timers.restart
    summary = f"schedd {pool.schedd.name} has not advertised its jobs to the collector"
    remedy = "Read SchedLog on the access point, and CollectorLog on the central manager."
    if any("authentication" in line.text for line in errors):
        summary += ", as the two cannot authenticate each other"
        remedy = "Give the access point the pool's signing key, and a token that the central manager issued."
    elif silent:
        age = span(pool.now - pool.listed_at)
        summary += f", whose copy of its ad is {age} old" if pool.listed else ", which does not list it"
    elif refusing := _in_words(pool.constraints, "COLLECTOR_"):
        summary += f", which has {refusing}"
    fields = {**_OF_THE_SCHEDD, "remedy": remedy}
    quoted = sorted(errors[-3:], key=lambda line: "authentication" not in line.text)
    reason = idle.stalled("not-advertised", summary, idle.since("not advertised"), *quoted, **fields)
    return reason if errors or silent else reason._replace(outlasts="matching")


def limits(idle: Idle) -> Optional[Reason]:
    if idle.rejection and not _NO_FREE_SLOT.search(idle.rejection):
        return idle.busy(f"the negotiator turns it down: {idle.rejection}")
    passed_over = idle.cycles_after(idle.trial.result.submitted or 0) and not idle.matched
    quota = quota_reached(idle.job.accounting_group, idle.pool.groups) if passed_over else ""
    return idle.busy(quota) if quota else None


def cycles_pass(idle: Idle) -> Optional[Reason]:
    """The job is advertised and slots have been free all along, so each further cycle should start it."""
    pool, fit = idle.pool, idle.fit
    if pool.refilling or set(fit.machines) <= pool.pilots:  # pilots come and go between two looks
        return None
    since = max(idle.since(FREE), idle.since("advertised"))
    idle.held[_LAST_LOOK] = pool.now
    cycles, negotiators = idle.cycles_after(since), len(pool.negotiators or ())
    narrowed = _in_words(pool.constraints, "NEGOTIATOR_")
    because = f"; it has {narrowed}" if narrowed else ""
    correction = "Correct that setting on the central manager, and run condor_reconfig."
    remedy = {"remedy": correction} if narrowed else {}
    if len(cycles) >= negotiators > 0 and not any(cycle.slots for cycle in cycles):
        said = Evidence(text="LastNegotiationCycleTotalSlots0 = 0", source="negotiator ad")
        summary = f"the negotiator sees none of the slots that the collector lists{because}"
        return idle.stalled("no-slots", summary, since, said, daemon="negotiator", **remedy)
    if set(fit.machines) <= pool.hidden:
        outside = idle.busy(f"the free slots are kept from the negotiator{because}")
        return outside._replace(skip=idle.trial.pinned)
    confirmed, matches = len(cycles) >= 2 * negotiators > 0, sum(cycle.matches for cycle in cycles)
    served = any(other.result.target == idle.trial.result.target for other in pool.started)
    if confirmed and idle.matched and matches and pool.log is None and not served:
        summary = "it is matched to a free slot, cycle after cycle, but no claim follows"
        stalled = idle.stalled("no-claim", summary, since, likely="The startd refuses the schedd's claim.")
        if len(fit.machines) > 1 or not pool.started:  # only a start elsewhere clears the schedd
            return stalled
        refused = idle.finding("claim-activation-failed", "", summary, nodes=fit.machines)
        return stalled._replace(finding=refused)
    if idle.claim_hangs:  # its node may be rebooting, which the startd watcher finds out
        summary = "it was matched to a free slot, and the schedd's claim on that has not gone through"
        return idle.stalled("claim-hangs", summary, idle.since("claim hangs"))._replace(outlasts="matching")
    if confirmed and not idle.rejection and len(pool.groups) > 1:
        return idle.busy("the negotiator passes over its accounting group")
    if confirmed and pool.log and not pool.log.visits:
        summary = f"cycles pass, and the negotiator never calls schedd {pool.schedd.name}{because}"
        return idle.stalled("not-called", summary, since, daemon="negotiator", **remedy)
    if confirmed and not matches and (gates := _in_words(pool.schedd_gates)):
        summary = f"cycles pass with no match for anyone, and schedd {pool.schedd.name} has {gates}"
        advice = "Check that setting on the access point."
        return idle.stalled(
            "schedd-gate", summary, _unserved_since(idle, since), remedy=advice, **_OF_THE_SCHEDD
        )
    if confirmed and not matches:
        willing = some(fit.machines, 2)
        summary = f"cycles pass with no match for anyone, though {willing} would take it{because}"
        return idle.stalled("no-matches", summary, _unserved_since(idle, since), **remedy)
    if served:  # a cycle gives a partitionable slot to one job, so canaries take turns
        return None
    if idle.rejection and idle.trial.pinned and pool.now - since < pool.timers.cycle:
        return None  # if another job has really taken the slot, the node's ad will soon show it
    if idle.rejection and (matches or not cycles):
        said = Evidence(text=f"LastRejMatchReason = {idle.rejection}", source="job ad")
        return idle.busy("the pool is full: the negotiator gives the free slots to other jobs", said)
    if matches:  # one may be this canary's, which a schedd before 24.2 does not record
        return None
    summary = f"slots have been free for it on {some(fit.machines, 2)} for {span(pool.now - since)}{because}"
    return idle.stalled("unexplained", summary, since)._replace(outlasts="matching")


def _unserved_since(idle: Idle, free_since: float) -> float:
    """Since when cycles have passed over a canary that has a free slot.

    A full pool has room now and then, which earlier cycles may have given away between two looks. So the
    wait began with `free_since` only if every cycle since the last look is known, and there has been one.
    """
    since, last_look = idle.since("unserved"), idle.trial.suspected.get(_LAST_LOOK, 0)
    all_known = all(each.earlier_cycle <= last_look for each in idle.pool.negotiators or ())
    if all_known and idle.cycles_after(last_look):
        since = idle.held["unserved"] = min(since, free_since)
    return since


def _in_words(settings: Mapping[str, str], prefix: str = "") -> str:
    return "; ".join(f"{knob} = {value}" for knob, value in settings.items() if knob.startswith(prefix))


def quota_reached(accounting_group: str, groups: Sequence[MatchmakingAd]) -> str:
    """The quota that keeps this submitter's jobs idle, in words. The negotiator gives no reason for it."""
    submitter = accounting_group.lower()
    own = [group for group in groups if f"{submitter}.".startswith(f"{group.name.lower()}.")]
    own = own or [group for group in groups if group.name == NO_GROUP and len(groups) > 1]
    group = max(own, key=lambda each: len(each.name), default=None)
    capped = group and group.surplus_policy in ("no", "")
    if not group or not capped or group.effective_quota - group.weighted_resources_used >= 1:
        return ""
    if group.name == NO_GROUP:
        return "jobs with no accounting group have no quota left; set accounting_group under [submit]"
    if group.effective_quota < 1:
        return f"accounting group {group.name} has no quota (GROUP_QUOTA_{group.name})"
    return f"accounting group {group.name} is using all of its quota of {group.effective_quota:g}"
