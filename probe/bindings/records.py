"""What the bindings' process sends back. An ad record's fields are also its query's projection."""

from typing import Any, Literal, Optional, Union

from msgspec import Struct, field

IDLE, RUNNING, REMOVED, COMPLETED, HELD = 1, 2, 3, 4, 5
UNUSABLE = "HTCondorProbeUnusable"  # not a real attribute; it lists those that had odd values


def version_of(banner: str) -> str:
    """The number in "$CondorVersion: 25.0.3 2025-10-31 ... $"."""
    words = banner.split()
    return words[1] if len(words) > 1 else banner


def machine_of(slot_name: str) -> str:
    return slot_name.rpartition("@")[2]


class Ad(Struct, rename="pascal", omit_defaults=True, gc=False):
    def describe(self, *names: str) -> str:
        """Some attributes, as HTCondor would print them."""
        attributes = dict(zip(self.__struct_fields__, self.__struct_encode_fields__))
        values = {attributes[name]: getattr(self, name) for name in names}
        return "; ".join(f"{k} = {v!r}".replace("'", '"') for k, v in values.items() if v not in ("", None))


class Located(Ad):
    name: str = ""
    machine: str = ""
    my_address: str = ""
    condor_version: str = ""
    last_heard_from: float = 0
    my_current_time: float = 0
    daemon_start_time: float = 0
    recent_daemon_core_duty_cycle: float = 0

    @property
    def version(self) -> str:
        return version_of(self.condor_version)

    @property
    def started(self) -> float:
        return self.daemon_start_time

    @property
    def behind_ccb(self) -> bool:
        return "CCBID=" in self.my_address

    @property
    def clock_offset(self) -> float:
        """How far its host's clock is ahead of the collector's."""
        return (
            self.my_current_time - self.last_heard_from
            if self.my_current_time and self.last_heard_from
            else 0
        )


class Slot(Located):
    state: str = ""
    activity: str = ""
    entered_current_activity: float = 0
    op_sys: str = ""
    op_sys_and_ver: str = ""
    cpus: float = 0
    total_slot_cpus: float = 0
    partitionable_slot: bool = False
    dynamic_slot: bool = False
    draining: bool = False
    offline: bool = False
    ocu: bool = field(default=False, name="OCU")
    global_job_id: str = ""
    remote_schedd_name: str = ""
    client_machine: str = ""
    remote_user: str = ""
    file_system_domain: str = ""
    uid_domain: str = ""
    unusable: tuple[str, ...] = field(default=(), name=UNUSABLE)
    backfill_slot: bool = False
    total_cpus: float = 0
    total_memory: float = 0
    total_gpus: float = field(default=0, name="TotalGPUs")
    is_enforcing_disk_usage: bool = False
    has_file_transfer: bool = False
    has_singularity: bool = False
    has_docker: bool = False
    has_file_transfer_plugin_methods: str = ""
    updates_total: int = 0
    updates_sequenced: int = 0
    singularity_offline_reason: str = ""
    docker_offline_reason: str = ""
    last_drain_start_time: float = 0
    last_drain_stop_time: float = 0
    is_data_slot: bool = False  # it holds files that several jobs share, and runs none
    quarantined_until: float = 0

    @property
    def startd(self) -> str:
        """The name of its startd, of which a host can have several."""
        return self.name.partition("@")[2] or self.machine


class Daemon(Located):
    my_type: str = ""
    startd_start_time: Optional[float] = field(default=None, name="STARTD_StartTime")
    schedd_start_time: Optional[float] = field(default=None, name="SCHEDD_StartTime")
    real_uid: Optional[int] = None
    shadows_running: int = 0
    max_jobs_running: Optional[int] = None
    transfer_queue_num_waiting_to_upload: int = 0
    transfer_queue_num_waiting_to_download: int = 0
    transfer_queue_upload_wait_time: float = 0
    transfer_queue_download_wait_time: float = 0
    recent_dropped_queries: int = 0
    last_negotiation_cycle_time0: float = 0
    last_negotiation_cycle_time1: float = 0
    last_negotiation_cycle_end0: float = 0
    last_negotiation_cycle_duration0: float = 0
    last_negotiation_cycle_submitters_failed0: str = ""
    slot_broken_reason: str = ""
    broken_reasons: list[Any] = []
    offline_universes: list[Any] = []
    healthy: Union[bool, float] = True  # a number, once STARTD_HEALTH_EXPRS is set
    monitor_self_time: float = 0
    monitor_self_age: float = 0
    unusable: tuple[str, ...] = field(default=(), name=UNUSABLE)
    negotiator_start_time: Optional[float] = field(default=None, name="NEGOTIATOR_StartTime")
    had_start_time: Optional[float] = field(default=None, name="HAD_StartTime")
    updates_total: int = 0
    updates_sequenced: int = 0
    update_sequence_number: int = 0  # the sender's count of its own updates
    credd_address: str = field(default="", name="CredDIpAddr")

    @property
    def started(self) -> float:
        """A collector's ad has no start time, only its age at its last self-check."""
        return self.daemon_start_time or self.monitor_self_time - self.monitor_self_age


