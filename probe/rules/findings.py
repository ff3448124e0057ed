"""Make one finding of all the failures that share a symptom."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, Optional

from probe.catalogue import Catalogue, messages
from probe.catalogue.catalogue import ECHO, Blame
from probe.catalogue.codes import LOOP_FAILURES, is_retried, name_of
from probe.logs import events
from probe.logs.times import epoch_of
from probe.logs.tools import is_from_tool
from probe.model import SEVERITY_RANK, Evidence, Finding, Severity, grouped
from probe.rules.classify import LOST, Reading
from probe.rules.excerpts import excerpt
from probe.rules.failures import LoggedFailure, is_about_a_job, slot_of
from probe.rules.wording import filled, wording_of

LOOP = "shadow-exception-loop"
STUCK = "stuck-claim"
_FAULTS = ("pool", "unknown", "user")  # a finding takes the first of these that any of its failures has
_LAST_EVENTS = (events.TERMINATED, events.ABORTED)
_QUOTED = 8
_JOBS_NAMED = 10
_NEARBY_LINES = 40  # reports this close together in one file may describe the same failure
_ADJACENT_LINES = 3
_Lines = Mapping[tuple[str, Optional[int]], Evidence]


def findings_from(
    causes: Sequence[LoggedFailure],
    everything: Sequence[LoggedFailure],
    catalogue: Catalogue,
    *,
    users_apart: bool = False,
    evidence: Sequence[Evidence] = (),
) -> list[Finding]:
    by_symptom = grouped(causes, lambda each: each.lead.symptom)
    groups = grouped(
        causes, lambda each: (each.lead.symptom, users_apart and _blame(each, catalogue).fault == "user")
    )
    lines = {(each.source, each.line): each for each in evidence}
    left = {each.job for each in evidence if each.event in _LAST_EVENTS}
    ranked = [
        (min(each.lead.strength for each in failures), _finding(failures, lines, left, catalogue))
        for failures in groups.values()
    ]
    for inferred in (_loop(everything, catalogue), _stuck(by_symptom.get(LOST, []), catalogue)):
        if inferred and inferred.symptom not in by_symptom:
            ranked.append(((2, catalogue.precedence[inferred.symptom]), inferred))
    ranked.sort(key=lambda pair: (-SEVERITY_RANK[pair[1].severity], pair[0]))
    return [finding for _, finding in ranked]


def _finding(
    failures: Sequence[LoggedFailure], lines: _Lines, left: set[str], catalogue: Catalogue
) -> Finding:
    blames = {failure: _blame(failure, catalogue) for failure in failures}
    # Describe the best-explained failure, and in a tie one that is the pool's fault.
    primary = min(
        failures,
        key=lambda each: (each.lead.strength[:1], _FAULTS.index(blames[each].fault), each.lead.strength),
    )
    best = primary.lead
    nearby = [each for each in failures if each is primary or _is_near(each.lead.evidence, best.evidence)]
    reason_line = _reason_line(primary, failures, lines)
    also = [*_reports(nearby, best), *filter(None, [reason_line])]
    blames[primary] = _blame(primary, catalogue, also)
    own = [best, *(reading for failure in failures for reading in (failure.lead, *failure.support))]
    following = [
        reading
        for failure in failures
        for reading in failure.consequences
        if not (reading.is_unexplained and reading.is_loose)
    ]
    # A consequence without a job id may be from anywhere, so it gives no node or version.
    located = [each.evidence for each in own] + [each.evidence for each in following if each.evidence.job]
    jobs = _distinct(evidence.job for evidence in located)
    # The worker that a job was on is not at fault for what failed on the access point.
    nodes = _distinct(
        node for each in failures if blames[each].side != "access-point" for node in _nodes(each, catalogue)
    )
    example = next((evidence for evidence in located if evidence.node), best.evidence)
    signature = best.signature
    words, quoted = wording_of(best, catalogue, also, reason_line), _to_quote(own)
    quoted += [reason_line] if reason_line and reason_line not in quoted else []
    startd = messages.NAMED_STARTD.search(example.text)
    has_left = example.job in left or bool(messages.REMOVAL.search(best.evidence.text))
    return catalogue.finding(
        best.symptom,
        words.summary,
        remedy=f"{words.remedy} {_last_step(primary, has_left, catalogue)}".strip(),
        **_time_range(own),
        severity=_severity([failure.lead for failure in failures], catalogue),
        nodes=sorted(nodes),
        fault=min((blame.fault for blame in blames.values()), key=_FAULTS.index),
        side=blames[primary].side,
        daemon=_daemon(best),
        evidence=quoted,
        consequences=_to_quote(following),
        count=max(_count(failures), len(_distinct(each.evidence.job for each in own))),
        jobs=jobs[:_JOBS_NAMED],
        versions=sorted(_distinct(evidence.version for evidence in located)),
        proved=filled(signature.proved, best) if signature and signature.proved else _proved(best),
        likely=words.likely,
        commands=catalogue.at(job_left=has_left or None).next_steps(
            best.symptom,
            job=example.job or next(iter(jobs), ""),
            node=example.node,
            startd=startd[1] if startd else "",
            subsystem=messages.WRITERS.get(best.evidence.kind, ""),
            slot=next(filter(None, (slot_of(each) for each in located if each.node == example.node)), ""),
        ),
    )


def _is_near(one: Evidence, other: Evidence, lines: int = _NEARBY_LINES) -> bool:
    same_job = not (one.job and other.job) or one.job == other.job
    return same_job and one.source == other.source and abs((one.line or 0) - (other.line or 0)) <= lines


def _reports(failures: Iterable[LoggedFailure], lead: Reading) -> list[Evidence]:
    """Other evidence of the lead's failure: lines with the same symptom, and unknown errors next to it."""
    return [
        each.evidence
        for failure in failures
        for each in failure.readings
        if each is not lead
        and (
            _is_near(each.evidence, lead.evidence, _ADJACENT_LINES)
            if each.is_unexplained
            else each.symptom == lead.symptom
        )
    ][: 2 * _QUOTED]


