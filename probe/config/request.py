"""What one run was asked to do, once flags, the config file and the defaults are merged."""

import os
from dataclasses import dataclass, field
from typing import Optional

from probe.config.canary import Profile
from probe.config.schema import Config, Each
from probe.system.account import Account


@dataclass
class Request:
    config: Config = field(default_factory=Config)
    account: Account = field(default_factory=Account.current)
    command: str = "check"
    name: str = ""
    config_path: Optional[str] = None
    pool: Optional[str] = None
    schedds: list[str] = field(default_factory=list)
    remote: bool = False
    profile: Profile = "standard"
    canaries: list[str] = field(default_factory=list)
    no_canaries: bool = False
    each: Each = "pool"
    nodes: list[str] = field(default_factory=list)
    timeout: float = 180.0
    warning: str = ""
    critical: str = ""
    claim_grace: float = 900.0
    carry_over: float = 0.0
    state_dir: Optional[str] = None
    read_settings: bool = False
    vanish_grace: float = 900.0

    def identity(self) -> dict[str, str]:
        """What tells this check's state from another's."""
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


def _absolute(path: Optional[str]) -> str:
    return os.path.abspath(path) if path else ""
