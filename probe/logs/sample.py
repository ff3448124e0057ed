"""Keep a bounded sample of a log's failures, and a true count of the rest."""

import re
from collections.abc import Hashable, Sequence
from typing import Optional

from probe.catalogue.catalogue import ECHO, Sign
from probe.catalogue.symptom import Excuse
from probe.model import Evidence
from probe.privacy import scrub

ALIKE_KEPT = 50  # attempts that failed the same way on one node
_ROOMY_UNTIL = 10_000  # pieces of evidence; after that only a new kind of failure, or node, is kept
_FULL_AT = 30_000  # after that only a new kind of failure
_UNCHECKED_LINES = 16  # in one attempt; after that only a few of each wording
_ALIKE_LINES = 4
_JOBS_REMEMBERED = 300_000

_SLOT_AND_NODE = re.compile(r"\b(slot\w{0,60})@(?:[\w.-]{1,100}@){0,3}([A-Za-z0-9](?:[\w.-]{0,250}\w)?)")
_OLD_NODE = re.compile(r"Error from (?:starter on )?(?:vm\d+@)?([A-Za-z][\w.-]{0,250}):")


class Attempt:
    """The telling lines of one try at running a job, or one line that belongs to no job."""

    __slots__ = ("job", "lines", "node", "slot", "stopping", "version", "withdrawn")

    def __init__(self, job: str = "", node: str = "", version: str = "") -> None:
        self.job = job
        self.node = node
        self.version = version
        self.slot = ""
        self.stopping = False
        self.withdrawn = False  # the job was held or removed
        self.lines: list[tuple[Hashable, Evidence, Optional[Sign]]] = []

    def add(self, evidence: Evidence, sign: Optional[Sign]) -> None:
        tag = (id(sign), evidence.event, evidence.code)
        if len(self.lines) < _UNCHECKED_LINES or sum(line[0] == tag for line in self.lines) < _ALIKE_LINES:
            self.lines.append((tag, evidence, sign))

    def place(self, text: str) -> None:
        """Take the slot and the node from a text that names them."""
        if "@" in text and (match := _SLOT_AND_NODE.search(text)):
            self.slot, self.node = match.groups()
        elif not self.node and (match := _OLD_NODE.search(text)):
            self.node = match[1]

    def excuse(self, excuse: Excuse) -> None:
        self.lines = [line for line in self.lines if not is_excused(line[2], excuse)]


class Sample:
    """The first attempts of each sort, and the latest, which carries the count of those dropped."""

    def __init__(self) -> None:
        self._alike: dict[Hashable, list[Attempt]] = {}
        self._dropped: dict[Hashable, int] = {}
        self._jobs: dict[int, None] = {}
        self._size = 0

    def add(self, attempt: Attempt) -> None:
        if not attempt.lines:
            return
        kind = attempt.lines[0][1].kind
        tags = [tag for tag, _, sign in attempt.lines if not sign or sign.symptom != ECHO]
        sort = (kind, frozenset(tags) or attempt.lines[0][0])
        key = (sort, attempt.node)
        if self._size >= _FULL_AT and key not in self._alike:
            key = (sort, "")
        kept = self._alike.setdefault(key, [])
        is_new = not attempt.job or self._first_time(hash((kind, attempt.job, *tags[:1])))
        if len(kept) < (ALIKE_KEPT if self._size < _ROOMY_UNTIL else 1):
            kept.append(attempt)
            self._size += len(attempt.lines)
        elif is_new:
            self._dropped[key] = self._dropped.get(key, 0) + 1
            kept[-1] = attempt

    def evidence(self) -> list[Evidence]:
        everything: list[Evidence] = []
        for key, attempts in self._alike.items():
            for attempt in attempts:
                repeats = self._dropped.get(key, 0) if attempt is attempts[-1] else 0
                everything += _finished(attempt, repeats)
        return sorted(everything, key=lambda evidence: (evidence.source, evidence.line or 0))

    def _first_time(self, job: int) -> bool:
        if job in self._jobs:
            return False
        if len(self._jobs) >= _JOBS_REMEMBERED:
            self._jobs.clear()
        self._jobs[job] = None
        return True


def is_excused(sign: Optional[Sign], excuse: Excuse) -> bool:
    return sign is not None and excuse in sign.signature.excused_by


def job_id(text: str) -> str:
    """`081.000` as `81.0`."""
    cluster, _, proc = text.partition(".")
    return f"{cluster.lstrip('0') or 0}.{proc.lstrip('0') or 0}" if text else ""


def _finished(attempt: Attempt, repeats: int) -> Sequence[Evidence]:
    evidence = [line[1] for line in attempt.lines]
    label = f"{attempt.slot} line {evidence[-1].line}".lstrip()
    for each in evidence:
        each.text = scrub(each.text)
        each.job, each.node, each.version = attempt.job, attempt.node, attempt.version
        each.attempt, each.repeats = label, repeats
    return evidence
