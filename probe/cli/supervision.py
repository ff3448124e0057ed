"""Make a command clean up on a signal, and end by the time given with `-t`."""

import argparse
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Callable, NoReturn

from probe.cli import output

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
EXIT_MARGIN_SECONDS = 0.3  # left for Python to exit


def interrupt() -> NoReturn:
    raise KeyboardInterrupt


@contextmanager
def on_stop_signals(handler: Callable[[], None]) -> Iterator[None]:
    wanted = STOP_SIGNALS if threading.current_thread() is threading.main_thread() else ()
    previous = {
        signum: signal.signal(signum, lambda *_: handler())
        for signum in wanted
        if signum != signal.SIGHUP or signal.getsignal(signum) != signal.SIG_IGN  # nohup
    }
    try:
        yield
    finally:
        for signum, old in previous.items():
            signal.signal(signum, old)


@contextmanager
def watchdog(args: argparse.Namespace, seconds: float) -> Iterator[None]:
    """Exit with UNKNOWN at the deadline if the block is stuck, as on a hung file system."""

    def give_up() -> None:
        message = f"the probe itself was stuck at its {seconds:g} s deadline"
        printer = threading.Thread(target=output.emit_error, args=[message, args], daemon=True)
        printer.start()
        printer.join(EXIT_MARGIN_SECONDS / 3)
        os._exit(3)

    timer = threading.Timer(args.started + seconds - EXIT_MARGIN_SECONDS - time.monotonic(), give_up)
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
