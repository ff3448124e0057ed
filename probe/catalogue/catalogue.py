"""The symptoms in force: the built-in ones, a site's own, and its changes of severity."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Optional

from msgspec import Struct, field

from probe.catalogue.codes import JobEvent, codes_of, is_retried
from probe.catalogue.phrases import Phrase, PhraseIndex
from probe.catalogue.symptom import Circumstance, Signature, Symptom
from probe.model import Evidence, Fault, Finding, Severity, Side

ROLE_RANK = {"root": 0, "cause": 1, "effect": 2}
PLACEHOLDERS = {"job": "JOB", "node": "HOST", "slot": "SLOT", "schedd": "SCHEDD"}
ECHO = "(echo)"
HARMLESS = "(harmless)"
# The sender took its request back, as a schedd does when the job is removed. The rest of such a
# message only tells how far the request had got, and a time-out has a line of its own.
_WITHDRAWN = ":operation was canceled"


class Common(Struct, forbid_unknown_fields=True):
    """What belongs to no single symptom."""

    precedence: list[str]
    harmless_codes: list[int] = field(default_factory=lambda: sorted(codes_of("harmless") - {0}))
    neutral_codes: list[int] = field(default_factory=lambda: sorted(codes_of("neutral")))
    echoes: list[Signature] = []
    harmless: list[Signature] = []
    circumstances: list[Circumstance] = []


class Blame(NamedTuple):
    fault: Fault
    side: Optional[Side]


class Sign(NamedTuple):
    """A signature and whose it is: a symptom's id, ECHO or HARMLESS."""

    symptom: str
    signature: Signature

    def rules_out(self, text: str) -> bool:
        if _WITHDRAWN in text:
            return True
        return bool(self.signature.unless and re.search(self.signature.unless, text, re.IGNORECASE))


class Catalogue:
    def __init__(
        self,
        built_in: Sequence[Symptom],
        common: Common,
        site: Sequence[Symptom],
        severities: Mapping[str, Severity],
    ) -> None:
        self.common = common
        self.site_ids = frozenset(symptom.id for symptom in site)
        self._symptoms = {symptom.id: symptom for symptom in (*built_in, *site)}
        self._severities = dict(severities)
        unlisted = [symptom.id for symptom in built_in if symptom.id not in common.precedence]
        order = [*(each.id for each in site), *common.precedence[:-1], *unlisted, *common.precedence[-1:]]
        self.precedence = {symptom_id: position for position, symptom_id in enumerate(order)}

    def __getitem__(self, symptom_id: str) -> Symptom:
        return self._symptoms[symptom_id]

    def __contains__(self, symptom_id: object) -> bool:
        return symptom_id in self._symptoms

    def __iter__(self) -> Iterator[Symptom]:
        return iter(self._symptoms.values())

    def severity(self, symptom_id: str, suggested: Optional[Severity] = None) -> Severity:
        return self._severities.get(symptom_id) or suggested or self[symptom_id].severity

    def blame(self, symptom_id: str, evidence: Evidence, signature: Optional[Signature] = None) -> Blame:
        """Whose fault one report of a symptom is, and on which side it arose."""
        symptom = self[symptom_id]
        faults = [signature.fault] if signature else []
        sides = [signature.side] if signature else []
        if symptom_id not in self.site_ids:
            fitting = [each for each in self.common.circumstances if each.fits(symptom_id, evidence)]
            faults += [each.fault for each in fitting]
            sides += [each.side for each in fitting]
            # HTCondor holds a job for its user's mistakes, and retries it for its own.
            unexplained_retry = symptom.vague and evidence.event == JobEvent.SHADOW_EXCEPTION
            if unexplained_retry or is_retried(evidence.code or 0, evidence.subcode or 0):
                faults.append("pool")
        return Blame(next(filter(None, faults), symptom.fault), next(filter(None, sides), symptom.side))

    def finding(
        self, symptom_id: str, summary: str, *, severity: Optional[Severity] = None, **fields: Any
    ) -> Finding:
        """A finding with the symptom's remedy, commands, severity, fault and side filled in."""
        fields.setdefault("fault", self[symptom_id].fault)
        fields.setdefault("side", self[symptom_id].side)
        fields.setdefault("remedy", self[symptom_id].remedy)
        if "commands" not in fields:
            firsts = {name: next(iter(fields.get(f"{name}s", ())), "") for name in PLACEHOLDERS}
            fields["commands"] = self.commands(symptom_id, **firsts)
        severity = self.severity(symptom_id, severity)
        return Finding(symptom=symptom_id, severity=severity, summary=summary, **fields)

    def commands(self, symptom_id: str, **values: str) -> list[str]:
        """The symptom's shell commands, with a word in capitals for each value that is not known."""

        def fill(match: "re.Match[str]") -> str:
            value = values.get(match[1], "")
            usable = value and value.isprintable() and not value.startswith("-")
            return shlex.quote(value) if usable else PLACEHOLDERS[match[1]]

        placeholder = re.compile(rf"\{{({'|'.join(PLACEHOLDERS)})\}}")
        return [placeholder.sub(fill, command) for command in self[symptom_id].commands]

    def matches(self, text: str, *, is_reason: bool = False) -> Iterator[tuple[Sign, "re.Match[str]"]]:
        """Every signature that a message matches, the most telling first."""
        index = self.reason_index if is_reason else self.index
        return ((sign, match) for sign, match in index.search(text) if not sign.rules_out(text))

    @cached_property
    def index(self) -> PhraseIndex[Sign]:
        """What any line of text is searched for."""
        return PhraseIndex(phrase for phrase in self._phrases if not phrase.meaning.signature.reasons_only)

    @cached_property
    def reason_index(self) -> PhraseIndex[Sign]:
        return PhraseIndex(self._phrases)

    @cached_property
    def _phrases(self) -> list[Phrase[Sign]]:
        signs = [Sign(symptom.id, signature) for symptom in self for signature in symptom.signatures]
        signs.sort(
            key=lambda sign: (
                sign.symptom not in self.site_ids,
                ROLE_RANK[sign.signature.role],
                sign.signature.reasons_only and sign.signature.role == "effect",
                self.precedence[sign.symptom],
            )
        )
        signs += [Sign(HARMLESS, signature) for signature in self.common.harmless]
        signs += [Sign(ECHO, signature) for signature in self.common.echoes]
        return [
            Phrase(pattern, sign, whole_words=sign.symptom not in self.site_ids)
            for sign in signs
            for pattern in sign.signature.patterns
        ]
