"""The pool's own intervals, and the waits that follow from them. All are in seconds."""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

# HTCondor has no setting for this: a daemon that waits for another answers nobody for so long.
BLOCKED_SECONDS = 20.0
SLACK_SECONDS = 5.0  # between two hosts' clocks, and between a cause and its record

Wait = Literal[
    "none", "restart", "reboot", "refill", "reconnect", "cycle", "matching", "step", "routing", "policy"
]


class Timers(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Each field is the HTCondor setting of that name, with HTCondor's default."""

    update_interval: float = 300
    schedd_interval: float = 300
    negotiator_interval: float = 60
    negotiator_cycle_delay: float = 20
    master_backoff_constant: float = 9
    ccb_reconnect_time: float = 60
    classad_lifetime: float = 900
    alive_interval: float = 300
    periodic_expr_interval: float = 60
    job_router_polling_period: float = 10

    @classmethod
    def from_settings(cls, settings: Mapping[str, str]) -> "Timers":
        """A setting that is missing, or is not a plain number, keeps its default."""
        values = {name: settings.get(name.upper(), "").strip() for name in cls.__struct_fields__}
        return cls(**{name: float(value) for name, value in values.items() if value.isdecimal()})

    @property
    def none(self) -> float:
        return 0

    @property
    def restart(self) -> float:
        """For a daemon to answer again: its master's first back-off, and one stall on a peer."""
        return self.master_backoff_constant + 1 + BLOCKED_SECONDS

    @property
    def reboot(self) -> float:
        """For a host that has gone silent. The pool itself misses it only after an update interval."""
        return self.update_interval + self.restart

    @property
    def refill(self) -> float:
        """For a new collector to list everyone. Each daemon's first update fails on its old session."""
        return 2 * max(self.update_interval, self.schedd_interval) + self.restart

    @property
    def reboot_and_refill(self) -> float:
        return self.reboot + self.refill

    @property
    def reconnect(self) -> float:
        """For a daemon behind CCB to register with a new collector. Its first try can be too early."""
        return 2 * self.ccb_reconnect_time + self.restart

    @property
    def cycle(self) -> float:
        """From one negotiation cycle to the next."""
        return self.negotiator_interval + self.negotiator_cycle_delay

    @property
    def matching(self) -> float:
        """For a job to reach a free slot: its schedd advertises it, and a cycle follows."""
        return self.schedd_interval + self.cycle + BLOCKED_SECONDS

    @property
    def step(self) -> float:
        """For one step of a small job on its slot, such as a transfer."""
        return self.update_interval / 4 + BLOCKED_SECONDS

    @property
    def routing(self) -> float:
        """For a job router to pass a job on: it may be restarting, and it polls."""
        return self.restart + 2 * self.job_router_polling_period

    @property
    def policy(self) -> float:
        """For a batch schedd to apply a job's policy, and the router to copy the result."""
        return self.periodic_expr_interval + 2 * self.job_router_polling_period + SLACK_SECONDS

    def seconds(self, wait: Wait) -> float:
        return float(getattr(self, wait))


SETTINGS = [name.upper() for name in Timers.__struct_fields__]
