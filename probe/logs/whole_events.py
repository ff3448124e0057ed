"""Read an event log event by event, not line by line, and pass over the jobs to which nothing happened."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache

from probe.logs import events
from probe.logs.decoding import BLOCK_SIZE
from probe.logs.layout import EVENT_HEADER, MAX_MESSAGE, ZERO_DIGITS
from probe.logs.sample import job_id
from probe.logs.signs import Signs

_END = b"\n...\n"
_START = re.compile(rb"\d{3} \(\d+\.\d+\.\d+\) ")
_ANOTHER_TEXT = re.compile(rb"\n(?![\t ])")
_FOLLOWED = {b"%03d (" % number: number for number in events.FOLLOWED}
_HEADER_BYTES = 72
_MAX_OPEN_JOBS = 50_000


def is_event_log(start: bytes) -> bool:
    """Whether the text is an event log. Its first event may be cut off, so the second is checked."""
    end = start.find(_END, 0, 65_536)
    return end >= 0 and bool(_START.match(start, end + len(_END)))


class WholeEvents:
    """Reads plain events. Any other text goes to `read_lines`, with the number of its first line."""

    def __init__(
        self, source: str, log: events.EventLog, signs: Signs, read_lines: Callable[[bytes, int], None]
    ) -> None:
        self._source = source
        self._log = log
        self._signs = signs
        self._read_lines = read_lines
        self._latest: dict[
            bytes, tuple[bytes, int]
        ] = {}  # by job, its last submit or execute event, unparsed
        self._ends_well = lru_cache(maxsize=4096)(self._shows_no_failure)

    def read(self, blocks: Iterable[bytes], line: int) -> None:
        rest = b""
        try:
            for block in blocks:
                *whole, rest = b"".join((rest, block, b"\n")).split(_END)
                for event in whole:
                    self._take(event, line)
                    line += event.count(b"\n") + 2
                if len(rest) > BLOCK_SIZE:
                    self._other(rest[:-1], line)
                    line, rest = line + rest.count(b"\n"), b""
        finally:
            self._other(rest, line)

    def _take(self, event: bytes, line: int) -> None:
        start = _START.match(event)
        if not start or _ANOTHER_TEXT.search(event):
            self._other(event + _END[:-1], line)
            return
        number = _FOLLOWED.get(event[:5])
        if number is None:
            return
        job = start[0][5:]
        if number in (events.SUBMITTED, events.EXECUTING):
            self._latest[job] = (event, line)
            if len(self._latest) > _MAX_OPEN_JOBS:
                self._latest = dict(list(self._latest.items())[_MAX_OPEN_JOBS // 4 :])
            return
        latest = self._latest.pop(job, None)
        if number == events.TERMINATED and self._ends_well(event.translate(ZERO_DIGITS)):
            self._log.end(job_id(job.decode().rpartition(".")[0]))
            return
        if latest:
            self._add(*latest)
        self._add(event, line)

    def _other(self, text: bytes, line: int) -> None:
        for start in _START.finditer(text):
            if latest := self._latest.pop(start[0][5:], None):
                self._add(*latest)
        self._read_lines(text, line)

    def _add(self, event: bytes, line: int) -> None:
        job, time, end = _header(event[:_HEADER_BYTES].translate(ZERO_DIGITS))
        text = event.decode(errors="replace")
        words = " ".join(text[end : end + 4 * MAX_MESSAGE].split())
        evidence = events.evidence_of(int(text[:3]), text[job], text[time], words, self._source, line)
        self._log.add(evidence, self._signs.of(evidence.text, evidence.event))

    def _shows_no_failure(self, shape: bytes) -> bool:
        words = " ".join(shape[_header(shape[:_HEADER_BYTES])[2] :].decode(errors="replace").split())
        text = events.without_usage(words)[:MAX_MESSAGE]
        return not (events.CODES.search(text) or self._signs.may_be_in(text))


@lru_cache(maxsize=1024)
def _header(shape: bytes) -> tuple[slice, slice, int]:
    """Where an event's job and time are, and where its words begin."""
    header = EVENT_HEADER.match(shape.decode(errors="replace"))
    if not header:  # a job id of absurd length
        return slice(0), slice(0), 0
    return slice(*header.span("job")), slice(*header.span("time")), header.end()
