"""The probe against HTCondor's own tools, doing the same work on the same private pool."""

import calendar
import re
import shutil
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Callable

from probe.bindings.records import Job
from probe.demo import benchmark_inputs as synthetic
from probe.demo import benchmark_logs
from probe.demo.benchmark_memory import a_year_of_runs
from probe.demo.faults import start_with_fault
from probe.demo.measure import PROBE, Command, baseline_seconds, peak_megabytes, time_both, timed
from probe.demo.measure import Row as Row
from probe.demo.pool import FAST_TIMERS, PrivatePool
from probe.demo.releases import Release

SLOTS, JOBS, LOG_MEGABYTES = 50_000, 100_000, 200
SLOTS_PER_NODE, NODES, ENDED_JOBS, BATCH = 50, 5000, 20_000, 10_000
HISTORY_ATTRIBUTES = (
    "GlobalJobId",
    "Owner",
    "LastRemoteHost",
    "JobCurrentStartDate",
    "CompletionDate",
    "ExitCode",
)
STATUS_ATTRIBUTES = (
    "Name",
    "Machine",
    "State",
    "Activity",
    "EnteredCurrentActivity",
    "GlobalJobId",
    "Cpus",
    "CondorVersion",
)
CYCLE_SECONDS = float(FAST_TIMERS["NEGOTIATOR_INTERVAL"])
FAULTS = ("starter-dies", "execute-dir", "stream-setup", "transfer-plugin")
_EVENT = re.compile(
    r"^(00[457]|012|02[14]) \((\d+)\.\d+\.\d+\) (\S+)[ T](\d\d:\d\d:\d\d)(\.\d+)", re.MULTILINE
)


