"""Follow daemon logs, which may be pasted together, and tell which attempt each telling line is from."""

import re
from typing import Optional

from probe.catalogue.catalogue import Sign
from probe.catalogue.codes import FIRST_VACATE_CODE, kind_of
from probe.catalogue.messages import STARTER_IS_GONE
from probe.logs.kills import Kills
from probe.logs.landmarks import WORKERS_LOGS, Mark
from probe.logs.recoveries import Recoveries
from probe.logs.sample import Attempt, Sample, is_excused, job_id
from probe.logs.times import seconds_between
from probe.model import Evidence

_OPEN_SHADOWS = 5000
_JOB = re.compile(r"(?:\b[Jj]ob |\bRejected |\bfor \S+ |\bClusterId )(\d{1,12}\.\d{1,9})\b(?!\.\d)")
_SLOT_PREFIX = re.compile(r"(slot\w+)\S{0,20}: ")
_SLOTS_JOB = re.compile(r"slot\w+\[(\d{1,12}\.\d{1,9})\]: ")
_VACATE_CODE = re.compile(r"vacate code=(\d{1,4})\b")
_CODES = re.compile(r"\(code (\d{1,4}),(-?\d{1,9})\)")
# A transfer that broke off with no error of its own.
_CUT_SHORT = re.compile(r"Do(?:Up|Down)load: (?!.*\(errno)")


class DaemonLog:
    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self._shadows: dict[str, Attempt] = {}
        self._starter: Optional[Attempt] = None
        self._starter_seen = ("", "")  # pid and time, for a starter whose banner is missing
        self._starter_has_banner = False
        self._slot_jobs: dict[str, str] = {}
        self._starter_exit: Optional[Attempt] = None  # the next line names its slot
        self._recoveries = Recoveries(sample)
        self._kills = Kills()
        self._not_idle: Optional[str] = None  # the job whose match analysis means nothing
        self._node = self._version = ""
        self._stopping = False

    def telling(self, evidence: Evidence, sign: Optional[Sign], job: str, pid: str) -> None:
        if self._recoveries.matched and is_excused(sign, "match"):
            return
        if "into Hold state" in evidence.text and (codes := _CODES.search(evidence.text)):
            evidence.code, evidence.subcode = int(codes[1]), int(codes[2])
        attempt = self._attempt(evidence.kind, job, pid, evidence.time)
        if attempt is None:
            self._lone(evidence, sign, job)
        elif not _was_asked_for(attempt, evidence, sign):
            if not attempt.slot and evidence.kind == "ShadowLog":
                attempt.place(evidence.text)
            attempt.add(evidence, sign)

    def routine(self, evidence: Evidence, sign: Sign, pid: str) -> None:
        """A line that tells of a daemon's address, or of a disruption."""
        if (code := _VACATE_CODE.search(evidence.text)) and kind_of(int(code[1])) != "harmless":
            if int(code[1]) >= FIRST_VACATE_CODE and kind_of(int(code[1])) == "failure":
                evidence.code = int(code[1])
                self.telling(evidence, sign, "", pid)
            return
        if attempt := self._attempt(evidence.kind, "", pid, evidence.time):
            evidence.job, evidence.node = attempt.job, attempt.node
        elif named := _JOB.search(evidence.text):
            evidence.job = named[1]
        self._sample.add_routine(evidence)

    def landmark(self, mark: Mark, text: str, kind: str, job: str, pid: str, time: str) -> None:
        name, value, recoveries = mark.name, text[mark.value], self._recoveries
        if name == "start":
            self._start(value.upper(), time)
        elif name == "match":
            recoveries.at_work()
        elif name == "not_idle":
            self.dismiss_analysis(value)
        elif name == "already_gone":
            recoveries.already_gone(value)
        elif name == "slot_job":
            if len(self._slot_jobs) > _OPEN_SHADOWS:
                self._slot_jobs.clear()
            self._slot_jobs[text[mark.slot]] = value
            self._kills.forget(text[mark.slot])
        elif name == "slot_freed":
            self._name_exited_starter(value)
        elif name == "kill":
            self._kills.sent(value, time)
        elif name == "trying":
            recoveries.dag_node = value
        elif name == "succeeded":
            recoveries.submitted(value)
        elif name == "all_done":
            recoveries.all_submitted()
        elif name == "exit":
            self._exit(kind, job, pid)
        elif attempt := self._attempt(kind, job, pid, time):
            _update(attempt, name, value, time)
        elif name == "version":
            self._version = value
        elif name == "host":
            self._node = value
        elif name == "shutdown":
            self._stopping = True
            recoveries.mend("startup")
        elif name == "reconnect":
            recoveries.reconnected(text)
        elif name == "authenticated":
            recoveries.mend("retry", lambda line: _is_just_before(line, time))

    def dismiss_analysis(self, job: str) -> None:
        """The job is not waiting for a match. Releases differ in whether they say so first or last."""
        self._not_idle = job_id(job)
        self._recoveries.mend("match", lambda line: line.job in ("", self._not_idle))

    def close(self) -> None:
        self._end_starter()
        self._name_exited_starter("")
        for attempt in self._shadows.values():
            self._sample.add(attempt)
        self._recoveries.close()

    def _attempt(self, kind: str, job: str, pid: str, time: str) -> Optional[Attempt]:
        if kind == "ShadowLog" and job:
            return self._shadow(job, pid)
        if kind != "StarterLog":
            return None
        if not self._starter_has_banner:
            # A starter's transfer runs in a child with a pid of its own, within the same second or two.
            last_pid, last_time = self._starter_seen
            if pid != last_pid and (seconds_between(last_time, time) or 0) > 2:
                self._end_starter()
            self._starter_seen = (pid, time)
        if self._starter is None:
            self._starter = Attempt()
        return self._starter

    def _shadow(self, job: str, pid: str) -> Attempt:
        attempt = self._shadows.get(pid)
        if attempt and attempt.job == job:
            return attempt
        if attempt or len(self._shadows) >= _OPEN_SHADOWS:
            self._sample.add(self._shadows.pop(pid if attempt else next(iter(self._shadows))))
        attempt = self._shadows[pid] = Attempt(job)
        return attempt

    def _lone(self, evidence: Evidence, sign: Optional[Sign], job: str) -> None:
        if self._stopping and is_excused(sign, "shutdown"):
            return
        if self._not_idle is not None and is_excused(sign, "match"):
            if not job or self._not_idle in ("", job_id(job)):
                return
            self._not_idle = None
        text = evidence.text
        if is_excused(sign, "killed") and self._kills.explain(text, evidence.time):
            return
        named = _SLOTS_JOB.match(text) or _JOB.search(text)
        attempt = Attempt(job_id(job or (named[1] if named else "")))
        evidence.job = attempt.job
        if evidence.kind in WORKERS_LOGS:
            attempt.node, attempt.version = self._node, self._version
            if slot := _SLOT_PREFIX.match(text):
                attempt.slot = slot[1]
        else:
            attempt.place(text)
        attempt.add(evidence, sign)
        if "Starter pid" in text:
            self._name_exited_starter("")
            self._starter_exit = attempt
        else:
            self._recoveries.add(attempt)

    def _start(self, daemon: str, time: str) -> None:
        if daemon == "SHADOW":
            return
        self._end_starter()
        self._recoveries.started, self._stopping = time, False
        if daemon == "STARTER":
            self._starter, self._starter_has_banner = Attempt(), True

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
            if self._kills.explain("", attempt.lines[0][1].time, attempt.slot):
                attempt.excuse("killed")
            self._sample.add(attempt)
        self._kills.forget(slot)


