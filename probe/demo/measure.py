"""Time a command against a baseline, and find the peak memory of it and its children."""

import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, NamedTuple, Optional, Union

import msgspec

from probe.demo import processes
from probe.errors import ProbeError
from probe.model import Load, Report

PROBE = [sys.executable, "-m", "probe"]
Command = Sequence[Union[str, Path]]
_CWD = "/"  # in a clone, `python -m probe` would import the source tree, which has no probe.jobs


class Timed(NamedTuple):
    seconds: float
    ended: float  # on the wall clock
    output: bytes
    exit_code: int = 0

    def report(self, status: str = "") -> Report:
        """The printed report. Raises if its status is not `status`, as the timing would then mean nothing."""
        report = msgspec.json.decode(self.output, type=Report)
        if status and report.status != status:
            raise ProbeError(f"the benchmark expected {status}, and got {report.status}: {report.summary}")
        return report


@dataclass
class Row:
    work: str
    probe: float  # seconds; the median, unless `work` says otherwise
    baseline: Optional[float] = None
    megabytes: Optional[float] = None
    load: Optional[Load] = None


def baseline_seconds(command: Command, environment: Mapping[str, str]) -> float:
    result = timed(command, environment)
    if not result.output:
        raise ProbeError(f"the benchmark's {Path(command[0]).name} printed nothing")
    return result.seconds


def time_both(
    work: str,
    runs: int,
    command: Command,
    environment: Mapping[str, str],
    baseline: Callable[[], float],
    status: str = "",
    prepare: Callable[[], None] = lambda: None,
) -> Row:
    """The probe and the baseline alternate, so that a change in the machine's load hits both."""
    ours, theirs = [], []
    for _ in range(runs):
        prepare()
        run = timed(command, environment)
        load = run.report(status).load
        ours.append(run.seconds)
        theirs.append(baseline())
    prepare()
    memory = peak_megabytes(command, environment)
    return Row(work, statistics.median(ours), statistics.median(theirs), memory, load)


def timed(command: Command, environment: Mapping[str, str]) -> Timed:
    began = time.perf_counter()
    result = subprocess.run(command, env={**os.environ, **environment}, cwd=_CWD, stdout=subprocess.PIPE)
    return Timed(time.perf_counter() - began, time.time(), result.stdout, result.returncode)


def peak_megabytes(command: Command, environment: Mapping[str, str]) -> float:
    """The sum of each process's own peak, which is at least the peak of their sum."""
    peaks: dict[int, int] = {}
    with subprocess.Popen(
        command, env={**os.environ, **environment}, cwd=_CWD, stdout=subprocess.DEVNULL
    ) as process:
        while process.poll() is None:
            for pid in processes.family(process.pid):
                with suppress(OSError):
                    if peak := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()):
                        peaks[pid] = int(peak[1])
            time.sleep(0.01)
    return sum(peaks.values()) * 1024 / 1e6
