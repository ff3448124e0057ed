"""Facts about the host that the probe runs on."""

import os
from collections.abc import Sequence
from contextlib import suppress
from threading import Thread
from typing import NamedTuple

from probe.deadline import Deadline, OutOfTime
from probe.pool.session import Session

DIRECTORIES = ["SPOOL", "LOG"]
DISK_SECONDS = 10.0


class Disk(NamedTuple):
    setting: str  # such as SPOOL
    path: str
    size: int  # bytes
    free: int
    inodes: int  # 0 where the file system does not count them
    free_inodes: int


class Credential(NamedTuple):
    what: str  # such as "token /home/probe/.condor/tokens.d/site"
    seconds_left: float
    lifetime: float = 0  # 0 if it does not say when it was issued


class HostFacts(NamedTuple):
    name: str = ""
    disks: Sequence[Disk] = ()
    credentials: Sequence[Credential] = ()


def read_host(session: Session, deadline: Deadline) -> HostFacts:
    paths = session.bindings.local("local_settings", dict[str, str], deadline, names=DIRECTORIES)
    name = session.local.get("FULL_HOSTNAME", "")
    in_this_pool = not session.request.pool or any(ad.machine == name for ad in session.survey.daemons)
    disks: list[Disk] = []

    def read() -> None:
        for setting, path in paths.items() if in_this_pool else ():
            with suppress(OSError):  # a host that runs no daemon need not have it
                stats = os.statvfs(path)
                size, free = stats.f_blocks * stats.f_frsize, stats.f_bavail * stats.f_frsize
                disks.append(Disk(setting, path, size, free, stats.f_files, stats.f_favail))

    reader = Thread(target=read, daemon=True)  # a network file system can hang for ever
    reader.start()
    reader.join(min(DISK_SECONDS, deadline.remaining / 3))
    if reader.is_alive():
        raise OutOfTime("the file system of SPOOL or LOG does not answer")
    return HostFacts(name, disks)
