"""Excuse what an orderly restart, a drain or a vacate brought about, wherever the proof of it is."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import lru_cache
from posixpath import dirname
from typing import NamedTuple

from probe.catalogue import Catalogue, messages
from probe.catalogue.catalogue import ROUTINE
from probe.catalogue.codes import JobEvent, kind_of
from probe.logs.layout import MAX_MESSAGE, tidy
from probe.logs.times import epoch_of
from probe.model import Evidence
from probe.rules.classify import Reading

# All in seconds. What goes on for longer than these is an outage, whatever began it.
SLACK = 5  # between two hosts' clocks, and between a cause and its line in the log
LONGEST_RESTART = 900
_STOPPED = 120  # for a daemon that is not seen to come back
_SETTLING = 90  # a daemon behind CCB waits 60 s to register again, and a connection 20 s to time out
_EVICTING = 30
_KEEPALIVE = 390  # by default, TCP's keep-alive finds a dead peer after six minutes
_HANDSHAKE_LINES = 40  # with security debugging on
_WORKERS_LOGS = ("MasterLog", "StartLog", "StarterLog")
_FRONTS = ("MASTER", "SHARED_PORT")  # no daemon of a host can be reached without these


class _Mark(NamedTuple):
    time: float
    what: str  # up, down, again, drain, vacate or success
    daemon: str
    evidence: Evidence
    until: float = 0  # when a daemon that went down, or came up, can be expected to answer


class _Timeline:
    def __init__(self) -> None:
        self._marks: list[_Mark] = []
        self._times: list[float] = []

    def add(self, mark: _Mark) -> None:
        """Marks must come in order of time."""
        self._marks.append(mark)
        self._times.append(mark.time)

    def between(self, start: float, end: float) -> Iterator[_Mark]:
        """The latest first."""
        positions = range(bisect_left(self._times, start), bisect_right(self._times, end))
        return map(self._marks.__getitem__, reversed(positions))


class Routine:
    """What the evidence shows to have been done on purpose."""

    def __init__(self, evidence: Sequence[Evidence], catalogue: Catalogue) -> None:
        marks = sorted(
            (mark for each in evidence for mark in _marks(each, catalogue)), key=lambda mark: mark.time
        )
        self._is_empty = not marks
        self._absences: dict[str, _Timeline] = {}
        self._behind: dict[str, set[str]] = {}  # by log directory, the daemons behind its fronts
        self._evictions = _Timeline()
        self._successes = _Timeline()
        self._resets = _resets(marks)
        next_start: dict[tuple[str, str], float] = {}
        for position, mark in reversed(list(enumerate(marks))):
            key = (mark.evidence.source, mark.daemon)
            if mark.what == "up":
                next_start[key] = mark.time
                marks[position] = mark._replace(until=mark.time + _SETTLING)
            elif mark.what == "down":
                back = next_start.get(key, math.inf)
                until = back + _SETTLING if back - mark.time <= LONGEST_RESTART else mark.time + _STOPPED
                marks[position] = mark._replace(until=until)
        for mark in marks:
            if mark.daemon:
                self._absences.setdefault(mark.daemon, _Timeline()).add(mark)
            if mark.daemon and mark.daemon not in _FRONTS:
                self._behind.setdefault(dirname(mark.evidence.source), set()).add(mark.daemon)
            if mark.what == "success":
                self._successes.add(mark)
            elif mark.what in ("drain", "vacate") or (mark.what, mark.daemon) == ("down", "STARTD"):
                self._evictions.add(mark)

    def excuses(self, reading: Reading) -> bool:
        allowed = reading.signature.excused_by if reading.signature else ()
        time = None if self._is_empty or not allowed else epoch_of(reading.evidence.time)
        if time is None:
            return False
        proofs = {
            "restart": self._peer_was_restarting,
            "vacate": self._was_sent_away,
            "retry": self._next_try_worked,
        }
        return any(proofs[excuse](reading.evidence, time) for excuse in allowed if excuse in proofs)

    @property
    def saw_a_reset(self) -> bool:
        return bool(self._resets)

    def was_reset(self, evidence: Evidence, *, lost: bool) -> bool:
        """Whether its worker soon came back, or had just done so, with no shutdown before.

        A connection that was open, and is now `lost`, may be missed only minutes later.
        """
        starts, time = self._resets.get(_short(evidence.node)), epoch_of(evidence.time)
        if starts is None or time is None or evidence.kind in _WORKERS_LOGS:
            return False
        return any(starts.between(time - (_KEEPALIVE if lost else _SETTLING), time + LONGEST_RESTART))

    def _next_try_worked(self, evidence: Evidence, time: float) -> bool:
        successes = (mark.evidence for mark in self._successes.between(time, time + 1))
        return any(
            each.source == evidence.source and 0 < (each.line or 0) - (evidence.line or 0) <= _HANDSHAKE_LINES
            for each in successes
        )

    def _peer_was_restarting(self, evidence: Evidence, time: float) -> bool:
        peers = {daemon for daemon, wording in messages.PEERS.items() if wording.search(evidence.text)}
        if messages.BEHIND_CCB.search(evidence.text):
            peers.add("STARTD")
        hosts = _hosts_sought(evidence)
        for daemon in self._absences.keys() & {*peers, *_FRONTS} if peers else self._absences:
            for mark in self._absences[daemon].between(time - LONGEST_RESTART - _SETTLING, time + SLACK):
                # Every worker has these daemons, so another's restart excuses nothing.
                is_elsewhere = hosts and not any(same_host(host, mark.evidence.node) for host in hosts)
                if time > mark.until or (is_elsewhere and daemon in ("STARTD", *_FRONTS)):
                    continue
                behind = self._behind.get(dirname(mark.evidence.source))
                if daemon in _FRONTS and peers and behind and not peers & behind:
                    continue
                # A daemon's own start excuses nothing here, or one that never reaches its pool would pass.
                is_peer = mark.evidence.source != evidence.source and daemon in (peers or {"COLLECTOR"})
                # Nor does a start explain a starter's end, or a connection that broke.
                of_a_starter = any(
                    each.search(evidence.text) for each in (messages.STARTER_WAITS, messages.STARTER_EXITS)
                )
                if mark.what == "down" or (is_peer and not of_a_starter):
                    return True
        return False

    def _was_sent_away(self, evidence: Evidence, time: float) -> bool:
        lease = messages.EXPIRED_LEASE.search(evidence.text)  # what cut the job off was that much earlier
        earliest = time - _EVICTING - (int(lease[1]) if lease else 0)
        for mark in self._evictions.between(earliest, time + _EVICTING):
            proof = mark.evidence
            same_job = bool(proof.job) and proof.job == evidence.job
            if proof.event is not None:
                # An event log tells each attempt's end itself, so its eviction excuses only other logs.
                fits = same_job and evidence.event is None and mark.time >= time - SLACK
            else:
                is_wide = mark.what != "vacate"  # a drain or a shutdown ends every job of its node
                fits = mark.time <= time + SLACK and same_host(proof.node, evidence.node)
                in_its_log = proof.source == evidence.source and proof.kind == "StarterLog"
                fits = fits and (is_wide or same_job or in_its_log)
            if fits:
                return True
        return False


@lru_cache(maxsize=4096)
def same_host(one: str, other: str) -> bool:
    """Whether nothing says that they are two."""
    return not (one and other) or _short(one) == _short(other)


def _hosts_sought(evidence: Evidence) -> list[str]:
    """Where the daemon that could not be reached may be, as far as the line says."""
    if evidence.kind == "SharedPortLog":  # its addresses are those of the callers
        return []
    hosts = messages.HOST_IN_ADDRESS.findall(evidence.text)[:1]
    return [*hosts, evidence.node] if evidence.node and evidence.kind not in _WORKERS_LOGS else hosts


def _short(host: str) -> str:
    return host.partition(".")[0].lower()


def _resets(marks: Sequence[_Mark]) -> dict[str, _Timeline]:
    """By host, each start of a master that had run before, and whose log shows no stop."""
    found: dict[str, _Timeline] = {}
    latest: dict[str, list[_Mark]] = {}
    for mark in marks:
        # Rotation may part a stop from the start after it, so the log is known by its directory.
        before = latest.setdefault(mark.evidence.source.partition("MasterLog")[0], [])
        if mark.daemon == "MASTER":
            before[:] = [*before[-1:], mark]
        elif mark.what == "again" and before and all(each.what == "up" for each in before):
            found.setdefault(_short(before[-1].evidence.node), _Timeline()).add(mark)
    found.pop("", None)
    return found


def _marks(evidence: Evidence, catalogue: Catalogue) -> Iterator[_Mark]:
    is_vacate = evidence.event == JobEvent.EVICTED and evidence.code and kind_of(evidence.code) == "harmless"
    if not is_vacate and (evidence.event is not None or not evidence.time):
        return
    found = {"vacate": ""} if is_vacate else _routine_in(evidence.text, catalogue)
    time = epoch_of(evidence.time) if found else None
    if time is not None:
        for what, value in found.items():
            if what == "stopping":
                what, value = "down", messages.WRITERS.get(evidence.kind, "")
                if not value:
                    continue
            yield _Mark(time, what, value.upper() if what in ("up", "down") else "", evidence)


def _routine_in(text: str, catalogue: Catalogue) -> dict[str, str]:
    text = tidy(text[:MAX_MESSAGE])
    phrases = (each for each in catalogue.index.candidates(text) if each.meaning.symptom == ROUTINE)
    return next((match.groupdict("") for each in phrases if (match := each.regex.search(text))), {})
