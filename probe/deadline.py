"""A point in time that work must not pass."""

import select
import time
from threading import Thread
from typing import Callable, Optional, TypeVar

T = TypeVar("T")


class OutOfTime(Exception):
    """The run's own time is up. That says nothing about the pool."""


class Deadline:
    def __init__(self, at: float, parent: Optional["Deadline"] = None) -> None:
        self._at = at  # on the monotonic clock
        self._parent = parent

    @classmethod
    def after(cls, seconds: float) -> "Deadline":
        return cls(time.monotonic() + seconds)

    @property
    def remaining(self) -> float:
        own = max(0.0, self._at - time.monotonic())
        return min(own, self._parent.remaining) if self._parent else own

    @property
    def expired(self) -> bool:
        return self.remaining <= 0

    def check(self) -> None:
        if self.expired:
            raise OutOfTime

    def within(self, seconds: float) -> "Deadline":
        """A deadline that many seconds from now, or this one if it comes sooner."""
        return Deadline(time.monotonic() + seconds, self)

    def early(self, seconds: float) -> "Deadline":
        return self.within(self.remaining - seconds)

    def shorten(self, seconds: float) -> None:
        """Bring this deadline, and all derived from it, to at most that many seconds from now."""
        self._at = min(self._at, time.monotonic() + seconds)

    def wait_for(self, work: Callable[[], T]) -> Optional[T]:
        """The result of a call that nothing can interrupt, or None if it is late."""
        found: list[T] = []
        thread = Thread(target=lambda: found.append(work()), daemon=True)
        thread.start()
        thread.join(self.remaining)
        return next(iter(found), None)

    def sleep(self, seconds: float) -> None:
        nap = self.within(seconds)
        while not nap.expired:
            select.select([], [], [], min(0.1, nap.remaining))  # time.sleep fails under libfaketime
