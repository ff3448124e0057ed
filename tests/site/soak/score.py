"""The tally of a soak, over all of its sites."""

import threading
import time
import traceback
from collections import Counter

PROMISES = (
    "CRITICAL",
    "crash",
    "past its deadline",
    "healthy node blamed",
    "healthy node closed",
    "missed fault",
)


class Score:
    def __init__(self, output):
        output.mkdir(parents=True, exist_ok=True)
        self.output = output
        self.began = time.monotonic()
        self.stopped = threading.Event()
        self.statuses, self.symptoms, self.actions, self.broken = Counter(), Counter(), Counter(), Counter()
        self.full = 0  # checks that began with no core free to take a job
        self.faults = {}  # the seconds until each was named, or None
        self.lock = threading.Lock()

    def site_failed(self, error):
        traceback.print_exception(type(error), error, error.__traceback__)
        self.broken["site failed"] += 1

    def progress(self):
        minutes, checks = (time.monotonic() - self.began) / 60, sum(self.statuses.values())
        made = f"{checks} checks of healthy sites in {minutes:.0f} min, {self.full} on a full pool"
        return f"{made}: {_listed(self.statuses)}"

    def summary(self):
        named = {name: "MISSED" if took is None else f"{took:.0f} s" for name, took in self.faults.items()}
        lines = [
            self.progress(),
            f"Their findings: {_listed(self.symptoms)}",
            f"The admins' actions: {_listed(self.actions)}",
            f"Faults, and the time until each was named: {_listed(named)}",
            f"Broken promises: {_listed({**dict.fromkeys(PROMISES, 0), **self.broken})}",
            "FAILED" if self.broken else "PASSED",
        ]
        return "\n".join(["", *lines])


def _listed(counts):
    return ", ".join(f"{name} {value}" for name, value in counts.items()) or "none"
