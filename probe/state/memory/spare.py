"""A second copy of all but the history, from which an emptied or damaged memory is restored."""

from contextlib import suppress
from pathlib import Path
from sqlite3 import Connection, DatabaseError
from typing import Any

import msgspec

from probe.system.atomic import write_atomically

FILE_NAME = "known.spare"
_TABLES = ("pools", "aliases", "facts", "silences")


def write(db: Connection, path: Path) -> None:
    with suppress(OSError, DatabaseError):  # the older copy stays
        rows = {table: db.execute(f"SELECT * FROM {table}").fetchall() for table in _TABLES}
        write_atomically(path, msgspec.msgpack.encode(rows), 0o600)


def restore(db: Connection, path: Path) -> bool:
    """Fill the empty tables, or leave them empty if there is no usable copy."""
    db.execute("SAVEPOINT restoring")
    try:
        rows = msgspec.msgpack.decode(path.read_bytes(), type=dict[str, list[list[Any]]])
        for table in _TABLES:
            for row in rows[table]:
                db.execute(f"REPLACE INTO {table} VALUES ({', '.join('?' * len(row))})", row)
    except (OSError, KeyError, UnicodeError, msgspec.DecodeError, DatabaseError):
        db.execute("ROLLBACK TO restoring")
        return False
    return bool(rows["pools"])
