"""When the caller's stopwatch started, which on a loaded host is well before any of this code runs."""

import os
import time
from pathlib import Path

# An older process spent its time as something else, such as a shell that then ran exec.
_LONGEST_START_SECONDS = 2.0


def launch_time() -> float:
    """On the monotonic clock: when this process began, or now where the system does not say."""
    try:
        fields = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()
        age = time.clock_gettime(time.CLOCK_BOOTTIME) - int(fields[19]) / os.sysconf("SC_CLK_TCK")
    except (OSError, AttributeError, IndexError, ValueError):
        age = 0.0
    return time.monotonic() - (age if 0 < age < _LONGEST_START_SECONDS else 0)
