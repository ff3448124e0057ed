"""What `doctor` reports. Field names are its public JSON."""

from typing import Literal, get_args

from msgspec import Struct

from probe.model import SCHEMA_VERSION, Status
from probe.wording import count

Topic = Literal[
    "configuration",
    "account",
    "state",
    "bindings",
    "collector",
    "token",
    "schedd",
    "submit",
    "quota",
    "workers",
    "logs",
    "quarantine",
]
Mark = Literal["OK", "INFO", "WARNING", "CRITICAL", "UNKNOWN"]
TOPICS: tuple[Topic, ...] = get_args(Topic)
# UNKNOWN ranks above WARNING, because such a problem keeps `check` from giving any verdict.
_WORST_FIRST: tuple[Status, ...] = ("CRITICAL", "UNKNOWN", "WARNING")


class Item(Struct):
    topic: Topic
    status: Mark  # UNKNOWN means an error of the probe itself, or that nothing was proved
    summary: str
    fix: str = ""
    commands: list[str] = []  # already quoted


class Checklist(Struct, kw_only=True):
    schema: int = SCHEMA_VERSION
    command: str = "doctor"
    status: Status
    summary: str
    items: list[Item]
    unchecked: list[Topic]  # skipped after an earlier failure, or at the deadline


def conclude(items: list[Item], wanted: tuple[Topic, ...] = TOPICS) -> Checklist:
    items = sorted(items, key=lambda item: TOPICS.index(item.topic))
    unchecked = [topic for topic in wanted if all(item.topic != topic for item in items)]
    troubles = [(status, item) for status in _WORST_FIRST for item in items if item.status == status]
    status: Status
    if troubles:
        status = "UNKNOWN" if unchecked and troubles[0][0] == "WARNING" else troubles[0][0]
        topics = ", ".join(dict.fromkeys(item.topic for _, item in troubles))
        summary = f"{count(len(troubles), 'problem')} to fix ({topics})"
    elif unchecked:
        status, summary = "UNKNOWN", "the time ran out before everything was checked; raise -t"
    else:
        status, summary = "OK", "this machine and account are set up to probe the pool"
    return Checklist(status=status, summary=summary, items=items, unchecked=unchecked)
