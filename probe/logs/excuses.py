"""Pair a failure with the line of its own log that excuses it, such as a later success.

This comes before the sampling, which could otherwise keep an excused failure and drop a real one like it.
The pairs are found by the order of the lines and by a peer, pid or DAG node. `probe.judge` cannot do that:
it needs the host, which is known only once all the logs are read, and a date, which a line may lack.
"""

import re
from collections import OrderedDict, defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Optional

from probe.catalogue import load_catalogue
from probe.catalogue.catalogue import Sign
from probe.catalogue.messages import PEER_NAME, STARTER_IS_GONE
from probe.logs.sample import LoggedAttempt, Sample, is_excused
from probe.logs.times import seconds_between
from probe.model import Evidence

_MAX_PENDING = 200  # more failures than that before a recovery are an outage
_MAX_PENDING_SUBMISSIONS = 2000
_SUBMITTERS = ("dagman.out", "JobRouterLog")
_KILLS_KEPT = 50_000
_REUSE_SECONDS = 600  # after that, the pid, slot or address may be another's
_STARTUP_SECONDS = 15  # so soon after a daemon starts, its peers may still be starting too
_BURST_SECONDS = 2
_ADDRESS = re.compile(r"<[^\s?>]+")
_PID = re.compile(r"\bpid (\d+)")
_ROUTED_JOB = re.compile(r"\(src=(\d+\.\d+)")
_INTERRUPTED_TRANSFER = re.compile(r"Do(?:Up|Down)load: (?!.*\(errno)")  # a transfer with no error of its own
_ANY = "*"
_Topic = tuple[str, str]  # an excuse, and the peer, job or DAG node that it is about


