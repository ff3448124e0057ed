"""The few Linux calls that Python's standard library lacks."""

import ctypes
import os
import sys
import time
from pathlib import Path

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_libc = ctypes.CDLL(None)


def die_with_parent(signum: int) -> None:
    """Have the kernel send this signal when the thread that started this process ends."""
    if sys.platform == "linux":
        _libc.prctl(_PR_SET_PDEATHSIG, int(signum), 0, 0, 0)


def adopt_orphans() -> None:
    """Become the parent of orphaned descendants, so that they can be waited for."""
    if sys.platform == "linux":
        _libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def set_file_identity(uid: int, gid: int) -> tuple[int, int]:
    """Make this thread, and no other, use files as that user. Returns the identity it had."""
    old_gid = _libc.setfsgid(gid)
    return _libc.setfsuid(uid), old_gid


def processor_seconds(pid: int) -> float:
    """The CPU time that another process has used, or 0 if the system does not show it."""
    import psutil  # slow to import, and only runs that query the pool need it

    try:
        times = psutil.Process(pid).cpu_times()
    except (psutil.Error, OSError):
        return 0
    return times.user + times.system


def process_age() -> float:
    """Seconds since this process began, or 0 where /proc does not show it. psutil can be a second out."""
    try:
        ticks = int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[19])  # starttime
    except (OSError, IndexError):
        return 0
    return time.clock_gettime(time.CLOCK_BOOTTIME) - ticks / os.sysconf("SC_CLK_TCK")
