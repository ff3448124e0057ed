"""What users' jobs have shown of each node. Stored as JSON: add fields with defaults, and rename none.

`last_worked`, `began`, `features` and `finished` go by this host's clock, as canaries' results do. The other
times go by the collector's.
"""

import struct
from collections.abc import Iterable
from itertools import starmap
from typing import Literal, Optional

from msgspec import Struct
from msgspec.structs import astuple

# An Ending in binary form: a large pool has 100,000, and each run loads them several times.
_PACKED = struct.Struct("!IIIqqI?")


class Ending(Struct, gc=False):
    """One attempt of a user's job. The first three are checksums, which keeps it small."""

    attempt: int
    kind: int  # the same for jobs that should behave alike: a cluster, or one program's single jobs
    program: int  # its owner and executable
    began: int
    ended: int
    seconds: int  # for how long the job's own program ran
    passed: Optional[bool]  # None while it runs; those are not stored


def packed(endings: Iterable[Ending]) -> bytes:
    return b"".join(starmap(_PACKED.pack, map(astuple, endings)))


def unpacked(data: bytes) -> list[Ending]:
    return list(starmap(Ending, _PACKED.iter_unpack(data)))


class Streak(Struct, kw_only=True, omit_defaults=True):
    """Jobs of one kind that failed, or ended at once, on one node, one after another."""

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
    seconds: int = 0  # their total run time
    jobs: list[str] = []  # the latest
    endings: dict[str, int] = {}  # how they ended, and how many each way
    held_or_retried: bool = False  # some of them did not leave the queue
    pools_fault: bool = False  # for each job, HTCondor's own reason blames the worker
    vague: bool = False  # HTCondor says only that it lost touch with each, or that its claim was refused
    canary_failed: bool = False  # a canary was failing there too when the node was closed
    # Why the node is to blame: similar jobs ("siblings") succeed elsewhere, or HTCondor's reason says so.
    proof: Literal["", "siblings", "reason"] = ""


class NodeWork(Struct, kw_only=True, omit_defaults=True, gc=False):
    last_worked: float = 0  # when a user's job last finished well there
    began: float = 0  # the latest start of such a job, which disproves a failure before it
    features: dict[str, float] = {}  # likewise, for the jobs that used each feature
    finished: dict[int, int] = {}  # how many such jobs ended in each short period, by its start
    latest: bytes = b""  # packed Endings, chosen by latest start: by latest end would favour long jobs
    counted_until: int = 0  # jobs that ended by then have been counted, even if no longer in `latest`
    streaks: list[Streak] = []
    hung: int = 0  # the start time of the last job that was shown to hang there


class Trend(Struct, omit_defaults=True, gc=False):
    """How jobs of one kind have fared on all nodes."""

    program: int
    owner: str
    schedd: str
    good: int = 0
    bad: int = 0  # not counting those of `in_a_row`
    last_good: int = 0  # the latest start of a good one
    last_ended: int = 0
    in_a_row: int = 0  # failures that began after `last_good`; the fields below describe these
    first: int = 0  # when the first began
    good_meanwhile: int = 0  # the older jobs that have finished well since
    seconds: int = 0  # their total run time
    nodes: list[str] = []  # a sample
    how: str = ""  # how the latest one ended
    job: str = ""
    job_left: bool = False  # it is no longer in the queue
