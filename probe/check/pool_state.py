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
from probe.state.memory import aliases, episodes, presence, proofs, store
from probe.state.memory.database import Damaged, Database, Unavailable
from probe.state.memory.episode_records import Episode, PastRun
from probe.state.memory.records import PoolState
from probe.state.store import Store

LOCK_SECONDS = 10.0
Change = Callable[[PoolState], PoolState]


class Memory:
    def __init__(self, state: Store, request: Request, deadline: Deadline, last: Optional[Report]) -> None:
        self.notes: list[str] = []
        self.known = PoolState()
        self.silences: list[Silence] = []
        self._database = Database(state.folder, state.keeper) if state.folder else None
        self._request = request
        self._deadline = deadline
        self._last = last
        self._names: list[str] = []
        self._pool_name = ""
        self._writable = True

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
            now = time.time()
            if began < known.pool.looked <= now:  # another check has looked since
                return known
            # Where nothing can be written, no run is ever the second to miss a node.
            backdate = presence.BACKDATE_SECONDS if self._writable else float("inf")
            stale = self._request.config.audit.stale_ad
            seen = presence.observe(known, survey, now, silent_after=stale, timers=timers, backdate=backdate)
            seen.pool.name, seen.pool.local = self._pool_name, known.pool.local or not self._request.pool
            return seen

        self.update(change)
        return earlier[-1]

    def note_results(self, results: Sequence[CanaryResult], findings: Sequence[Finding]) -> None:
        self.update(lambda known: proofs.note_results(known, results, findings, time.time()))

    def note_run(
        self, report: Report, findings: Sequence[Finding], fresh: Sequence[CanaryResult], *, saw_all: bool
    ) -> None:
        """`findings` are the report's as they were before silences, and `fresh` its own canaries."""
        ended: list[Episode] = []

        def change(known: PoolState) -> PoolState:
            known, ended[:] = episodes.note_findings(
                known, findings, report.check, report.started, saw_all=saw_all, sent=bool(fresh)
            )
            return replace(known, pool=replace(known.pool, name=known.pool.name or self._pool_name))

        def add_history(db: Connection, pool: int) -> None:
            passed = sorted({result.node for result in fresh if result.outcome == "passed" and result.node})
            run = PastRun(
                time=round(report.started, 1),
                check=report.check,
                status=report.status,
                turnaround=report.turnaround if fresh else None,
                passed=passed,
            )
            store.add_history(db, pool, [run], ended)
            store.prune(db, time.time())

        self.update(change, add_history)

    def update(self, change: Change, also: Callable[[Connection, int], None] = lambda *_: None) -> None:
        """Apply a change to what is stored now, which another check may have added to."""

        def read(db: Connection) -> PoolState:
            self.silences = store.silences(db, time.time())
            return store.load(db, store.find_pool(db, self._names))

        def write(db: Connection) -> PoolState:
            pool = store.enrol_pool(db, self._names)
            before = read(db)
            after = change(before if before.pool.name else self.known)
            store.save(db, pool, before, after)
            also(db, pool)
            return after

        while self._database and self._writable and self._names:
            try:
                self.known = self._database.write(write, self._patience())
                return
            except Unavailable as error:
                if isinstance(error, Damaged) and not self.notes:
                    self._start_afresh(self._database, error)
                    continue
                self._writable = False
                self.notes.append(f"the pool's memory, {self._database.path}, could not be updated: {error}")
                with suppress(Unavailable):
                    stored = self._database.read(read, min(1.0, self._patience()))
                    self.known = self.known if self.known.pool.looked else stored
        self.known = change(self.known)

    def _start_afresh(self, database: Database, error: Damaged) -> None:
        self.notes.append(
            f"the pool's memory was damaged ({error}) and is set aside as {database.set_aside()}; "
            "its history is lost"
        )
        if self._last and not self.known.pool.looked:
            self.known = presence.from_report(self._last)
            with suppress(Unavailable):
                kept = self._last.silences
                database.write(lambda db: store.add_silences(db, kept, time.time()), self._patience())

    def _patience(self) -> float:
        return min(LOCK_SECONDS, self._deadline.remaining / 4)
