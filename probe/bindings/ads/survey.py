"""The little that the survey asks of ads that it needs only in part."""

from msgspec import field

from probe.bindings.records import UNUSABLE, Ad


class AdName(Ad):
    name: str = ""


class BusySlot(Ad):
    """What a dynamic slot that runs a job does not share with its parent."""

    name: str = ""
    global_job_id: str = ""
    entered_current_activity: float = 0
    cpus: float = 0
    unusable: tuple[str, ...] = field(default=(), name=UNUSABLE)


class JobChange(Ad):
    global_job_id: str = ""
    entered_current_status: float = 0
