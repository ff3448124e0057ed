"""Read daemon logs, which may be pasted together, and assign each failure line to its job's attempt."""

import re
from typing import Optional

from probe.catalogue.catalogue import Sign
from probe.catalogue.codes import FIRST_VACATE_CODE, kind_of
from probe.judge.facts import same_host
from probe.logs.excuses import Excuses
from probe.logs.landmarks import WORKERS_LOGS, Mark
from probe.logs.sample import LoggedAttempt, Sample, is_excused, job_id
from probe.logs.times import seconds_between
from probe.model import Evidence

_OPEN_SHADOWS = 5000
_JOB = re.compile(r"(?:\b[Jj]ob |\bRejected |\bfor \S+ |\bClusterId )(\d{1,12}\.\d{1,9})\b(?!\.\d)")
_SLOT_PREFIX = re.compile(r"(slot\w+)\S{0,20}: ")
_SLOTS_JOB = re.compile(r"slot\w+\[(\d{1,12}\.\d{1,9})\]: ")
_VACATE_CODE = re.compile(r"vacate code=(\d{1,4})\b")
_CODES = re.compile(r"\(code (\d{1,4}),(-?\d{1,9})\)")
_PROOFS_IN_ATTEMPTS = ("shutdown", "withdrawn", "reconnect", "retry")


