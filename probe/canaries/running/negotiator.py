"""Read a negotiator's latest cycles from the negotiator itself."""

import time
from concurrent.futures import Future
from contextlib import suppress
from typing import Optional

from probe.bindings.ads.waits import MatchmakingAd
from probe.bindings.client import CondorError, NoAnswer
from probe.bindings.daemons import Collector
from probe.canaries.judging.idle_facts import Cycle, Negotiator
from probe.collect.background import Background
from probe.collect.reaching import time_to_ask
from probe.deadline import Deadline, OutOfTime
from probe.pool.session import Session

MAX_NEGOTIATORS = 3


class NegotiatorReader:
    """A negotiator answers only between cycles, so one that is silent is waited for in the background."""

    def __init__(self, session: Session, background: Optional[Background] = None) -> None:
        self._session = session
        self._background = background
        self._waiting: dict[str, Future[None]] = {}  # by address
        self.latest: dict[str, MatchmakingAd] = {}  # by address

    def read(self, listed: list[MatchmakingAd], deadline: Deadline) -> list[Negotiator]:
        freshest_first = sorted(listed, key=lambda ad: -ad.last_negotiation_cycle_end0)
        return [self._ask(ad, deadline) for ad in freshest_first[:MAX_NEGOTIATORS]]

    def _ask(self, listed: MatchmakingAd, deadline: Deadline) -> Negotiator:
        address, error = listed.my_address, None
        waiting, fresh = self._waiting.get(address), False
        try:
            if waiting and not waiting.done():
                raise NoAnswer("no answer")
            self._fetch(self._session, address, time_to_ask(self._session.collector, deadline))
            fresh = True
        except OutOfTime:
            pass
        except CondorError as failure:
            error = None if failure.denied else failure
            if isinstance(error, NoAnswer) and self._background and (not waiting or waiting.done()):
                until = self._background.deadline
                self._waiting[address] = self._background.start(lambda own: self._wait(own, address, until))
        ad = max(self.latest.get(address, listed), listed, key=lambda ad: ad.last_negotiation_cycle_time0)
        # Its own answer has the MyCurrentTime of its last update, so only the collector's copy dates it.
        shift = time.time() - self._session.survey.now - listed.clock_offset
        cycles = [each for each in (_cycle(ad, 0, shift), _cycle(ad, 1, shift)) if each.start]
        said, silent = str(error or ""), isinstance(error, NoAnswer)
        earlier = ad.last_negotiation_cycle_time2 and ad.last_negotiation_cycle_time2 + shift
        return Negotiator(ad.name, ad.machine, ad.started + shift, cycles, fresh, said, silent, earlier)

    def _fetch(self, session: Session, address: str, deadline: Deadline) -> None:
        for ad in Collector(session.bindings, address).ads(MatchmakingAd, "Negotiator", deadline):
            self.latest[address] = ad

    def _wait(self, session: Session, address: str, deadline: Deadline) -> None:
        while True:
            with suppress(NoAnswer):
                return self._fetch(session, address, deadline)


def _cycle(ad: MatchmakingAd, age: int, shift: float) -> Cycle:
    """`shift` brings its start to this host's clock."""
    names = ("time", "duration", "total_slots", "matches", "submitters_failed")
    start, seconds, slots, matches, failed = (getattr(ad, f"last_negotiation_cycle_{n}{age}") for n in names)
    return Cycle(start and start + shift, seconds, slots, matches, failed.replace(",", " ").split())
