"""Take off what Docker, Kubernetes and the journal put around each line. The lines keep their numbers."""

import re
from collections.abc import Iterable, Iterator
from typing import Optional, Union

import msgspec

from probe.logs.decoding import with_start

_ISO_TIME = rb"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:?\d\d)"
_OWN_HEADER = rb"(?:\d\d?/\d\d?(?:/\d\d)? \d\d:|\d{2,4}-\d\d-\d\d[ T_]\d\d:|\d{10}[ .]|\d{3} \(\d)"
_JSON = re.compile(
    rb'(?m)^\{(?=.*"(?:log|MESSAGE)" ?:)(?=.*"(?:stream|time|__CURSOR|_PID|PRIORITY|SYSLOG_\w+)" ?:)'
)
# A node's own file of a container's output, where P marks a line that goes on in the next.
_CRI = re.compile(rb"(?m)^" + _ISO_TIME + rb" std(?:out|err) ([FP])(?: |$)")
# `kubectl logs --prefix` and `docker compose logs`, then `--timestamps`.
_CONTAINER = re.compile(rb"(?m)^(?:\[pod/[\w./-]+\]|[A-Za-z][\w.-]* +\|)(?: |$)")
_TIMESTAMP = re.compile(rb"(?m)^" + _ISO_TIME + rb"(?: |$)")
_NANOSECONDS = re.compile(rb"(?m)^[\dT:-]{19}\.\d{9}[Z+-]")
_JOURNAL = re.compile(
    rb"(?:\w{3} [ \d]\d [\d:.]{8,15}|"
    + _ISO_TIME
    + rb"|\w{3} [\d-]{10} [\d:]{8} \S+|\[ *\d+\.\d+\]|\d{10}\.\d{6})"
    rb" \S+ (?P<program>[\w./@()-]+)(?:\[\d+\])?:(?: |$)"
)
_HAS_HEADER = re.compile(_OWN_HEADER)


class _Entry(msgspec.Struct):
    """A line as Docker's json-file driver stores it, or as `journalctl -o json` prints it."""

    log: Optional[str] = None
    message: Union[str, list[int], None] = msgspec.field(default=None, name="MESSAGE")
    microseconds: str = msgspec.field(default="", name="__REALTIME_TIMESTAMP")
    program: str = msgspec.field(default="", name="SYSLOG_IDENTIFIER")


_ENTRIES = msgspec.json.Decoder(_Entry)


def unwrapped(blocks: Iterable[bytes]) -> Iterator[bytes]:
    start, blocks = with_start(blocks)
    if _JSON.search(start[:8192]):
        start, blocks = with_start(_whole_lines(map(_from_json, block.split(b"\n"))) for block in blocks)
    elif _CRI.search(start):
        start, blocks = with_start(_whole_lines(map(_from_cri, block.split(b"\n"))) for block in blocks)
    if _is_before_most_lines(_CONTAINER, start):
        start, blocks = with_start(_CONTAINER.sub(b"", block) for block in blocks)
    if any(map(_JOURNAL.match, start.split(b"\n", 20)[:20])):
        programs: set[bytes] = set()
        return (_from_journal(block, programs) for block in blocks)
    # A stamp stays where it is the line's only one.
    if (_NANOSECONDS.search(start) and b" (pid:" not in start) or re.search(
        _TIMESTAMP.pattern + _OWN_HEADER, start
    ):
        return (_TIMESTAMP.sub(b"", block) for block in blocks)
    return blocks


def _is_before_most_lines(prefix: "re.Pattern[bytes]", start: bytes) -> bool:
    return len(prefix.findall(start)) * 2 > start.count(b"\n")


def _from_json(line: bytes) -> tuple[bytes, bool]:
    try:
        entry = _ENTRIES.decode(line)
    except (ValueError, RecursionError):
        return line, True
    if entry.log is not None:
        # Docker cuts a line after 16 KiB, and leaves the newline off all pieces but the last.
        return entry.log.rstrip("\r\n").encode(), entry.log.endswith("\n") or len(entry.log) < 4096
    if entry.message is None:
        return line, True
    if isinstance(entry.message, str):
        message = entry.message.encode()
    else:  # the journal gives what is not printable as a list of bytes
        message = bytes(byte % 256 for byte in entry.message)
    seconds = entry.microseconds[:10].rjust(10, "0")
    header = f"{seconds}.000000 host {entry.program or 'condor'}[0]: " if entry.microseconds else ""
    return header.encode() + message.rstrip(b"\r\n").replace(b"\n", b" "), True


def _from_cri(line: bytes) -> tuple[bytes, bool]:
    prefix = _CRI.match(line)
    return (line[prefix.end() :], prefix[1] == b"F") if prefix else (line, True)


def _whole_lines(pieces: Iterable[tuple[bytes, bool]]) -> bytes:
    """Rejoin lines that were split. Each further piece leaves a blank line, so line numbers stay the same."""
    lines: list[bytes] = []
    unfinished: list[bytes] = []
    for piece, is_last in pieces:
        unfinished.append(piece)
        if is_last:
            lines += [b"".join(unfinished), *[b" "] * (len(unfinished) - 1)]
            unfinished = []
    return b"\n".join(lines + unfinished)


def _from_journal(block: bytes, programs: set[bytes]) -> bytes:
    """The journal's prefix stays where it holds the line's only time, as when a daemon logs to syslog."""
    lines = block.split(b"\n")
    prefixes = list(map(_JOURNAL.match, lines))
    programs.update(
        each["program"] for each in prefixes if each and _HAS_HEADER.match(each.string, each.end())
    )
    for index, prefix in enumerate(prefixes):
        if prefix and prefix["program"] in programs:
            lines[index] = prefix.string[prefix.end() :]
    return b"\n".join(lines)
