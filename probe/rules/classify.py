"""Name the symptom in one piece of evidence: codes first, text second."""

import re
from collections.abc import Mapping
from itertools import chain
from typing import NamedTuple, Optional

from probe.catalogue import Catalogue, Signature, messages
from probe.catalogue.catalogue import ECHO, HARMLESS, ROLE_RANK, ROUTINE, UNEXPLAINED
from probe.catalogue.codes import kind_of
from probe.catalogue.symptom import Role, Symptom
from probe.logs import events
from probe.logs.landmarks import is_from_daemon
from probe.logs.layout import MAX_MESSAGE, tidy
from probe.logs.tools import is_from_tool
from probe.model import Evidence

UNCLASSIFIED = "unclassified"
LOST = "shadow-connection-lost"
# Evidence of these kinds reports a failure even when nothing in it is recognised.
_FAILURE_KINDS = ("job-ad", "reply", "hold-reason")
WORKER_WAS_RESET = Signature(
    pattern="",
    severity="INFO",
    summary="A worker came back without having shut down, and the jobs that it was running were lost",
    proved="Its MasterLog shows a start with no shutdown before it, just when these jobs were cut off.",
    likely="It lost power, was reset, or its kernel crashed.",
    remedy="Nothing, if that was intended: the jobs start again. Otherwise read the worker's system log.",
)


class Reading(NamedTuple):
    """What one piece of evidence means. The symptom is ECHO for a side effect such as a closed socket."""

    evidence: Evidence
    symptom: str
    role: Role = "cause"
    signature: Optional[Signature] = None
    captured: Mapping[str, str] = {}
    strength: tuple[int, ...] = ()  # a sort key: the lowest is the best explanation
    is_unexplained: bool = False  # it looks like an error, but matches no symptom's signature

    @property
    def is_loose(self) -> bool:
        """Whether healthy daemons, and prose, use its wording too."""
        return bool(self.signature and "bulk" in self.signature.excused_by)

    @property
    def is_reset(self) -> bool:
        """Whether a worker's reset explains it, so that no other cause is to be sought."""
        return self.signature is WORKER_WAS_RESET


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
    if reading.is_unexplained:  # below every failure that has a name, and above an echo
        order = next(n for n, each in enumerate(catalogue.common.unexplained) if each is reading.signature)
        return reading._replace(strength=(rank, len(catalogue.precedence), order))
    signatures = catalogue[reading.symptom].signatures
    position = next((n for n, each in enumerate(signatures) if each is reading.signature), len(signatures))
    return reading._replace(strength=(rank, catalogue.precedence[reading.symptom], position))


def _read(evidence: Evidence, catalogue: Catalogue) -> Optional[Reading]:
    if evidence.symptom:
        role: Role = "effect" if evidence.kind == "ad" else "cause"  # a job's counters say nothing of why
        return Reading(evidence, evidence.symptom if evidence.symptom in catalogue else UNCLASSIFIED, role)
    if evidence.event in (events.SUBMITTED, events.EXECUTING):
        return None
    is_reason = bool(
        evidence.code
        or evidence.kind in _FAILURE_KINDS
        or evidence.event in events.WITH_REASON
        or evidence.text.startswith("RemoveReason")
        or messages.FROM_A_STARTER.search(evidence.text)
    )
    by_text = [
        Reading(evidence, sign.symptom, sign.signature.role, sign.signature, match.groupdict(""))
        for sign, match in catalogue.matches(tidy(evidence.text[:MAX_MESSAGE]), is_reason=is_reason)
        if sign.signature.applies_in(evidence.kind)
    ]
    if by_text and by_text[0].symptom in (ROUTINE, UNEXPLAINED) and not is_reason:
        return _unexplained(by_text[0], catalogue)
    by_text = [reading for reading in by_text if reading.symptom not in (ROUTINE, UNEXPLAINED)]
    if by_text and by_text[0].symptom in catalogue.site_ids:
        return by_text[0]
    named = [reading for reading in by_text if reading.symptom not in (ECHO, HARMLESS, UNCLASSIFIED)]
    if coded := _symptom_of_code(evidence, catalogue):
        allowed = (coded.id, *coded.refined_by)
        refined = next((reading for reading in named if reading.symptom in allowed), None)
        if refined and refined.role == "effect":
            return refined._replace(role="cause")
        return refined or Reading(evidence, coded.id)
    kind = kind_of(evidence.code) if evidence.code else None  # 0 leaves it to the text
    if kind == "harmless" or any(each.symptom == HARMLESS for each in by_text):
        return None
    if named:
        return named[0]
    if kind == "neutral":
        return None
    vague = next((symptom.id for symptom in catalogue if evidence.code in symptom.vague_codes), None)
    if vague:
        return Reading(evidence, vague, "effect")
    if by_text and by_text[0].symptom == UNCLASSIFIED:
        return by_text[0]
    if evidence.code or evidence.kind in _FAILURE_KINDS or evidence.event in events.FAILURES:
        return Reading(evidence, UNCLASSIFIED, "effect")
    return by_text[0] if by_text else None


def _unexplained(reading: Reading, catalogue: Catalogue) -> Optional[Reading]:
    """Give an unknown error the symptom whose `logs` has its log, or else whose `topic` matches it."""
    evidence = reading.evidence
    may_be_prose = reading.is_loose and not (is_from_daemon(evidence) or is_from_tool(evidence))
    if reading.symptom == ROUTINE or may_be_prose:
        return None
    symptoms = sorted(catalogue, key=lambda symptom: catalogue.precedence[symptom.id])
    of_log = (each.id for each in symptoms if evidence.kind in each.logs)
    text = evidence.text[:MAX_MESSAGE]
    of_topic = (each.id for each in symptoms if each.topic and re.search(each.topic, text, re.IGNORECASE))
    return reading._replace(symptom=next(chain(of_log, of_topic), UNCLASSIFIED), is_unexplained=True)


def _symptom_of_code(evidence: Evidence, catalogue: Catalogue) -> Optional[Symptom]:
    if not evidence.code:
        return None
    symptoms = sorted(catalogue, key=lambda symptom: symptom.id not in catalogue.site_ids)
    exact = (symptom for symptom in symptoms if (evidence.code, evidence.subcode) in symptom.subcodes)
    return next(exact, None) or next(
        (symptom for symptom in symptoms if evidence.code in symptom.codes), None
    )
