"""What is wrong with a directory's file system."""

from typing import NamedTuple, Optional

from probe.collect.inspection import Directory

MIB = 1024**2
FULL_BYTES = MIB
FEW_INODES = 20  # a job's scratch directory takes about as many


class Flaw(NamedTuple):
    kind: str
    text: str  # follows the directory's name
    remedy: str


def is_full(disk: Directory) -> bool:
    return _lack(disk) is not None


def write_flaw(directory: Directory, needed: int = 0) -> Optional[Flaw]:
    """Why so many bytes cannot be written there."""
    if "ro" in directory.options:
        remedy = "Look for disk errors in the kernel's log, which can cause that, and mount it read-write."
        return Flaw("read-only", "is on a file system that is mounted read-only", remedy)
    return _lack(directory, needed)


def _lack(directory: Directory, needed: int = 0) -> Optional[Flaw]:
    if directory.size and directory.free < max(needed, FULL_BYTES):
        room = f"{directory.free / MIB:,.1f} of {directory.size / MIB:,.0f} MiB free"
        text = f"is full: no space is left on its disk ({room})"
        return Flaw("full", text, "Free space on that file system.")
    if directory.inodes and directory.free_inodes < FEW_INODES:
        room = f"{directory.free_inodes:,} of {directory.inodes:,} free"
        return Flaw("inodes", f"is out of inodes ({room})", "Delete unneeded files on that file system.")
    return None
