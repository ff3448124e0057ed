"""The user that the probe acts as."""

import os
import pwd
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Optional

from probe.errors import ProbeError
from probe.system import linux


@dataclass(frozen=True)
class Account:
    name: str
    uid: int
    gid: int
    home: str

    @classmethod
    def current(cls) -> "Account":
        uid = os.geteuid()
        try:
            entry = pwd.getpwuid(uid)
            name, home = entry.pw_name, entry.pw_dir
        except KeyError:  # a container's arbitrary uid
            name, home = str(uid), "/"
        return cls(name, uid, os.getegid(), os.environ.get("HOME") or home)

    @classmethod
    def named(cls, name: Optional[str]) -> "Account":
        """The account for `--run-as NAME`, or the current one without it."""
        if not name:
            return cls.current()
        try:
            entry = pwd.getpwnam(name)
        except (KeyError, ValueError):
            raise ProbeError(f"--run-as: there is no user {name!r}") from None
        if entry.pw_uid == os.geteuid():
            return cls.current()
        if os.geteuid() != 0:
            raise ProbeError(f"--run-as {name} needs root; run the probe as that user instead")
        return cls(entry.pw_name, entry.pw_uid, entry.pw_gid, entry.pw_dir)

    @property
    def is_other(self) -> bool:
        return self.uid != os.geteuid()

    @contextmanager
    def files(self) -> Iterator[None]:
        """Use files with this account's rights, so root never follows a link that the user made.

        The process as a whole stays root because the user may be unable to read the Python
        installation. For the same reason, import nothing inside the block.
        """
        if not self.is_other:
            yield
            return
        previous = linux.set_file_identity(self.uid, self.gid)
        try:
            yield
        finally:
            linux.set_file_identity(*previous)

    def become(self) -> None:
        """Give up root for good."""
        if self.is_other:
            os.initgroups(self.name, self.gid)
            os.setgid(self.gid)
            os.setuid(self.uid)
            os.environ.update(HOME=self.home, USER=self.name, LOGNAME=self.name)
