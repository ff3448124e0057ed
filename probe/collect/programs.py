"""Run a program as the probe's account, for a bounded time and a bounded amount of output."""

import os
import select
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Optional

from probe.deadline import Deadline
from probe.system.account import Account

MAX_READ_BYTES = 64 * 1024**2
KEPT_BYTES = 2 * 1024**2


class Output(NamedTuple):
    text: str  # the end of its standard output and error
    status: Optional[int]  # None if it had to be stopped


def run_as(
    account: Account,
    command: Sequence[str],
    deadline: Deadline,
    environment: Optional[Mapping[str, str]] = None,
) -> Output:
    """Raises OSError if the program cannot be started."""
    identity: dict[str, Any] = {}
    if account.is_other:
        groups = os.getgrouplist(account.name, account.gid)
        identity = {"user": account.uid, "group": account.gid, "extra_groups": groups}
    process = subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env={**os.environ, "HOME": account.home, **(environment or {})},
        start_new_session=True,
        **identity,
    )
    assert process.stdout
    kept, size, status = bytearray(), 0, None
    with process.stdout as pipe, suppress(subprocess.TimeoutExpired):
        while status is None and size <= MAX_READ_BYTES and not deadline.expired:
            if select.select([pipe], [], [], min(0.1, deadline.remaining))[0]:
                chunk = os.read(pipe.fileno(), 1 << 20)
                size += len(chunk)
                kept += chunk
                del kept[:-KEPT_BYTES]
                status = None if chunk else process.wait(min(1.0, deadline.remaining))
    if status is None:
        with suppress(OSError, subprocess.TimeoutExpired):  # a process on a hung mount does not even die
            os.killpg(process.pid, signal.SIGKILL)
            process.wait(0.1)
    return Output(kept.decode(errors="replace"), status)
