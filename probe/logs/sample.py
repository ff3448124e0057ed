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
_SOFT_LIMIT = 10_000  # lines in the sample; after that only a new type of failure, or a new node, is kept
_LIMIT_PER_TYPE = 200  # attempts that failed the same way, on all nodes together
_HARD_LIMIT = 30_000  # after that only a new type of failure is kept
_LINES_PER_ATTEMPT = 16  # after that only _ALIKE_LINES of each signature are kept
_ALIKE_LINES = 4
_JOBS_REMEMBERED = 300_000
_CONTEXT_KEPT = 5000
_MAX_DEFERRED = 50_000
_MINUTE_BUCKETS = 2000
_EXCUSED_KEPT = 2000  # after that, excused failures are no longer counted by node

_SLOT_AND_NODE = re.compile(r"\b(slot\w{0,60})@(?:[\w.-]{1,100}@){0,3}([A-Za-z0-9](?:[\w.-]{0,250}\w)?)")
_OLD_NODE = re.compile(r"Error from (?:starter on )?(?:vm\d+@)?([A-Za-z][\w.-]{0,250}):")


class LoggedAttempt:
    """The failure lines of one try at running a job, or one line that belongs to no job."""

    __slots__ = ("ended", "job", "lines", "node", "proofs", "schedd", "slot", "version")

    def __init__(self, job: str = "", node: str = "", version: str = "") -> None:
        self.job = job
        self.node = node
        self.version = version
        self.slot = self.schedd = ""
        self.ended = ""  # a time stamp for lines that have none
        self.proofs: dict[str, Evidence] = {}  # the lines that show a "shutdown", or a job "withdrawn"
        self.lines: list[tuple[Hashable, Evidence, Optional[Sign]]] = []

    def add(self, evidence: Evidence, sign: Optional[Sign]) -> None:
        tag = (id(sign), evidence.event, evidence.code)
        if len(self.lines) < _LINES_PER_ATTEMPT or sum(line[0] == tag for line in self.lines) < _ALIKE_LINES:
            self.lines.append((tag, evidence, sign))

    def place(self, text: str) -> None:
        """Take the slot and the node from a text that names them."""
        if "@" in text and (match := _SLOT_AND_NODE.search(text)):
            self.slot, self.node = match.groups()
        elif not self.node and (match := _OLD_NODE.search(text)):
            self.node = match[1]

    def drop_repetitions(self) -> None:
        """If the attempt ends in a hold, drop the earlier events that have the same code."""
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
    line: Evidence  # the first of its type; `repeats` counts the rest
    excuse: str
    proof: Evidence


