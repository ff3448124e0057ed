"""The first step of a run: survey the pool, learn its timers, and bring the memory up to date."""

import time
from dataclasses import replace
from typing import Optional

from msgspec import structs

from probe.bindings.client import CondorError
from probe.check.manager_reboot import reboot_left
from probe.check.pool_state import Memory
from probe.deadline import Deadline
from probe.judge import Place
from probe.model import Report
from probe.pool import timers
from probe.pool.session import Session
from probe.pool.wait_for_restart import ask_through_restart, look_until_judged
from probe.state.memory import losses, presence
from probe.state.memory.records import PoolState

TIMERS_STAND_SECONDS = 3600.0


def survey_pool(session: Session, memory: Memory, last: Optional[Report], deadline: Deadline) -> bool:
    """Fill in the session's timers, survey and queues. False if no collector answers."""
    surveyor = _Surveyor(session, memory, deadline)
    # A manager's time to reboot ends just after the next cron run begins, so that run waits for it.
    left = reboot_left(last, session.timers, time.time())
    if session.request.carry_over and left < deadline.remaining / 4:
        deadline.sleep(left)
    try:
        surveyor.survey(answered=bool(last and last.pool.slots + len(last.pool.schedds)))
    except CondorError as error:
        session.outage("collector", session.pool_name, error)
        return False
    session.find_queues(deadline)
    surveyor.finish()
    return True


class _Surveyor:
    def __init__(self, session: Session, memory: Memory, deadline: Deadline) -> None:
        self._session, self._memory, self._deadline = session, memory, deadline
        self._settings, read_at = memory.timer_settings()
        self._due = not 0 <= time.time() - read_at < TIMERS_STAND_SECONDS
        self._asked = False
        self._before: Optional[PoolState] = None
        session.timers = session.survey.timers = timers.timers_from(session.local, self._settings)

    def survey(self, *, answered: bool) -> None:
        """What was there at the last run and is not now may be restarting, so it gets a little time."""
        session = self._session
        patience = self._deadline.within(self._deadline.remaining / 4)

        def look() -> list[Place]:
            began = time.time()
            spare = patience if answered else patience.within(0)
            ask_through_restart(
                lambda: session.take_survey(self._deadline), "collector", session.timers, spare
            )
            if absent := self._take_in(began):
                session.progress("daemons are missing; waiting to see whether they are restarting")
            return absent

        look_until_judged(look, session.timers, patience)

    def finish(self) -> None:
        session = self._session
        if self._due:
            self._read(timers.questions_for_schedds(session.queues))
        if self._asked:
            # What an empty pool has not told is asked again by the next run.
            kept = {"timers": self._settings, "timers_read": 0 if session.survey.refilling else time.time()}
            self._memory.update(
                lambda known: structs.replace(known, pool=structs.replace(known.pool, **kept))
            )
        session.excuses += presence.excuses(self._memory.known, session.survey)

    def _take_in(self, began: float) -> list[Place]:
        session, memory = self._session, self._memory
        stale_ad = session.request.config.audit.stale_ad
        # A worker that seems to have fallen silent may only have a longer interval than the others.
        if not self._asked and (self._due or timers.overdue_workers(session.survey, stale_ad)):
            self._read(timers.questions_for_pool(session.survey))
        earlier = memory.observe(session.survey, began, session.timers)
        self._before = self._before or earlier
        session.survey.silenced = frozenset(memory.silenced)
        grace = session.request.vanish_grace
        return losses.sudden(self._before, memory.known, session.survey, grace)

    def _read(self, questions: list[timers.Question]) -> None:
        session, self._asked = self._session, True
        self._settings = {
            **self._settings,
            **timers.read_settings(questions, session.bindings, self._deadline),
        }
        session.timers = timers.timers_from(session.local, self._settings)
        session.survey = replace(session.survey, timers=session.timers)
