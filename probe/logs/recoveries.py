"""Hold a daemon's failure back until its log shows whether a later try worked."""

import re
from collections.abc import Callable
from typing import NamedTuple

from probe.catalogue.messages import ONE_OF_ITS_PEERS
from probe.logs.sample import Attempt, Sample, is_excused
from probe.logs.times import seconds_between
from probe.model import Evidence

_HELD_BACK = 200
_SUBMISSIONS_HELD_BACK = 2000
_FIRST_SECONDS = 15  # of a daemon, whose peers may be starting too
_BURST_SECONDS = 2
_ROUTED_JOB = re.compile(r"\(src=(\d+\.\d+)")
_OUTCOMES = {"match", "reconnect", "retry"}
_SUBMITS = ("dagman.out", "JobRouterLog")


class _Held(NamedTuple):
    attempt: Attempt
    line: Evidence
    mended_by: set[str]  # words of its signature's `excused_by`


class Recoveries:
    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self._held: list[_Held] = []
        self._submissions: dict[str, list[Attempt]] = {}  # by DAG node or routed job
        self._burst: list[Attempt] = []
        self._size = 0
        self._had_two_bursts = False
        self.matched = False  # the daemon has been seen at work
        self.started = ""
        self.dag_node = ""  # the one that DAGMan is submitting

    def add(self, attempt: Attempt) -> None:
        _, line, sign = attempt.lines[0]
        words: set[str] = _OUTCOMES.intersection(sign.signature.excused_by if sign else ())
        if "retry" in words and line.kind in _SUBMITS:
            if self._size >= _SUBMISSIONS_HELD_BACK:
                self._release_submissions()
            routed = _ROUTED_JOB.search(line.text)
            self._submissions.setdefault(routed[1] if routed else self.dag_node, []).append(attempt)
            self._size += 1
            return
        if is_excused(sign, "startup") and self.started:
            if self.matched and self._is_first_burst(attempt):
                return
            age = seconds_between(self.started, line.time)
            if not self.matched and age is not None and age <= _FIRST_SECONDS:
                words.add("startup")
        if not words:
            self._sample.add(attempt)
            return
        self._held.append(_Held(attempt, line, words))
        if len(self._held) > _HELD_BACK:
            self._sample.add(self._held.pop(0).attempt)

    def mend(self, word: str, fits: Callable[[Evidence], object] = bool) -> None:
        self._held = [each for each in self._held if not (word in each.mended_by and fits(each.line))]

    def at_work(self) -> None:
        if not self.matched:
            self.matched = True
            self.mend("match")
            self.mend("startup")

    def reconnected(self, text: str) -> None:
        back = ONE_OF_ITS_PEERS.search(text)
        self.mend(
            "reconnect", lambda line: not back or (ONE_OF_ITS_PEERS.search(line.text) or back)[1] == back[1]
        )

    def already_gone(self, address: str) -> None:
        """The peer had finished, so the failure to connect to it just before was harmless."""
        self._held = [each for each in self._held if address not in each.line.text]
        self._burst = [each for each in self._burst if address not in each.lines[0][1].text]

    def submitted(self, routed_job: str) -> None:
        """One node's success says nothing of another's."""
        for subject in (routed_job,) if routed_job else (self.dag_node, ""):
            self._size -= len(self._submissions.pop(subject, ()))

    def all_submitted(self) -> None:
        self._submissions, self._size = {}, 0

    def close(self) -> None:
        for each in self._held:
            self._sample.add(each.attempt)
        self._release_submissions()

    def _is_first_burst(self, attempt: Attempt) -> bool:
        """One burst, in a log seen from its start, is a peer's restart. A second makes both count."""
        if self._had_two_bursts:
            return False
        self._burst.append(attempt)
        length = seconds_between(self._burst[0].lines[0][1].time, attempt.lines[0][1].time)
        if length is None or length > _BURST_SECONDS or len(self._burst) > _HELD_BACK:
            for each in self._burst[:-1]:
                self._sample.add(each)
            self._burst, self._had_two_bursts = [], True
        return not self._had_two_bursts

    def _release_submissions(self) -> None:
        for attempts in self._submissions.values():
            for attempt in attempts:
                self._sample.add(attempt)
        self.all_submitted()
