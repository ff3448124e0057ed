"""Find and end the processes that descend from one condor_master, and no others."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path


def family(master: int) -> dict[int, str]:
    """The master and its descendants, orphans included, as pid: program name."""
    # HTCondor marks every process that it starts with its ancestors' pids.
    mark = f"_CONDOR_ANCESTOR_{master}=".encode()
    names, parents, members = {}, {}, set()
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            pid = int(entry.name)
            head, _, tail = (entry / "stat").read_text(errors="replace").rpartition(")")
            names[pid], parents[pid] = head.partition("(")[2], int(tail.split()[1])
            if pid == master or mark in (entry / "environ").read_bytes():
                members.add(pid)
    while children := {pid for pid, parent in parents.items() if parent in members} - members:
        members |= children
    return {pid: names[pid] for pid in members}


def kill_family(master: int) -> None:
    # Stop them all first: a running daemon would replace the ones that die.
    stopped: set[int] = set()
    while running := set(family(master)) - stopped:
        _signal_all(running, signal.SIGSTOP)
        stopped |= running
    _signal_all(stopped, signal.SIGKILL)
    give_up = time.monotonic() + 5
    while stopped and time.monotonic() < give_up:
        for pid in stopped:
            with suppress(ChildProcessError):
                os.waitpid(pid, os.WNOHANG)
        stopped = {pid for pid in stopped if Path(f"/proc/{pid}").exists()}
        time.sleep(0.01)


def _signal_all(pids: set[int], signum: int) -> None:
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, signum)
