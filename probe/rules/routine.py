"""Excuse what an orderly restart, a drain or a vacate brought about, wherever the proof of it is."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from probe.catalogue import Catalogue, messages
from probe.catalogue.catalogue import ROUTINE
from probe.catalogue.codes import JobEvent, kind_of
from probe.logs.layout import MAX_MESSAGE, tidy
from probe.logs.times import epoch_of
from probe.model import Evidence
from probe.rules.classify import Reading

# All in seconds. What goes on for longer than these is an outage, whatever began it.
_SLACK = 5  # between two hosts' clocks, and between a cause and its line in the log
_LONGEST_RESTART = 900
_STOPPED = 120  # for a daemon that is not seen to come back
_SETTLING = 45  # a connection that was opened too early takes 20 s to time out
_EVICTING = 30
_FRONTS = ("MASTER", "SHARED_PORT")  # no daemon of a host can be reached without these


class _Mark(NamedTuple):
    time: float
    what: str  # up, down, drain or vacate
    daemon: str
    evidence: Evidence


class Routine:
    """What the evidence shows to have been done on purpose."""

    def __init__(self, evidence: Sequence[Evidence], catalogue: Catalogue) -> None:
        marks = (mark for each in evidence for mark in _marks(each, catalogue))
        self._marks = sorted(marks, key=lambda mark: mark.time)
        self._times = [mark.time for mark in self._marks]

    def excuses(self, reading: Reading) -> bool:
        allowed = reading.signature.excused_by if reading.signature else ()
        if not self._marks or not ("restart" in allowed or "vacate" in allowed):
            return False
        evidence = reading.evidence
        time = epoch_of(evidence.time)
        if time is None:
            return False
        return ("restart" in allowed and self._peer_was_restarting(evidence, time)) or (
            "vacate" in allowed and self._was_sent_away(evidence, time)
        )

    def _between(self, start: float, end: float) -> list[_Mark]:
        return self._marks[bisect_left(self._times, start) : bisect_right(self._times, end)]

    def _peer_was_restarting(self, evidence: Evidence, time: float) -> bool:
        peers = {daemon for daemon, wording in messages.PEERS.items() if wording.search(evidence.text)}
        address = messages.HOST_IN_ADDRESS.search(evidence.text)
        for mark in self._between(time - _LONGEST_RESTART - _SETTLING, time + _SLACK):
            if mark.what not in ("up", "down") or (address and not same_host(address[1], mark.evidence.node)):
                continue
            if mark.what == "down":
                fits = (not peers or mark.daemon in (*peers, *_FRONTS)) and time <= self._back_at(mark)
            else:
                # A daemon's own start excuses nothing here, or one that never reaches its pool would pass.
                is_peer = mark.evidence.source != evidence.source and mark.daemon in (peers or {"COLLECTOR"})
                fits = is_peer and time <= mark.time + _SETTLING
            if fits:
                return True
        return False

    def _back_at(self, stop: _Mark) -> float:
        later = self._between(stop.time, stop.time + _LONGEST_RESTART)
        own = (mark for mark in later if mark.evidence.source == stop.evidence.source)
        start = next((mark for mark in own if (mark.what, mark.daemon) == ("up", stop.daemon)), None)
        return start.time + _SETTLING if start else stop.time + _STOPPED

    def _was_sent_away(self, evidence: Evidence, time: float) -> bool:
        for mark in self._between(time - _EVICTING, time + _EVICTING):
            proof = mark.evidence
            if proof.event is not None:
                # An event log tells each attempt's end itself, so its eviction excuses only other logs.
                if evidence.event is None and proof.job == evidence.job and mark.time >= time - _SLACK:
                    return True
            elif mark.time > time + _SLACK or not same_host(proof.node, evidence.node):
                continue
            elif mark.what == "vacate":
                if proof.source == evidence.source or (proof.job and proof.job == evidence.job):
                    return True
            elif mark.what == "drain" or (mark.what, mark.daemon) == ("down", "STARTD"):
                return True
        return False


def same_host(one: str, other: str) -> bool:
    """Whether nothing says that they are two."""
    return not (one and other) or one.partition(".")[0].lower() == other.partition(".")[0].lower()


def _marks(evidence: Evidence, catalogue: Catalogue) -> Iterator[_Mark]:
    is_vacate = evidence.event == JobEvent.EVICTED and evidence.code and kind_of(evidence.code) == "harmless"
    if not is_vacate and (evidence.event is not None or not evidence.time):
        return
    found = {"vacate": ""} if is_vacate else _routine_in(evidence.text, catalogue)
    time = epoch_of(evidence.time) if found else None
    if time is not None:
        yield from (_Mark(time, what, daemon.upper(), evidence) for what, daemon in found.items())


def _routine_in(text: str, catalogue: Catalogue) -> dict[str, str]:
    text = tidy(text[:MAX_MESSAGE])
    phrases = (each for each in catalogue.index.candidates(text) if each.meaning.symptom == ROUTINE)
    return next((match.groupdict("") for each in phrases if (match := each.regex.search(text))), {})
