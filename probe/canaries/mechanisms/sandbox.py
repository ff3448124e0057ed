"""One trial's directory, as a mechanism fills it."""

import hashlib
import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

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

    def step(self, *words: object) -> None:
        self.steps.append(shlex.join(map(str, words)))

    def write_random(self, name: str, size: int, deadline: Deadline) -> str:
        """Returns the file's checksum."""
        digest = hashlib.sha256()
        with (self.folder / name).open("wb") as file:
            for written in range(0, size, MIB):
                deadline.check()
                block = os.urandom(min(MIB, size - written))
                digest.update(block)
                file.write(block)
        return digest.hexdigest()
