"""Read and write the memory's records. Each function works inside the caller's transaction.

Rows are fetched before they are decoded: a query that a damaged record left open would keep the file locked.
"""

from collections.abc import Iterable, Sequence
from sqlite3 import Connection
from typing import Any, Optional, get_args, get_type_hints

from msgspec.json import Decoder, decode, encode

from probe.model import Silence
from probe.state.memory.database import used_bytes
from probe.state.memory.episode_records import Episode, PastRun
from probe.state.memory.records import DAY, PoolRecord, PoolState

HISTORY_SECONDS = 400 * DAY
MAX_BYTES = 150 * 10**6
MAX_POOLS = 20
PRUNED_AT_ONCE = 200  # rows; this also limits the damage done by a clock that is years ahead
# Each mapping in PoolState is one kind of row in `facts`.
_KINDS: dict[str, "Decoder[Any]"] = {
    kind: Decoder(get_args(hint)[1]) for kind, hint in get_type_hints(PoolState).items() if kind != "pool"
}


def pools(db: Connection) -> dict[int, PoolRecord]:
    rows = db.execute("SELECT id, record FROM pools")
    return {pool: decode(record, type=PoolRecord) for pool, record in rows.fetchall()}


def aliases(db: Connection) -> dict[str, int]:
    return dict(db.execute("SELECT alias, pool FROM aliases"))


def find_pool(db: Connection, names: Sequence[str]) -> Optional[int]:
    """The pool with any of these names. If several have one, the oldest, which has the most history."""
    known = aliases(db)
    return min((known[name] for name in names if name in known), default=None)


def enrol_pool(db: Connection, names: Sequence[str]) -> int:
    """Find or add the pool, and from now on know it by all these names."""
    pool = find_pool(db, names)
    if pool is None:
        crowded = "SELECT id FROM pools ORDER BY looked DESC LIMIT -1 OFFSET ?"
        db.execute(f"DELETE FROM pools WHERE id IN ({crowded})", [MAX_POOLS - 1])
        pool = db.execute("INSERT INTO pools VALUES (NULL, 0, ?)", [encode(PoolRecord())]).lastrowid
    db.executemany("REPLACE INTO aliases VALUES (?, ?)", [(name, pool) for name in names])
    db.execute("DELETE FROM pools WHERE id NOT IN (SELECT pool FROM aliases)")
    return pool or 0


def load(db: Connection, pool: Optional[int]) -> PoolState:
    known = PoolState(pool=pools(db).get(pool or 0) or PoolRecord())
    for kind, decoder in _KINDS.items():
        rows = db.execute("SELECT key, record FROM facts WHERE pool = ? AND kind = ?", [pool, kind])
        setattr(known, kind, {key: decoder.decode(record) for key, record in rows.fetchall()})
    return known


def save(db: Connection, pool: int, before: PoolState, after: PoolState) -> None:
    """Write only what has changed: on most runs, a few nodes of thousands."""
    record = encode(after.pool)
    db.execute("UPDATE pools SET looked = ?, record = ? WHERE id = ?", [after.pool.looked, record, pool])
    for kind in _KINDS:
        old, new = getattr(before, kind), getattr(after, kind)
        gone = [(pool, kind, key) for key in old.keys() - new.keys()]
        changed = [(pool, kind, key, encode(fact)) for key, fact in new.items() if old.get(key) != fact]
        db.executemany("DELETE FROM facts WHERE pool = ? AND kind = ? AND key = ?", gone)
        db.executemany("REPLACE INTO facts VALUES (?, ?, ?, ?)", changed)


def add_history(db: Connection, pool: int, runs: Iterable[PastRun], ended: Iterable[Episode]) -> None:
    db.executemany("INSERT INTO runs VALUES (?, ?, ?)", [(pool, run.time, encode(run)) for run in runs])
    db.executemany("INSERT INTO episodes VALUES (?, ?, ?)", [(pool, e.until, encode(e)) for e in ended])


def prune(db: Connection, now: float) -> None:
    """Drop the oldest history, by age and then by size. SQLite reuses the room."""

    def drop(table: str, before: float) -> int:
        oldest = f"SELECT rowid FROM {table} WHERE time <= ? ORDER BY time LIMIT {PRUNED_AT_ONCE}"
        return db.execute(f"DELETE FROM {table} WHERE rowid IN ({oldest})", [before]).rowcount

    tables = ("runs", "episodes")
    for table in tables:
        drop(table, now - HISTORY_SECONDS)
    while used_bytes(db) > MAX_BYTES:
        firsts = [db.execute(f"SELECT min(time) FROM {table}").fetchone()[0] for table in tables]
        oldest = min((first for first in firsts if first is not None), default=None)
        if oldest is None or not sum(drop(table, oldest + DAY) for table in tables):
            break


def runs_since(db: Connection, pool: int, since: float) -> list[PastRun]:
    decoder = Decoder(PastRun)
    rows = db.execute("SELECT record FROM runs WHERE pool = ? AND time >= ? ORDER BY time", [pool, since])
    return [decoder.decode(record) for (record,) in rows.fetchall()]


def episodes_since(db: Connection, pool: int, since: float) -> list[Episode]:
    """Those that have ended."""
    rows = db.execute("SELECT record FROM episodes WHERE pool = ? AND time >= ? ORDER BY time", [pool, since])
    return [_KINDS["episodes"].decode(record) for (record,) in rows.fetchall()]


def silences(db: Connection, now: float) -> list[Silence]:
    rows = db.execute("SELECT node, until, reason FROM silences WHERE until > ? ORDER BY node", [now])
    return [Silence(node=node, until=until, reason=reason) for node, until, reason in rows]


def add_silences(db: Connection, added: Iterable[Silence], now: float) -> None:
    db.execute("DELETE FROM silences WHERE until <= ?", [now - HISTORY_SECONDS])  # the clock may be wrong
    db.executemany("REPLACE INTO silences VALUES (?, ?, ?)", [(s.node, s.until, s.reason) for s in added])


def lift_silences(db: Connection, nodes: Iterable[str]) -> None:
    db.executemany("DELETE FROM silences WHERE node = ?", [(node,) for node in nodes])
