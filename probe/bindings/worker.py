"""The child process: runs the functions of `condor` on request, until its input closes."""

import importlib
import math
import os
import pkgutil
import signal
import struct
import sys
from types import ModuleType
from typing import Any

import msgspec

from probe.bindings.records import Reply
from probe.system import garbage, linux
from probe.system.account import Account

HEADER = struct.Struct("!QQ")  # the sizes of the two msgpack parts that follow


def frame(first: Any, second: Any) -> list[bytes]:
    head, body = msgspec.msgpack.encode(first), msgspec.msgpack.encode(second)
    return [HEADER.pack(len(head), len(body)), head, body]


def main(run_as: str) -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # the bindings print warnings
    sys.stdout = open(os.devnull, "w")  # noqa: SIM115  (24.0 echoes each submit description)
    signal.alarm(60)
    garbage.collect_rarely()
    condor = _load_bindings(Account.named(run_as))
    os.chdir("/")
    while True:
        signal.alarm(0)
        header = sys.stdin.buffer.read(HEADER.size)
        if len(header) < HEADER.size:
            os._exit(0)
        parts = [msgspec.msgpack.decode(sys.stdin.buffer.read(size)) for size in HEADER.unpack(header)]
        (operation, seconds), arguments = parts
        # Exit soon after the deadline, in case the probe was killed while a daemon hangs.
        signal.alarm(math.ceil(seconds) + 2)
        condor.enforce_fs_check()  # the last operation may have relaxed it for its own daemon
        try:
            if "address" in arguments:
                condor.prepare_for(arguments["address"])
            reply = frame(Reply(), _function(operation)(**arguments))
        except Exception as error:
            reply = frame(Reply(str(error) or repr(error), type(error).__name__), None)
        replies.writelines(reply)
        replies.flush()


def _function(operation: str) -> Any:
    """A function of `condor`, or "module.function" in the package `operations`."""
    module, _, name = operation.rpartition(".")
    return getattr(sys.modules[f"probe.bindings.{f'operations.{module}' if module else 'condor'}"], name)


def _load_bindings(account: Account) -> ModuleType:
    switching = account.is_other
    if switching:
        # HTCondor decides as it loads whether it is root, and so whose tokens it will use. It must
        # see the user, while Python may still need root's access to read its own modules.
        os.initgroups(account.name, account.gid)
        os.setgid(account.gid)
        os.environ.update(HOME=account.home, USER=account.name, LOGNAME=account.name)
        os.setresuid(account.uid, account.uid, 0)
        linux.set_file_identity(0, account.gid)
        config = os.environ.get("CONDOR_CONFIG", "")
        if os.path.exists(config) and not os.access(config, os.R_OK):
            os.setresuid(0, 0, 0)  # only root can load this one
    from probe.bindings import condor, operations

    for each in pkgutil.iter_modules(operations.__path__):
        importlib.import_module(f"{operations.__name__}.{each.name}")
    importlib.import_module("_strptime")  # job events import it later, when the user may be unable to read it
    if switching:
        linux.set_file_identity(account.uid, account.gid)
        os.setresuid(account.uid, account.uid, account.uid)
    condor.start()
    return condor
