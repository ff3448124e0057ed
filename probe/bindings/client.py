"""The parent's side of the bindings' process: calls that end on time whatever the daemons do."""

import math
import os
import re
import select
import subprocess
import sys
import tempfile
from contextlib import suppress
from typing import IO, Any, Callable, Optional, TypeVar

import msgspec
import tenacity

from probe.bindings.records import Reply
from probe.bindings.silence import Silence
from probe.bindings.worker import HEADER, frame
from probe.deadline import Deadline, OutOfTime
from probe.errors import ProbeError
from probe.model import Load
from probe.system.account import Account

T = TypeVar("T")
SILENCE_SECONDS = 25.0  # outlasts the 20 s that one daemon may spend blocked on another
FAIR_WAIT = 2.0  # a daemon that got less time than this has not been shown to hang
ASK_SECONDS = FAIR_WAIT + 0.5  # for asking whether a daemon is alive
TERSE = 80  # characters; a shorter error rarely gives its reason, so the debug log is added
_LAUNCH = "import sys; sys.path[:] = sys.argv[2:]; import probe.bindings.worker as w; w.main(sys.argv[1])"
# Errors which show that the daemon is up and refused the probe: no method or cipher in common, failed
# authentication, or a denial. SECMAN's other codes mean a lost connection. The patterns are strict so that a
# host or path with such a word in its name does not match.
_DENIED = re.compile(
    r"AUTHENTICATE:\d|SECMAN:20(0[25689]|10):|\bDENIED\b|[Pp]ermission denied|[Nn]ot authorized"
    r"|SECMAN: (no (auth|crypto) method|.* no key to use|.*crypto method)"
    r"|(?<![^\s:(])[Aa]uthenticat(e|ed|ion|ing)(?=\.?(\s|$))"
)
# What the bindings log on every call by an ordinary user, whatever went wrong.
_NOISE = re.compile(r"Can't open directory .* as PRIV_ROOT")
# No daemon causes these, so they must not count against the pool.
_BUGS = ("AttributeError", "ImportError", "IndexError", "MemoryError", "NameError", "TypeError")
_STAMP = re.compile(r"^\d\d/\d\d/\d\d \d\d:\d\d:\d\d\S* ")


class CondorError(Exception):
    """A daemon refused a call or could not be reached."""

    @property
    def denied(self) -> bool:
        """Whether the daemon turned the probe away, and so is up."""
        return bool(_DENIED.search(str(self)))


class NoAnswer(CondorError):
    """A daemon stayed silent for as long as the probe could wait."""


