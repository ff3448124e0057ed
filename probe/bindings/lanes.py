"""Work on several daemons at once, so that a hung one does not hold up the others."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from queue import LifoQueue
from typing import Callable, TypeVar

from probe.bindings.client import Bindings

T = TypeVar("T")
R = TypeVar("R")
LANES = 4


def in_parallel(own: Bindings, items: Sequence[T], work: Callable[[T, Bindings], R]) -> list[R]:
    """Each item gets a worker process to itself: the caller's, or one that is started when needed."""
    if len(items) < 2:
        return [work(item, own) for item in items]
    free: LifoQueue[Bindings] = LifoQueue()

    def lane(item: T) -> R:
        bindings = free.get()
        try:
            return work(item, bindings)
        finally:
            free.put(bindings)

    with ExitStack() as stack:
        for _ in range(LANES - 1):
            free.put(stack.enter_context(own.another()))
        free.put(own)
        return list(stack.enter_context(ThreadPoolExecutor(LANES)).map(lane, items))
