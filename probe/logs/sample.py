"""Keep a bounded sample of a log's failures, and a true count of the rest."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import product
from typing import NamedTuple, Optional

from msgspec.structs import replace

from probe.catalogue.catalogue import ECHO, Sign
from probe.catalogue.codes import JobEvent, kind_of
from probe.logs.date_order import DateOrder
from probe.logs.landmarks import slot_of
from probe.logs.period import Period
from probe.logs.times import epoch_of
from probe.model import Evidence
from probe.privacy import scrub

ALIKE_KEPT = 50  # attempts that failed the same way on one node
_ROOMY_UNTIL = 10_000  # pieces of evidence; after that only a new kind of failure, or node, is kept
_ROOMY_FOR_A_SORT = 200  # attempts that failed the same way, on all nodes together
_FULL_AT = 30_000  # after that only a new kind of failure
_UNCHECKED_LINES = 16  # in one attempt; after that only a few of each wording
_ALIKE_LINES = 4
_JOBS_REMEMBERED = 300_000
_CONTEXT_KEPT = 5000
_DEFERRED = 50_000
_BURSTS_KEPT = 2000
_EXCUSED_KEPT = 2000  # after that they are no longer told apart by node

_SLOT_AND_NODE = re.compile(r"\b(slot\w{0,60})@(?:[\w.-]{1,100}@){0,3}([A-Za-z0-9](?:[\w.-]{0,250}\w)?)")
_OLD_NODE = re.compile(r"Error from (?:starter on )?(?:vm\d+@)?([A-Za-z][\w.-]{0,250}):")


class Attempt:
    """The telling lines of one try at running a job, or one line that belongs to no job."""

    __slots__ = ("ended", "job", "lines", "node", "proofs", "schedd", "slot", "version")

    def __init__(self, job: str = "", node: str = "", version: str = "") -> None:
        self.job = job
        self.node = node
        self.version = version
        self.slot = self.schedd = ""
        self.ended = ""  # a time stamp for lines that have none
        self.proofs: dict[str, Evidence] = {}  # by excuse, that it was told to stop or its job withdrawn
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

    def drop_repetitions(self) -> None:
        """Keep only the hold, where the events before it give the same code."""
        last = self.lines[-1][1]
        if last.event == JobEvent.HELD and last.code:
            codes = (last.code, last.subcode)
            others = [line for line in self.lines[:-1] if (line[1].code, line[1].subcode) != codes]
            self.lines = [*others, self.lines[-1]]

    def excuse(
        self, excuse: str, fits: Callable[[Evidence], object] = bool
    ) -> list[tuple[Evidence, Optional[Sign]]]:
        """Take out the lines that the excuse covers, and return them."""
        covered = [each for each in self.lines if is_excused(each[2], excuse) and fits(each[1])]
        self.lines = [each for each in self.lines if each not in covered]
        return [each[1:] for each in covered]


class ExcusedLine(NamedTuple):
    line: Evidence  # the first of its sort, with the count of the rest
    excuse: str
    proof: Evidence


class Sample:
    """The first attempts of each sort, and the latest, which carries the count of those dropped."""

    def __init__(self, period: Optional[Period] = None) -> None:
        self._period = period
        self._alike: dict[Hashable, list[Attempt]] = {}
        self._dropped: Counter[Hashable] = Counter()
        self._routine: list[Evidence] = []
        self._context: list[Evidence] = []
        self._vacate_events: list[Evidence] = []
        self.excused: dict[Hashable, ExcusedLine] = {}
        self._deferred: list[Attempt] = []  # a file that is yet to be read may show their jobs' vacates
        self._of_sort: Counter[Hashable] = Counter()
        self._jobs: dict[int, None] = {}
        self._size = self._bursts = 0
        self._orders: dict[str, DateOrder] = defaultdict(DateOrder)  # by source
        self.doubts: dict[str, str] = {}  # by source, a stamp that may or may not lie in the period

    def watching(self, blocks: Iterable[bytes], source: str) -> Iterable[bytes]:
        """The same blocks. A period needs to know how their dates are written."""
        return self._orders[source].watching(blocks) if self._period else blocks

    def add(self, attempt: Attempt) -> None:
        if not attempt.lines:  # as nearly all of a healthy log's are
            return
        self._vacate_events += [line[1] for line in attempt.lines if is_vacate_event(line[1])]
        if self._period:
            self._confine(attempt, self._period)
        if attempt.job and len(self._deferred) < _DEFERRED and _may_be(attempt, "vacate"):
            self._deferred.append(attempt)
        elif attempt.lines:
            self._keep(attempt)

    def _keep(self, attempt: Attempt, vacated: bool = False) -> None:
        first_tag, first, _ = attempt.lines[0]
        tags = [tag for tag, _, sign in attempt.lines if not sign or sign.symptom != ECHO]
        sort = (first.kind, frozenset(tags) or first_tag)
        key, room = self._shelf(sort, attempt, vacated)
        kept = self._alike.setdefault(key, [])
        is_new = not attempt.job or self._first_time(hash((first.kind, attempt.job, *tags[:1])))
        if self._of_sort[sort] >= _ROOMY_FOR_A_SORT:
            attempt.drop_repetitions()
        if len(kept) < room:
            kept.append(attempt)
            self._of_sort[sort] += 1
            self._size += len(attempt.lines)
        elif is_new:
            self._dropped[key] += 1
            kept[-1] = attempt
        elif kept[-1].job == attempt.job:  # nothing more to count, but it was last seen later
            kept[-1] = attempt

    def _shelf(self, sort: Hashable, attempt: Attempt, vacated: bool) -> tuple[Hashable, int]:
        """Where an attempt is kept, and how many may be kept there."""
        key: Hashable = (sort, attempt.node, vacated)
        if self._period:  # a date that turns out to lie outside must not stand for one within
            first = attempt.lines[0][1]
            key = (key, *self._period.answers(self._orders[first.source].readings(first.time)))
        if _may_be(attempt, "restart") or _may_be(attempt, "vacate"):
            # Each minute is sampled by itself, so that an excused restart cannot stand for a later outage.
            burst = (key, _minute(attempt.lines[0][1]))
            if burst in self._alike or self._bursts < _BURSTS_KEPT:
                self._bursts += burst not in self._alike
                key = burst
        if self._size >= _FULL_AT and key not in self._alike:
            key = (sort, "", vacated)
        is_roomy = self._size < _ROOMY_UNTIL and self._of_sort[sort] < _ROOMY_FOR_A_SORT
        return key, ALIKE_KEPT if is_roomy else 1

    def add_excused(
        self, line: Evidence, sign: Optional[Sign], excuse: str, proof: Evidence, of: Optional[Attempt] = None
    ) -> None:
        """Count a failure that its own log excuses."""
        if self._period and not any(self._period.answers(self._orders[line.source].readings(line.time))):
            return
        job, node = (of.job, of.node if len(self.excused) < _EXCUSED_KEPT else "") if of else ("", "")
        if first := self.excused.get(key := (id(sign), excuse, node)):
            first.line.repeats += 1
            if job != first.line.job:
                first.line.job = ""
        else:
            line, proof = replace(line, job=job, node=node), replace(proof, text=scrub(proof.text))
            self.excused[key] = ExcusedLine(line, excuse, proof)

    def add_routine(self, evidence: Evidence) -> None:
        """These are never sampled, nor confined to the period, as any one may explain a failure."""
        self._routine.append(evidence)

    def add_context(self, evidence: Evidence) -> None:
        """Keep a line that is no failure, but is quoted with the one after it."""
        self._context[_CONTEXT_KEPT:] = [evidence]  # the first failures are quoted, and the latest

    def evidence(self) -> list[Evidence]:
        jobs = {attempt.job for attempt in self._deferred}
        self._routine += [each for each in self._vacate_events if each.job in jobs]
        struck = {(each.job or slot_of(each), _minute(each)) for each in self._routine if jobs}
        for attempt in self._deferred:  # a job that may have been vacated must not stand for one that was not
            minute = _minute(attempt.lines[0][1])
            near = product((attempt.job, attempt.slot, ""), (minute - 1, minute, minute + 1))
            self._keep(attempt, not struck.isdisjoint(near))
        self._deferred, self._vacate_events = [], []
        everything: list[Evidence] = []
        for key, attempts in self._alike.items():
            for attempt in attempts:
                if self._period:
                    self._confine(attempt, self._period, at_end=True)
                repeats = self._dropped[key] if attempt is attempts[-1] else 0
                everything += _finished(attempt, repeats) if attempt.lines else ()
        for line in (*self._routine, *self._context):
            if not line.attempt:  # or else it was kept with its attempt
                line.text = scrub(line.text)
                everything.append(line)
        for line in everything if self._period else ():
            if epoch_of(settled := self._orders[line.source].readings(line.time)[0]) != epoch_of(line.time):
                line.time = settled
        return sorted(everything, key=lambda evidence: (evidence.source, evidence.line or 0))

    def _confine(self, attempt: Attempt, period: Period, *, at_end: bool = False) -> None:
        """Drop the lines outside the period, except those that only say how far the job had got.

        Until the end, a line stays if any reading of its date lies within.
        """

        def holds(line: Evidence) -> bool:
            stamp, order = line.time or attempt.ended, self._orders[line.source]
            answers = period.answers(order.readings(stamp))
            if at_end and len(set(answers)) > 1:
                self.doubts.setdefault(line.source, stamp)
                return answers[0] or not order.is_default(stamp)
            return any(answers)

        progress = (JobEvent.SUBMITTED, JobEvent.EXECUTING)
        attempt.lines = [line for line in attempt.lines if line[1].event in progress or holds(line[1])]

    def _first_time(self, job: int) -> bool:
        if job in self._jobs:
            return False
        if len(self._jobs) >= _JOBS_REMEMBERED:
            self._jobs.clear()
        self._jobs[job] = None
        return True


def is_excused(sign: Optional[Sign], excuse: str) -> bool:
    return sign is not None and excuse in sign.signature.excused_by


def is_vacate_event(line: Evidence) -> bool:
    return line.event == JobEvent.EVICTED and bool(line.code) and kind_of(line.code or 0) == "harmless"


def _may_be(attempt: Attempt, excuse: str) -> bool:
    return any(is_excused(line[2], excuse) for line in attempt.lines)


def _minute(line: Evidence) -> float:
    return (epoch_of(line.time) or 0) // 60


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
        each.attempt, each.repeats, each.schedd = label, repeats, attempt.schedd
    return evidence
