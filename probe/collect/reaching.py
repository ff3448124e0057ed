"""Try the path from this host to a daemon that does not answer."""

import errno
import ipaddress
import re
import socket
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, Optional

from probe.bindings.client import ASK_SECONDS, FAIR_WAIT, Bindings, CondorError
from probe.bindings.daemons import Collector
from probe.bindings.expressions import quote
from probe.bindings.records import Slot
from probe.deadline import Deadline, OutOfTime
from probe.pool.session import Session
from probe.pool.survey import Machine

CONNECT_SECONDS = 4.0  # three tries at the handshake
DEFAULT_PORT = 9618
MAX_PINGS = 3
LOST_RETRIES = 4  # in a row, which takes three seconds at least
_CONNECTING = ("02", "03")  # SYN_SENT and SYN_RECV
_ENDPOINT = re.compile(r"<?(?:\[([0-9a-fA-F:.]+)\]|([\w.-]+))(?::(\d{1,5}))?(?:[?>].*)?")

# What became of a TCP connection to the daemon's port. "" if it was not tried.
Connection = Literal["", "open", "refused", "unroutable", "silent", "unresolved"]
_BY_ERRNO: dict[int, Connection] = {
    errno.ECONNREFUSED: "refused",
    errno.EHOSTUNREACH: "unroutable",
    errno.ENETUNREACH: "unroutable",
    errno.EACCES: "unroutable",
    errno.EPERM: "unroutable",
    errno.ETIMEDOUT: "silent",
}


@dataclass(frozen=True)
class Unreachable:
    """What is known of a daemon that does not answer this host."""

    address: str
    connection: Connection = ""
    ad_age: Optional[float] = None  # since the collector last heard from it
    heard_since: bool = False  # it reached the collector after it had fallen silent here
    losing: bool = False  # data that this host has sent there is never acknowledged
    reply: str = ""  # the error that the last question met; nothing if only `losing` is wrong

    @property
    def brokered(self) -> bool:
        return "CCBID=" in self.address


def endpoint(address: str) -> Optional[tuple[str, int]]:
    """The host and port of "<192.0.2.7:9618?...>" or "cm.example.org". None behind CCB."""
    match = _ENDPOINT.fullmatch(address)
    if not match or "CCBID=" in address or not 0 < int(match[3] or DEFAULT_PORT) < 65536:
        return None
    return match[1] or match[2], int(match[3] or DEFAULT_PORT)


def tcp_connect(address: str, deadline: Deadline) -> Connection:
    """Open a connection and close it."""
    target, seconds = endpoint(address), min(CONNECT_SECONDS, deadline.remaining - 0.2)
    if not target or seconds < FAIR_WAIT / 4:
        return ""

    def connect() -> Connection:
        try:
            socket.create_connection(target, seconds).close()
        except socket.timeout:
            return "silent"
        except socket.gaierror:
            return "unresolved"
        except (OSError, ValueError) as error:
            return _BY_ERRNO.get(getattr(error, "errno", 0), "")
        return "open"

    return deadline.within(seconds + 0.2).wait_for(connect) or ""  # a resolver ignores the time-out


def addresses_of(host: str, deadline: Deadline) -> list[str]:
    def resolve() -> list[str]:
        with suppress(OSError, ValueError):
            return sorted({str(each[4][0]) for each in socket.getaddrinfo(host, None)})
        return []

    return deadline.within(deadline.remaining / 4).wait_for(resolve) or []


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


def look_at_startd(session: Session, machine: Machine, deadline: Deadline) -> Optional[Unreachable]:
    """None if it answers and the path to it is sound."""
    address = machine.ad.my_address
    error = ping(Collector(session.bindings, address), "Startd", deadline)
    heard = last_heard(session.collector, machine.name, "Startd", deadline) if error else None
    # The port is tried last, so that it shows the path to be closed after the collector's news.
    connection = tcp_connect(address, deadline) if error else "open"
    losing = connection == "open" and is_losing_data(address)  # such a path lets a short question through
    deadline.check()
    age = None if heard is None else max(0.0, session.survey.now - heard)
    return Unreachable(address, connection, age, False, losing, str(error or "")) if error or losing else None


def ping(daemon: Collector, ad_type: str, deadline: Deadline) -> Optional[CondorError]:
    """How a question to a daemon failed, if it did. A refusal is an answer."""
    try:
        daemon.daemons(ad_type, time_to_ask(daemon, deadline), "false")
    except CondorError as error:
        return None if error.denied else error
    return None


def ccb_calls_back(ads: Iterable[Slot], bindings: Bindings, deadline: Deadline) -> Optional[bool]:
    """Whether any of these startds that are behind CCB can connect back to the probe. None if none is."""
    brokered = sorted((ad for ad in ads if ad.behind_ccb), key=lambda ad: -ad.last_heard_from)
    errors = (ping(Collector(bindings, ad.my_address), "Startd", deadline) for ad in brokered[:MAX_PINGS])
    return None in errors if brokered else None


def last_heard(collector: Collector, machine: str, ad_type: str, deadline: Deadline) -> Optional[float]:
    """When a host's daemon of that type last reached the collector, by the collector's clock."""
    with suppress(CondorError, OutOfTime):
        ads = collector.daemons(ad_type, time_to_ask(collector, deadline), f"Machine == {quote(machine)}")
        return max((ad.last_heard_from for ad in ads), default=None)
    return None


def time_to_ask(daemon: Collector, deadline: Deadline) -> Deadline:
    """A call that times out kills the child process. The time to start another must not count."""
    daemon.bindings.local("local_settings", dict, deadline, names=[])
    return deadline.within(ASK_SECONDS)
