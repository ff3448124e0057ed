"""A long run on a private pool, outside CI: `python -m tests.soak`. Exits 1 if any promise is broken."""

import argparse
import os
import random
import signal
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from probe.demo.pool import PrivatePool
from probe.demo.releases import find_release
from tests.harness import Probe, Result

TIMEOUT = 40
CHECK = ("--profile", "full", "--each", "node", "--claim-grace", "0", "-t", TIMEOUT)


class Soak:
    def __init__(self, pool, seed):
        self.pool = pool
        self.probe = Probe(pool)
        self.random = random.Random(seed)
        self.broken = []
        self.users_jobs = 0

    def expect(self, holds, what):
        if not holds:
            self.broken.append(what)
            print(f"BROKEN: {what}", flush=True)

    def keep_users_busy(self, stop):
        while not stop.wait(2):
            if len(self.pool.queue(constraint="HTCondorProbe isnt true")) < 4:
                self.pool.submit(2, arguments=str(random.randint(1, 6)))
                self.users_jobs += 2

    def healthy(self, runs):
        statuses = Counter()
        for run in range(runs):
            result = self.probe.check(*CHECK)
            statuses[result.status] += 1
            self.expect(result.code == 0, f"healthy run {run}: {result}")
            self.expect_nothing_left(f"healthy run {run}")
        print(f"{runs} checks on a healthy pool: {dict(statuses)}", flush=True)

    def killed(self, runs):
        swept = 0
        for run in range(runs):
            process = self.probe.start(*CHECK)
            time.sleep(self.random.uniform(0.05, 2.5))
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.communicate()
            result = self.probe.check(*CHECK)
            swept += any("killed run" in note for note in result.report["notes"])
            self.expect(result.code == 0, f"after kill {run}: {result}")
            self.expect_nothing_left(f"after kill {run}")
        print(f"{runs} runs killed at random; the next run had jobs to sweep {swept} times", flush=True)

    def restarts(self, daemon, host, runs):
        verdicts = Counter()
        for run in range(runs):
            began, before = time.monotonic(), set(host.pids(daemon))
            process = self.probe.start(*CHECK)
            time.sleep(self.random.uniform(0, 1.5) * (run % 3) / 2)
            host.signal(daemon, signal.SIGQUIT)  # its master starts another
            result = Result.of(process)
            verdicts[f"{result.status} {'+'.join(sorted(set(result.symptoms)))}".strip()] += 1
            self.expect(time.monotonic() - began < TIMEOUT, f"{daemon} restart {run} overran")
            # While a daemon is down, saying so is true. Blaming a worker, or OK without proof, is not.
            honest = set(result.symptoms) <= {"daemon-unreachable"} and not result.blamed
            proved = result.code != 0 or not result.outcomes("pending")
            self.expect(honest and proved, f"{daemon} restart {run}: {result}")
            self.pool.wait_until(lambda old=before: set(host.pids(daemon)) - old, f"a new {daemon}")
            self.pool.wait_until(self.passes_everywhere, "recovery", 300)
            self.expect_nothing_left(f"{daemon} restart {run}")
        print(f"{runs} runs during a {daemon} restart: {dict(verdicts)}", flush=True)

    def passes_everywhere(self):
        result = self.probe.check(*CHECK)
        passed = {node for name, node in result.outcomes("passed") if name == "control"}
        return result.code == 0 and passed == {worker.name for worker in self.pool.workers}

    def expect_nothing_left(self, when):
        self.expect(
            not self.probe.canaries_queued(), f"{when} left jobs: {self.probe.canaries_queued('JobStatus')}"
        )
        self.expect(not self.probe.work_files(), f"{when} left files")
        self.expect(not self.helper_processes(), f"{when} left processes")

    def helper_processes(self):
        found = []
        for entry in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                ours = os.fsencode(self.pool.folder) in (entry / "environ").read_bytes()
                found += (
                    [entry.name] if ours and b"probe.bindings" in (entry / "cmdline").read_bytes() else []
                )
        return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("checks", 200), ("kills", 50), ("restarts", 5), ("seed", 1)):
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()
    with PrivatePool(find_release("new")) as pool:
        pool.add_worker(), pool.add_worker()
        for host in pool.hosts:
            host.settings.update(MASTER_BACKOFF_CONSTANT="1", MASTER_BACKOFF_CEILING="2")
        pool.start()
        soak, stop = Soak(pool, args.seed), threading.Event()
        users = threading.Thread(target=soak.keep_users_busy, args=[stop])
        users.start()
        try:
            soak.healthy(args.checks)
            soak.killed(args.kills)
        finally:
            stop.set()
            users.join()
        pool.wait_until(lambda: not pool.queue(), "the users' jobs to end")
        ended = pool.run(
            "condor_history", "-constraint", "HTCondorProbe isnt true", "-af", "JobStatus"
        ).split()
        soak.expect(set(ended) <= {"4"}, "a user's job was removed")
        print(f"{soak.users_jobs} users' jobs came and went", flush=True)
        soak.restarts("schedd", pool.access_point, args.restarts)
        soak.restarts("collector", pool.manager, args.restarts)
    print(f"{len(soak.broken)} broken promises")
    return 1 if soak.broken else 0


if __name__ == "__main__":
    sys.exit(main())
