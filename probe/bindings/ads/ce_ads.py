"""The attributes that the probe reads from a compute element."""

from msgspec import field

from probe.bindings.records import Ad, Job


class ElementMark(Ad):
    """HTCondor-CE puts its version in its schedd's ad."""

    name: str = ""
    ce_version: str = field(default="", name="HTCondorCEVersion")


class RoutedJob(Job):
    """A job in an element's queue. The router copies its status and counters from the batch job."""

    managed: str = ""  # "External" while the router has it, then "ScheddDone"; "Schedd" if it was given back
    routed_to_job_id: str = ""
    hold_copied_from_target_job: bool = False
    q_date: float = 0
    completion_date: float = 0
    exit_signal: int = 0


class RouteLoad(Ad):
    job_status: int = 0
