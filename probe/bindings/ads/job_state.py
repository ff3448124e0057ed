"""What `diagnose --job` asks about one job, and about what it waits for."""

from msgspec import Struct, field

from probe.bindings.records import Ad, Job


class JobNow(Job):
    job_universe: int = 5
    job_prio: int = 0
    q_date: float = 0
    exit_signal: int = 0
    completion_date: float = 0
    last_hold_reason: str = ""
    last_hold_reason_code: int = 0
    last_hold_reason_sub_code: int = 0
    concurrency_limits: str = ""
    deferral_time: float = 0
    job_cool_down_expiration: float = 0
    request_cpus: float = 1
    request_memory: float = 0
    memory_usage: float = 0
    transferring_input: bool = False
    transferring_output: bool = False
    transfer_queued: bool = False
    grid_resource: str = ""
    grid_job_status: str = ""


class SubmitterNow(Ad):
    name: str = ""
    idle_jobs: int = 0


class SlotLimits(Ad):
    concurrency_limits: str = ""


class Account(Ad):
    """A submitter's or a group's standing with the negotiator. A lower priority is a better one."""

    name: str = ""
    priority: float = 0
    ceiling: float = -1
    weighted_resources_used: float = 0
    accounting_group: str = ""
    effective_quota: float = 0
    surplus_policy: str = ""


class Resource(Struct):
    name: str
    requested: float
    largest: float  # the most that any slot would have if it were empty
    free: float  # the most that any slot has now


class Clause(Struct):
    text: str
    slots: int  # how many would satisfy it if they were empty
    values: list[str]  # of the attributes that it reads, in the job and in the slots


class PoolFit(Struct, kw_only=True):
    """How an idle job fits the pool. Each count is of the slots that also pass the tests before it."""

    slots: int
    suitable: int  # would meet its requirements if they were empty
    willing: int  # their own policy accepts it
    allowed: int  # the schedd's START_VANILLA_UNIVERSE does too
    free: int  # they have room now
    resources: list[Resource] = field(default_factory=list)
    unmet: list[Clause] = field(default_factory=list)  # each meets no slot, or they meet none together
    refusal: str = ""  # the clause of the slots' policy that most often turns it down
