"""What the memory holds of quarantines. Stored as JSON: add fields with defaults, and never rename one."""

from msgspec import Struct


class QuarantineRecord(Struct, kw_only=True, omit_defaults=True):
    until: float = 0
