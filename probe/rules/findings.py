"""Make one finding of all the failures that share a symptom."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import Optional

from probe.catalogue import Catalogue
from probe.catalogue.catalogue import ECHO, Blame
from probe.logs import events
from probe.model import SEVERITY_RANK, Evidence, Finding, Severity
from probe.rules.classify import UNCLASSIFIED, Reading
from probe.rules.failures import Failure, slot_of
from probe.rules.wording import filled, likely_cause, summary_of

LOOP = "shadow-exception-loop"
LOST = "shadow-connection-lost"
STUCK = "stuck-claim"
_LOOP_FROM = 2  # shadow exceptions of one job, in the same words
_FAULTS = ("pool", "unknown", "user")  # one failure by the pool is not excused by many of the users
_QUOTED = 8
_JOBS_NAMED = 10
_GAVE_UP = re.compile(r"No reconnect from shadow|exited with status 2\b|reconnection failed|Reconnect FAILED")
_SHADOW_EXCEPTION = re.compile(r'^ERROR ".*condor_shadow|^Shadow exception!|^Shadow pid .* status 4\b')


def findings_from(
    causes: Sequence[Failure],
    everything: Sequence[Failure],
    catalogue: Catalogue,
    *,
    users_apart: bool = False,
) -> list[Finding]:
    by_symptom: dict[str, list[Failure]] = {}
    groups: dict[Hashable, list[Failure]] = {}
    for failure in causes:
        by_symptom.setdefault(failure.lead.symptom, []).append(failure)
        is_apart = users_apart and _blame(failure, catalogue).fault == "user"
        groups.setdefault((failure.lead.symptom, is_apart), []).append(failure)
    ranked = [(_best(failures).strength, _finding(failures, catalogue)) for failures in groups.values()]
    if LOOP not in by_symptom and (loop := _loop(everything, catalogue)):
        ranked.append(((2, catalogue.precedence[LOOP]), loop))
    if STUCK not in by_symptom and (stuck := _stuck(by_symptom.get(LOST, []), catalogue)):
        ranked.append(((2, catalogue.precedence[STUCK]), stuck))
    ranked.sort(key=lambda pair: (-SEVERITY_RANK[pair[1].severity], pair[0]))
    return [finding for _, finding in ranked]


def _best(failures: Sequence[Failure]) -> Reading:
    return min((failure.lead for failure in failures), key=lambda lead: lead.strength)


def _finding(failures: Sequence[Failure], catalogue: Catalogue) -> Finding:
    best = _best(failures)
    own = [best, *(reading for failure in failures for reading in (failure.lead, *failure.support))]
    following = [reading for failure in failures for reading in failure.consequences]
    # Only what HTCondor tied to a job says where that job was.
    placed = [each.evidence for each in own] + [each.evidence for each in following if each.evidence.job]
    jobs = _distinct(evidence.job for evidence in placed)
    blames = {failure: _blame(failure, catalogue) for failure in failures}
    side = next(blames[failure].side for failure in failures if failure.lead is best)
    # The worker that a job was on is not at fault for what failed on the access point.
    nodes = _distinct(
        each.evidence.node
        for failure in failures
        if blames[failure].side != "access-point"
        for each in (failure.lead, *failure.support, *(c for c in failure.consequences if c.evidence.job))
    )
    example = next((evidence for evidence in placed if evidence.node), best.evidence)
    signature = best.signature
    return catalogue.finding(
        best.symptom,
        summary_of(best, catalogue),
        severity=_severity([failure.lead for failure in failures], catalogue),
        nodes=sorted(nodes),
        fault=min((blame.fault for blame in blames.values()), key=_FAULTS.index),
        side=side,
        evidence=_varied(own),
        consequences=_varied(following),
        count=max(_count(failures), len(_distinct(each.evidence.job for each in own))),
        jobs=jobs[:_JOBS_NAMED],
        versions=sorted(_distinct(evidence.version for evidence in placed)),
        proved=filled(signature.proved, best) if signature and signature.proved else _proved(best),
        likely=likely_cause(best, catalogue),
        commands=catalogue.next_steps(
            best.symptom,
            job=example.job or next(iter(jobs), ""),
            node=example.node,
            slot=next(filter(None, (slot_of(each) for each in placed if each.node == example.node)), ""),
        ),
    )


def _blame(failure: Failure, catalogue: Catalogue) -> Blame:
    """The lead's, unless another report of the same attempt knows more than the symptom alone says."""
    usual = catalogue[failure.lead.symptom]
    blames = [
        catalogue.blame(each.symptom, each.evidence, each.signature)
        for each in (failure.lead, *failure.support)
    ]
    return Blame(
        next((each.fault for each in blames if each.fault != usual.fault), usual.fault),
        next((each.side for each in blames if each.side != usual.side), usual.side),
    )


