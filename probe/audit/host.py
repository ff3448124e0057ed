"""Facts about the host that the probe runs on."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timezone
from typing import NamedTuple

from probe.collect.inspection import Directory
from probe.deadline import Deadline, OutOfTime
from probe.pool.session import Session
from probe.system.tokens import MAX_BYTES, TOKEN_SETTINGS, find_tokens

DIRECTORIES = ["SPOOL", "LOG"]
DISK_SECONDS = 10.0


class OwnCredential(NamedTuple):
    kind: str  # "IDTOKEN", "SciToken" or "proxy"
    source: str
    issuer: str
    seconds_left: float
    lifetime: float  # infinite if it does not say when it was issued, or never expires


class HostFacts(NamedTuple):
    name: str = ""
    disks: Sequence[Directory] = ()
    credentials: Sequence[OwnCredential] = ()


def read_host(session: Session, deadline: Deadline) -> HostFacts:
    settings = session.bindings.local(
        "local_settings", dict[str, str], deadline, names=DIRECTORIES + TOKEN_SETTINGS
    )
    name = session.local.get("FULL_HOSTNAME", "")
    in_this_pool = not session.request.pool or any(ad.machine == name for ad in session.survey.daemons)

    def read() -> HostFacts:
        disks = [disk for each in DIRECTORIES if in_this_pool for disk in _disk(each, settings[each])]
        return HostFacts(name, disks, [*_tokens(session, settings), *_proxy(session)])

    # A network file system can hang for ever.
    if facts := deadline.within(min(DISK_SECONDS, deadline.remaining / 2)).wait_for(read):
        return facts
    raise OutOfTime("its SPOOL, LOG or tokens could not be read in time")


def _disk(setting: str, path: str) -> Iterator[Directory]:
    with suppress(OSError):  # a host that runs no daemon need not have it
        stats = os.statvfs(path)
        size, free = stats.f_blocks * stats.f_frsize, stats.f_bavail * stats.f_frsize
        yield Directory(setting, path, size, free, stats.f_files, stats.f_favail)


def _tokens(session: Session, settings: dict[str, str]) -> Iterator[OwnCredential]:
    for token in find_tokens(session.request.account, settings):
        if not token.flaw:
            yield OwnCredential(
                token.kind, token.source, token.issuer, token.seconds_left(time.time()), token.lifetime
            )


def _proxy(session: Session) -> Iterator[OwnCredential]:
    if path := session.request.config.canaries.proxy:
        from cryptography import x509  # slow to import

        with suppress(OSError, ValueError):  # the proxy canary says what is wrong with such a file
            with session.request.account.files(), open(path, "rb") as file:
                pem = file.read(MAX_BYTES)
            certificate = x509.load_pem_x509_certificate(pem)
            begins, ends = (_moment(certificate, end) for end in ("not_valid_before", "not_valid_after"))
            yield OwnCredential("proxy", path, "", ends - time.time(), ends - begins)


def _moment(certificate: object, name: str) -> float:
    # cryptography before 42 has only the form without a time zone
    moment: datetime = getattr(certificate, f"{name}_utc", None) or getattr(certificate, name)
    return moment.replace(tzinfo=timezone.utc).timestamp()