def _reason_line(failure: LoggedFailure, alike: Sequence[LoggedFailure], lines: _Lines) -> Optional[Evidence]:
    """The line that gives the reason, for a message that only says that something failed."""
    own = (each for other in (failure, *alike) for each in (other.lead, *other.support))
    with_previous = (each.evidence for each in own if each.signature and each.signature.wants_last_words)
    if before := next((lines.get((each.source, (each.line or 0) - 1)) for each in with_previous), None):
        return before
    lead = failure.lead
    is_bare = lead.role == "effect" or (lead.signature and lead.signature.reason_follows)
    if lead.is_unexplained or not (is_bare or "words" in lead.captured):  # "words" is an exception's text
        return None
    others = (*failure.consequences, *(each.lead for each in alike))
    unknown = (each.evidence for each in others if each.is_unexplained)
    return next((each for each in unknown if _is_near(each, lead.evidence, _ADJACENT_LINES)), None)


def _last_step(failure: LoggedFailure, has_left: bool, catalogue: Catalogue) -> str:
    """The remedy's last sentence: whether to release the job or to submit it again."""
    if catalogue.job_left or not is_about_a_job(failure.lead, catalogue):
        return ""
    if has_left:
        return "Then submit the job again, since it has left the queue."
    for evidence in (each.evidence for each in failure.readings):
        is_reason = evidence.kind in ("hold-reason", "job-ad") or evidence.event == events.HELD
        is_requeued = is_retried(evidence.code or 0, evidence.subcode or 0)
        if not is_requeued and (messages.HOLD.search(evidence.text) or (is_reason and evidence.code)):
            return "Then release the job, if it is still held."
    return ""


def _nodes(failure: LoggedFailure, catalogue: Catalogue) -> list[str]:
    """The nodes that the failure's lines name. For a job's failure with none, those of its consequences."""
    own = _distinct(each.evidence.node for each in (failure.lead, *failure.support))
    if own or not is_about_a_job(failure.lead, catalogue):
        return own
    return _distinct(each.evidence.node for each in failure.consequences if each.evidence.job)


def _daemon(reading: Reading) -> str:
    """The daemon that crashed or cannot be reached, if the evidence names just one."""
    evidence = reading.evidence
    names = []
    if reading.symptom == "daemon-crashed":
        names = [reading.captured.get("daemon") or messages.WRITERS.get(evidence.kind, "")]
    elif reading.symptom == "daemon-unreachable" and not evidence.symptom:
        names = [name for name, wording in messages.PEERS.items() if wording.search(evidence.text)]
    return names[0].lower() if len(names) == 1 and names[0] in messages.PEERS else ""


def _blame(failure: LoggedFailure, catalogue: Catalogue, also: Sequence[Evidence] = ()) -> Blame:
    lead = failure.lead
    if lead.is_unexplained and lead.evidence.kind not in catalogue[lead.symptom].logs:
        return Blame("unknown", None)  # its symptom is only a guess from its topic
    also = also or _reports([failure], lead)
    return catalogue.blame(lead.symptom, lead.evidence, lead.signature, also=also)