class Excuses:
    """Finds the excused failures of one host's log. A proof is the line that excuses one."""

    def __init__(self, sample: Sample, started: str = "") -> None:
        self._sample = sample
        self.proofs: dict[str, Evidence] = {}  # "match" and "shutdown", which also excuse later lines
        self._kills: OrderedDict[str, Evidence] = OrderedDict()  # by pid or slot
        self._pending: dict[LoggedAttempt, set[_Topic]] = {}  # failures that a later line may excuse
        self._waiting: dict[_Topic, dict[LoggedAttempt, None]] = defaultdict(dict)
        self._started = started  # the time stamp of the daemon's last start
        self.dag_node = ""
        self._excused_burst = ""  # the time of the first burst of errors that was excused

    def start(self, time: str) -> None:
        self._started = time
        self.proofs.pop("shutdown", None)

    def for_next_host(self) -> "Excuses":
        """Finish here and start afresh, because the text goes on with another host's log."""
        self.close()
        return Excuses(self._sample, self._started)

    def add_attempt_proof(self, attempt: LoggedAttempt, excuse: str, proof: Evidence) -> None:
        """Take a proof from a shadow, a starter or a job event. It excuses only that attempt's lines."""
        if excuse in ("shutdown", "withdrawn"):
            attempt.proofs[excuse] = proof
        # The shadow of a finished job may hang up an instant before its starter is told to stop.
        if excuse != "shutdown" or (attempt.lines and _is_just_before(attempt.lines[0][1], proof)):
            for line, sign in attempt.excuse(excuse, partial(_is_in_time, excuse, proof)):
                self._sample.add_excused(line, sign, excuse, proof, attempt)

    def add_proof(self, excuse: str, subject: str, proof: Evidence) -> None:
        """Take a proof from a daemon. `subject` is the pid, slot, address or job that it names, if any."""
        if excuse == "killed":
            self._kills[subject] = proof
            self._kills.move_to_end(subject)
            while len(self._kills) > _KILLS_KEPT or not _is_soon_after(
                next(iter(self._kills.values())), proof
            ):
                self._kills.popitem(last=False)
        elif excuse in ("match", "shutdown"):
            if self.proofs.setdefault(excuse, proof) is proof:
                self._excuse_waiting(proof, "startup")
                self._excuse_waiting(proof, excuse)
        elif excuse == "reconnect" and (peer := PEER_NAME.search(proof.text)):
            self._excuse_waiting(proof, excuse, peer[1], "")
        elif excuse == "submitted":  # it excuses only the same DAG node or routed job
            self._excuse_waiting(proof, excuse, *([subject] if subject else [self.dag_node, ""]))
        else:
            self._excuse_waiting(proof, excuse, subject or _ANY)

    def forget_kill(self, slot: str) -> None:
        self._kills.pop(slot, None)

    def dismiss_analysis(self, job: str) -> None:
        """Drop the match analysis of a job that is not idle. It is no failure, so it is not listed."""
        for subject in (job, ""):
            for attempt in self._waiting.pop(("analysis", subject), {}):
                self._release(attempt)

    def excused_by_earlier_line(
        self, line: Evidence, sign: Optional[Sign], attempt: Optional[LoggedAttempt] = None
    ) -> bool:
        """Record the line as excused, and return True, if an earlier proof covers it."""
        own = attempt.proofs if attempt else self.proofs
        if "match" in self.proofs and is_excused(sign, "match"):
            self._sample.add_excused(line, sign, "match", self.proofs["match"], attempt)
        elif "withdrawn" in own and _follows_withdrawal(line.text):
            self._sample.add_excused(line, sign, "withdrawn", own["withdrawn"], attempt)
        elif "shutdown" in own and is_excused(sign, "shutdown"):
            self._sample.add_excused(line, sign, "shutdown", own["shutdown"], attempt)
        else:
            pid = _PID.search(line.text) if self._kills and not attempt else None
            return self.excused_by_kill(line, sign, pid[1]) if pid else False
        return True

    def excused_by_kill(
        self, line: Evidence, sign: Optional[Sign], victim: str, of: Optional[LoggedAttempt] = None
    ) -> bool:
        kill = self._kills.get(victim)
        if not (kill and is_excused(sign, "killed") and _is_soon_after(kill, line)):
            return False
        self._sample.add_excused(line, sign, "killed", kill, of)
        return True

    def defer(self, attempt: LoggedAttempt) -> None:
        """Keep a daemon's own failure out of the sample for as long as a later line may excuse it."""
        _, line, sign = attempt.lines[0]
        topics = set(self._topics(attempt, line, sign))
        if not topics:
            self._sample.add(attempt)
            return
        self._pending[attempt] = topics | {("already_gone", each) for each in _ADDRESS.findall(line.text)}
        for topic in self._pending[attempt]:
            self._waiting[topic][attempt] = None
        if len(self._pending) > (_MAX_PENDING_SUBMISSIONS if line.kind in _SUBMITTERS else _MAX_PENDING):
            self._sample.add(self._release(next(iter(self._pending))))

    def close(self) -> None:
        # A working daemon's only burst of errors since it started is taken for a peer's restart.
        times = [attempt.lines[0][1].time for attempt in self._waiting["burst", _ANY]]
        gaps = (seconds_between(self._excused_burst or times[0], time) for time in times)
        if 0 < len(times) < _MAX_PENDING and all(gap is not None and gap <= _BURST_SECONDS for gap in gaps):
            self._excuse_waiting(self.proofs["match"], "burst")
        for attempt in self._pending:
            self._sample.add(attempt)

    def _topics(self, attempt: LoggedAttempt, line: Evidence, sign: Optional[Sign]) -> Iterator[_Topic]:
        for word in sign.signature.excused_by if sign else ():
            if word == "match":
                yield from ((word, _ANY), ("analysis", attempt.job))
            elif word == "reconnect":
                peer = PEER_NAME.search(line.text)
                yield from ((word, _ANY), (word, peer[1] if peer else ""))
            elif word == "retry" and line.kind in _SUBMITTERS:
                routed = _ROUTED_JOB.search(line.text)
                yield from (("dag_done", _ANY), ("submitted", routed[1] if routed else self.dag_node))
            elif word == "retry":
                yield word, _ANY
            elif word == "startup" and "match" in self.proofs and self._started:
                yield "burst", _ANY
            elif word == "startup" and seconds_between(self._started, line.time) in range(
                _STARTUP_SECONDS + 1
            ):
                yield word, _ANY

    def _excuse_waiting(self, proof: Evidence, excuse: str, *subjects: str) -> None:
        for subject in subjects or [_ANY]:
            for attempt in self._waiting.pop((excuse, subject), {}):
                _, line, sign = attempt.lines[0]
                if _is_in_time(excuse, proof, line):
                    if excuse != "already_gone" and ("burst", _ANY) in self._pending[attempt]:
                        self._excused_burst = self._excused_burst or line.time
                    self._sample.add_excused(line, sign, excuse, proof, self._release(attempt))

    def _release(self, attempt: LoggedAttempt) -> LoggedAttempt:
        for topic in self._pending.pop(attempt):
            self._waiting[topic].pop(attempt, None)
            if not self._waiting[topic]:
                del self._waiting[topic]
        return attempt


def _follows_withdrawal(text: str) -> bool:
    """Whether a hold or removal of the job causes this message, by cutting off its transfer or starter."""
    is_cut_off = _INTERRUPTED_TRANSFER.match(text) or STARTER_IS_GONE.search(text)
    return bool(is_cut_off) and not load_catalogue().shows_corruption(text)


def _is_in_time(excuse: str, proof: Evidence, line: Evidence) -> bool:
    """The next method of authentication follows within a second, and an address may later be another's."""
    if excuse == "already_gone":
        return _is_soon_after(line, proof)
    return excuse != "retry" or _is_just_before(line, proof)


def _is_just_before(line: Evidence, proof: Evidence) -> bool:
    return seconds_between(line.time, proof.time) in (0, 1)


def _is_soon_after(first: Evidence, later: Evidence) -> bool:
    return (seconds_between(first.time, later.time) or 0) <= _REUSE_SECONDS