class JobRef(Ad):
    global_job_id: str = ""


class Job(Ad):
    cluster_id: int = 0
    proc_id: int = 0
    owner: str = ""
    user: str = ""
    job_status: int = 0
    entered_current_status: float = 0
    remote_host: str = ""
    last_remote_host: str = ""
    first_job_match_date: float = 0
    last_rej_match_reason: str = ""
    last_rej_match_time: float = 0
    job_start_date: float = 0
    job_current_start_date: float = 0
    job_current_start_executing_date: float = 0
    remote_wall_clock_time: float = 0
    num_shadow_starts: int = 0
    num_job_starts: int = 0
    num_holds: int = 0
    num_shadow_exceptions: int = 0
    num_vacates_by_reason: Optional[dict[str, int]] = None
    last_shadow_exception: str = ""
    vacate_reason: str = ""
    vacate_reason_code: int = 0
    vacate_reason_sub_code: int = 0
    hold_reason: str = ""
    hold_reason_code: int = 0
    hold_reason_sub_code: int = 0
    remove_reason: str = ""
    exit_code: int = 0
    exit_by_signal: bool = False
    iwd: str = ""
    user_log: str = ""
    probe_run: str = field(default="", name="HTCondorProbeRun")
    probe_home: str = field(default="", name="HTCondorProbeHome")
    probe_sandbox: str = field(default="", name="HTCondorProbeSandbox")
    probe_expires: float = field(default=0, name="HTCondorProbeExpires")
    accounting_group: str = ""
    unusable: tuple[str, ...] = field(default=(), name=UNUSABLE)
    server_time: float = 0  # the schedd's clock as it answered
    epoch_write_date: float = 0  # in epoch history, when that attempt ended
    num_job_reconnects: int = 0
    job_last_start_date: float = 0
    checkpoint_number: int = -1
    dagman_job_id: int = field(default=0, name="DAGManJobId")

    @property
    def id(self) -> str:
        return f"{self.cluster_id}.{self.proc_id}"

    @property
    def node(self) -> str:
        return machine_of(self.remote_host or self.last_remote_host)

    @property
    def submitter(self) -> str:
        """Its name in the negotiator's accounts."""
        return (
            f"{self.accounting_group}@{self.user.partition('@')[2]}" if self.accounting_group else self.user
        )


ADS: dict[str, type[Ad]] = {kind.__name__: kind for kind in (Slot, Daemon, Job, JobRef)}


class Event(Struct, kw_only=True):
    number: int
    time: float
    text: str
    slot: str = ""
    code: int = 0
    critical: bool = False
    transfer: int = 0  # 1-3: input queued, started, finished; 4-6: the same for output
    exit_code: Optional[int] = None
    signal: Optional[int] = None


class Match(Struct, kw_only=True):
    """How one idle job relates to the pool's slots."""

    # free: a slot has room for it now. full: one would, if it were empty. unsatisfied: the job's
    # own clause rules every slot out. refused: slots' policy rules out this job; closed: any job.
    verdict: Literal["free", "full", "unsatisfied", "refused", "closed"]
    clause: str = ""
    # A sample of the machines that are free or that refuse it; if unsatisfied, of those with no starter.
    machines: list[str] = []

    @property
    def explanation(self) -> str:
        return {
            "free": "a slot has room for it",
            "full": "every slot that could run it is in use",
            "unsatisfied": f"no slot satisfies the clause {self.clause}",
            "refused": f"the slots' policy refuses it, by the clause {self.clause}",
            "closed": f"the slots' policy refuses every job, by the clause {self.clause}",
        }[self.verdict]


class Reply(Struct):
    """Precedes each result."""

    error: str = ""
    kind: str = ""  # the exception's class