def _loop(failures: Sequence[LoggedFailure], catalogue: Catalogue) -> Optional[Finding]:
    exceptions: dict[tuple[str, str], list[Reading]] = {}
    for failure in failures:
        for reading in failure.readings:
            evidence = reading.evidence
            if reading.symptom == ECHO:
                continue
            if evidence.event == events.SHADOW_EXCEPTION or messages.SHADOW_EXCEPTION.search(evidence.text):
                # A job that was held each time was released by someone: that is no silent loop.
                if evidence.job and not any(each.evidence.event == events.HELD for each in failure.readings):
                    exceptions.setdefault((evidence.job, _wording(evidence)), []).append(reading)
                break
    loops = [readings for readings in exceptions.values() if len(readings) >= LOOP_FAILURES]
    if not loops:
        return None
    worst = max(loops, key=lambda readings: (readings[0].evidence.kind != "SchedLog", len(readings)))
    jobs = _distinct(readings[0].evidence.job for readings in [worst, *loops])
    cause = excerpt(worst[0].evidence.text)
    return catalogue.finding(
        LOOP,
        f"Job {jobs[0]} has restarted after at least {len(worst)} shadow exceptions: {cause}",
        nodes=sorted(_distinct(reading.evidence.node for readings in loops for reading in readings)),
        fault=catalogue.blame(worst[0].symptom, worst[0].evidence, worst[0].signature).fault,
        evidence=_to_quote(worst),
        **_time_range(reading for readings in loops for reading in readings),
        count=len(jobs),
        jobs=jobs[:_JOBS_NAMED],
        proved="The same job ended in a shadow exception again and again, and was not held.",
        likely="It will go on until its cause is mended or the job is removed.",
    )


def _stuck(lost: Sequence[LoggedFailure], catalogue: Catalogue) -> Optional[Finding]:
    """Starters that lost their shadow and, as far as the evidence goes, hold their slots still."""
    if not lost or any(
        messages.STARTER_GAVE_UP.search(each.evidence.text) for failure in lost for each in failure.readings
    ):
        return None
    waiting = [failure.lead for failure in lost if messages.STARTER_WAITS.search(failure.lead.evidence.text)]
    if not waiting:
        return None
    first = waiting[0].evidence
    return catalogue.finding(
        STUCK,
        "A starter lost its shadow and was not seen to give up, so its slot is likely still claimed",
        nodes=sorted(_distinct(reading.evidence.node for reading in waiting)),
        evidence=_to_quote(waiting),
        **_time_range(waiting),
        count=len(waiting),
        jobs=_distinct(reading.evidence.job for reading in waiting)[:_JOBS_NAMED],
        commands=catalogue.next_steps(STUCK, node=first.node, slot=slot_of(first)),
        proved="The evidence ends with no reconnection, and no end to the wait.",
        likely="The slot stays claimed until the job lease runs out, or for ever if there is none.",
    )


def _time_range(readings: Iterable[Reading]) -> dict[str, Any]:
    times = [time for each in readings if (time := epoch_of(each.evidence.time)) is not None]
    return {"first_seen": min(times, default=None), "last_seen": max(times, default=None)}


def _severity(leads: Sequence[Reading], catalogue: Catalogue) -> Severity:
    default = catalogue[leads[0].symptom].severity
    # An unknown error of a daemon may be harmless. After one of a tool, the command has failed.
    own = (None if each.is_unexplained and is_from_tool(each.evidence) else each.signature for each in leads)
    return max(((each and each.severity) or default for each in own), key=SEVERITY_RANK.__getitem__)


def _count(failures: Sequence[LoggedFailure]) -> int:
    """How many jobs failed, or how often. Logs repeat each other, so this is the largest count in any one."""
    counts: Counter[Hashable] = Counter()
    seen = set()
    for failure in failures:
        evidence = failure.lead.evidence
        is_whole = evidence.kind in ("StarterLog", "job-ad", "hold-reason", "reply")
        wording = 0 if evidence.job or is_whole else id(failure.lead.signature)
        counter = (evidence.kind, bool(evidence.job), wording)
        counts[counter] += evidence.repeats + (not evidence.job or (counter, evidence.job) not in seen)
        seen.add((counter, evidence.job))
    return max(counts.values())


def _proved(reading: Reading) -> str:
    evidence = reading.evidence
    if evidence.symptom:
        return "The job's counters show it." if evidence.kind == "ad" else "The probe saw this itself."
    if evidence.code:
        subcode = f", subcode {evidence.subcode}" if evidence.subcode else ""
        name = f" ({name_of(evidence.code)})" if name_of(evidence.code) else ""
        return f"HTCondor reported this failure with code {evidence.code}{name}{subcode}."
    if reading.role == "effect":
        return "HTCondor reported this failure, but what led to it is not in the evidence."
    return "HTCondor reported this failure in the words quoted."


def _to_quote(readings: Iterable[Reading]) -> list[Evidence]:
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