class Bindings:
    """One worker process, started on first use and again after it had to be killed."""

    def __init__(self, account: Account, load: Optional[Load] = None) -> None:
        self.account = account
        self.load = load or Load()
        self._process: Optional[subprocess.Popen[bytes]] = None
        self._log: Optional[IO[bytes]] = None
        self._loaded = False
        self.spare: Optional[Bindings] = None  # a second worker that is already loading

    def __enter__(self) -> "Bindings":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
        if self.spare:
            self.spare.close()

    def another(self) -> "Bindings":
        """A second worker, for another thread."""
        return Bindings(self.account, self.load)

    def close(self) -> None:
        if self._process and self._log:
            self._process.kill()
            with suppress(subprocess.TimeoutExpired, OSError):
                self._process.communicate(timeout=0.2)
            self._log.close()
        self._process = self._log = None
        self._loaded = False

    def local(self, operation: str, result: type[T], deadline: Deadline, **arguments: Any) -> T:
        """Run an operation that asks nothing of any daemon."""
        return self._exchange(operation, result, deadline, arguments)

    def call(self, operation: str, result: type[T], deadline: Deadline, **arguments: Any) -> T:
        """Make one request of a daemon."""
        self.load.queries += 1
        return self._exchange(operation, result, deadline, arguments, SILENCE_SECONDS)

    def settings(self, address: str, pattern: str, deadline: Deadline) -> dict[str, str]:
        """A daemon's settings whose names match. Every kind of daemon answers this question alike."""
        query = {"address": address, "my_type": "Machine", "pattern": pattern}
        return self.call("remote_settings", dict[str, str], deadline, **query)

    def launch(self) -> None:
        """Let the worker load the bindings while this process does something else."""
        if self._process:
            return
        memory = hasattr(os, "memfd_create")  # works on a full disk too
        self._log = open(os.memfd_create("log"), "rb+") if memory else tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, "-c", _LAUNCH, self.account.name if self.account.is_other else "", *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            start_new_session=True,  # Ctrl-C is for the parent, which needs this process to clean up
        )

    def _start(self, deadline: Deadline) -> None:
        deadline.check()
        self.launch()
        self._loaded = True
        try:
            self._exchange("local_settings", dict, deadline, {"names": []})
        except NoAnswer:
            raise OutOfTime from None
        except CondorError as error:
            raise ProbeError(f"HTCondor's bindings failed to load: {error}") from None

    def _exchange(
        self, operation: str, result: type[T], deadline: Deadline, arguments: Any, patience: float = math.inf
    ) -> T:
        if not self._loaded:
            self._start(deadline)
        assert self._process and self._process.stdin and self._log
        deadline.check()
        silence = Silence(self._process.pid, patience)
        # The first call also reports what the bindings logged while they loaded.
        logged = 0 if operation == "local_settings" else os.fstat(self._log.fileno()).st_size
        try:
            self._process.stdin.writelines(frame((operation, deadline.remaining), arguments))
            self._process.stdin.flush()
            sizes = HEADER.unpack(self._read(HEADER.size, deadline, silence))
            head, body = (self._read(size, deadline, silence) for size in sizes)
        except (EOFError, BrokenPipeError):
            reason = self._logged_since(logged) or "the bindings crashed"
            status = self._process.wait()
            self.close()
            if status >= 0:  # an exit means a bad set-up; a crash can be caused by a daemon that is down
                raise ProbeError(f"HTCondor's bindings or configuration failed: {reason}") from None
            raise CondorError(reason) from None
        except OutOfTime:
            waited = silence.seconds()
            self.close()
            if waited < FAIR_WAIT:
                raise
            raise NoAnswer(f"no answer in {waited:.0f} s") from None
        reply = msgspec.msgpack.decode(head, type=Reply)
        if reply.kind:
            message = " ".join(reply.error.split())
            if reply.kind in _BUGS:
                raise ProbeError(f"{reply.kind} in HTCondor's bindings, during {operation}: {message}")
            detail = self._logged_since(logged) if len(message) < TERSE else ""
            raise CondorError(f"{message} ({detail})" if detail and detail not in message else message)
        return msgspec.msgpack.decode(body, type=result)

    def _read(self, size: int, deadline: Deadline, silence: Silence) -> bytearray:
        assert self._process and self._process.stdout
        pipe = self._process.stdout.fileno()
        data = bytearray()
        while len(data) < size:
            if select.select([pipe], [], [], min(0.1, deadline.remaining))[0]:
                chunk = os.read(pipe, min(size - len(data), 1 << 20))
                if not chunk:
                    raise EOFError
                data += chunk
            elif silence.too_long() or deadline.expired:
                raise OutOfTime
        return data

    def _logged_since(self, offset: int) -> str:
        assert self._log
        text = os.pread(self._log.fileno(), 65536, offset).decode(errors="replace")
        lines = dict.fromkeys(_STAMP.sub("", line).strip() for line in text.splitlines() if line.strip())
        return "; ".join([line for line in lines if not _NOISE.search(line)][-3:])[:600]


def with_retries(
    read: Callable[[], T],
    deadline: Deadline,
    between: Callable[[], object] = lambda: None,
    patience: float = 3,
) -> T:
    """Repeat a read through a short outage, such as a daemon's restart. Never use it for a write."""
    errors: list[CondorError] = []

    def attempt() -> T:
        try:
            if errors:
                between()
            return read()
        except CondorError as error:
            errors.append(error)
            raise

    def is_pointless(_: tenacity.RetryCallState) -> bool:
        timeouts = sum(isinstance(error, NoAnswer) for error in errors)
        return errors[-1].denied or timeouts > 1 or deadline.remaining < 1

    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(CondorError),
        stop=lambda state: state.idle_for >= patience or is_pointless(state),
        wait=tenacity.wait_exponential(multiplier=0.5, max=2),
        sleep=deadline.sleep,
        reraise=True,
    )
    try:
        return retrying(attempt)
    except OutOfTime:
        if errors:
            raise errors[-1] from None
        raise
