"""Pair a failure with the line of its own log that excuses it, such as a later success.

This comes before the sampling, so that a failure which was excused never stands for one which was not.
"""

import re
from collections import OrderedDict, defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Optional

from probe.catalogue import load_catalogue
from probe.catalogue.catalogue import Sign
from probe.catalogue.messages import ONE_OF_ITS_PEERS, STARTER_IS_GONE
from probe.logs.sample import Attempt, Sample, is_excused
from probe.logs.times import seconds_between
from probe.model import Evidence

_HELD_BACK = 200  # more failures than that before a recovery are an outage
_SUBMISSIONS_HELD_BACK = 2000
_SUBMITTERS = ("dagman.out", "JobRouterLog")
_KILLS_KEPT = 50_000
_DYING_SECONDS = 600  # after that, the pid or the slot may be another's
_FIRST_SECONDS = 15  # of a daemon, whose peers may be starting too
_BURST_SECONDS = 2
_ADDRESS = re.compile(r"<[^\s?>]+")
_PID = re.compile(r"\bpid (\d+)")
_ROUTED_JOB = re.compile(r"\(src=(\d+\.\d+)")
_CUT_SHORT = re.compile(r"Do(?:Up|Down)load: (?!.*\(errno)")  # a transfer with no error of its own
_ANY = "*"
_Topic = tuple[str, str]  # an excuse, and the peer, job or DAG node that it is about


