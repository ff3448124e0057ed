"""To be deleted once table.py imports overload.py."""

from probe.audit.overload import broken_slots, overloaded

__all__ = ["broken_slots", "overloaded"]
