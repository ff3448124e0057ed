"""Try the path from this host to a daemon that does not answer."""

import errno
import ipaddress
import re
import socket
from contextlib import suppress
from dataclasses import dataclass
from threading import Thread
from typing import Literal, Optional

from probe.bindings.client import ASK_SECONDS, CondorError
from probe.bindings.daemons import Collector
from probe.bindings.expressions import quote
from probe.deadline import Deadline, OutOfTime

KNOCK_SECONDS = 4.0  # three tries at the handshake
FAIR_KNOCK_SECONDS = 0.5
DEFAULT_PORT = 9618
LOST_RETRIES = 4  # in a row, which takes three seconds at least
_CONNECTING = ("02", "03")  # SYN_SENT and SYN_RECV
_ENDPOINT = re.compile(r"<?(?:\[([0-9a-fA-F:.]+)\]|([\w.-]+))(?::(\d{1,5}))?(?:[?>].*)?")

# What became of a TCP connection to the daemon's port. "" if it was not tried.
Knock = Literal["", "open", "refused", "unroutable", "silent", "unresolved"]
_KNOCKS: dict[int, Knock] = {
    errno.ECONNREFUSED: "refused",
    errno.EHOSTUNREACH: "unroutable",
    errno.ENETUNREACH: "unroutable",
    errno.EACCES: "unroutable",
    errno.EPERM: "unroutable",
    errno.ETIMEDOUT: "silent",
}


@dataclass(frozen=True)
class Silence:
    """What is known of a daemon that does not answer this host."""

    address: str
    knock: Knock = ""
    ad_age: Optional[float] = None  # since the collector last heard from it
    heard_since: bool = False  # it reached the collector after it had fallen silent here
    seconds: float = 0  # for how long it has been seen to be silent
    losing: bool = False  # data that this host has sent there is never acknowledged
    reply: str = ""  # the error that the last question met

    @property
    def brokered(self) -> bool:
        return "CCBID=" in self.address


def endpoint(address: str) -> Optional[tuple[str, int]]:
    """The host and port of "<192.0.2.7:9618?...>" or "cm.example.org". None behind CCB."""
    match = _ENDPOINT.fullmatch(address)
    if not match or "CCBID=" in address or not 0 < int(match[3] or DEFAULT_PORT) < 65536:
        return None
    return match[1] or match[2], int(match[3] or DEFAULT_PORT)


def knock(address: str, deadline: Deadline) -> Knock:
    """Open a connection and close it."""
    target, seconds = endpoint(address), min(KNOCK_SECONDS, deadline.remaining - 0.2)
    if not target or seconds < FAIR_KNOCK_SECONDS:
        return ""
    found: list[Knock] = [""]

    def connect() -> None:
        try:
            socket.create_connection(target, seconds).close()
            found[0] = "open"
        except socket.timeout:
            found[0] = "silent"
        except (OSError, ValueError) as error:
            unknown = isinstance(error, socket.gaierror)
            found[0] = "unresolved" if unknown else _KNOCKS.get(getattr(error, "errno", 0), "")

    thread = Thread(target=connect, daemon=True)  # a resolver can hang
    thread.start()
    thread.join(seconds + 0.2)
    return found[0]


def is_losing_data(address: str) -> bool:
    """Whether any connection, once open, from here to that port sends the same data over and over."""
    host, port = endpoint(address) or ("", 0)
    with suppress(OSError, ValueError):
        packed = ipaddress.ip_address(host).packed
        peer = "".join(f"{word:08X}" for word in memoryview(packed).cast("I")) + f":{port:04X}"
        with open("/proc/net/tcp" if len(packed) == 4 else "/proc/net/tcp6", encoding="ascii") as table:
            rows = (line.split() for line in table if peer in line)
            return any(
                r[2] == peer and r[3] not in _CONNECTING and int(r[6], 16) >= LOST_RETRIES for r in rows
            )
    return False


def startd_is_silent(startd: Collector, deadline: Deadline) -> Optional[CondorError]:
    """How a question to a startd failed. A refusal is an answer."""
    try:
        startd.slots(_time_to_ask(startd, deadline), "false")
    except CondorError as error:
        return None if error.denied else error
    return None


def last_heard(collector: Collector, machine: str, ad_type: str, deadline: Deadline) -> Optional[float]:
    """When a host's daemon of that type last reached the collector, by the collector's clock."""
    with suppress(CondorError, OutOfTime):
        ads = collector.daemons(ad_type, _time_to_ask(collector, deadline), f"Machine == {quote(machine)}")
        return max((ad.last_heard_from for ad in ads), default=None)
    return None


def _time_to_ask(daemon: Collector, deadline: Deadline) -> Deadline:
    """Each silence costs the bindings their process, and starting another is not the daemon's time."""
    daemon.bindings.local("local_settings", dict, deadline, names=[])
    return deadline.within(ASK_SECONDS)
