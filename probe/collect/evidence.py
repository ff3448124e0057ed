"""Evidence from a job's ad and attempts, and from lines picked out of a log."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Callable, Optional

from msgspec import structs

from probe import privacy
from probe.bindings.client import CondorError
from probe.bindings.daemons import Queue
from probe.bindings.records import Job
from probe.catalogue import Catalogue
from probe.collect import daemon_logs
from probe.collect.daemon_logs import Excerpt, Log
from probe.deadline import Deadline, OutOfTime
from probe.logs import read_log_text
from probe.model import Evidence
from probe.pool.attempts import from_epoch, last_attempt

MAX_TEXT = 2000
MAX_EPOCHS = 50
START_LOG = "StartLog"
STAMP_LENGTH = len("12/31/25 23:59:59")


def shortened(text: str) -> str:
    return privacy.shortened(text, MAX_TEXT)


def from_ad(job: Job) -> list[Evidence]:
    """Why the job was last held or sent away, and where, if the ad says."""
    attempt = last_attempt(job)
    return [attempt.evidence] if attempt else []


def from_epochs(queue: Queue, constraint: str, since: float, deadline: Deadline) -> list[Evidence]:
    """Each attempt's reason with its host, oldest first. By default, schedds before 24.0 keep none."""
    with suppress(CondorError, OutOfTime):
        query = {"constraint": constraint, "limit": MAX_EPOCHS, "since": f"EpochWriteDate < {int(since)}"}
        attempts = map(from_epoch, reversed(queue.records("epochs", Job, deadline, **query)))
        return [
            structs.replace(attempt.evidence, attempt=f"{attempt.job.id}#{attempt.number}")
            for attempt in attempts
            if attempt.reason or attempt.code
        ]
    return []


def from_excerpt(excerpt: Excerpt, source: str, catalogue: Catalogue) -> list[Evidence]:
    numbers = sorted(excerpt)[: daemon_logs.MAX_LINES]
    found = read_log_text("\n".join(excerpt[number] for number in numbers), source, catalogue=catalogue)
    return [structs.replace(item, line=numbers[item.line - 1] if item.line else None) for item in found]


def worker_log_path(name: str, settings: Mapping[str, str]) -> str:
    """Where a worker with these settings keeps "StartLog" or "StarterLog.slot1_2"."""
    _, dot, slot = name.partition(".")
    path = settings.get("STARTD_LOG" if name == START_LOG else "STARTER_LOG", "")
    return path and f"{path}{dot}{slot}"


def from_worker_logs(
    read: Callable[[str], Optional[tuple[str, Log]]], job: str, slot: str, catalogue: Catalogue
) -> list[Evidence]:
    """One attempt's lines. Given "StartLog" or "StarterLog.slot1_2", `read` returns its source and text."""
    if not (start_log := read(START_LOG)):
        return []
    lines, slot, pid = daemon_logs.starter_lines(start_log[1], job, slot.partition("@")[0])
    found = from_excerpt(lines, start_log[0], catalogue)
    if pid and (starter_log := read(f"StarterLog.{slot}")):
        found += from_excerpt(starter_log[1].where("", f"(pid:{pid})"), starter_log[0], catalogue)
    return found