def _was_asked_for(attempt: Attempt, evidence: Evidence, sign: Optional[Sign]) -> bool:
    """Whether the line only tells of the attempt being stopped."""
    if attempt.withdrawn and (_CUT_SHORT.match(evidence.text) or STARTER_IS_GONE.search(evidence.text)):
        return True
    return attempt.stopping and is_excused(sign, "shutdown")


def _is_just_before(line: Evidence, time: str) -> bool:
    return seconds_between(line.time, time) in (0, 1)


def _update(attempt: Attempt, landmark: str, value: str, time: str) -> None:
    if landmark == "version":
        attempt.version = value
    elif landmark == "host":
        attempt.node = value
    elif landmark == "schedd":
        attempt.schedd = value
    elif landmark == "job":
        attempt.job = value
    elif landmark == "placed":
        attempt.node = value if value[0].isalpha() else ""
        attempt.place(value)
    elif landmark == "shutdown":
        attempt.stopping = True
        # The shadow of a finished job may hang up an instant before its starter is told to stop.
        if attempt.lines and _is_just_before(attempt.lines[0][1], time):
            attempt.excuse("shutdown")
    elif landmark == "withdrawn":
        attempt.withdrawn = True
    elif landmark == "reconnect":
        attempt.excuse("reconnect")
    elif landmark == "authenticated":  # by the next method
        attempt.lines = [
            each
            for each in attempt.lines
            if not (is_excused(each[2], "retry") and _is_just_before(each[1], time))
        ]
