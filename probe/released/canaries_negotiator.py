"""`NegotiatorWatch`, on top of the reader and the rules that have replaced it."""

import time
from typing import Optional

from probe.bindings.ads.waits import MatchmakingAd
from probe.bindings.matching import Fit
from probe.bindings.records import Daemon, Job
from probe.canaries.judging.idle import reason_for
from probe.canaries.judging.idle_facts import Idle, PoolFacts
from probe.canaries.running.negotiator import NegotiatorReader
from probe.config.canary import CONTROL, Canary
from probe.deadline import Deadline
from probe.model import CanaryResult, Finding
from probe.pool.session import Session
from probe.state.batch import Trial

SILENT_SECONDS = 10.0
NO_CYCLE_SECONDS = 900.0


class NegotiatorWatch:
    def __init__(self, session: Session) -> None:
        self.ad: Optional[Daemon] = None
        self._session = session
        self._reader = NegotiatorReader(session)
        self._trial = Trial(canary=Canary(name=CONTROL), result=CanaryResult(name=CONTROL))

    def look(self, deadline: Deadline, negotiated: bool) -> Optional[Finding]:
        session = self._session
        listed = session.collector.ads(MatchmakingAd, "Negotiator", deadline)
        facts = PoolFacts(time.time(), session.timers, Daemon(), negotiated=negotiated)
        facts.negotiators = self._reader.read(listed, deadline)
        self.ad = next(iter([*self._reader.latest.values(), *listed]), None)
        canary = Idle(self._trial, Job(), Fit(verdict="free"), [Job()], facts, session.catalogue)
        reason, self._trial.suspected = reason_for(canary), canary.held
        return reason.finding if reason and reason.shown else None
