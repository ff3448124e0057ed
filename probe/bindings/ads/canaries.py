"""The attributes that the probe reads from a node to judge its canaries."""

from typing import Optional

from msgspec import field

from probe.bindings.records import Ad, Slot


class SlotPlace(Ad):
    """Identifies a slot. A dynamic slot has its parent's SlotID."""

    machine: str = ""
    slot_id: int = field(default=0, name="SlotID")


class SlotNow(Slot):
    start: Optional[bool] = None  # None where it depends on the job
    requirements: Optional[bool] = None
    memory: float = 0
    slot_broken_reason: str = ""
    last_drain_start_time: float = 0
    last_drain_stop_time: float = 0


class StarterRun(Ad):
    """One attempt, as the startd's history has it."""

    global_job_id: str = ""
    sandbox: str = field(default="", name="HTCondorProbeSandbox")
    starter_exit_status: Optional[int] = None  # as wait(2) gives it
    vacate_reason: str = ""
    vacate_reason_code: int = 0
    badput_caused_by_preemption: bool = False
    badput_caused_by_draining: bool = False
