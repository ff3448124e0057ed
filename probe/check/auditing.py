"""The audit as one step that shares nothing with the canaries, so that it can run beside them."""

from dataclasses import dataclass, field, replace
from typing import Optional

from probe.audit import Audited, run_audit
from probe.bindings.client import Bindings
from probe.deadline import Deadline, OutOfTime
from probe.errors import ProbeError
from probe.model import Finding, Unread
from probe.pool.daemon_settings import read_settings
from probe.pool.session import Session
from probe.state.memory.records import PoolState


@dataclass
class AuditStep:
    audited: Optional[Audited] = None
    settings: dict[str, dict[str, str]] = field(default_factory=dict)
    outages: dict[str, Finding] = field(default_factory=dict)
    unread: list[Unread] = field(default_factory=list)

    @property
    def complete(self) -> bool:
        return bool(self.audited and self.audited.complete)


def own_session(session: Session, bindings: Bindings) -> Session:
    """A session that notes what it cannot reach in lists of its own."""
    return replace(session.through(bindings), outages=dict(session.outages), unread=[])


def audit(session: Session, known: PoolState, deadline: Deadline) -> AuditStep:
    """Audit the pool, and read its settings if they are wanted. A bug in either costs only that."""
    found = AuditStep(outages=session.outages, unread=session.unread)
    step = "the audit"
    try:
        found.audited = run_audit(session, deadline, known)
        step = "the daemons' settings"
        if session.request.read_settings:
            found.settings = read_settings(session, deadline)
    except OutOfTime:
        found.unread.append(Unread(step, "no time was left"))
    except ProbeError:  # a mistake in the config
        raise
    except Exception as error:
        found.unread.append(Unread(step, f"bug in the probe: {type(error).__name__}: {error}"))
    return found


def audit_and_close(session: Session, known: PoolState, deadline: Deadline) -> AuditStep:
    with session.bindings:
        return audit(session, known, deadline)
