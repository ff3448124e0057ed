from probe.pool.ce_router import recognised

__all__ = ["recognised"]
