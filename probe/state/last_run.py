"""How each check's last run ended, in a small file that is rewritten in place.

That needs no free space, so even a run that failed, was killed or met a full disk leaves its result here.
Without it, `status` would go on giving the verdict before.
"""

import hashlib
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Optional

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from probe.config.request import Request
from probe.model import Report, Status
from probe.privacy import scrub
from probe.state import news
from probe.state.folder import candidate_folders, file_mode
from probe.state.store import read_json, state_path
from probe.system.account import Account

SUFFIX = ".last"
FILE_BYTES = 4096
MAX_SUMMARY = 400
MAX_VALUE = 200


class LastRun(Struct, kw_only=True):
    """Add fields with defaults."""

    identity: dict[str, str]
    quiet: bool = False
    started: float = 0
    ended: float = 0  # while it runs, its deadline
    status: Status = "UNKNOWN"
    summary: str = ""
    stored: bool = True  # the state file has its report
    told: str = ""  # a digest of the last mail, if that run's report could not be stored
    trouble_since: float = 0  # when such unstored runs began to be mailed


class _ReportStart(Struct):
    started: float


class _StateFileStart(Struct):
    report: Optional[_ReportStart] = None


class Recorder:
    """Writes a check's LastRun file. It never creates the state directory, and never raises."""

    def __init__(self, request: Request, *, config_read: bool = True) -> None:
        """If the config file could not be read, the check is found by its name and that file's path."""
        self._request = request
        self._config_read = config_read
        self._started = time.time()
        self.trouble_ended: Optional[float] = None  # set by `end`: when the errors began that are now over
        self._owner = request.account
        self._file: Optional[Path] = None

    def begin(self) -> None:
        """Record the run as killed, in advance.

        `end` overwrites that; otherwise `status` shows it after -t.
        """
        self._locate()
        earlier = self._read()
        if earlier.stored:
            summary = "the last run was killed or stuck, and gave no verdict"
            times = {"started": self._started, "ended": self._started + self._request.timeout}
            self._write(replace(earlier, status="UNKNOWN", summary=summary, stored=False, **times))

    def end(self, report: Report, *, is_news: bool, error: str = "") -> bool:
        """Record the report, and say whether to mail it.

        While reports cannot be stored, only a change is mailed. `error` is the message of an exception that
        ended the run; a different one counts as a change.
        """
        self._locate()  # the first run has only now made the directory
        stored = False
        with suppress(OSError, msgspec.DecodeError), self._owner.files():
            kept = read_json(self._path().with_suffix(".json"), _StateFileStart).report
            stored = kept is not None and kept.started == report.started
        faults = sorted(news.as_mailed(report).faults) or error or report.status == "OK"
        told = "" if stored else hashlib.sha256(ascii([report.status, faults]).encode()).hexdigest()[:16]
        earlier = self._read()
        self._write(
            replace(
                earlier,
                started=report.started,
                ended=time.time(),
                status=report.status,
                summary=scrub(report.summary)[:MAX_SUMMARY],
                stored=stored,
                told=told if self._request.quiet else earlier.told,
                trouble_since=earlier.trouble_since if earlier.told else report.started,
            )
        )
        if earlier.told and stored:
            self.trouble_ended = earlier.trouble_since or earlier.started
        return told != earlier.told or (stored and is_news)

    def _locate(self) -> None:
        """Find the file and its owner: the run-as user, or root if the directory is root's."""
        named, account = self._request.state_dir, self._request.account
        owners = {owner.uid: owner for owner in (Account.current() if named else account, account)}
        for folder in candidate_folders(named, account):
            with suppress(OSError, KeyError):
                self._owner = owners[(folder / "checks").lstat().st_uid]
                path = state_path(folder, self._request.identity()).with_suffix(SUFFIX)
                with self._owner.files():
                    self._file = path if self._config_read else self._file_of_same_name(path)
                return

    def _path(self) -> Path:
        if self._file is None:
            raise FileNotFoundError
        return self._file

    def _file_of_same_name(self, path: Path) -> Path:
        """The file of the latest check with this name and config file, else `path`."""
        mine, latest = self._request.identity(), 0.0
        for other in path.parent.glob(f"*{SUFFIX}"):
            with suppress(OSError, msgspec.DecodeError):
                run = read_json(other, LastRun)
                alike = all(run.identity.get(key) == mine[key] for key in ("command", "name", "config"))
                if alike and run.quiet == self._request.quiet and run.started > latest:
                    path, latest = other, run.started
        return path

    def _read(self) -> LastRun:
        with suppress(OSError, msgspec.DecodeError), self._owner.files():
            return read_json(self._path(), LastRun)
        return LastRun(identity={key: value[:MAX_VALUE] for key, value in self._request.identity().items()})

    def _write(self, run: LastRun) -> None:
        content = msgspec.json.encode(replace(run, quiet=run.quiet or self._request.quiet))
        with suppress(OSError), self._owner.files():
            path = self._path()
            descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, file_mode(path.parent))
            with open(descriptor, "r+b", buffering=0) as file:
                file.write(content.ljust(FILE_BYTES))
                file.truncate()
