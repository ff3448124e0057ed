"""The one loop that waits for daemons which may only be restarting."""

import time
from collections.abc import Collection
from typing import Callable, Optional, TypeVar

from probe.bindings.client import CondorError, NoAnswer
from probe.catalogue import load_catalogue
from probe.deadline import Deadline, OutOfTime
from probe.judge import Facts, Failure, LookAgain, Place, Timers, judge

T = TypeVar("T")


def look_until_judged(look: Callable[[], Collection[Place]], timers: Timers, patience: Deadline) -> None:
    """Repeat `look`, which says what is absent, for as long as the judge asks for another look."""
    since: dict[Place, float] = {}
    began = time.monotonic()
    while True:
        asked = time.monotonic()
        since = {place: since.get(place, asked) for place in look()}
        now = time.monotonic()
        failures = (Failure("daemon-unreachable", (p,), since[p], now, outlasts="restart") for p in since)
        answers = (judge(failure, Facts(), timers, load_catalogue(), now) for failure in failures)
        due = max((answer.at for answer in answers if isinstance(answer, LookAgain)), default=None)
        if due is None or patience.remaining < 1:
            return
        patience.sleep(min(due - now, max(1, (now - began) / 2)))  # ever longer, to ask little


def ask_through_restart(ask: Callable[[], T], daemon: str, timers: Timers, patience: Deadline) -> T:
    """Repeat a read until the daemon answers or refuses, or has been away for longer than a restart."""
    answers: list[T] = []
    error: Optional[CondorError] = None

    def look() -> list[Place]:
        nonlocal error
        try:
            answers.append(ask())
            return []
        except OutOfTime:
            if error is None:
                raise
            return []
        except CondorError as failed:
            silent_twice = isinstance(failed, NoAnswer) and isinstance(error, NoAnswer)
            error = failed
            return [] if failed.denied or silent_twice else [Place(daemon=daemon)]

    look_until_judged(look, timers, patience)
    if error and not answers:
        raise error
    return answers[0]
