"""What the audit asks of users' jobs. There are many, and each attribute costs 250 bytes of each."""

from msgspec import field

from probe.bindings.records import UNUSABLE, Ad, Job, machine_of

BY_POLICY = "The system macro"  # the start of RemoveReason after SYSTEM_PERIODIC_REMOVE


class StartedJob(Ad):
    global_job_id: str = ""
    owner: str = ""
    cmd: str = ""
    total_submit_procs: int = 0
    remote_host: str = ""
    job_current_start_date: float = 0
    job_current_start_executing_date: float = 0
    server_time: float = 0  # the schedd's clock as it answered


class EndedJob(StartedJob):
    """A job as one of its attempts ended."""

    last_remote_host: str = ""
    entered_current_status: float = 0
    num_shadow_starts: int = 0
    exit_code: int = 0
    exit_by_signal: bool = False
    exit_signal: int = 0
    remove_reason: str = ""
    should_transfer_files: str = ""
    transfer_input: str = ""
    stream_in: bool = False
    stream_out: bool = False
    stage_in_start: float = 0
    checkpoint_number: int = -1
    proxy: str = field(default="", name="x509userproxy")
    container_image: str = ""
    docker_image: str = ""
    gpus: str = field(default="", name="AssignedGPUs")
    dagman_job_id: int = field(default=0, name="DAGManJobId")
    oauth_services: str = field(default="", name="OAuthServicesNeeded")
    send_credential: bool = False
    unusable: tuple[str, ...] = field(default=(), name=UNUSABLE)

    @property
    def id(self) -> str:
        return self.global_job_id.rpartition("#")[0].rpartition("#")[2]

    @property
    def node(self) -> str:
        return machine_of(self.last_remote_host or self.remote_host)

    @property
    def removed_by_policy(self) -> bool:
        return self.remove_reason.startswith(BY_POLICY)

    @property
    def features(self) -> list[str]:
        """The features that it used, named as in the canaries' `feature`."""
        used = {
            "file-transfer": self.should_transfer_files == "YES",
            "shared-fs": self.should_transfer_files == "NO",
            "url": "://" in self.transfer_input,
            "stream-input": self.stream_in,
            "stream-output": self.stream_out,
            "spooling": self.stage_in_start,
            "checkpointing": self.checkpoint_number >= 0,
            "proxy": self.proxy,
            "container": self.container_image or self.docker_image,
            "gpu": self.gpus,
            "dag": self.dagman_job_id,
            "credential": self.oauth_services or self.send_credential,
        }
        return [name for name, value in used.items() if value]


class TroubledJob(Job):
    global_job_id: str = ""
    cmd: str = ""
    total_submit_procs: int = 0
    exit_signal: int = 0
