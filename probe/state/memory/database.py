"""The memory's file: its tables, its version, and transactions that survive overlap, kills and damage."""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Callable, TypeVar

import msgspec

from probe.errors import ProbeError
from probe.system.account import Account
from probe.system.atomic import write_atomically

T = TypeVar("T")
FILE_NAME = "memory.sqlite"
# A copy of all but the history, from which an emptied or damaged memory is restored.
SPARE_NAME = "known.spare"
_SPARE_TABLES = ("pools", "aliases", "facts", "silences")
MEMORY_VERSION = 1  # any change to the tables needs a new one, a migration and a sample in the tests
_TABLES = (
    "CREATE TABLE pools (id INTEGER PRIMARY KEY AUTOINCREMENT, looked REAL NOT NULL, record BLOB NOT NULL)",
    "CREATE TABLE aliases (alias TEXT PRIMARY KEY, pool INTEGER NOT NULL REFERENCES pools ON DELETE CASCADE)",
    """CREATE TABLE facts (
        pool INTEGER NOT NULL REFERENCES pools ON DELETE CASCADE, kind TEXT, key TEXT, record BLOB NOT NULL,
        PRIMARY KEY (pool, kind, key)
    ) WITHOUT ROWID""",
    "CREATE TABLE runs (pool INTEGER NOT NULL REFERENCES pools ON DELETE CASCADE, time REAL, record BLOB)",
    """CREATE TABLE episodes (
        pool INTEGER NOT NULL REFERENCES pools ON DELETE CASCADE, time REAL, record BLOB
    )""",
    "CREATE INDEX runs_by_time ON runs (time)",
    "CREATE INDEX episodes_by_time ON episodes (time)",
    "CREATE TABLE silences (node TEXT PRIMARY KEY, until REAL NOT NULL, reason TEXT NOT NULL)",
)


class Unavailable(Exception):
    """The file cannot be used just now: the disk is full, say, or another process keeps it locked."""


class Damaged(Unavailable):
    pass


class Database:
    def __init__(self, folder: Path, owner: Account) -> None:
        self.path = folder / FILE_NAME
        self.restored = False  # it was empty, and has been filled from the spare copy
        self._spare = folder / SPARE_NAME
        self._owner = owner

    def read(self, work: Callable[[sqlite3.Connection], T], lock_seconds: float) -> T:
        """A file that is missing or empty reads as its spare copy, and is not made."""
        with self._as_owner():
            if self._exists():
                with self._transaction(self.path, "BEGIN", lock_seconds) as db:
                    if not self._is_empty(db):
                        return work(db)
            with self._transaction(Path(":memory:"), "BEGIN", lock_seconds) as db:
                self._fill(db)
                return work(db)

    def write(self, work: Callable[[sqlite3.Connection], T], lock_seconds: float, *, copy: bool = True) -> T:
        """Run `work` in one transaction. With `copy`, also update the spare copy."""
        with self._as_owner():
            if not self._exists():  # SQLite would let everybody read it
                os.close(os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o600))
            with self._transaction(self.path, "BEGIN IMMEDIATE", lock_seconds) as db:
                if self._is_empty(db):
                    self._fill(db)
                result = work(db)
                if copy:
                    self._write_spare(db)
                return result

    def set_aside(self) -> Path:
        """Rename the damaged file. If it was just restored, delete the damaged spare copy instead."""
        aside = self.path.with_suffix(".damaged")
        with self._owner.files(), suppress(OSError):
            if self.restored:
                self.restored = False
                self._spare.unlink()
            else:
                self.path.replace(aside)
                Path(f"{self.path}-journal").unlink()
        return aside

    def _is_empty(self, db: sqlite3.Connection) -> bool:
        version = self._version(db)
        # SQLite reads a file that was cut inside its last page as if the rest were zeros.
        if version and self.path.stat().st_size % db.execute("PRAGMA page_size").fetchone()[0]:
            raise Damaged("the file is cut short")
        return not version or not db.execute("SELECT 1 FROM pools").fetchone()

    def _fill(self, db: sqlite3.Connection) -> None:
        """Make the tables, and fill them from the spare copy if there is a usable one."""
        if not self._version(db):
            for statement in (*_TABLES, f"PRAGMA user_version = {MEMORY_VERSION}"):
                db.execute(statement)
        db.execute("SAVEPOINT restoring")
        try:
            rows = msgspec.msgpack.decode(self._spare.read_bytes(), type=dict[str, list[list[Any]]])
            for table in _SPARE_TABLES:
                for row in rows[table]:
                    db.execute(f"REPLACE INTO {table} VALUES ({', '.join('?' * len(row))})", row)
            self.restored = bool(rows["pools"])
        except (OSError, KeyError, UnicodeError, msgspec.DecodeError, sqlite3.DatabaseError):
            db.execute("ROLLBACK TO restoring")
            self.restored = False

    def _write_spare(self, db: sqlite3.Connection) -> None:
        with suppress(OSError, sqlite3.DatabaseError):  # the older copy stays
            rows = {table: db.execute(f"SELECT * FROM {table}").fetchall() for table in _SPARE_TABLES}
            write_atomically(self._spare, msgspec.msgpack.encode(rows), 0o600)

    def _exists(self) -> bool:
        with suppress(FileNotFoundError):  # Path.exists would hide a permission error
            return bool(self.path.stat())
        return False

    @contextmanager
    def _as_owner(self) -> Iterator[None]:
        """Use files with the owner's rights, and raise each error as Unavailable or Damaged."""
        try:
            with self._owner.files():
                yield
        except OSError as error:
            raise Unavailable(error.strerror or str(error)) from None
        except sqlite3.OperationalError as error:
            # Python before 3.11 does not give the result code.
            temporary = re.search("locked|full|I/O|readonly|unable to open", str(error))
            raise (Unavailable if temporary else Damaged)(str(error)) from None
        except (sqlite3.DatabaseError, msgspec.DecodeError, UnicodeDecodeError) as error:
            raise Damaged(str(error)) from None

    @contextmanager
    def _transaction(self, path: Path, begin: str, lock_seconds: float) -> Iterator[sqlite3.Connection]:
        # The default rollback journal, unlike a write-ahead log, can be read on a full disk and on NFS.
        with closing(sqlite3.connect(path, timeout=lock_seconds, isolation_level=None)) as db:
            db.execute("PRAGMA foreign_keys = ON")
            db.execute("PRAGMA temp_store = MEMORY")
            db.execute(begin)
            yield db
            db.execute("COMMIT")

    def _version(self, db: sqlite3.Connection) -> int:
        version: int = db.execute("PRAGMA user_version").fetchone()[0]
        if version > MEMORY_VERSION:
            raise ProbeError(f"{self.path} has format version {version}, which needs a newer htcondor-probe")
        return version


def used_bytes(db: sqlite3.Connection) -> int:
    pages, free, size = (
        db.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "freelist_count", "page_size")
    )
    return int((pages - free) * size)
