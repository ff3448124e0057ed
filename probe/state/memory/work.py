"""What users' jobs have shown of each node. Stored as JSON: add fields with defaults, and rename none.

`last_worked`, `began`, `features` and `finished` go by this host's clock, as canaries' results do. The other
times go by the collector's.
"""

from typing import Literal

from msgspec import Struct


class Ending(Struct, array_like=True, frozen=True, gc=False):
    """One attempt of a user's job that has ended. The first three are checksums, which keeps it small."""

    attempt: int
    kind: int  # the same for jobs that should behave alike: a cluster, or one program's single jobs
    program: int  # its owner and executable
    began: int
    ended: int
    seconds: int  # for how long the job's own program ran
    passed: bool


class Streak(Struct, kw_only=True, omit_defaults=True):
    """Jobs of one kind that ended at once on one node, one after another."""

    kind: int
    program: int
    owner: str
    schedd: str
    failed: bool  # otherwise they exited with status 0
    submitted: int = 0  # for single jobs, when the first was queued
    first: int  # when the first began
    first_ended: int
    last: int = 0  # when the last began
    last_ended: int = 0
    count: int = 0
    seconds: int = 0  # their sum
    jobs: list[str] = []  # the latest
    endings: dict[str, int] = {}  # how they ended, and how many each way
    held_or_retried: bool = False  # some of them did not leave the queue
    pools_fault: bool = False  # HTCondor's own reason for each lays it on the worker
    vague: bool = False  # HTCondor says only that it lost touch with each
    # What shows the node to be at fault: their like live elsewhere, or HTCondor's reason.
    proof: Literal["", "siblings", "reason"] = ""


class NodeWork(Struct, kw_only=True, omit_defaults=True):
    last_worked: float = 0  # when a user's job last finished well there
    began: float = 0  # the latest start of such a job, which disproves a failure before it
    features: dict[str, float] = {}  # likewise, for the jobs that used each feature
    finished: dict[int, int] = {}  # how many such jobs ended in each short period, by its start
    recent: list[Ending] = []  # the latest to begin: the latest to end would be the long-lived ones
    counted_until: int = 0  # what ended by then has been counted, though it may have left `recent`
    streaks: list[Streak] = []