class Excuses:
    """Those of one log. A line of a job's attempt is excused only within that attempt."""

    def __init__(self, sample: Sample, started: str = "") -> None:
        self._sample = sample
        self.proofs: dict[str, Evidence] = {}  # by excuse, those that hold for the lines after them too
        self._kills: OrderedDict[str, Evidence] = OrderedDict()  # by pid or slot
        self._held: dict[Attempt, set[_Topic]] = {}  # lines of no job's attempt, and what would excuse them
        self._waiting: dict[_Topic, dict[Attempt, None]] = defaultdict(dict)
        self._started = started  # the time stamp of the daemon's last start
        self.dag_node = ""
        self._mended_burst = ""  # its time

    def start(self, time: str) -> None:
        self._started = time
        self.proofs.pop("shutdown", None)

    def for_next_host(self) -> "Excuses":
        """Finish here and start afresh, because the text goes on with another host's log."""
        self.close()
        return Excuses(self._sample, self._started)

    def see_in(self, attempt: Attempt, excuse: str, proof: Evidence) -> None:
        """Take a proof that a shadow, a starter or a job's event gives for its own attempt."""
        if excuse in ("shutdown", "withdrawn"):
            attempt.proofs[excuse] = proof
        # The shadow of a finished job may hang up an instant before its starter is told to stop.
        if excuse != "shutdown" or (attempt.lines and _is_just_before(attempt.lines[0][1], proof)):
            for line, sign in attempt.excuse(excuse, partial(_is_in_reach, excuse, proof)):
                self._sample.add_excused(line, sign, excuse, proof, attempt)

    def see(self, excuse: str, subject: str, proof: Evidence) -> None:
        """Take a proof that belongs to no job's attempt."""
        if excuse == "killed":
            self._kills[subject] = proof
            self._kills.move_to_end(subject)
            while len(self._kills) > _KILLS_KEPT or not _is_dying(next(iter(self._kills.values())), proof):
                self._kills.popitem(last=False)
        elif excuse in ("match", "shutdown"):
            if self.proofs.setdefault(excuse, proof) is proof:
                self._settle(proof, "startup")
                self._settle(proof, excuse)
        elif excuse == "reconnect" and (peer := ONE_OF_ITS_PEERS.search(proof.text)):
            self._settle(proof, excuse, peer[1], "")
        elif excuse == "submitted":  # one node's success says nothing of another's
            self._settle(proof, excuse, *([subject] if subject else [self.dag_node, ""]))
        else:
            self._settle(proof, excuse, subject or _ANY)

    def forget_kill(self, slot: str) -> None:
        self._kills.pop(slot, None)

    def dismiss_analysis(self, job: str) -> None:
        """The analysis of a job that waits for no match is no failure, so it needs no excuse."""
        for subject in (job, ""):
            for attempt in self._waiting.pop(("analysis", subject), {}):
                self._release(attempt)

    def by_earlier(self, line: Evidence, sign: Optional[Sign], attempt: Optional[Attempt] = None) -> bool:
        """Whether a line before it excuses the line, which is of that attempt or else of none."""
        own = attempt.proofs if attempt else self.proofs
        if "match" in self.proofs and is_excused(sign, "match"):
            self._sample.add_excused(line, sign, "match", self.proofs["match"], attempt)
        elif "withdrawn" in own and _follows_withdrawal(line.text):
            self._sample.add_excused(line, sign, "withdrawn", own["withdrawn"], attempt)
        elif "shutdown" in own and is_excused(sign, "shutdown"):
            self._sample.add_excused(line, sign, "shutdown", own["shutdown"], attempt)
        else:
            pid = _PID.search(line.text) if self._kills and not attempt else None
            return self.by_kill(line, sign, pid[1]) if pid else False
        return True

    def by_kill(
        self, line: Evidence, sign: Optional[Sign], victim: str, of: Optional[Attempt] = None
    ) -> bool:
        kill = self._kills.get(victim)
        if not (kill and is_excused(sign, "killed") and _is_dying(kill, line)):
            return False
        self._sample.add_excused(line, sign, "killed", kill, of)
        return True

    def hold(self, attempt: Attempt) -> None:
        """Keep a lone line from the sample for as long as a later one may excuse it."""
        _, line, sign = attempt.lines[0]
        topics = set(self._topics(attempt, line, sign))
        if not topics:
            self._sample.add(attempt)
            return
        self._held[attempt] = topics | {("already_gone", each) for each in _ADDRESS.findall(line.text)}
        for topic in self._held[attempt]:
            self._waiting[topic][attempt] = None
        if len(self._held) > (_SUBMISSIONS_HELD_BACK if line.kind in _SUBMITTERS else _HELD_BACK):
            self._sample.add(self._release(next(iter(self._held))))

    def close(self) -> None:
        # One burst, in a log seen from its start, is a peer's restart. A second makes both count.
        times = [attempt.lines[0][1].time for attempt in self._waiting["burst", _ANY]]
        gaps = (seconds_between(self._mended_burst or times[0], time) for time in times)
        if 0 < len(times) < _HELD_BACK and all(gap is not None and gap <= _BURST_SECONDS for gap in gaps):
            self._settle(self.proofs["match"], "burst")
        for attempt in self._held:
            self._sample.add(attempt)

    def _topics(self, attempt: Attempt, line: Evidence, sign: Optional[Sign]) -> Iterator[_Topic]:
        for word in sign.signature.excused_by if sign else ():
            if word == "match":
                yield from ((word, _ANY), ("analysis", attempt.job))
            elif word == "reconnect":
                peer = ONE_OF_ITS_PEERS.search(line.text)
                yield from ((word, _ANY), (word, peer[1] if peer else ""))
            elif word == "retry" and line.kind in _SUBMITTERS:
                routed = _ROUTED_JOB.search(line.text)
                yield from (("dag_done", _ANY), ("submitted", routed[1] if routed else self.dag_node))
            elif word == "retry":
                yield word, _ANY
            elif word == "startup" and "match" in self.proofs and self._started:
                yield "burst", _ANY
            elif word == "startup" and seconds_between(self._started, line.time) in range(_FIRST_SECONDS + 1):
                yield word, _ANY

    def _settle(self, proof: Evidence, excuse: str, *subjects: str) -> None:
        for subject in subjects or [_ANY]:
            for attempt in self._waiting.pop((excuse, subject), {}):
                _, line, sign = attempt.lines[0]
                if _is_in_reach(excuse, proof, line):
                    if excuse != "already_gone" and ("burst", _ANY) in self._held[attempt]:
                        self._mended_burst = self._mended_burst or line.time
                    self._sample.add_excused(line, sign, excuse, proof, self._release(attempt))

    def _release(self, attempt: Attempt) -> Attempt:
        for topic in self._held.pop(attempt):
            self._waiting[topic].pop(attempt, None)
            if not self._waiting[topic]:
                del self._waiting[topic]
        return attempt


def _follows_withdrawal(text: str) -> bool:
    """Whether a hold or removal of the job causes this message, by cutting off its transfer or starter."""
    is_cut_off = _CUT_SHORT.match(text) or STARTER_IS_GONE.search(text)
    return bool(is_cut_off) and not load_catalogue().shows_corruption(text)


def _is_in_reach(excuse: str, proof: Evidence, line: Evidence) -> bool:
    """A method of authentication is mended only by the next one, which follows at once."""
    return excuse != "retry" or _is_just_before(line, proof)


def _is_just_before(line: Evidence, proof: Evidence) -> bool:
    return seconds_between(line.time, proof.time) in (0, 1)


def _is_dying(kill: Evidence, later: Evidence) -> bool:
    return (seconds_between(kill.time, later.time) or 0) <= _DYING_SECONDS
