"""Whether the negotiator is why canaries wait."""

import time
from typing import Optional

from probe.bindings.client import ASK_SECONDS, CondorError, NoAnswer
from probe.bindings.daemons import Collector
from probe.bindings.records import Daemon
from probe.deadline import Deadline, OutOfTime
from probe.model import Finding
from probe.pool.session import Session
from probe.pool.survey import take_survey
from probe.wording import span

MAX_NEGOTIATORS = 3
SILENT_SECONDS = 10.0
NO_CYCLE_SECONDS = 900.0


class NegotiatorWatch:
    def __init__(self, session: Session) -> None:
        self.ad: Optional[Daemon] = None  # from the negotiator itself; the collector's is minutes old
        self._session = session
        self._silent_since: dict[str, float] = {}

    def look(self, deadline: Deadline, negotiated: bool) -> Optional[Finding]:
        """`negotiated` says that some canary of the batch has been through a cycle."""
        self.ad = None
        ads = self._session.collector.daemons("Negotiator", deadline)
        if not ads:
            if negotiated or take_survey(self._session.collector, deadline, brief=True).refilling:
                return None
            return self._stalled("no negotiator is advertised, so nothing matches jobs to slots", "collector")
        # Any one of several may be the one that serves the canaries' slots.
        freshest_first = sorted(ads, key=lambda ad: -ad.last_negotiation_cycle_end0)[:MAX_NEGOTIATORS]
        found = [self._ask(listed, deadline, negotiated) for listed in freshest_first]
        return next(filter(None, found), None)

    def _ask(self, listed: Daemon, deadline: Deadline, negotiated: bool) -> Optional[Finding]:
        asked = time.monotonic()
        try:
            itself = Collector(self._session.bindings, listed.my_address)
            ad = (itself.daemons("Negotiator", deadline.within(ASK_SECONDS)) or [listed])[0]
        except OutOfTime:
            return None
        except CondorError as error:
            since = self._silent_since.setdefault(listed.name, asked)
            return None if negotiated or error.denied else self._silent(listed, error, since)
        self.ad = self.ad or ad
        self._silent_since.pop(listed.name, None)
        idle_for = ad.my_current_time - (ad.last_negotiation_cycle_end0 or ad.started)
        if idle_for > NO_CYCLE_SECONDS and not negotiated:
            return self._stalled(f"negotiator {ad.name} has stalled: no cycle for {span(idle_for)}", ad.name)
        return None

    def _silent(self, ad: Daemon, error: CondorError, since: float) -> Optional[Finding]:
        """A negotiator answers nobody during a cycle, so silence counts only well beyond its usual one."""
        silent, usual = time.monotonic() - since, ad.last_negotiation_cycle_duration0
        if silent > SILENT_SECONDS + 5 * usual:
            summary = f"negotiator {ad.name} has stalled: silent for {span(silent)}, with no canary matched"
            return self._stalled(f"{summary} ({error})", ad.name)
        if silent < 2 * usual:
            return None
        verb = "does not answer" if isinstance(error, NoAnswer) else "cannot be reached"
        summary = f"negotiator {ad.name} {verb} ({error}); its last cycle took {span(usual)}"
        return self._session.observed(
            "daemon-overloaded", summary, ad.name, scope="pool", daemon="negotiator"
        )

    def _stalled(self, summary: str, source: str) -> Finding:
        return self._session.observed(
            "daemon-unreachable", summary, source, scope="pool", daemon="negotiator"
        )
