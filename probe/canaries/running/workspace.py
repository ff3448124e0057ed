"""The folders that hold canaries' files, one for each batch.

A run holds a lock on its batch's folder for as long as it lives, and marks one that it leaves to the
next run. A folder with neither belongs to a run that was killed.
"""

import fcntl
import hashlib
import os
import re
import shutil
import socket
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Optional

from probe.errors import ProbeError
from probe.state.folder import fallback_folders, make_private
from probe.system.account import Account

MIN_FREE_BYTES = 64 * 1024**2
_BATCH_ID = re.compile(r"[0-9a-f]{16}")
_KEEP = "keep-until"


class NoWorkspace(Exception):
    pass


class Workspace:
    def __init__(self, account: Account, state_folder: Optional[Path], shared_dir: str) -> None:
        self.account = account
        self._lock: Optional[int] = None
        with account.files():
            self.root = _first_usable(filter(None, [state_folder, *fallback_folders(account)]), account)
            self.shared_root = self.root
            if shared_dir:
                self.shared_root = Path(shared_dir).absolute() / f"htcondor-probe-{account.uid}"
                try:
                    make_private(self.shared_root, account)
                except OSError as error:
                    raise ProbeError(f"canaries.shared_dir cannot be used: {error}") from None
        # Tags the jobs, so that a sweep judges only those whose folders it can see.
        self.home = hashlib.sha256(os.fsencode(f"{socket.gethostname()}:{self.root}")).hexdigest()[:16]

    def claim(self, batch: str, *, existing: bool = False) -> None:
        with self.account.files(), self._exclusively():
            if not existing:
                (self.root / batch).mkdir(mode=0o700)
            self._lock = _lock(self.root / batch, wait=False)

    def release(self, batch: str, *, keep_until: Optional[float] = None) -> None:
        if keep_until is None:
            self.discard(batch)
        else:
            with self.account.files(), suppress(OSError):
                (self.root / batch / _KEEP).touch()
                os.utime(self.root / batch / _KEEP, (keep_until, keep_until))
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    def keep_only(self, batch: str, sandboxes: Collection[str]) -> None:
        """Remove the files of a batch's other canaries."""
        with self.account.files():
            for folder in {*self.root.glob(f"{batch}/*/"), *self.shared_root.glob(f"{batch}/*/")}:
                if str(folder) not in sandboxes:
                    shutil.rmtree(folder, ignore_errors=True)

    def discard(self, batch: str) -> None:
        with self.account.files():
            for root in (self.shared_root, self.root):
                shutil.rmtree(root / batch, ignore_errors=True)

    def is_live(self, batch: str) -> bool:
        """Whether a run is working on the batch, or has left it to be collected."""
        if not _BATCH_ID.fullmatch(batch):
            return True
        with self.account.files(), self._exclusively():
            try:
                os.close(_lock(self.root / batch, wait=False))
                return (self.root / batch / _KEEP).stat().st_mtime > time.time()
            except OSError as error:
                return not isinstance(error, FileNotFoundError)

    def discard_orphans(self) -> None:
        with self.account.files():
            batches = os.listdir(self.root)
        for batch in batches:
            if not self.is_live(batch):
                self.discard(batch)

    @contextmanager
    def _exclusively(self) -> Iterator[None]:
        """Keeps a sweep from meeting a folder between its creation and its lock."""
        lock = _lock(self.root, wait=True)
        try:
            yield
        finally:
            os.close(lock)


def _first_usable(folders: Iterator[Path], account: Account) -> Path:
    problems = []
    for folder in folders:
        try:
            make_private(folder, account)
            make_private(folder / "work", account)
            if shutil.disk_usage(folder).free >= MIN_FREE_BYTES:
                return folder / "work"
            problems.append(f"{folder} is full")
        except OSError as error:
            problems.append(f"{folder}: {error.strerror}")
    raise NoWorkspace(f"no directory can hold the canaries' files ({'; '.join(problems)})")


def _lock(folder: Path, *, wait: bool) -> int:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except OSError:
        os.close(descriptor)
        raise
    return descriptor
