"""What the catalogue says about one symptom. A site's `[[symptom]]` tables have the same shape."""

import re
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Annotated, Literal, Optional

from msgspec import Meta, Struct

from probe.catalogue.messages import IGNORED_ERROR
from probe.catalogue.phrases import compiled
from probe.model import DisruptionKind, Evidence, Fault, Severity, Side

Area = Literal[
    "daemons",
    "submit",
    "claim",
    "transfer",
    "stream",
    "run",
    "other",
    "crashes",
    "hosts",
    "security",
    "credentials",
    "workflow",
    "waits",
]
# root: explains other errors. cause: an ordinary failure. effect: a failure that usually has a deeper
# cause, and is a finding only when none is in sight.
Role = Literal["root", "cause", "effect"]
# Things a log can show that make a message harmless; docs/diagnose.md describes each.
Excuse = Literal["startup", "shutdown", "reconnect", "match", "retry", "killed", "restart", "vacate", "bulk"]
# of-a-job: it stops one job, and so explains that job's lost connections.
# of-disks: a worker's bad disk can cause it, so the probe checks the disks.
# of-hosts: another fault of the worker's host can cause it, so the probe examines the host.
# stops-a-daemon: it keeps a daemon from running.
Trait = Literal["of-a-job", "of-disks", "of-hosts", "stops-a-daemon"]


class Signature(Struct, kw_only=True, forbid_unknown_fields=True, frozen=True):
    """A family of messages that mean the same thing."""

    pattern: str  # regular expressions, one to a line, matched in any letter case
    examples: tuple[str, ...] = ()
    role: Role = "cause"
    unless: str = ""  # a message that also matches this is not of the family
    reasons_only: bool = False  # loose wording, safe only in the reason for a hold, removal or exception
    excused_by: tuple[Excuse, ...] = ()
    severity: Optional[Severity] = None  # where it differs from the symptom's
    summary: str = ""  # may use the pattern's named groups, as {name}
    proved: str = ""
    likely: str = ""
    fixed_in: tuple[str, ...] = ()  # the first good release of each series, if `likely` names a bug
    side: Optional[Side] = None  # `side`, `fault` and `remedy` override the symptom's
    fault: Optional[Fault] = None
    remedy: str = ""
    only_in: tuple[str, ...] = ()  # kinds of evidence, such as "StarterLog"
    not_in: tuple[str, ...] = ()
    wants_last_words: bool = False  # quote the previous line of the log, which may give the reason
    reason_follows: bool = False  # quote the following lines, which give the reason

    def applies_in(self, kind: str) -> bool:
        return kind not in self.not_in and (not self.only_in or kind in self.only_in)

    @property
    def patterns(self) -> list[str]:
        return [line.strip() for line in self.pattern.splitlines() if line.strip()]


class Symptom(Struct, kw_only=True, forbid_unknown_fields=True):
    id: Annotated[str, Meta(pattern=r"^[a-z0-9]+(-[a-z0-9]+)*\Z")]
    title: str = ""
    severity: Severity = "WARNING"
    area: Area = "other"
    explanation: str = ""
    causes: list[str] = []  # likeliest first
    remedy: str = ""
    commands: list[str] = []  # may use {job}, {node}, {slot} and the others of commands.py, outside quotes
    affected: str = ""  # versions with a known bug
    fixed: str = ""
    codes: list[int] = []  # hold and vacate codes
    vague_codes: list[int] = []  # codes that any matching text overrules
    subcodes: list[tuple[int, int]] = []  # code and subcode, which win over the code alone
    refined_by: list[str] = []  # symptoms that the text may name instead, despite the code
    follows: list[str] = []  # symptoms that bring this one about
    caused_by: list[DisruptionKind] = []  # the disruptions that can bring it about, and so excuse it
    traits: list[Trait] = []
    signatures: list[Signature] = []
    side: Optional[Side] = None  # where it arises, if that is always the same
    fault: Fault = "pool"  # who usually has to fix it
    # Above 0 for a symptom that many different faults look like. Of several such, the lowest is reported.
    vague: Annotated[int, Meta(ge=0)] = 0
    context: bool = False  # it describes the pool's state, and is not itself a failure
    logs: list[str] = []  # an unknown error in one of these kinds of log is given this symptom
    topic: str = ""  # an unknown error in any log is given this symptom if it matches this pattern


class Circumstance(Struct, kw_only=True, forbid_unknown_fields=True, frozen=True):
    """A detail of a failure's text or codes that settles its side, its fault or its likely cause."""

    symptoms: tuple[str, ...] = ()  # every condition that is given must hold
    codes: tuple[int, ...] = ()
    subcodes: tuple[int, ...] = ()
    pattern: str = ""  # regular expressions, one to a line, the most specific first
    unless: str = ""
    example: str = ""
    side: Optional[Side] = None
    fault: Optional[Fault] = None
    summary: str = ""  # these three may use the pattern's named groups
    likely: str = ""
    remedy: str = ""

    def matches(self, reports: Sequence[Evidence]) -> Iterator[tuple[Evidence, "re.Match[str]"]]:
        for pattern, report in product(self.pattern.strip().split("\n"), filter(self._has_codes_of, reports)):
            text = IGNORED_ERROR.sub("", report.text) if "|" in report.text else report.text
            match = compiled(pattern).search(text)
            if match and not (self.unless and compiled(self.unless.strip()).search(text)):
                yield report, match

    def _has_codes_of(self, report: Evidence) -> bool:
        has_subcode = not self.subcodes or (report.subcode or 0) in self.subcodes
        return has_subcode and (not self.codes or report.code in self.codes)
