"""Run checks amid the noise, and keep the score and the evidence."""

import itertools
import json
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from tests.harness import Result
from tests.site.probe import SiteProbe
from tests.site.soak.faults import FAULTS

# Each list is run in turn by one lane, and the lanes run side by side.
LANES = (
    [("--name", "pool", "--carry-over", 3600)],  # the shipped cron flags
    [("--name", "plugin", "--carry-over", 3600, "--profile", "quick")],
    [("--name", "by-hand")],
    [("--name", "nodes", "--each", "node")] * 4 + [("--name", "full", "--each", "node", "--profile", "full")],
)
HUNT = ("--each", "node", "--profile", "full", "--claim-grace", 20)
TRIES = 3  # a restart of the schedd can take one check's canaries
BROKEN_PROMISES = ("CRITICAL", "crash", "healthy node blamed", "missed fault")


class Checks:
    def __init__(self, site, admin, users, output, timeout):
        self.site, self.admin, self.users = site, admin, users
        self.output, self.timeout = output, timeout
        self.statuses, self.symptoms, self.broken = Counter(), Counter(), Counter()
        self._scoring = threading.Lock()
        self._began = time.monotonic()

    def score(self):
        minutes = (time.monotonic() - self._began) / 60
        return f"{sum(self.statuses.values())} checks in {minutes:.0f} min: {dict(self.statuses)}"

    def on_a_healthy_site(self, count):
        numbers = iter(range(1, count + 1))

        def run_lane(lane):
            for flags, number in zip(itertools.cycle(lane), numbers):
                self._score(f"check-{number:03}", *self._check(self.site.probe, flags), flags)

        with ThreadPoolExecutor(len(LANES)) as lanes:
            try:
                list(lanes.map(run_lane, LANES))
            finally:
                list(numbers)  # after Ctrl-C, the lanes start no further check

    def with_fault(self, name):
        with FAULTS[name](self.site, self.admin) as expected:
            probe = SiteProbe(self.site, expected.asked_from).use_state(name)
            for attempt in range(1, TRIES + 1):
                began, process, result = self._check(probe, HUNT)
                named = bool(result) and any(_names(finding, expected) for finding in result.findings)
                wrong = self._wrongs(process, result) - {"CRITICAL"}
                if not named and attempt == TRIES:
                    wrong.add("missed fault")
                self.broken.update(wrong)
                verdict = f"{'named' if named else 'not named'} {sorted(wrong) or ''}"
                self._save(f"{name}-{attempt}", verdict, began, process, result, HUNT)
                if named:
                    break

    def _check(self, probe, flags):
        began = time.time()
        process = probe.run("check", "--format", "json", "-v", "-t", self.timeout, *flags)
        return began, process, Result(process) if process.stdout.startswith("{") else None

    def _wrongs(self, process, result):
        healthy = {worker.name for worker in self.admin.workers + self.admin.pilots}
        wrongs = {
            "crash": not result or "Traceback" in process.stderr or "bug in the probe" in process.stdout,
            "CRITICAL": result and result.status == "CRITICAL",
            "healthy node blamed": result and result.blamed & healthy,
        }
        return {name for name, happened in wrongs.items() if happened}

    def _score(self, label, began, process, result, flags):
        with self._scoring:
            wrong = self._wrongs(process, result)
            self.broken.update(wrong)
            self.statuses[result.status if result else "no report"] += 1
            self.symptoms.update(set(result.symptoms) if result else ())
            if wrong or result.status != "OK":
                self._save(label, f"{sorted(wrong) or ''}", began, process, result, flags)
            if sum(self.statuses.values()) % 25 == 0:
                print(self.score(), flush=True)

    def _save(self, label, verdict, began, process, result, flags):
        said = f"{result.status}: {result.report['summary']}" if result else process.stderr[-300:]
        print(f"{label} {verdict} {said}", flush=True)
        record = {
            "flags": list(map(str, flags)),
            "from": time.strftime("%X", time.localtime(began)),
            "to": time.strftime("%X"),
            "admin": self.admin.since(began - 60),
            "users": self.users.since(began - 60),
            "stderr": process.stderr,
            "report": result.report if result else process.stdout,
        }
        (self.output / f"{label}.json").write_text(json.dumps(record, indent=1))


def _names(finding, expected):
    on_the_node = not expected.node or expected.node in finding["nodes"]
    return finding["symptom"] == expected.symptom and on_the_node and expected.mentions in finding["summary"]
