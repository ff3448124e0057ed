"""A run's time."""

import time
from typing import Optional

from probe.deadline import Deadline


class Clock:
    """A run's time, split so that cleaning up and printing always have their share."""

    def __init__(self, seconds: float, started: Optional[float] = None) -> None:
        launched = time.monotonic() if started is None else started
        end = launched + seconds
        # A host that is so loaded that the probe was slow to start will be as slow to finish.
        slow_start = min(time.monotonic() - launched, seconds / 6)
        printing = max(min(2.0, 0.6 + seconds / 100), slow_start)
        self.cleanup = Deadline(end - printing)
        self.work = Deadline(end - printing - min(5.0, seconds / 8), self.cleanup)
        self.interrupted = False

    def interrupt(self) -> None:
        """Stop working and clean up. Safe to call from a signal handler."""
        self.interrupted = True
        self.work.shorten(0)
        self.cleanup.shorten(4)
