"""The symptoms in force: the built-in ones, a site's own, and its changes of severity."""

import copy
import errno
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple, Optional, Union

from msgspec import Struct, field

from probe.catalogue.codes import JOBS_OWN_POLICY, JobEvent, codes_of, is_retried
from probe.catalogue.commands import PLACEHOLDERS as PLACEHOLDERS
from probe.catalogue.commands import filled_in
from probe.catalogue.phrases import Phrase, PhraseIndex, compiled
from probe.catalogue.symptom import Circumstance, Signature, Symptom, Trait
from probe.model import Evidence, Fault, Finding, Severity, Side

ROLE_RANK = {"root": 0, "cause": 1, "effect": 2}
# These take the place of a symptom's id for messages that name no symptom.
ECHO = "(echo)"  # a side effect of a failure, such as a closed socket; quoted, but never a finding
HARMLESS = "(harmless)"  # a hold or eviction that is nobody's fault
ROUTINE = "(routine)"  # a daemon's start, stop or address, a drain or a vacate
UNEXPLAINED = "(unexplained)"  # it looks like an error, but no symptom matches it
_CORRUPTED = "data-corrupted"


class Common(Struct, forbid_unknown_fields=True):
    """What belongs to no single symptom."""

    precedence: list[str]
    harmless_codes: list[int] = field(default_factory=lambda: sorted(codes_of("harmless") - {0}))
    neutral_codes: list[int] = field(default_factory=lambda: sorted(codes_of("neutral")))
    echoes: list[Signature] = []
    harmless: list[Signature] = []
    circumstances: list[Circumstance] = []  # these decide a fault or a side
    causes: list[Circumstance] = []  # these name a cause, the most specific first
    routine: list[Signature] = []  # lines that show a daemon being stopped or started on purpose
    unexplained: list[Signature] = []  # generic words of errors, such as "failed to"
    noise: list[Signature] = []  # messages that use those words, but are not errors
    withdrawn: str = ""  # a pattern for cancelled requests, which match no built-in signature


class Blame(NamedTuple):
    fault: Fault
    side: Optional[Side]


class CircumstanceMatch(NamedTuple):
    """A circumstance, and the place in a report that shows it."""

    circumstance: Circumstance
    evidence: Evidence
    match: "re.Match[str]"


def _matching(
    table: Sequence[Circumstance], symptom_id: str, reports: Sequence[Evidence]
) -> Iterator[CircumstanceMatch]:
    for circumstance in table:
        if symptom_id in (circumstance.symptoms or (symptom_id,)):
            yield from (CircumstanceMatch(circumstance, *found) for found in circumstance.matches(reports))


