"""What users' jobs have shown of each node. Stored as JSON: add fields with defaults, and rename none."""

from msgspec import Struct


class NodeWork(Struct, kw_only=True, omit_defaults=True):
    last_worked: float = 0  # when a user's job last finished well there
    began: float = 0  # the latest start of such a job, which disproves a failure before it
    features: dict[str, float] = {}  # likewise, for the jobs that used each feature