class Sample:
    """Keeps the first attempts of each type of failure, and the latest with a count of those dropped."""

    def __init__(self, period: Optional[Period] = None) -> None:
        self._period = period
        self._buckets: dict[Hashable, list[LoggedAttempt]] = {}
        self._dropped: Counter[Hashable] = Counter()
        self._routine: list[Evidence] = []
        self._context: list[Evidence] = []
        self._vacate_events: list[Evidence] = []
        self.excused: dict[Hashable, ExcusedLine] = {}
        self._deferred: list[LoggedAttempt] = []  # sampled last, as a later file may show a vacate
        self._kept_of_type: Counter[Hashable] = Counter()
        self._jobs: dict[int, None] = {}
        self._size = self._minute_buckets = 0
        self._orders: dict[str, DateOrder] = defaultdict(DateOrder)  # by source
        self.doubts: dict[str, str] = {}  # by source, a stamp that may or may not lie in the period

    def watch_dates(self, blocks: Iterable[bytes], source: str) -> Iterable[bytes]:
        """Pass the blocks through. If there is a period, learn their date format on the way."""
        return self._orders[source].watch_dates(blocks) if self._period else blocks

    def add(self, attempt: LoggedAttempt) -> None:
        if not attempt.lines:  # true of nearly every attempt in a healthy log
            return
        self._vacate_events += [line[1] for line in attempt.lines if is_vacate_event(line[1])]
        if self._period:
            self._drop_outside(attempt, self._period)
        if attempt.job and len(self._deferred) < _MAX_DEFERRED and _allows_excuse(attempt, "vacate"):
            self._deferred.append(attempt)
        elif attempt.lines:
            self._keep(attempt)

    def _keep(self, attempt: LoggedAttempt, vacated: bool = False) -> None:
        first_tag, first, _ = attempt.lines[0]
        tags = [tag for tag, _, sign in attempt.lines if not sign or sign.symptom != ECHO]
        failure_type = (first.kind, frozenset(tags) or first_tag)
        key, capacity = self._bucket(failure_type, attempt, vacated)
        kept = self._buckets.setdefault(key, [])
        is_new = not attempt.job or self._first_time(hash((first.kind, attempt.job, *tags[:1])))
        if self._kept_of_type[failure_type] >= _LIMIT_PER_TYPE:
            attempt.drop_repetitions()
        if len(kept) < capacity:
            kept.append(attempt)
            self._kept_of_type[failure_type] += 1
            self._size += len(attempt.lines)
        elif is_new:
            self._dropped[key] += 1
            kept[-1] = attempt
        elif kept[-1].job == attempt.job:  # nothing more to count, but it was last seen later
            kept[-1] = attempt

    def _bucket(self, failure_type: Hashable, attempt: LoggedAttempt, vacated: bool) -> tuple[Hashable, int]:
        """The key of the attempt's bucket, and how many attempts that bucket may hold."""
        key: Hashable = (failure_type, attempt.node, vacated)
        if self._period:  # an ambiguous date may turn out to be outside the period, so it is sampled apart
            first = attempt.lines[0][1]
            key = (key, *self._period.answers(self._orders[first.source].readings(first.time)))
        if _allows_excuse(attempt, "restart") or _allows_excuse(attempt, "vacate"):
            # Each minute is sampled by itself, so that errors from a restart cannot crowd out an outage.
            by_minute = (key, _minute(attempt.lines[0][1]))
            if by_minute in self._buckets or self._minute_buckets < _MINUTE_BUCKETS:
                self._minute_buckets += by_minute not in self._buckets
                key = by_minute
        if self._size >= _HARD_LIMIT and key not in self._buckets:
            key = (failure_type, "", vacated)
        has_room = self._size < _SOFT_LIMIT and self._kept_of_type[failure_type] < _LIMIT_PER_TYPE
        return key, ALIKE_KEPT if has_room else 1

    def add_excused(
        self,
        line: Evidence,
        sign: Optional[Sign],
        excuse: str,
        proof: Evidence,
        of: Optional[LoggedAttempt] = None,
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
        """Keep a start, stop, drain or vacate, even outside the period, as any one may excuse a failure."""
        self._routine.append(evidence)

    def add_context(self, evidence: Evidence) -> None:
        """Keep a line that is no failure, but is quoted with the one after it."""
        self._context[_CONTEXT_KEPT:] = [evidence]  # the first failures are quoted, and the latest

    def evidence(self) -> list[Evidence]:
        jobs = {attempt.job for attempt in self._deferred}
        self._routine += [each for each in self._vacate_events if each.job in jobs]
        disrupted = {(each.job or slot_of(each), _minute(each)) for each in self._routine if jobs}
        for attempt in self._deferred:  # sampled apart if vacated, so as not to crowd out real failures
            minute = _minute(attempt.lines[0][1])
            near = product((attempt.job, attempt.slot, ""), (minute - 1, minute, minute + 1))
            self._keep(attempt, not disrupted.isdisjoint(near))
        self._deferred, self._vacate_events = [], []
        everything: list[Evidence] = []
        for key, attempts in self._buckets.items():
            for attempt in attempts:
                if self._period:
                    self._drop_outside(attempt, self._period, at_end=True)
                repeats = self._dropped[key] if attempt is attempts[-1] else 0
                everything += _evidence_of(attempt, repeats) if attempt.lines else ()
        for line in (*self._routine, *self._context):
            if not line.attempt:  # or else it was kept with its attempt
                line.text = scrub(line.text)
                everything.append(line)
        for line in everything if self._period else ():
            if epoch_of(settled := self._orders[line.source].readings(line.time)[0]) != epoch_of(line.time):
                line.time = settled
        return sorted(everything, key=lambda evidence: (evidence.source, evidence.line or 0))

    def _drop_outside(self, attempt: LoggedAttempt, period: Period, *, at_end: bool = False) -> None:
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


def _allows_excuse(attempt: LoggedAttempt, excuse: str) -> bool:
    return any(is_excused(line[2], excuse) for line in attempt.lines)


def _minute(line: Evidence) -> float:
    return (epoch_of(line.time) or 0) // 60


def job_id(text: str) -> str:
    """`081.000` as `81.0`."""
    cluster, _, proc = text.partition(".")
    return f"{cluster.lstrip('0') or 0}.{proc.lstrip('0') or 0}" if text else ""


def _evidence_of(attempt: LoggedAttempt, repeats: int) -> Sequence[Evidence]:
    evidence = [line[1] for line in attempt.lines]
    label = f"{attempt.slot} line {evidence[-1].line}".lstrip()
    for each in evidence:
        each.text = scrub(each.text)
        each.job, each.node, each.version = attempt.job, attempt.node, attempt.version
        each.attempt, each.repeats, each.schedd = label, repeats, attempt.schedd
    return evidence
