"""One check's state file and its lock."""

import fcntl
import hashlib
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Optional, TypeVar

import msgspec

from probe.deadline import Deadline
from probe.errors import ProbeError
from probe.privacy import scrubbed
from probe.state.folder import file_mode, open_state_folder
from probe.state.model import STATE_VERSION, State
from probe.system.account import Account
from probe.system.atomic import write_atomically

MAX_CHECKS = 200
MAX_UNUSED_SECONDS = 90 * 86400
T = TypeVar("T")


class _Version(msgspec.Struct):
    version: int


def check_id(identity: dict[str, str]) -> str:
    return identity["name"] or _digest(identity)[:8]


def state_path(folder: Path, identity: dict[str, str]) -> Path:
    return folder / "checks" / f"{_digest(identity)[:20]}.json"


def is_scheduled(identity: dict[str, str], quiet: bool) -> bool:
    """A check with a name, --quiet or carry-over is taken to be scheduled; any other is run by hand."""
    return identity.get("command") == "check" and bool(
        quiet or identity.get("name") or identity.get("carry_over")
    )


def read_json(path: Path, kind: type[T]) -> T:
    """Raises OSError if unreadable, and msgspec.DecodeError if damaged."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except (UnicodeError, RecursionError) as error:
        raise msgspec.DecodeError(str(error)) from None


def read_state(path: Path) -> State:
    """Raises as `read_json` does, and ProbeError for a later release's format."""
    version = read_json(path, _Version).version
    if version > STATE_VERSION:
        raise ProbeError(f"{path} has format version {version}, which needs a newer htcondor-probe")
    return read_json(path, State)


class Store:
    """A check's state file. Disk errors are added to `notes`, and never stop a run."""

    def __init__(self, named: Optional[str], account: Account, identity: dict[str, str]) -> None:
        self.notes: list[str] = []
        self.folder: Optional[Path] = None
        self._identity = identity
        self.keeper = account
        self._lock: Optional[int] = None
        self._path: Optional[Path] = None
        self._pruned = False
        try:
            self.folder, self.keeper = open_state_folder(named, account)
            self._path = state_path(self.folder, identity)
            with self.keeper.files():
                self._lock = os.open(
                    self._path.with_suffix(".lock"), os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600
                )
        except OSError as error:
            self.notes.append(f"no state is kept: {error}")

    def acquire(self, deadline: Deadline) -> bool:
        """Wait for any other run of the same check to end."""
        while self._lock is not None:
            try:
                fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if deadline.expired:
                    return False
                deadline.sleep(0.1)
            except OSError as error:
                self.notes.append(f"overlapping runs cannot be detected: {error}")
                break
        return True

    def take_turn(self, deadline: Deadline) -> tuple[State, bool]:
        """Lock and load the state. Also returns whether an overlapping run makes this one unnecessary.

        That is decided by the lock and not by stored times, because the clock can be set back.
        """
        if self.acquire(Deadline.after(0)):
            return self.load(), False
        before = self.load().report
        alone = self.acquire(deadline)
        state = self.load()
        return state, not alone or state.report != before

    def close(self) -> None:
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    def load(self) -> State:
        if self._path:
            with self.keeper.files():
                try:
                    return read_state(self._path)
                except FileNotFoundError:
                    pass
                except (OSError, msgspec.DecodeError) as error:
                    aside = self._path.with_suffix(".damaged")
                    self.notes.append(f"the state file was damaged ({error}) and is set aside as {aside}")
                    with suppress(OSError):
                        self._path.replace(aside)
        return State(identity=self._identity)

    def save(self, state: State) -> bool:
        if not self._path:
            return False
        try:
            content = msgspec.json.encode(scrubbed(state))
            with self.keeper.files():
                if not self._pruned:
                    self._prune(self._path)
                write_atomically(self._path, content, file_mode(self._path.parent))
        except OSError as error:
            self.notes.append(f"the state could not be saved in {self.folder}: {error.strerror}")
            return False
        return True

    def _prune(self, own: Path) -> None:
        """Delete the state of checks that no longer run, and temporary files that a killed run left."""
        self._pruned = True
        with suppress(OSError):
            changed = {path: path.stat().st_mtime for path in own.parent.glob("*.json")}
            # This run's clock may be wrong, so measure ages from the check's previous run.
            now = min(time.time(), changed.pop(own, 0))
            for rank, path in enumerate(sorted(changed, key=changed.__getitem__, reverse=True), 1):
                if rank >= MAX_CHECKS or now - changed[path] > MAX_UNUSED_SECONDS:
                    for file in own.parent.glob(f"{path.stem}.*"):
                        file.unlink()
            for draft in own.parent.glob(f".{own.name}.*.tmp"):
                draft.unlink()


def _digest(identity: dict[str, str]) -> str:
    # Empty values are left out, so that a later release can add keys without losing anyone's state.
    return hashlib.sha256(ascii(sorted(item for item in identity.items() if item[1])).encode()).hexdigest()
