"""Name the symptom in one piece of evidence: codes first, text second."""

from collections.abc import Mapping
from typing import NamedTuple, Optional

from probe.catalogue import Catalogue, Signature
from probe.catalogue.catalogue import ECHO, HARMLESS, ROLE_RANK, ROUTINE, UNEXPLAINED
from probe.catalogue.symptom import Role, Symptom
from probe.logs import events
from probe.logs.layout import MAX_MESSAGE, tidy
from probe.model import Evidence

UNCLASSIFIED = "unclassified"
# Evidence of these kinds reports a failure even when nothing in it is recognised.
_FAILURE_KINDS = ("job-ad", "reply", "hold-reason")


class Reading(NamedTuple):
    """What one piece of evidence means. The symptom may be ECHO."""

    evidence: Evidence
    symptom: str
    role: Role = "cause"
    signature: Optional[Signature] = None
    captured: Mapping[str, str] = {}
    strength: tuple[int, ...] = ()  # the least comes first


def classify(evidence: Evidence, catalogue: Catalogue) -> Optional[Reading]:
    """The evidence's meaning, or None if it is no failure."""
    reading = _read(evidence, catalogue)
    return reading and ranked(reading, catalogue)


def ranked(reading: Reading, catalogue: Catalogue) -> Reading:
    if reading.symptom == ECHO:
        return reading._replace(strength=(len(ROLE_RANK),))
    rank = (
        -1 if reading.symptom in catalogue.site_ids and reading.role != "effect" else ROLE_RANK[reading.role]
    )
    signatures = catalogue[reading.symptom].signatures
    position = next((n for n, each in enumerate(signatures) if each is reading.signature), len(signatures))
    return reading._replace(strength=(rank, catalogue.precedence[reading.symptom], position))


def _read(evidence: Evidence, catalogue: Catalogue) -> Optional[Reading]:
    if evidence.symptom:
        return Reading(evidence, evidence.symptom if evidence.symptom in catalogue else UNCLASSIFIED)
    if evidence.event in (events.SUBMITTED, events.EXECUTING):
        return None
    is_reason = bool(
        evidence.code
        or evidence.kind in _FAILURE_KINDS
        or evidence.event in events.WITH_REASON
        or "Error from slot" in evidence.text
    )
    by_text = [
        Reading(
            evidence,
            UNCLASSIFIED if sign.symptom == UNEXPLAINED else sign.symptom,
            sign.signature.role,
            sign.signature,
            match.groupdict(""),
        )
        for sign, match in catalogue.matches(tidy(evidence.text[:MAX_MESSAGE]), is_reason=is_reason)
        # Only in a daemon's log does the wording of an error make one: a reason is judged by its code.
        if sign.symptom != ROUTINE and (sign.symptom != UNEXPLAINED or (evidence.time and not is_reason))
    ]
    if by_text and by_text[0].symptom in catalogue.site_ids:
        return by_text[0]
    named = [reading for reading in by_text if reading.symptom not in (ECHO, HARMLESS, UNCLASSIFIED)]
    if coded := _symptom_of_code(evidence, catalogue):
        allowed = (coded.id, *coded.refined_by)
        refined = next((reading for reading in named if reading.symptom in allowed), None)
        if refined and refined.role == "effect":
            return refined._replace(role="cause")
        return refined or Reading(evidence, coded.id)
    if evidence.code in catalogue.common.harmless_codes or any(each.symptom == HARMLESS for each in by_text):
        return None
    if named:
        return named[0]
    if evidence.code in catalogue.common.neutral_codes:
        return None
    vague = next((symptom.id for symptom in catalogue if evidence.code in symptom.vague_codes), None)
    if vague:
        return Reading(evidence, vague, "effect")
    if by_text and by_text[0].symptom == UNCLASSIFIED:
        return by_text[0]
    if evidence.code or evidence.kind in _FAILURE_KINDS or evidence.event in events.FAILURES:
        return Reading(evidence, UNCLASSIFIED, "effect")
    return by_text[0] if by_text else None


def _symptom_of_code(evidence: Evidence, catalogue: Catalogue) -> Optional[Symptom]:
    if not evidence.code:
        return None
    symptoms = sorted(catalogue, key=lambda symptom: symptom.id not in catalogue.site_ids)
    exact = (symptom for symptom in symptoms if (evidence.code, evidence.subcode) in symptom.subcodes)
    return next(exact, None) or next(
        (symptom for symptom in symptoms if evidence.code in symptom.codes), None
    )
