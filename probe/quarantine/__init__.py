"""Close nodes to users' new jobs, and give them back. `policy` and `records` are pure; `startds` acts."""

from probe.quarantine.automatic import after_verdict, reserve_seconds

__all__ = ["after_verdict", "reserve_seconds"]
