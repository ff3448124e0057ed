"""What one run was asked to do, once flags, the config file and the defaults are merged."""

import os
from dataclasses import dataclass, field
from typing import Any, Optional

from probe.config.canary import Profile
from probe.config.schema import Config, Each
from probe.model import Report
from probe.system.account import Account

# The config file's top-level keys, each with its value when neither that file nor the caller sets it.
DEFAULTS: dict[str, Any] = {
    "pool": None,
    "schedds": [],
    "remote": False,
    "profile": "standard",
    "each": "pool",
    "timeout": 180.0,
    "warning": "",
    "critical": "",
    "claim_grace": 900.0,
    "vanish_grace": 900.0,
    "carry_over": 0.0,
    "state_dir": None,
}
_UNSET: Any = object()


@dataclass
class Request:
    """An argument that is left out comes from `config`, else from DEFAULTS."""

    config: Config = field(default_factory=Config)
    account: Account = _UNSET
    command: str = "check"
    name: str = ""
    config_path: Optional[str] = None
    pool: Optional[str] = _UNSET
    schedds: list[str] = _UNSET
    remote: bool = _UNSET
    profile: Profile = _UNSET
    canaries: list[str] = field(default_factory=list)
    no_canaries: bool = False
    each: Each = _UNSET
    nodes: list[str] = field(default_factory=list)
    timeout: float = _UNSET
    warning: str = _UNSET
    critical: str = _UNSET
    claim_grace: float = _UNSET
    carry_over: float = _UNSET
    state_dir: Optional[str] = _UNSET
    read_settings: bool = False
    vanish_grace: float = _UNSET
    baseline: Optional[Report] = None  # each node that has changed since this run gets every canary
    quiet: bool = False  # only news is printed, so this is the run that mails

    def __post_init__(self) -> None:
        for name, default in DEFAULTS.items():
            if getattr(self, name) is _UNSET:
                configured = getattr(self.config, name)
                setattr(self, name, default if configured is None else configured)
        if self.account is _UNSET:
            self.account = Account.named(self.config.run_as)
        self.schedds = list(self.schedds)
        self.warning, self.critical = _as_range(self.warning), _as_range(self.critical)

    def identity(self) -> dict[str, str]:
        """The settings that identify this check. Their digest names its state file."""
        return {
            "command": self.command,
            "name": self.name,
            "pool": self.pool or "",
            "condor_config": "" if self.pool else _absolute(os.environ.get("CONDOR_CONFIG")),
            "schedds": ",".join(sorted(self.schedds)),
            "config": _absolute(self.config_path),
            "profile": "none" if self.no_canaries else self.profile,
            "canaries": ",".join(sorted(self.canaries)),
            "each": self.each,
            "nodes": ",".join(sorted(self.nodes)),
            "remote": "yes" if self.remote else "",
            "carry_over": "yes" if self.carry_over else "",
        }


for _name, _default in DEFAULTS.items():  # as on any dataclass, `Request.timeout` is the default
    setattr(Request, _name, _default)


def _as_range(value: object) -> str:
    """TOML lets a range such as 60 be written as a number."""
    return f"{value:f}".rstrip("0").rstrip(".") if isinstance(value, (int, float)) else str(value)


def _absolute(path: Optional[str]) -> str:
    return os.path.abspath(path) if path else ""