class Sign(NamedTuple):
    """A signature with the id of its symptom, or else ECHO, HARMLESS, ROUTINE or UNEXPLAINED."""

    symptom: str
    signature: Signature
    vetoes: tuple[str, ...] = ()  # further `unless` patterns, which many signatures share

    def rules_out(self, text: str) -> bool:
        return any(compiled(each).search(text) for each in (self.signature.unless, *self.vetoes) if each)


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
        # Built on first use, and shared by the catalogue's copies.
        self._phrases, self._index = cache(self._build_phrases), cache(self._build_index)
        self._place: dict[str, str] = {}
        self.job_left = False
        corruption = (each for symptom in built_in if symptom.id == _CORRUPTED for each in symptom.signatures)
        self._corruption = "|".join(pattern for each in corruption for pattern in each.patterns)

    def at(
        self, *, pool: Optional[str] = None, schedd: Optional[str] = None, job_left: Optional[bool] = None
    ) -> "Catalogue":
        """A copy whose commands name this pool and schedd, and with `job_left` use condor_history."""
        located = copy.copy(self)
        given = {name: value for name, value in (("pool", pool), ("schedd", schedd)) if value}
        located._place = {**self._place, **given}
        located.job_left = self.job_left if job_left is None else job_left
        return located

    def __getitem__(self, symptom_id: str) -> Symptom:
        return self._symptoms[symptom_id]

    def __contains__(self, symptom_id: object) -> bool:
        return symptom_id in self._symptoms

    def __iter__(self) -> Iterator[Symptom]:
        return iter(self._symptoms.values())

    def severity(self, symptom_id: str, suggested: Optional[Severity] = None) -> Severity:
        return self._severities.get(symptom_id) or suggested or self[symptom_id].severity

    def having(self, trait: Trait) -> frozenset[str]:
        return frozenset(symptom.id for symptom in self if trait in symptom.traits)

    def blame(
        self,
        symptom_id: str,
        evidence: Evidence,
        signature: Optional[Signature] = None,
        *,
        also: Sequence[Evidence] = (),
        retried: bool = False,
        limits_disk: bool = False,
    ) -> Blame:
        """Whose fault a failure is, and on which side it arose.

        `also` are further reports of the same failure. `retried` says that the job was requeued, not held,
        and `limits_disk` that its worker gives each job a volume of its own.
        """
        symptom, reports = self[symptom_id], (evidence, *also)
        hints: list[Union[Signature, Circumstance]] = [signature] if signature else []
        if symptom_id not in self.site_ids:
            hints += [each.circumstance for each in _matching(self.common.circumstances, symptom_id, reports)]
            hints += [cause.circumstance] if (cause := self.cause(symptom_id, reports)) else []
        side = next((each.side for each in hints if each.side), symptom.side)
        fault = next((each.fault for each in hints if each.fault), None)
        requeued = any(is_retried(each.code or 0, each.subcode or 0) for each in reports)
        if evidence.code in JOBS_OWN_POLICY:  # the job's own policy wrote the reason
            fault = "user"
        elif symptom_id in self.site_ids:
            fault = fault or symptom.fault
        elif limits_disk and evidence.subcode == errno.ENOSPC and side != "access-point" and not requeued:
            fault = "user"
        # HTCondor holds a job for its user's mistakes, and retries it for its own.
        requeued |= bool(symptom.vague) and any(each.event == JobEvent.SHADOW_EXCEPTION for each in reports)
        fault = fault or ("pool" if requeued else symptom.fault)
        return Blame("pool" if retried and fault == "unknown" else fault, side)

    def cause(self, symptom_id: str, reports: Sequence[Evidence]) -> Optional[CircumstanceMatch]:
        """The most specific cause that the reports of one failure point to."""
        causes = () if symptom_id in self.site_ids else self.common.causes
        return next(_matching(causes, symptom_id, reports), None)

    def likely(self, symptom_id: str, evidence: Evidence) -> str:
        """The likely cause of one report, in words. It is empty if the report points to none."""
        cause = self.cause(symptom_id, [evidence])
        return (
            cause.match.expand(re.sub(r"\{(\w+)\}", r"\\g<\1>", cause.circumstance.likely)) if cause else ""
        )

    def finding(
        self,
        symptom_id: str,
        summary: str,
        *,
        severity: Optional[Severity] = None,
        job_left: Optional[bool] = None,
        startd: str = "",
        slot: str = "",
        **fields: Any,
    ) -> Finding:
        """A finding with the symptom's remedy, commands, severity, fault and side filled in."""
        symptom = self[symptom_id]
        fields = {"remedy": symptom.remedy, "fault": symptom.fault, "side": symptom.side, **fields}
        if "commands" not in fields:
            firsts = {name: next(iter(fields.get(f"{name}s", ())), "") for name in ("job", "node", "schedd")}
            fields["commands"] = self.at(job_left=job_left).next_steps(
                symptom_id, startd=startd, slot=slot, **firsts
            )
        severity = self.severity(symptom_id, severity)
        return Finding(symptom=symptom_id, severity=severity, summary=summary, **fields)

    def commands(self, symptom_id: str, **values: str) -> list[str]:
        """The symptom's shell commands, with a word in capitals for each value that is not known."""
        return filled_in(self[symptom_id].commands, self._with_place(values), job_left=self.job_left)

    def next_steps(self, symptom_id: str, **values: str) -> list[str]:
        """Those of the symptom's commands that work as printed with these values, or else all."""
        commands = self[symptom_id].commands
        return filled_in(commands, self._with_place(values), job_left=self.job_left, complete=True)

    def _with_place(self, values: Mapping[str, str]) -> dict[str, str]:
        return {**self._place, **{name: value for name, value in values.items() if value}}

    def matches(self, text: str, *, is_reason: bool = False) -> Iterator[tuple[Sign, "re.Match[str]"]]:
        """Every signature that a message matches, the highest-ranked first."""
        index = self.reason_index if is_reason else self.index
        return ((sign, match) for sign, match in index.search(text) if not sign.rules_out(text))

    def shows_corruption(self, text: str) -> bool:
        """Whether a message reports corrupted data, which nothing may excuse."""
        return bool(self._corruption and compiled(self._corruption).search(text))

    @property
    def index(self) -> PhraseIndex[Sign]:
        """The signatures for any line of text. `reason_index` has those for hold and remove reasons."""
        return self._index(False)

    @property
    def reason_index(self) -> PhraseIndex[Sign]:
        return self._index(True)

    def _build_index(self, for_reasons: bool) -> PhraseIndex[Sign]:
        if for_reasons:
            return PhraseIndex(each for each in self._phrases() if each.meaning.symptom != UNEXPLAINED)
        return PhraseIndex(each for each in self._phrases() if not each.meaning.signature.reasons_only)

    def _sign(self, symptom: Symptom, signature: Signature) -> Sign:
        """A signature that can be excused never matches a report of corruption, so it cannot hide one."""
        is_sites = symptom.id in self.site_ids
        vetoes = [] if is_sites else [self.common.withdrawn]
        if signature.excused_by or (is_sites and symptom.caused_by):
            vetoes.append(self._corruption)
        return Sign(symptom.id, signature, tuple(vetoes))

    def _build_phrases(self) -> list[Phrase[Sign]]:
        common = self.common
        signs = [self._sign(symptom, signature) for symptom in self for signature in symptom.signatures]
        signs.sort(
            key=lambda sign: (
                sign.symptom not in self.site_ids,
                ROLE_RANK[sign.signature.role],
                sign.signature.reasons_only and sign.signature.role == "effect",
                self.precedence[sign.symptom],
            )
        )
        noise = "|".join([common.withdrawn, *(pattern for each in common.noise for pattern in each.patterns)])
        signs += [Sign(HARMLESS, signature) for signature in common.harmless]
        signs += [Sign(ROUTINE, signature) for signature in common.routine]
        signs += [Sign(ECHO, signature) for signature in common.echoes]
        signs += [Sign(UNEXPLAINED, signature, (noise,)) for signature in common.unexplained]
        return [
            Phrase(pattern, sign, whole_words=sign.symptom not in self.site_ids)
            for sign in signs
            for pattern in sign.signature.patterns
        ]