class DaemonLog:
    def __init__(self, sample: Sample, source: str = "") -> None:
        self._sample = sample
        self._source = source
        self._shadows: dict[str, LoggedAttempt] = {}
        self._starter: Optional[LoggedAttempt] = None
        self._starter_seen = ("", "")  # pid and time, for a starter whose banner is missing
        self._starter_has_banner = False
        self._slot_jobs: dict[str, str] = {}
        self._starter_exit: Optional[LoggedAttempt] = (
            None  # a "Starter pid" line, kept until the next names its slot
        )
        self._excuses = Excuses(sample)
        self._not_idle: Optional[str] = None  # a job that is not idle, so its match analysis is ignored
        self._daemon = LoggedAttempt()  # the node and version of the daemon itself

    def add_failure(self, evidence: Evidence, sign: Optional[Sign], job: str, pid: str) -> None:
        if "into Hold state" in evidence.text and (codes := _CODES.search(evidence.text)):
            evidence.code, evidence.subcode = int(codes[1]), int(codes[2])
        attempt = self._attempt(evidence.kind, job, pid, evidence.time)
        if self._excuses.excused_by_earlier_line(evidence, sign, attempt):
            return
        if attempt is None:
            self._add_daemon_line(evidence, sign, job)
        else:
            if not attempt.slot and evidence.kind == "ShadowLog":
                attempt.place(evidence.text)
            attempt.add(evidence, sign)

    telling = add_failure  # its released name

    def add_routine(self, evidence: Evidence, sign: Sign, pid: str) -> None:
        """Keep a line that gives a daemon's address, or shows a start, stop, drain or vacate."""
        if (code := _VACATE_CODE.search(evidence.text)) and kind_of(int(code[1])) != "harmless":
            if int(code[1]) >= FIRST_VACATE_CODE and kind_of(int(code[1])) == "failure":
                evidence.code = int(code[1])
                self.add_failure(evidence, sign, "", pid)
            return
        if attempt := self._attempt(evidence.kind, "", pid, evidence.time):
            evidence.job, evidence.node = attempt.job, attempt.node
        elif named := _JOB.search(evidence.text):
            evidence.job = named[1]
        self._sample.add_routine(evidence)

    def landmark(
        self, mark: Mark, text: str, kind: str, job: str, pid: str, time: str, line: Optional[int] = None
    ) -> None:
        name, value = mark.name, text[mark.value]
        if name in ("version", "node", "schedd", "job"):  # each sets the attempt's field of that name
            owner = self._attempt(kind, job, pid, time) or self._daemon
            if name == "node" and owner is self._daemon and owner.node and not same_host(owner.node, value):
                self._name_exited_starter("")
                self._excuses = self._excuses.for_next_host()
            setattr(owner, name, value)
        elif name == "start":
            self._start(value.upper(), time)
        elif name == "exit":
            self._exit(kind, job, pid)
        elif name == "placed":
            if attempt := self._attempt(kind, job, pid, time):
                attempt.node = value if value[0].isalpha() else ""
                attempt.place(value)
        elif name == "slot_job":
            if len(self._slot_jobs) > _OPEN_SHADOWS:
                self._slot_jobs.clear()
            self._slot_jobs[text[mark.slot]] = value
            self._excuses.forget_kill(text[mark.slot])
        elif name == "slot_freed":
            self._name_exited_starter(value)
        elif name == "not_idle":
            self.dismiss_analysis(value)
        elif name == "dag_node":
            self._excuses.dag_node = value
        elif name != "match" or name not in self._excuses.proofs:  # any other landmark is a proof
            proof = Evidence(text=text, source=self._source, line=line, kind=kind, time=time)
            if name in _PROOFS_IN_ATTEMPTS and (attempt := self._attempt(kind, job, pid, time)):
                self._excuses.add_attempt_proof(attempt, name, proof)
            else:
                self._excuses.add_proof(name, value, proof)

    def dismiss_analysis(self, job: str) -> None:
        """Ignore the match analysis of a job that is not idle. condor_q may say so before it or after."""
        self._not_idle = job_id(job)
        self._excuses.dismiss_analysis(self._not_idle)

    def close(self) -> None:
        self._end_starter()
        self._name_exited_starter("")
        for attempt in self._shadows.values():
            self._sample.add(attempt)
        self._excuses.close()

    def _attempt(self, kind: str, job: str, pid: str, time: str) -> Optional[LoggedAttempt]:
        if kind != "StarterLog":
            return self._shadow(job, pid) if kind == "ShadowLog" and job else None
        if not self._starter_has_banner:
            # A starter's transfer runs in a child with a pid of its own, within the same second or two.
            last_pid, last_time = self._starter_seen
            if pid != last_pid and (seconds_between(last_time, time) or 0) > 2:
                self._end_starter()
            self._starter_seen = (pid, time)
        if self._starter is None:
            self._starter = LoggedAttempt()
        return self._starter

    def _shadow(self, job: str, pid: str) -> LoggedAttempt:
        attempt = self._shadows.get(pid)
        if attempt and attempt.job == job:
            return attempt
        if attempt or len(self._shadows) >= _OPEN_SHADOWS:
            self._sample.add(self._shadows.pop(pid if attempt else next(iter(self._shadows))))
        attempt = self._shadows[pid] = LoggedAttempt(job)
        return attempt

    def _add_daemon_line(self, evidence: Evidence, sign: Optional[Sign], job: str) -> None:
        if self._not_idle is not None and is_excused(sign, "match"):
            if not job or self._not_idle in ("", job_id(job)):
                return
            self._not_idle = None
        text = evidence.text
        named = _SLOTS_JOB.match(text) or _JOB.search(text)
        attempt = LoggedAttempt(job_id(job or (named[1] if named else "")))
        evidence.job = attempt.job
        if evidence.kind in WORKERS_LOGS:
            attempt.node, attempt.version = self._daemon.node, self._daemon.version
            if slot := _SLOT_PREFIX.match(text):
                attempt.slot = slot[1]
        else:
            attempt.place(text)
        attempt.add(evidence, sign)
        if "Starter pid" in text:
            self._name_exited_starter("")
            self._starter_exit = attempt
        else:
            self._excuses.defer(attempt)

    def _start(self, daemon: str, time: str) -> None:
        if daemon == "SHADOW":
            return
        self._end_starter()
        self._excuses.start(time)
        if daemon == "STARTER":
            self._starter, self._starter_has_banner = LoggedAttempt(), True

    def _exit(self, kind: str, job: str, pid: str) -> None:
        if kind == "StarterLog":
            self._end_starter()
        elif job and pid in self._shadows:
            self._sample.add(self._shadows.pop(pid))

    def _end_starter(self) -> None:
        if self._starter:
            self._sample.add(self._starter)
        self._starter, self._starter_has_banner = None, False

    def _name_exited_starter(self, slot: str) -> None:
        attempt, self._starter_exit = self._starter_exit, None
        if attempt:
            attempt.slot = slot or attempt.slot
            attempt.job = self._slot_jobs.get(attempt.slot, "")
            _, line, sign = attempt.lines[0]
            if not self._excuses.excused_by_kill(line, sign, attempt.slot, attempt):
                self._sample.add(attempt)
        self._excuses.forget_kill(slot)
