"""What deploy/quarantine.conf puts in a slot's ad. The times are by the worker's clock."""

from typing import Optional

from probe.bindings.records import Located


class QuarantineAd(Located):
    quarantined_until: Optional[float] = None  # None on a worker that lacks the file
    quarantine_changed: float = 0
    quarantined_since: float = 0
    quarantine_id: str = ""
    quarantined_by: str = ""
    quarantine_reason: str = ""
    quarantine_admits: str = ""  # the worker's CANARY_OWNER

    @property
    def closed(self) -> bool:
        return (self.quarantined_until or 0) > self.my_current_time
