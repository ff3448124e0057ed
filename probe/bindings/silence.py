"""Tell a daemon that hangs from one whose answer is long."""

import time

from probe.system import linux

_SIGN_OF_WORK = 0.1  # processor seconds; connecting and waiting take far less


class Silence:
    """Times how long a daemon has sent nothing.

    The bindings report no progress, but they use the CPU only while an answer arrives.
    """

    def __init__(self, worker: int, limit: float) -> None:
        self._worker = worker
        self._limit = limit
        self._used = linux.processor_seconds(worker)
        self._since = time.monotonic()

    def seconds(self) -> float:
        """How long nothing has arrived. Call it often, as it notices progress only when called."""
        used = linux.processor_seconds(self._worker)
        if used - self._used >= _SIGN_OF_WORK:
            self._used, self._since = used, time.monotonic()
        return time.monotonic() - self._since

    def too_long(self) -> bool:
        return self.seconds() > self._limit
