"""When the caller's stopwatch started, which on a loaded host is well before any of this code runs."""

import time

from probe.system import linux

# An older process spent its time as something else, such as a shell that then ran exec.
_LONGEST_START_SECONDS = 2.0


def launch_time() -> float:
    """On the monotonic clock: when this process began, or now where the system does not say."""
    age = linux.process_age()
    return time.monotonic() - (age if 0 < age < _LONGEST_START_SECONDS else 0)
