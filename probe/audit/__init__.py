"""What the pool's ads show and no canary can. The audit only reads."""

from probe.audit.run import Audited, audit, run_audit

__all__ = ["Audited", "audit", "run_audit"]
