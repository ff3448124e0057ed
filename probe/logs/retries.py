"""Hold back a daemon's failures to submit something until its log shows whether a later try worked."""

import re

from probe.logs.sample import Attempt, Sample

_HELD_BACK = 2000
_ROUTED_JOB = re.compile(r"\(src=(\d+\.\d+)")


class Retries:
    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self._failed: dict[str, list[Attempt]] = {}
        self._size = 0
        self.node = ""  # the one that DAGMan is submitting

    def failed(self, attempt: Attempt, text: str) -> None:
        if self._size >= _HELD_BACK:
            self.close()
        routed = _ROUTED_JOB.search(text)
        self._failed.setdefault(routed[1] if routed else self.node, []).append(attempt)
        self._size += 1

    def succeeded(self, routed_job: str) -> None:
        """One node's success says nothing of another's."""
        for subject in (routed_job,) if routed_job else (self.node, ""):
            self._size -= len(self._failed.pop(subject, ()))

    def all_succeeded(self) -> None:
        self._failed, self._size = {}, 0

    def close(self) -> None:
        for attempts in self._failed.values():
            for attempt in attempts:
                self._sample.add(attempt)
        self._failed, self._size = {}, 0
