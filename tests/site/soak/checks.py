"""Run the shipped cron line amid the noise, and keep the evidence."""

import itertools
import json
import os
import random
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

from probe.config.request import Request
from tests.harness import Result
from tests.site.probe import TENTH_DEADLINE, SiteProbe, cron_arguments
from tests.site.soak.faults import FAULTS

EVERY_FEATURE = ("--profile", "full", "--claim-grace", 60)
HAS_ROOM = 'State == "Unclaimed" && Cpus > 0 && Start =!= false'
NAMED_WITHIN_SECONDS = 600
FAULT_PAUSE_SECONDS = 30
KILLED_SHARE = 0.03  # of the runs; the next must cope with what they leave


class Checks:
    def __init__(self, name, admin, users, options, score):
        self.name, self.site, self.admin, self.users = name, admin.site, admin, users
        self.options, self.score = options, score
        self.timeout = TENTH_DEADLINE if self.site.timers == "tenth" else Request.timeout
        self._numbers = itertools.count(1)

    def while_healthy(self, until, checks, every):
        def repeat(number):
            flags, due = (
                ["--name", f"pool{number + 1}"] if number else [],
                time.monotonic() + number * every / checks,
            )
            while due < until and not self.score.stopped.wait(max(0, due - time.monotonic())):
                began = time.monotonic()
                if random.random() < KILLED_SHARE:
                    self._kill_a_run(flags)
                self._check_healthy(flags)
                due = max(began + every, time.monotonic())

        with ThreadPoolExecutor(checks) as threads:
            list(threads.map(repeat, range(checks)))

    def with_faults(self, names):
        """Make these faults at once, and check until each is named."""
        if self.score.stopped.is_set():
            return
        with ExitStack() as stack:
            waiting = {name: stack.enter_context(FAULTS[name](self.site, self.admin)) for name in names}
            host = waiting[names[0]].asked_from
            probe, began = SiteProbe(self.site, host).use_state(names[0]), time.monotonic()
            self.score.faults.update(dict.fromkeys(names))
            while (
                waiting
                and time.monotonic() - began < NAMED_WITHIN_SECONDS
                and not self.score.stopped.wait(FAULT_PAUSE_SECONDS)
            ):
                run = self._run(probe, [*EVERY_FEATURE, *([] if host else self.options)])
                for name, expected in list(waiting.items()):
                    if run["result"] and any(map(expected.is_named_by, run["result"].findings)):
                        self.score.faults[name] = time.monotonic() - began
                        del waiting[name]
                wrongs = self._wrongs(run) - {"CRITICAL"}
                self._save(
                    run, wrongs, f"with {', '.join(names)}; not yet named: {', '.join(waiting) or 'none'}"
                )
            self.score.broken.update(["missed fault"] * len(waiting))

    def _arguments(self, flags):
        return [*cron_arguments(), "-v", "-t", self.timeout, *flags]

    def _kill_a_run(self, flags):
        process = self.site.probe.start(*self._arguments([*flags, *self.options]))
        with suppress(subprocess.TimeoutExpired):
            process.wait(random.uniform(0.2, 5))
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()

    def _check_healthy(self, flags):
        full = not self.site.status("-constraint", HAS_ROOM, "-af", "Name")
        run = self._run(self.site.probe, [*flags, *self.options])
        result, wrongs, score = run["result"], self._wrongs(run), self.score
        outage = run["began"] < self.admin.manager_down_until
        if wrongs or result.status != "OK":
            self._save(run, wrongs, "the manager was down" * outage)
        with score.lock:
            score.full += full
            score.statuses[
                (result.status if result else "no report") + " with the manager down" * outage
            ] += 1
            score.symptoms.update(set(result.symptoms) if result else ())
            if sum(score.statuses.values()) % 25 == 0:
                print(score.progress(), flush=True)

    def _run(self, probe, flags):
        began = time.time()
        process = probe.run("check", "--format", "json", *self._arguments(flags))
        result = Result(process) if process.stdout.startswith("{") else None
        return {
            "began": began,
            "took": time.time() - began,
            "flags": flags,
            "process": process,
            "result": result,
        }

    def _wrongs(self, run):
        process, result = run["process"], run["result"]
        healthy = {worker.name for worker in self.admin.workers + self.admin.pilots}
        wrongs = {
            "crash": not result or "Traceback" in process.stderr or "bug in the probe" in process.stdout,
            "past its deadline": run["took"] > self.timeout + 5,  # entering the host takes time too
            "CRITICAL": result and result.status == "CRITICAL",
            "healthy node blamed": result and result.blamed & healthy,
            "healthy node closed": result
            and {each["node"] for each in result.report["quarantines"]} & healthy,
        }
        return {name for name, happened in wrongs.items() if happened}

    def _save(self, run, wrongs, context=""):
        label, process, result = f"{self.name}-{next(self._numbers):03}", run["process"], run["result"]
        said = f"{result.status}: {result.report['summary']}" if result else process.stderr[-300:]
        with self.score.lock:
            self.score.broken.update(wrongs)
            print(
                time.strftime("%X"),
                label,
                *filter(None, [sorted(wrongs), context and f"({context})", said]),
                flush=True,
            )
        record = {
            "flags": list(map(str, run["flags"])),
            "from": time.strftime("%X", time.localtime(run["began"])),
            "to": time.strftime("%X"),
            "admin": self.admin.since(run["began"] - 900),
            "users": self.users.since(run["began"] - 300),
            "stderr": process.stderr,
            "report": result.report if result else process.stdout,
        }
        (self.score.output / f"{label}.json").write_text(json.dumps(record, indent=1))
