"""One run's dealings with the pool's memory. Trouble with its file goes to `notes` and never stops a run."""

import time
from collections.abc import Sequence
from contextlib import suppress
from sqlite3 import Connection
from typing import Callable, Optional

from msgspec.structs import replace

from probe.config.request import Request
from probe.deadline import Deadline
from probe.judge import Timers
from probe.model import CanaryResult, Finding, Report, Silence
from probe.pool.survey import Survey
from probe.state.memory import aliases, episodes, presence, store
from probe.state.memory.clock import MOST_AHEAD_SECONDS, RunClock, read_clock
from probe.state.memory.database import Damaged, Database, Unavailable
from probe.state.memory.episode_records import Episode, PastRun
from probe.state.memory.records import PoolState
from probe.state.store import Store, is_scheduled

LOCK_SECONDS = 10.0
Change = Callable[[PoolState], PoolState]


class Memory:
    def __init__(self, state: Store, request: Request, deadline: Deadline, last: Optional[Report]) -> None:
        self.notes: list[str] = []
        self.known = PoolState()
        self.silences: list[Silence] = []
        self.ended: list[Episode] = []  # by this run
        self._database = Database(state.folder, state.keeper) if state.folder else None
        self._request = request
        self._deadline = deadline
        self._last = last
        self._names: list[str] = []
        self._pool_name = ""
        self._writable = True
        self._set_aside = False
        self._clock: Optional[RunClock] = None  # known once the memory has been read

    @property
    def _correction(self) -> float:
        return self._clock.correction if self._clock else 0

    def now(self) -> float:
        """The time by which to date and expire records: the last run's, if this run's clock has jumped."""
        return time.time() + self._correction

    @property
    def silenced(self) -> set[str]:
        return {silence.node for silence in self.silences}

    def name_pool(self, pool_name: str) -> None:
        self._pool_name, self._names = pool_name, aliases.named(pool_name)

    def timer_settings(self) -> tuple[dict[str, str], float]:
        """Those that an earlier run read, and when. They are needed before the pool has answered."""
        with suppress(Unavailable):
            if self._database:
                stored = self._database.read(
                    lambda db: store.pools(db).get(store.find_pool(db, self._names) or 0), self._patience()
                )
                return (stored.timers, stored.timers_read) if stored else ({}, 0)
        return {}, 0

    def observe(self, survey: Survey, began: float, timers: Timers = Timers()) -> PoolState:
        """Take in a survey that began then, and return what was known before."""
        self._names += aliases.advertised(survey)
        earlier = []

        def change(known: PoolState) -> PoolState:
            earlier.append(known)
            now = self.now()
            if began + self._correction < known.pool.looked <= now:  # another check has looked since
                return known
            # If the memory is read-only, no later run can confirm that a node is missing.
            backdate = presence.BACKDATE_SECONDS if self._writable else float("inf")
            stale = self._request.config.audit.stale_ad
            seen = presence.observe(known, survey, now, silent_after=stale, timers=timers, backdate=backdate)
            seen.pool.name, seen.pool.local = self._pool_name, known.pool.local or not self._request.pool
            return seen

        self.update(change, copy=False)
        return earlier[-1]

    def note_run(
        self, report: Report, findings: Sequence[Finding], fresh: Sequence[CanaryResult], *, saw_all: bool
    ) -> None:
        """`findings` are the report's as they were before silences, and `fresh` its own canaries."""
        request = self._request
        scheduled = is_scheduled(request.identity(), request.quiet)

        def by_hand(known: PoolState) -> bool:
            """Where no scheduled check watches the pool, runs by hand are its only watch."""
            return not scheduled and self.now() - known.pool.scheduled_ran < 2 * request.config.state.max_age

        def change(known: PoolState) -> PoolState:
            started = report.started + self._correction
            if by_hand(known):
                run = (started, max(started, self.now()))
                return episodes.note_findings_by_hand(known, findings, report.check, run, self.silences)
            sent = not request.no_canaries
            known, self.ended = episodes.note_findings(
                known, findings, report.check, started, saw_all=saw_all, sent=sent, silences=self.silences
            )
            name, ran = known.pool.name or self._pool_name, started if scheduled else known.pool.scheduled_ran
            return replace(known, pool=replace(known.pool, name=name, scheduled_ran=ran))

        def add_history(db: Connection, pool: int) -> None:
            passed = sorted({result.node for result in fresh if result.outcome == "passed" and result.node})
            run = PastRun(
                time=round(report.started + self._correction, 1),
                check=report.check,
                status=report.status,
                turnaround=report.turnaround if fresh else None,
                passed=passed,
                cores=sum((node.had or node.has).cores for node in self.known.nodes.values()),
                by_hand=by_hand(self.known),
            )
            store.add_history(db, pool, [run], self.ended)
            store.prune(db, self.now())

        self.update(change, add_history)

    def update(
        self, change: Change, also: Callable[[Connection, int], None] = lambda *_: None, *, copy: bool = True
    ) -> None:
        """Apply a change to what is stored now, which another check may have added to.

        `copy=False` saves rewriting the spare copy, where a later change of this run will.
        """

        def read(db: Connection) -> PoolState:
            stored = store.load(db, store.find_pool(db, self._names))
            if self._clock is None:
                self._clock = read_clock(stored.pool, time.time())
                self.notes += [self._clock.note] if self._clock.correction else []
            stored.pool.runs_before = self._clock.runs_before
            self.silences = store.silences(db, stored.pool.agreed(self.now()))
            return stored

        def write(db: Connection) -> PoolState:
            pool = store.enrol_pool(db, self._names)
            before = read(db)
            doubted = time.time() if self._correction else 0
            if abs(self._correction) > MOST_AHEAD_SECONDS:  # whatever this run dates would be wrong
                store.save(db, pool, before, replace(before, pool=replace(before.pool, doubted_time=doubted)))
                self._writable = False
                return change(before)
            after = change(before if before.pool.name else self._recalled(db))
            after = replace(after, pool=replace(after.pool, ran=self.now(), doubted_time=doubted))
            store.save(db, pool, before, after)
            also(db, pool)
            return after

        while self._database and self._writable and self._names:
            try:
                self.known = self._database.write(write, self._patience(), copy=copy)
            except Unavailable as error:
                self._recover(self._database, error, read)
                continue
            if self._database.restored:
                self._database.restored = False
                self.notes.append("the pool's memory is restored from its spare copy, without its history")
            return
        self.known = change(self.known)

    def _recover(
        self, database: Database, error: Unavailable, read: Callable[[Connection], PoolState]
    ) -> None:
        if isinstance(error, Damaged) and (database.restored or not self._set_aside):
            self._set_aside = True
            aside = database.set_aside()
            self.notes.append(f"the pool's memory was damaged ({error}) and is set aside as {aside}")
            return
        self._writable = False
        self.notes.append(f"the pool's memory, {database.path}, could not be updated: {error}")
        with suppress(Unavailable):
            stored = database.read(read, min(1.0, self._patience()))
            self.known = self.known if self.known.pool.looked else stored

    def _recalled(self, db: Connection) -> PoolState:
        """With neither the memory nor its spare copy, the check's last report still knows the nodes."""
        if self.known.pool.looked or not self._last or self._last.pool.name not in ("", self._pool_name):
            return self.known
        store.add_silences(db, self._last.silences, self.now())
        self.silences = store.silences(db, self.now())
        return presence.from_report(self._last)

    def _patience(self) -> float:
        return min(LOCK_SECONDS, self._deadline.remaining / 4)
