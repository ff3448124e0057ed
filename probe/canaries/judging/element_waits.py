from probe.canaries.judging.ce_waits import pending_reason

__all__ = ["pending_reason"]