def _loop(failures: Sequence[Failure], catalogue: Catalogue) -> Optional[Finding]:
    exceptions: dict[tuple[str, str], list[Reading]] = {}
    for failure in failures:
        for reading in failure.readings:
            evidence = reading.evidence
            if reading.symptom == ECHO:
                continue
            if evidence.event == events.SHADOW_EXCEPTION or _SHADOW_EXCEPTION.search(evidence.text):
                # A job that was held each time was released by someone: that is no silent loop.
                if evidence.job and not any(each.evidence.event == events.HELD for each in failure.readings):
                    exceptions.setdefault((evidence.job, _wording(evidence)), []).append(reading)
                break
    loops = [readings for readings in exceptions.values() if len(readings) >= _LOOP_FROM]
    if not loops:
        return None
    worst = max(loops, key=lambda readings: (readings[0].evidence.kind != "SchedLog", len(readings)))
    jobs = _distinct(readings[0].evidence.job for readings in [worst, *loops])
    cause = summary_of(worst[0]._replace(symptom=UNCLASSIFIED, signature=None), catalogue).partition(": ")[2]
    return catalogue.finding(
        LOOP,
        f"Job {jobs[0]} has restarted after at least {len(worst)} shadow exceptions: {cause}",
        nodes=sorted(_distinct(reading.evidence.node for readings in loops for reading in readings)),
        fault=catalogue.blame(worst[0].symptom, worst[0].evidence, worst[0].signature).fault,
        evidence=_varied(worst),
        count=len(jobs),
        jobs=jobs[:_JOBS_NAMED],
        proved="The same job ended in a shadow exception again and again, and was not held.",
        likely="It will go on until its cause is mended or the job is removed.",
    )


def _stuck(lost: Sequence[Failure], catalogue: Catalogue) -> Optional[Finding]:
    """Starters that lost their shadow and, as far as the evidence goes, hold their slots still."""
    if not lost or any(_GAVE_UP.search(each.evidence.text) for failure in lost for each in failure.readings):
        return None
    waiting = [failure.lead for failure in lost if "Lost connection to shadow" in failure.lead.evidence.text]
    if not waiting:
        return None
    first = waiting[0].evidence
    return catalogue.finding(
        STUCK,
        "A starter lost its shadow and was not seen to give up, so its slot is likely still claimed",
        nodes=sorted(_distinct(reading.evidence.node for reading in waiting)),
        evidence=_varied(waiting),
        count=len(waiting),
        jobs=_distinct(reading.evidence.job for reading in waiting)[:_JOBS_NAMED],
        commands=catalogue.next_steps(STUCK, node=first.node, slot=slot_of(first)),
        proved="The evidence ends with no reconnection, and no end to the wait.",
        likely="The slot stays claimed until the job lease runs out, or for ever if there is none.",
    )


def _severity(leads: Sequence[Reading], catalogue: Catalogue) -> Severity:
    default = catalogue[leads[0].symptom].severity
    severities = ((lead.signature and lead.signature.severity) or default for lead in leads)
    return max(severities, key=SEVERITY_RANK.__getitem__)


def _count(failures: Sequence[Failure]) -> int:
    """Jobs or occurrences, by the fullest account: several logs, or lines, tell of the same ones."""
    counts: Counter[Hashable] = Counter()
    seen = set()
    for failure in failures:
        evidence = failure.lead.evidence
        is_whole = evidence.kind in ("StarterLog", "job-ad", "hold-reason", "reply")
        wording = 0 if evidence.job or is_whole else id(failure.lead.signature)
        account = (evidence.kind, bool(evidence.job), wording)
        counts[account] += evidence.repeats + (not evidence.job or (account, evidence.job) not in seen)
        seen.add((account, evidence.job))
    return max(counts.values())


def _proved(reading: Reading) -> str:
    evidence = reading.evidence
    if evidence.symptom:
        return "The probe saw this itself."
    if evidence.code:
        subcode = f", subcode {evidence.subcode}" if evidence.subcode else ""
        return f"HTCondor reported this failure with code {evidence.code}{subcode}."
    if reading.role == "effect":
        return "HTCondor reported this failure, but what led to it is not in the evidence."
    return "HTCondor reported this failure in the words quoted."


def _varied(readings: Iterable[Reading]) -> list[Evidence]:
    """A few pieces to quote: one of each wording before a second of any."""
    seen: Counter[str] = Counter()
    turns = []
    for evidence in {id(reading.evidence): reading.evidence for reading in readings}.values():
        wording = _wording(evidence)
        if seen[wording] < 2:
            turns.append((seen[wording], evidence))
        seen[wording] += 1
    return [evidence for _, evidence in sorted(turns, key=lambda turn: turn[0])[:_QUOTED]]


def _wording(evidence: Evidence) -> str:
    return re.sub(r"slot\S+|\d+", "", evidence.text[:300])


def _distinct(values: Iterable[str]) -> list[str]:
    return [value for value in dict.fromkeys(values) if value]
