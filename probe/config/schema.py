"""The settings of the TOML configuration file."""

import os
import re
from typing import Annotated, Literal, Optional, Union

from msgspec import Meta, Struct, field

from probe.catalogue import Catalogue, load_catalogue
from probe.catalogue.symptom import Symptom
from probe.config.canary import Canary, Feature, Profile, SubmitValue, built_in_canaries
from probe.errors import ProbeError
from probe.model import Severity
from probe.system.tomlfile import convert, nearest, read_toml

CONFIG_VERSION = 1
DEFAULT_PATH = "/etc/htcondor-probe/config.toml"
MAX_SECONDS = 366 * 86400

Each = Literal["pool", "version", "node"]
Seconds = Annotated[float, Meta(ge=0, le=MAX_SECONDS)]
Count = Annotated[int, Meta(ge=1, le=100_000)]


def _check_feature(feature: Feature) -> None:
    known = [canary.feature for canary in built_in_canaries() if canary.feature]
    if feature not in known:
        raise ValueError(f"there is no feature {feature!r}; {nearest(feature, known)}")


class CanarySettings(Struct, forbid_unknown_fields=True, kw_only=True):
    large_file_mb: Annotated[int, Meta(ge=1, le=65536)] = 8
    proxy: str = ""
    url: str = ""
    url_sha256: Annotated[str, Meta(pattern=r"^([0-9a-fA-F]{64})?\Z")] = ""
    shared_dir: str = ""
    container_image: str = ""
    features: list[Feature] = []
    lease: Annotated[int, Meta(ge=20, le=MAX_SECONDS)] = 900
    max_per_run: Count = 300
    max_in_flight: Count = 100
    nodes_per_run: Annotated[int, Meta(ge=0, le=1000)] = 4  # further nodes that get a control canary

    def __post_init__(self) -> None:
        if self.url and not re.fullmatch(r"\w[\w+.-]*://[^\s,]*/[^\s,/]+", self.url):
            raise ValueError("canaries.url must be the URL of a file, with no space or comma in it")
        for feature in self.features:
            _check_feature(feature)


class AuditSettings(Struct, forbid_unknown_fields=True, kw_only=True):
    window: Seconds = 3600
    failed_starts: Count = 3
    black_hole_jobs: Count = 5
    stale_ad: Optional[Seconds] = None  # None follows the pool's update interval
    duty_cycle: Annotated[float, Meta(gt=0, le=1)] = 0.95
    transfer_wait: Seconds = 600
    off: list[str] = []  # names of audit rules that do not apply
    schedds: list[str] = []  # those that count as this pool's own


class NodeSettings(Struct, forbid_unknown_fields=True, kw_only=True):
    transient: str = ""  # a ClassAd expression on the slot


class InvestigationSettings(Struct, forbid_unknown_fields=True, kw_only=True):
    inspect_nodes: Annotated[int, Meta(ge=0, le=20)] = 3  # failing nodes that get a diagnostic job
    fetch_logs: bool = False  # needs ADMINISTRATOR on the workers
    admin_token_dir: str = ""  # tokens that only condor_fetchlog uses


class QuarantineSettings(Struct, forbid_unknown_fields=True, kw_only=True):
    token_dir: str = ""  # of the token that may set a quarantine
    automatic: bool = False
    max_fraction: Annotated[float, Meta(ge=0, le=1)] = 0.1


class StateSettings(Struct, forbid_unknown_fields=True, kw_only=True):
    max_age: Seconds = 3600
    confirm: Annotated[int, Meta(ge=1, le=20)] = 1
    group: str = ""  # its members may read `status`, `nodes` and `history`


class Config(Struct, forbid_unknown_fields=True, kw_only=True):
    """Top-level keys are the flags of the same name, which override them. None means not set."""

    version: Annotated[int, Meta(ge=1)] = CONFIG_VERSION
    pool: Optional[str] = None
    schedds: Optional[list[str]] = None
    remote: Optional[bool] = None
    profile: Optional[Profile] = None
    each: Optional[Each] = None
    timeout: Optional[Annotated[float, Meta(ge=1, le=MAX_SECONDS)]] = None
    warning: Union[str, float, None] = None
    critical: Union[str, float, None] = None
    claim_grace: Optional[Seconds] = None
    vanish_grace: Optional[Seconds] = None
    carry_over: Optional[Seconds] = None
    state_dir: Optional[str] = None
    run_as: Optional[str] = None
    submit: dict[str, SubmitValue] = {}
    canaries: CanarySettings = field(default_factory=CanarySettings)
    audit: AuditSettings = field(default_factory=AuditSettings)
    nodes: NodeSettings = field(default_factory=NodeSettings)
    investigation: InvestigationSettings = field(default_factory=InvestigationSettings)
    quarantine: QuarantineSettings = field(default_factory=QuarantineSettings)
    state: StateSettings = field(default_factory=StateSettings)
    severity: dict[str, Severity] = {}
    symptom: list[Symptom] = []
    canary: list[Canary] = []

    def __post_init__(self) -> None:
        for feature in filter(None, (canary.feature for canary in self.canary)):
            _check_feature(feature)

    def catalogue(self) -> Catalogue:
        return load_catalogue(self.symptom, self.severity)


def load_config(path: Optional[str] = None) -> Config:
    """Read the named file, else the default one if it exists, else use the defaults."""
    if path is None:
        if not os.path.lexists(DEFAULT_PATH):
            return Config()
        path = DEFAULT_PATH
    table = read_toml(path)
    version = table.get("version")
    if isinstance(version, int) and version > CONFIG_VERSION:
        raise ProbeError(f"{path}: format version {version} needs a newer htcondor-probe")
    return convert(table, Config, path)
