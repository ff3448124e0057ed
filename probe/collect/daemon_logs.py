"""One job's lines from the daemons' logs, where the probe can read them."""

import os
import re
import stat
from dataclasses import dataclass
from typing import Optional

from probe.system.account import Account

MAX_LOG_BYTES = 32 * 1024**2
MAX_LINES = 400
Excerpt = dict[int, str]  # by line number
_DONE_OR_WITHDRAWN = "Completed|Canceling request|operation was canceled"
_FAILED_CLAIM = rf"^(?!.*({_DONE_OR_WITHDRAWN})).*(REQUEST_CLAIM|NOT accepted|requesting claim|for claim).* "


@dataclass
class Log:
    lines: list[str]
    first_line: int

    def where(self, pattern: str, literal: str = "") -> Excerpt:
        search = re.compile(pattern).search
        return {
            n: line for n, line in enumerate(self.lines, self.first_line) if literal in line and search(line)
        }


def log_size(path: str) -> int:
    try:
        return os.stat(path).st_size
    except OSError:
        return 0


def read_log(path: str, account: Account, offset: int = 0) -> Log:
    """The log from an offset on. Line numbers are the file's own unless it is very large."""
    with account.files():
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    with os.fdopen(descriptor, "rb") as file:
        info = os.fstat(descriptor)
        if not stat.S_ISREG(info.st_mode):
            raise OSError(0, "not a regular file")
        skipped = file.seek(max(0, info.st_size - MAX_LOG_BYTES))
        data = file.read(MAX_LOG_BYTES)
    start = max(0, offset - skipped) if offset <= info.st_size else 0  # shorter: it was rotated
    return Log(data[start:].decode(errors="replace").split("\n"), data.count(b"\n", 0, start) + 1)


def job_lines(log: Log, job: str) -> Excerpt:
    """From ShadowLog or SchedLog."""
    return log.where(rf"(\(|[Jj]ob |, ){re.escape(job)}(?!\.?\d)", job)


def refused_claims(log: Log, job: str) -> dict[str, Excerpt]:
    """From SchedLog: by slot, the failures to claim one that this job was matched with."""
    dropped = log.where(rf"Match record \(\S+ .*, {re.escape(job)}\) deleted", job).values()
    slots = {line.partition("Match record (")[2].split()[0] for line in dropped}
    found = {slot: log.where(rf"{_FAILED_CLAIM}{re.escape(slot)} ", slot) for slot in sorted(slots)}
    return {slot: lines for slot, lines in found.items() if lines}


def unanswered_claims(log: Log, node: str) -> Excerpt:
    """From SchedLog: anyone's claims on that node that were denied or never arrived."""
    return log.where(rf"(?!.*NOT accepted){_FAILED_CLAIM}\S*@{re.escape(node)} ", f"@{node} ")


def negotiations(log: Log) -> tuple[Excerpt, Excerpt]:
    """From SchedLog: the negotiator's visits that were served, and those that were refused."""
    return log.where("", "Negotiating for "), log.where(r"(DENIED|AUTHENTICATE).*\(NEGOTIATE\)", "NEGOTIATE")


def failed_updates(log: Log) -> Excerpt:
    """From SchedLog: the failures to advertise to a collector."""
    return log.where(r"Failed to (start|send) .*\bupdate|Can't send .*to collector|aborting command UPDATE_")


def shadow_exit(log: Log, job: str) -> Optional[tuple[int, Excerpt]]:
    """From SchedLog: how the job's last shadow ended, negative for a signal, and the line that says so."""
    starts = log.where(rf"Started shadow for job {re.escape(job)} .*pid = \d+", job)
    for number, start in reversed(starts.items()):
        pid = re.findall(r"pid = (\d+)", start)[-1]
        ending = rf"Shadow pid {pid} (?:for job \S+ exited with status (\d+)|died with \D*(\d+))"
        for at, line in log.where(ending, f"pid {pid} ").items():
            if at > number and (ended := re.search(ending, line)):
                return int(ended[1] or f"-{ended[2]}"), {at: line}
    return None


def starter_lines(log: Log, job: str, slot: str) -> tuple[Excerpt, str, Optional[str]]:
    """From StartLog: the job's latest whole activation, with its slot and its starter's pid."""
    starts = log.where(rf"Remote job ID is {re.escape(job)}\s*$", f"{slot}: " if slot else job)
    activations = [_activation(log, number) for number in list(starts)[-3:]]
    return ([found for found in activations if found[2]] or activations or [({}, slot, None)])[-1]


def _activation(log: Log, number: int) -> tuple[Excerpt, str, Optional[str]]:
    lines = log.lines[number - log.first_line :][:5000]
    named = re.search(r"(\w+)(?:\[.*\])?: Remote job ID", lines[0])
    slot = named[1] if named else ""
    own = re.compile(rf"\b{slot}(\[.*\])?: " if slot else "").search
    excerpt: Excerpt = {}
    exits: dict[str, int] = {}  # by pid; these lines may name no slot
    pid = ""
    for at, line in enumerate(lines, number):
        if ended := re.search(r"Starter pid (\d+) (exited|died)", line):
            exits[ended[1]] = at
            if ended[1] == pid:
                return {**excerpt, at: line}, slot, pid
        elif own(line):
            excerpt[at] = line
            if spawned := re.search(r"successful, Starter (\d+)", line):
                pid = spawned[1]
            if "starter exited" in line and exits:
                pid = list(exits)[-1]  # older startds name no pid before the exit
                excerpt[exits[pid]] = lines[exits[pid] - number]
                return excerpt, slot, pid
    return excerpt, slot, None
