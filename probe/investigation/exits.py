"""What the exit status of a starter or a shadow means."""

import os
import signal

GENERAL_FAILURE, LOST_SHADOW, EXCEPTION, LOG_FAILURE, NOT_EXECUTABLE, NOT_LOADED = 1, 2, 4, 44, 126, 127
MEANINGS = {
    0: "it ended in good order",
    GENERAL_FAILURE: "it could not set the job up",
    LOST_SHADOW: "it lost its shadow, and the job's lease ran out",
    EXCEPTION: "it met a fatal error",
    15: "it could not remove the job's logical volume",
    16: "it could not kill the job's processes",
    17: "the job asked for its slot to be marked broken",
    18: "it could not remove the job's cgroup",
    LOG_FAILURE: "it could not write a log",
    NOT_EXECUTABLE: "a program that it needs cannot be executed",
    NOT_LOADED: "a shared library or a program that it needs is missing",
}
_SIGNALS = {
    signal.SIGKILL: "the kernel sends that when memory runs out, and the startd when a starter hangs",
    signal.SIGSEGV: "it crashed",
    signal.SIGABRT: "it crashed",
    signal.SIGBUS: "it crashed, or one of its files could not be read",
    signal.SIGILL: "it was built for another processor",
    signal.SIGXFSZ: "it ran into a limit on the size of files",
    signal.SIGXCPU: "it ran into a limit on CPU time",
}


def exit_code(status: int) -> int:
    """From a wait status. Negative for a signal."""
    status &= 0xFFFF
    return -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)


def shadow_died_silently(code: int) -> bool:
    """With any other status, a shadow reports on its job. SIGKILL is how a schedd ends one."""
    return code in (LOG_FAILURE, NOT_EXECUTABLE, NOT_LOADED) or (
        code < 0 and -code in set(_SIGNALS) - {signal.SIGKILL}
    )


def describe_exit(code: int) -> str:
    """Such as "exited with status 44: it could not write a log"."""
    if code >= 0:
        what, meaning = f"exited with status {code}", MEANINGS.get(code)
    else:
        name = next((f" ({each.name})" for each in signal.Signals if each == -code), "")
        what, meaning = f"died on signal {-code}{name}", {int(k): v for k, v in _SIGNALS.items()}.get(-code)
    return f"{what}: {meaning}" if meaning else what
