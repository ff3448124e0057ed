"""The probe against HTCondor's own tools, doing the same work on the same private pool."""

import calendar
import re
import statistics
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Callable, Optional

import msgspec

from probe.bindings.records import Job
from probe.demo import benchmark_logs
from probe.demo.benchmark_memory import a_year_of_runs
from probe.demo.faults import start_with_fault
from probe.demo.measure import Command, Timed, peak_megabytes, timed
from probe.demo.pool import FAST_TIMERS, PrivatePool
from probe.demo.releases import Release
from probe.errors import ProbeError
from probe.model import Load, Report

PROBE = [sys.executable, "-m", "probe"]
SLOTS, JOBS, LOG_MEGABYTES = 50_000, 100_000, 200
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
class Row:
    work: str
    probe: float  # seconds; the median, unless the work says otherwise
    baseline: Optional[float] = None
    megabytes: Optional[float] = None
    load: Optional[Load] = None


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
            count = len(_report(timed(check, pool.environment), "OK").canaries)

            def baseline() -> float:
                log = pool.folder / f"{time.monotonic_ns()}.log"
                began = time.perf_counter()
                pool.submit(count, executable=str(empty), transfer_executable="true", log=str(log))
                pool.run("condor_wait", str(log))
                return time.perf_counter() - began

            # A run takes one negotiation cycle more or less, and a median would jump between the two.
            pairs = 6 * self.runs
            ours, theirs = [], []
            for pause in (CYCLE_SECONDS * pair / pairs for pair in range(pairs)):
                _settle(pool, pause)
                run = timed(check, pool.environment)
                load = _report(run, "OK").load
                ours.append(run.seconds)
                _settle(pool, pause)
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
                    _settle(pool, CYCLE_SECONDS * number / self.runs)
                    offset = log.stat().st_size if log.exists() else 0
                    run = timed(_check(pool, "--profile=full"), pool.environment)
                    report = _report(run, "CRITICAL")
                    lags.append(
                        run.ended - _last_first_word(log.read_bytes()[offset:].decode(), len(report.canaries))
                    )
                yield Row(f"time to verdict, {fault}", statistics.median(lags), load=report.load)

    def audit(self) -> Iterator[Row]:
        slots, jobs = int(SLOTS * self.scale), int(JOBS * self.scale)
        with self._pool() as pool:
            # Matchmaking on this many ads would take the processor from both sides.
            pool.manager.settings.update(NEGOTIATOR_INTERVAL="86400", CLASSAD_LIFETIME="86400")
            pool.access_point.settings.update(
                SCHEDD_SEND_RESCHEDULE="false",
                SCHEDD_INTERVAL="300",
                PERIODIC_EXPR_INTERVAL="0",
                MAX_JOBS_PER_OWNER=str(jobs),
            )
            pool.start()
            config = pool.folder / "probe.toml"
            config.write_text("[audit]\nstale_ad = 86400\nduty_cycle = 1\n")
            check = _check(pool, "--no-canaries", f"--config={config}", "-t", "900")
            for first in range(0, slots, 10_000):
                ads = "\n".join(map(_slot_ad, range(first, min(slots, first + 10_000))))
                pool.run("condor_advertise", "-multiple", "UPDATE_STARTD_AD", stdin=ads)
            pool.wait_until(lambda: len(pool.status("-af", "Cpus")) > slots, "the slot ads")
            status = _tool(pool, "condor_status", "-af", *STATUS_ATTRIBUTES)
            yield self._pair(f"audit, {slots:,} slots", pool, check, status)
            for first in range(0, jobs, 10_000):
                pool.submit(min(10_000, jobs - first), requirements="false")
            queue = _tool(pool, "condor_q", "-allusers", "-af", *Job.__struct_encode_fields__)
            yield self._pair(f"audit, and {jobs:,} jobs", pool, check, queue)

    def diagnose(self) -> Iterator[Row]:
        megabytes = int(LOG_MEGABYTES * self.scale)
        with self._pool() as pool:
            pool.start()
            _report(timed(_check(pool, "--profile=full"), pool.environment), "OK")
            real = b"".join(
                path.read_bytes() for path in sorted(pool.workers[0].log.glob("StarterLog.slot*"))
            )
            for host in pool.hosts:
                host.kill()
            log = pool.folder / "StarterLog"
            with log.open("wb") as file:
                for copy in range(megabytes * 10**6 // len(real)):
                    file.write(_renumbered(real, copy))
            grep = ["grep", "-cE", "ERROR|[Ff]ailed|exited with status", str(log)]
            diagnose = [*PROBE, "diagnose", "--format=json", str(log)]
            yield self._pair(f"diagnose, {megabytes:,} MB", pool, diagnose, lambda: timed(grep, {}).seconds)

    def memory(self) -> Iterator[Row]:
        return (Row(work, seconds) for work, seconds in a_year_of_runs(self.runs, self.scale))

    def logs(self) -> Iterator[Row]:
        for case in (benchmark_logs.event_log, benchmark_logs.without_stamps):
            yield Row(*case(self.runs, self.scale))

    def _pool(self) -> PrivatePool:
        pool = PrivatePool(self.release)
        pool.add_worker()
        return pool

    def _pair(self, work: str, pool: PrivatePool, command: Command, baseline: Callable[[], float]) -> Row:
        ours, theirs = [], []
        for _ in range(self.runs):
            run = timed(command, pool.environment)
            report = _report(run, "OK")
            ours.append(run.seconds)
            theirs.append(baseline())
        memory = peak_megabytes(command, pool.environment)
        return Row(work, statistics.median(ours), statistics.median(theirs), memory, report.load)


WORKLOADS = {
    "canaries": Bench.canaries,
    "faults": Bench.faults,
    "audit": Bench.audit,
    "diagnose": Bench.diagnose,
    "logs": Bench.logs,
    "memory": Bench.memory,
}


def _check(pool: PrivatePool, *arguments: str) -> Command:
    own = [f"--run-as={pool.account.name}", f"--state-dir={pool.folder}/state", "--config=/dev/null"]
    return [*PROBE, "check", "--format=json", *own, *arguments]


def _tool(pool: PrivatePool, name: str, *arguments: str) -> Callable[[], float]:
    # Run by root, the tools insist on knowing the daemons' account.
    environment = {**pool.environment, "CONDOR_IDS": f"{pool.account.uid}.{pool.account.gid}"}

    def run() -> float:
        result = timed([pool.release.program(name), *arguments], environment)
        if not result.output:
            raise ProbeError(f"the benchmark's {name} printed nothing")
        return result.seconds

    return run


def _report(run: Timed, status: str) -> Report:
    """A wrong verdict's time is worth nothing."""
    report = msgspec.json.decode(run.output, type=Report)
    if report.status != status:
        raise ProbeError(f"the benchmark expected {status}, and got {report.status}: {report.summary}")
    return report


def _settle(pool: PrivatePool, pause: float) -> None:
    """Start from an idle pool; the pause decides at which point of the negotiator's cycle."""
    pool.wait_until(lambda: not pool.queue() and len(pool.status("-af", "Name")) == 1, "an idle pool")
    time.sleep(pause)


def _last_first_word(events: str, canaries: int) -> float:
    """When the last canary ended or first failed. Retries, whose numbers come after, are the probe's time."""
    moments: dict[int, float] = {}
    for _, cluster, day, clock, fraction in _EVENT.findall(events):
        second = calendar.timegm(time.strptime(f"{day} {clock}", "%Y-%m-%d %H:%M:%S"))
        moments.setdefault(int(cluster), second + float(fraction))
    return max(moments[cluster] for cluster in sorted(moments)[:canaries])


def _slot_ad(number: int) -> str:
    """One of 50 slots on a node: a partitionable one, and 49 that run another pool's jobs."""
    machine, index, now = f"node{number // 50}.pool.test", number % 50, int(time.time())
    busy = (
        f'DynamicSlot = true\nState = "Claimed"\nActivity = "Busy"\nCpus = 1\nTotalSlotCpus = 1\n'
        f'GlobalJobId = "far.pool.test#{number}.0#{now}"\nRemoteScheddName = "far.pool.test"\n'
        f'ClientMachine = "far.pool.test"\nRemoteUser = "user{number % 90}@pool.test"'
    )
    free = 'PartitionableSlot = true\nState = "Unclaimed"\nActivity = "Idle"\nCpus = 15\nTotalSlotCpus = 64'
    return (
        f'MyType = "Machine"\nName = "slot1_{index}@{machine}"\nMachine = "{machine}"\n'
        f'MyAddress = "<127.0.0.1:9?alias={machine}>"\nStartdIpAddr = "<127.0.0.1:9>"\n'
        f'CondorVersion = "$CondorVersion: 24.0.{number // 50 % 3} 2025-01-01 $"\n'
        f'OpSys = "LINUX"\nOpSysAndVer = "AlmaLinux9"\n'
        f'FileSystemDomain = "{machine}"\nUidDomain = "pool.test"\n'
        f"EnteredCurrentActivity = {now - 5000}\nDaemonStartTime = {now - 9000}\nMyCurrentTime = {now}\n"
        f"RecentDaemonCoreDutyCycle = 0.01\n{busy if index else free}\n"
    )


def _renumbered(log: bytes, copy: int) -> bytes:
    """Other pids and jobs in each copy, as in a long real log."""
    return re.sub(rb"(pid[:= ]+|dir_|Job |ID: )(?=\d)", rb"\g<1>%d" % (copy + 1), log)
