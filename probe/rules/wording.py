"""Put a failure into words: what happened, its likely cause, and what to do."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Optional

from probe.catalogue import Catalogue, Signature, messages
from probe.catalogue.catalogue import CircumstanceMatch
from probe.logs.layout import MAX_MESSAGE, tidy
from probe.logs.tools import is_from_tool
from probe.model import Evidence
from probe.privacy import scrub
from probe.rules.classify import UNCLASSIFIED, Reading
from probe.rules.excerpts import cut, excerpt

_SUMMARY = 210  # characters, so that it fits a plugin's first line together with the symptom's id
_LEAST_ROOM = 120
_PLAIN = Signature(pattern="")


class Wording(NamedTuple):
    summary: str
    likely: str
    remedy: str


def wording_of(
    lead: Reading, catalogue: Catalogue, also: Sequence[Evidence] = (), reason_line: Optional[Evidence] = None
) -> Wording:
    """A finding's sentences. `also` are more reports of the failure, and `reason_line` may say why."""
    signature, symptom = lead.signature or _PLAIN, catalogue[lead.symptom]
    # An unknown error with a guessed symptom, or from a tool, takes the symptom's remedy.
    own = (
        ""
        if lead.is_unexplained and (lead.symptom != UNCLASSIFIED or is_from_tool(lead.evidence))
        else signature.remedy
    )
    is_settled = signature.likely or (own and not lead.is_unexplained)
    cause = None if is_settled else catalogue.cause(lead.symptom, [lead.evidence, *also])
    summary, remedy = _summary(lead, cause, reason_line, catalogue), filled(own, lead) or symptom.remedy
    if not cause:
        return Wording(summary, _with_known_bug(filled(signature.likely, lead), lead), remedy)
    known, figures = cause.circumstance, cause.match.groupdict("")
    return Wording(summary, _filled(known.likely, figures), _filled(known.remedy, figures) or remedy)


def filled(template: str, reading: Reading) -> str:
    """The template with what the signature's named groups captured, and {Daemon} for the log's writer."""
    writer = messages.WRITERS.get(reading.evidence.kind)
    return _filled(template, {"Daemon": f"The {writer} daemon" if writer else "A daemon", **reading.captured})


def _filled(template: str, values: Mapping[str, str]) -> str:
    def value(field: "re.Match[str]") -> str:
        text = cut(scrub(values.get(field[2], f"{{{field[2]}}}")))
        return text and field[1] + text

    return scrub(re.sub(r"( ?)\{(\w+)\}", value, template))


def _summary(
    lead: Reading, cause: Optional[CircumstanceMatch], reason_line: Optional[Evidence], catalogue: Catalogue
) -> str:
    evidence, symptom = lead.evidence, catalogue[lead.symptom]
    if evidence.symptom and evidence.kind != "ad":  # the probe saw it, and has worded it already
        return scrub(tidy(evidence.text[:MAX_MESSAGE])) or symptom.title
    if cause and cause.circumstance.summary:
        return _filled(cause.circumstance.summary, cause.match.groupdict(""))
    elsewhere = cause.evidence if cause and cause.evidence is not evidence else None
    if lead.signature and lead.signature.summary:
        summary, reason_line = filled(lead.signature.summary, lead), elsewhere or reason_line
    else:
        reason_line = None if elsewhere else reason_line  # the detail has the reason already
        title = symptom.title
        if lead.symptom == UNCLASSIFIED and lead.is_unexplained and evidence.kind.endswith("Log"):
            title = f"Unrecognised error in {evidence.kind}"
        elif lead.symptom == UNCLASSIFIED and evidence.kind.startswith("condor_"):
            title = f"{evidence.kind} failed"
        detail = _detail(evidence, cause, max(_SUMMARY - len(title), _LEAST_ROOM), symptom.area == "transfer")
        summary = f"{title}: {detail}" if detail else title
    if reason_line and (words := excerpt(reason_line.text)) not in summary:
        is_next = reason_line.source == evidence.source and (reason_line.line or 0) > (evidence.line or 0)
        return f"{summary.rstrip('.')}{':' if is_next else ', after:'} {words}"
    return summary


def _detail(evidence: Evidence, cause: Optional[CircumstanceMatch], room: int, transfer: bool) -> str:
    """An excerpt of the line that shows the cause, after one of the main line if that adds anything."""
    if not cause:
        return excerpt(evidence.text, room=room, transfer=transfer)
    focus = " ".join(cause.match[0].split()[-6:])
    lead = "" if cause.evidence is evidence else excerpt(evidence.text, room=room // 2, transfer=transfer)
    if lead.rstrip(".") in cause.evidence.text:
        lead = ""
    why = excerpt(cause.evidence.text, focus=focus, room=room - len(lead), transfer=transfer)
    return f"{lead.rstrip('.,')}; {why}" if lead else why


def _with_known_bug(likely: str, reading: Reading) -> str:
    fixed_in, version = (reading.signature or _PLAIN).fixed_in, reading.evidence.version
    if not likely or not fixed_in:
        return likely
    *earlier, last = fixed_in
    fixes = f"{', '.join(earlier)} and {last}" if earlier else last
    if not version:
        return f"{likely} That bug is fixed in {fixes}."
    if _has_fix(version, fixed_in):
        return (
            f"{likely} That bug is fixed in {fixes}, so not in this {version}: check the other end's version."
        )
    return f"{likely} {version} has that bug; it is fixed in {fixes}."


def _has_fix(version: str, fixed_in: tuple[str, ...]) -> bool:
    def numbers(text: str) -> list[int]:
        return [int(number) for number in re.findall(r"\d{1,6}", text)[:3]]

    ours, fixes = numbers(version), sorted(map(numbers, fixed_in))
    # A series with no fix of its own has it only if it began after the last one.
    return ours >= next((fix for fix in fixes if fix[:2] == ours[:2]), fixes[-1])
