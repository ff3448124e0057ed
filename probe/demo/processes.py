"""Find and end the processes that descend from one condor_master, and no others."""

import os
import signal
from collections.abc import Iterable
from contextlib import suppress

import psutil


def family(master: int) -> dict[int, str]:
    """By pid, the names (cut to 15 characters) of the master and its descendants, orphans included."""
    # HTCondor marks every process that it starts with its ancestors' pids.
    mark = f"_CONDOR_ANCESTOR_{master}"
    found = {process.pid: process.info for process in psutil.process_iter(["ppid", "name", "environ"])}
    members = {pid for pid, info in found.items() if pid == master or mark in (info["environ"] or ())}
    while children := {pid for pid, info in found.items() if info["ppid"] in members} - members:
        members |= children
    return {pid: found[pid]["name"][:15] for pid in members}


def kill_family(master: int) -> None:
    # Stop them all first: a running daemon would replace the ones that die.
    stopped: set[int] = set()
    while running := set(family(master)) - stopped:
        signal_all(running, signal.SIGSTOP)
        stopped |= running
    signal_all(stopped, signal.SIGKILL)
    psutil.wait_procs([process for process in psutil.process_iter() if process.pid in stopped], timeout=5)


def signal_all(pids: Iterable[int], signum: int) -> None:
    for pid in pids:
        with suppress(ProcessLookupError):  # a daemon forks short-lived copies of itself
            os.kill(pid, signum)
