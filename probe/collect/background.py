"""Read from the pool beside the run. Each piece of work has a thread and a process of the bindings."""

from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Callable

from probe.bindings.client import CondorError
from probe.deadline import Deadline, OutOfTime
from probe.pool.session import Session

MAX_THREADS = 16
STOP_SECONDS = 0.3


class Background:
    def __init__(self, session: Session, deadline: Deadline) -> None:
        self.deadline = deadline.within(deadline.remaining)
        self._session = session
        self._threads = ThreadPoolExecutor(MAX_THREADS)
        self._started: list[Future[None]] = []

    def start(self, work: Callable[[Session], None]) -> "Future[None]":
        """The work keeps to `deadline`. If a read fails, what the work has stored so far stands."""

        def run() -> None:
            with self._session.bindings.another() as bindings, suppress(CondorError, OutOfTime, OSError):
                work(self._session.through(bindings))

        self._started.append(self._threads.submit(run))
        return self._started[-1]

    def stop(self, after: list["Future[None]"]) -> None:
        while self.deadline.remaining > STOP_SECONDS and wait(after, 0.1).not_done:
            pass
        self.deadline.shorten(0)
        self._threads.shutdown(wait=False)
        for work in wait(self._started, STOP_SECONDS).done:
            work.result()
