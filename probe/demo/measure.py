"""Time a command, and find the peak memory of it and its children."""

import os
import re
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Union

from probe.demo import processes

Command = Sequence[Union[str, Path]]
_ELSEWHERE = "/"  # in a clone, `python -m probe` would import the source tree, which has no probe.jobs


class Timed(NamedTuple):
    seconds: float
    ended: float  # on the wall clock
    output: bytes


def timed(command: Command, environment: Mapping[str, str]) -> Timed:
    began = time.perf_counter()
    result = subprocess.run(
        command, env={**os.environ, **environment}, cwd=_ELSEWHERE, stdout=subprocess.PIPE
    )
    return Timed(time.perf_counter() - began, time.time(), result.stdout)


def peak_megabytes(command: Command, environment: Mapping[str, str]) -> float:
    """The sum of each process's own peak, which is at least the peak of their sum."""
    peaks: dict[int, int] = {}
    with subprocess.Popen(
        command, env={**os.environ, **environment}, cwd=_ELSEWHERE, stdout=subprocess.DEVNULL
    ) as process:
        while process.poll() is None:
            for pid in processes.family(process.pid):
                with suppress(OSError):
                    if peak := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()):
                        peaks[pid] = int(peak[1])
            time.sleep(0.01)
    return sum(peaks.values()) * 1024 / 1e6
