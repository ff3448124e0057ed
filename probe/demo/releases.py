"""Where the private pool's HTCondor comes from."""

import re
import shutil
import subprocess
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Callable, Optional

from probe.demo import debian
from probe.errors import ProbeError

SUITES = {"new": "forky", "old": "trixie"}


@dataclass(frozen=True)
class Release:
    prefix: Path  # holds sbin/condor_master

    @property
    def libexec(self) -> Path:
        packaged = self.prefix / "libexec" / "condor"
        return packaged if packaged.is_dir() else self.prefix / "libexec"

    def program(self, name: str) -> Path:
        for folder in (self.prefix / "sbin", self.prefix / "bin", self.libexec):
            if (folder / name).exists():
                return folder / name
        raise ProbeError(f"the HTCondor release in {self.prefix} has no {name}")

    @cached_property
    def version(self) -> str:
        answer = subprocess.run(
            [self.program("condor_version")],
            env={"CONDOR_CONFIG": "/dev/null"},
            capture_output=True,
            text=True,
        )
        found = re.search(r"CondorVersion: (\S+)", answer.stdout)
        if not found:
            raise ProbeError(f"the HTCondor in {self.prefix} does not run: {answer.stderr.strip()}")
        return found[1]


def find_release(name: Optional[str] = None, progress: Callable[[str], None] = lambda _: None) -> Release:
    """Resolve "new", "old", a Debian suite or a folder. No name prefers an installed HTCondor."""
    if name is None:
        master = shutil.which("condor_master") or shutil.which("condor_master", path="/usr/sbin")
        if master:
            return Release(Path(master).resolve().parent.parent)
        name = "new"
    if name in SUITES or name in SUITES.values():
        return Release(debian.unpacked(SUITES.get(name, name), progress) / "usr")
    for prefix in (Path(name), Path(name) / "usr"):
        if (prefix / "sbin" / "condor_master").exists():
            return Release(prefix.resolve())
    raise ProbeError(f"{name!r} is not 'new', 'old' or a directory that holds sbin/condor_master")
