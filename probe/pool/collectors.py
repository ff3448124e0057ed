"""Ask each of a pool's collectors by itself. HTCondor would wait a minute for one that is silent."""

import time
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress

from probe.bindings.client import Bindings, CondorError
from probe.bindings.daemons import Collector
from probe.deadline import Deadline, OutOfTime
from probe.judge import Timers
from probe.pool.wait_for_restart import ask_through_restart

SPARE_SECONDS = 6.0  # for the other collectors to answer, once one has
NEAR_TIE_SECONDS = 0.5


def collector_names(pool: str) -> list[str]:
    return list(dict.fromkeys(pool.replace(",", " ").split()))


class RollCall:
    """The questions go on in the background, so that a collector that is down delays nothing."""

    def __init__(self, names: list[str], bindings: Bindings, timers: Timers, deadline: Deadline) -> None:
        self._timers = timers
        self._deadline = deadline.within(deadline.remaining)
        threads = ThreadPoolExecutor(len(names))
        self._answers = {name: threads.submit(self._start_time, name, bindings.another()) for name in names}
        threads.shutdown(wait=False)

    def first(self) -> str:
        """A collector that answers: of several, the one that has run longest and so knows most."""
        waiting: set[Future[float]] = set(self._answers.values())
        while waiting and not self._up():
            waiting = wait(waiting, return_when=FIRST_COMPLETED).not_done
        self._deadline.shorten(SPARE_SECONDS)
        # One that has just restarted lists too little, so a slower answer is worth the wait.
        filled = any(time.time() - started > self._timers.refill for started in self._up().values())
        wait(waiting, NEAR_TIE_SECONDS if filled else SPARE_SECONDS)
        if up := self._up():
            return min(up, key=up.__getitem__)
        raise next(iter(self.down().values()), OutOfTime())

    def down(self) -> dict[str, CondorError]:
        errors = {}
        for name, answer in self._answers.items():
            try:
                with suppress(OutOfTime):
                    answer.result()
            except CondorError as error:
                errors[name] = error
        return errors

    def _up(self) -> dict[str, float]:
        return {name: a.result() for name, a in self._answers.items() if a.done() and not a.exception()}

    def _start_time(self, name: str, bindings: Bindings) -> float:
        with bindings:
            ads = ask_through_restart(
                lambda: Collector(bindings, name).daemons("Collector", self._deadline),
                "collector",
                self._timers,
                self._deadline,
            )
        # Collectors list each other too.
        host = name.partition(":")[0].lower()
        own = [ad for ad in ads if ad.machine.lower().startswith(host)] or ads
        return max((ad.started for ad in own), default=float("inf"))
