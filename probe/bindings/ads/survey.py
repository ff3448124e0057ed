"""Small records for ads of which the survey needs only a few attributes."""

from msgspec import field

from probe.bindings.records import UNUSABLE, Ad


class AdName(Ad):
    name: str = ""


class BriefSlot(Ad):
    """The attributes in which a busy or unclaimed slot differs from its startd's first slot."""

    name: str = ""
    global_job_id: str = ""
    entered_current_activity: float = 0
    cpus: float = 0
    unusable: tuple[str, ...] = field(default=(), name=UNUSABLE)


class JobChange(Ad):
    global_job_id: str = ""
    entered_current_status: float = 0
