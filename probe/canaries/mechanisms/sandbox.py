"""One trial's directory, as a mechanism fills it."""

import hashlib
import math
import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from probe.config import CanarySettings
from probe.config.canary import File
from probe.deadline import Deadline
from probe.state.batch import Manifest

PAYLOAD, STDOUT, STDERR, STDIN = "canary.sh", "canary.out", "canary.err", "canary.in"
EVENTS, STARTER_LOG, FINISHED = "events.log", "starter.log", "finished"
MIB = 1024**2


class Unsupported(Exception):
    """The canary cannot be tried from this machine."""


class Unprepared(Exception):
    """The canary should run, and the probe's own trouble stops it."""


@dataclass
class Sandbox:
    folder: Path
    manifest: Manifest
    commands: dict[str, str] = field(default_factory=dict)  # of the submit description
    inputs: list[str] = field(default_factory=list)
    steps: list[str] = field(default_factory=list)  # lines of sh
    size: int = 0
    outputs: list[File] = field(default_factory=list)
    defaults: dict[str, str] = field(default_factory=dict)  # commands that the site's own override
    local: Mapping[str, str] = field(default_factory=dict)  # HTCondor's configuration on this machine
    settings: CanarySettings = field(default_factory=CanarySettings)
    deadline: Deadline = field(default_factory=lambda: Deadline(math.inf))
    shared: bool = False  # every node that the job may land on should see this folder
    repeated: bool = False  # another try has gone before, so this one must leave no room for doubt

    def step(self, *words: object) -> None:
        self.steps.append(shlex.join(map(str, words)))

    def expect(self, key: str, what: str, right: str) -> None:
        """The job must report this value under the key. `what` names the subject in a failure's summary."""
        self.manifest.reports[key] = what, right

    def write_script(self, name: str, text: str) -> str:
        """Returns the file's checksum."""
        (self.folder / name).write_bytes(text.encode())
        (self.folder / name).chmod(0o700)
        return hashlib.sha256(text.encode()).hexdigest()

    def write_random(self, name: str, size: int) -> str:
        """Returns the file's checksum."""
        digest = hashlib.sha256()
        with (self.folder / name).open("wb") as file:
            for written in range(0, size, MIB):
                self.deadline.check()
                block = os.urandom(min(MIB, size - written))
                digest.update(block)
                file.write(block)
        return digest.hexdigest()


def size_of(settings: CanarySettings, *files: File) -> int:
    return sum(settings.large_file_mb * MIB if file.size == "large" else file.size for file in files)