@dataclass
class Bench:
    release: Release
    runs: int
    scale: float

    def canaries(self) -> Iterator[Row]:
        with self._pool() as pool:
            pool.start()
            check = _check(pool, "--profile=full")
            empty = pool.access_point.add_script("empty.sh", "exit 0")
            count = len(timed(check, pool.environment).report("OK").canaries)

            def baseline() -> float:
                log = pool.folder / f"{time.monotonic_ns()}.log"
                began = time.perf_counter()
                pool.submit(count, executable=str(empty), transfer_executable="true", log=str(log))
                pool.run("condor_wait", str(log))
                return time.perf_counter() - began

            # Times cluster one negotiation cycle apart, and a median would jump between the clusters.
            pairs = 4 * self.runs
            ours, theirs = [], []
            for pause in (CYCLE_SECONDS * pair / pairs for pair in range(pairs)):
                _wait_for_idle_pool(pool, pause)
                run = timed(check, pool.environment)
                load = run.report("OK").load
                ours.append(run.seconds)
                _wait_for_idle_pool(pool, pause)
                theirs.append(baseline())
            memory = peak_megabytes(check, pool.environment)
            yield Row("full profile, mean", statistics.mean(ours), statistics.mean(theirs), memory, load)

    def faults(self) -> Iterator[Row]:
        for fault in FAULTS:
            with self._pool() as pool:
                log = pool.access_point.log / "EventLog"
                pool.access_point.settings.update(
                    EVENT_LOG=str(log),
                    EVENT_LOG_FORMAT_OPTIONS="ISO_DATE UTC SUB_SECOND",
                    EVENT_LOG_MAX_SIZE="0",
                )
                start_with_fault(pool, fault)
                lags = []
                for number in range(self.runs):
                    _wait_for_idle_pool(pool, CYCLE_SECONDS * number / self.runs)
                    offset = log.stat().st_size if log.exists() else 0
                    run = timed(_check(pool, "--profile=full"), pool.environment)
                    report = run.report("CRITICAL")
                    lags.append(
                        run.ended - _last_outcome(log.read_bytes()[offset:].decode(), len(report.canaries))
                    )
                yield Row(f"time to verdict, {fault}", statistics.median(lags), load=report.load)

    def audit(self) -> Iterator[Row]:
        """The first rows have slots with flocked jobs. In the last two, each slot's job is in the queue."""
        slots, jobs = int(SLOTS * self.scale), int(JOBS * self.scale)
        flocked = [f"far.pool.test#{number}.0#1700000000" for number in range(slots)]
        for kind in ("static", "dynamic"):
            with self._large_pool() as pool:
                ours = (self.runs, _audit(pool), pool.environment)
                status = _tool(pool, "condor_status", "-af", *STATUS_ATTRIBUTES)
                _advertise(pool, flocked, SLOTS_PER_NODE, static=kind == "static")
                yield time_both(f"audit, {slots:,} {kind} slots", *ours, status, "OK")
                if kind == "static":
                    continue
                # Setting RemoteHost makes the audit treat a job as running, with no need for a shadow.
                for total, more in ((slots, synthetic.ON_A_SLOT), (jobs - slots, {})):
                    for first in range(0, total, BATCH):
                        pool.submit(min(BATCH, total - first), requirements="false", **more)
                own = pool.queue("GlobalJobId", constraint="RemoteHost isnt undefined")
                _advertise(pool, own, SLOTS_PER_NODE)
                queue = _tool(pool, "condor_q", "-allusers", "-af", *Job.__struct_encode_fields__)
                row = time_both("audit, each claim against its job", *ours, status, "OK")
                yield row
                yield replace(row, work=f"audit, and {jobs:,} jobs", baseline=queue())

    def history(self) -> Iterator[Row]:
        """Time reading the job history. Each check starts from the state that an earlier one left."""
        nodes, jobs = int(NODES * self.scale), int(ENDED_JOBS * self.scale)
        with self._large_pool() as pool:
            pool.submit(executable="/bin/true", arguments="")
            pool.wait_until(lambda: pool.run("condor_history", "-long"), "a job to end")
            real = pool.run("condor_history", "-long")
            history = Path(pool.run("condor_config_val", "HISTORY").strip())
            _advertise(pool, [""] * nodes, 1)
            check, state, earlier = _audit(pool), pool.folder / "state", pool.folder / "earlier"
            synthetic.add_history(history, real, range(jobs), nodes, time.time() - 900, 300)
            timed(check, pool.environment).report("OK")
            subprocess.run(["cp", "-a", state, earlier], check=True)
            # These end after the pool has started, or its start would excuse their failures.
            synthetic.add_history(history, real, range(jobs, 2 * jobs), nodes, time.time() - 5, 5)
            listing = _tool(pool, "condor_history", "-limit", str(jobs), "-af", *HISTORY_ATTRIBUTES)

            def restore_state() -> None:
                shutil.rmtree(state)
                subprocess.run(["cp", "-a", earlier, state], check=True)

            work = f"{jobs:,} jobs ended on {nodes:,} nodes"
            yield time_both(work, self.runs, check, pool.environment, listing, "OK", restore_state)

    def diagnose(self) -> Iterator[Row]:
        megabytes = int(LOG_MEGABYTES * self.scale)
        with self._pool() as pool:
            pool.start()
            timed(_check(pool, "--profile=full"), pool.environment).report("OK")
            real = b"".join(
                path.read_bytes() for path in sorted(pool.workers[0].log.glob("StarterLog.slot*"))
            )
            for host in pool.hosts:
                host.kill()
            log = pool.folder / "StarterLog"
            grep = partial(baseline_seconds, ["grep", "-cE", "ERROR|[Ff]ailed|exited with status", log], {})
            with log.open("wb") as file:
                file.writelines(synthetic.log_copy(real, n) for n in range(megabytes * 10**6 // len(real)))
            diagnose = [*PROBE, "diagnose", "--format=json", str(log)]
            yield time_both(f"diagnose, {megabytes:,} MB", self.runs, diagnose, pool.environment, grep, "OK")

    def memory(self) -> Iterator[Row]:
        return (Row(work, seconds) for work, seconds in a_year_of_runs(self.runs, self.scale))

    def logs(self) -> Iterator[Row]:
        for case in (benchmark_logs.event_log, benchmark_logs.without_stamps):
            yield case(self.runs, self.scale)

    def _pool(self) -> PrivatePool:
        pool = PrivatePool(self.release)
        pool.add_worker()
        return pool

    @contextmanager
    def _large_pool(self) -> Iterator[PrivatePool]:
        """A running pool that is set up to hold many synthetic ads."""
        with self._pool() as pool:
            # Matchmaking on this many ads would take the processor from both sides.
            pool.manager.settings.update(
                NEGOTIATOR_SLOT_CONSTRAINT=f'Machine == "{pool.workers[0].name}"',
                NEGOTIATOR_INTERVAL="86400",
                CLASSAD_LIFETIME="86400",
            )
            pool.access_point.settings.update(
                SCHEDD_INTERVAL="300", PERIODIC_EXPR_INTERVAL="0", MAX_JOBS_PER_OWNER=str(10**8)
            )
            pool.start()
            yield pool


WORKLOADS = {
    "canaries": Bench.canaries,
    "faults": Bench.faults,
    "audit": Bench.audit,
    "history": Bench.history,
    "diagnose": Bench.diagnose,
    "logs": Bench.logs,
    "memory": Bench.memory,
}


def _check(pool: PrivatePool, *arguments: str) -> Command:
    own = [f"--run-as={pool.account.name}", f"--state-dir={pool.folder}/state", "--config=/dev/null"]
    return [*PROBE, "check", "--format=json", *own, *arguments]


def _audit(pool: PrivatePool) -> Command:
    config = pool.folder / "probe.toml"
    config.write_text("[audit]\nstale_ad = 86400\nduty_cycle = 1\n")
    return _check(pool, "--no-canaries", f"--config={config}", "-t", "900")


def _advertise(pool: PrivatePool, jobs: list[str], per_node: int, static: bool = False) -> None:
    address, started = pool.status(pool.workers[0].name, "-af", "MyAddress", "DaemonStartTime")[0].split()
    ads = synthetic.slot_ads(jobs, per_node, address, started, static)
    for first in range(0, len(ads), BATCH):
        pool.run(
            "condor_advertise", "-multiple", "UPDATE_STARTD_AD", stdin="\n".join(ads[first : first + BATCH])
        )
    pool.wait_until(lambda: len(pool.status("-af", "Cpus")) > len(ads), "the slot ads")


def _tool(pool: PrivatePool, name: str, *arguments: str) -> Callable[[], float]:
    # Run by root, the tools insist on knowing the daemons' account.
    environment = {**pool.environment, "CONDOR_IDS": f"{pool.account.uid}.{pool.account.gid}"}
    return partial(baseline_seconds, [pool.release.program(name), *arguments], environment)


def _wait_for_idle_pool(pool: PrivatePool, pause: float) -> None:
    """Start from an idle pool; the pause decides at which point of the negotiator's cycle."""
    pool.wait_until(lambda: not pool.queue() and len(pool.status("-af", "Name")) == 1, "an idle pool")
    time.sleep(pause)


def _last_outcome(events: str, canaries: int) -> float:
    """When the last canary ended or first failed.

    Later clusters are retries, and count as the probe's time.
    """
    moments: dict[int, float] = {}
    for _, cluster, day, clock, fraction in _EVENT.findall(events):
        second = calendar.timegm(time.strptime(f"{day} {clock}", "%Y-%m-%d %H:%M:%S"))
        moments.setdefault(int(cluster), second + float(fraction))
    return max(moments[cluster] for cluster in sorted(moments)[:canaries])
