"""The little that the survey asks of ads that it needs only in part."""

from msgspec import field

from probe.bindings.records import UNUSABLE, Ad


class AdName(Ad):
    name: str = ""


class BriefSlot(Ad):
    """What a busy or an unclaimed slot does not share with its startd's first slot."""

    name: str = ""
    global_job_id: str = ""
    entered_current_activity: float = 0
    cpus: float = 0
    unusable: tuple[str, ...] = field(default=(), name=UNUSABLE)


class JobChange(Ad):
    global_job_id: str = ""
    entered_current_status: float = 0
