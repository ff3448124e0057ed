"""When the process started. -t counts from then, and on a loaded host Python is slow to start."""

import time

from probe.system import linux

# A process that is older than this began as another program, such as a shell that then ran exec.
_LONGEST_START_SECONDS = 5.0


def launch_time() -> float:
    """On the monotonic clock: when this process began, or now where the system does not say."""
    age = linux.process_age()
    return time.monotonic() - (age if 0 < age < _LONGEST_START_SECONDS else 0)
