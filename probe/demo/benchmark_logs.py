"""`diagnose` on large logs, against HTCondor's own reader and against itself. These need no pool."""

import random
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from probe.demo.measure import PROBE, Command, Row, baseline_seconds, time_both, timed
from probe.errors import ProbeError

EVENT_LOG_MEGABYTES = DAEMON_LOG_MEGABYTES = 40
_DIAGNOSE = [*PROBE, "diagnose", "--format=json"]
_ITERATE = "import htcondor2, sys; print(sum(1 for _ in htcondor2.JobEventLog(sys.argv[1]).events(0)))"
_ENVIRONMENT = {"CONDOR_CONFIG": "ONLY_ENV"}
_RUNNING = 500  # jobs whose events are interleaved
_USERS = [
    first + last for first in ("a", "jo", "mi", "sa", "te", "ul") for last in ("da", "lin", "ra", "vik")
]
_TIMES = "\t\tUsr 0 00:{minutes:02}:07, Sys 0 00:00:01  -  Run Remote Usage\n"
_TIMES += "\t\tUsr 0 00:00:00, Sys 0 00:00:00  -  Run Local Usage\n"
_BYTES = "\t{sent}  -  Run Bytes Sent By Job\n\t{received}  -  Run Bytes Received By Job\n"
_USAGE = _TIMES + _BYTES
_TOTAL_USAGE = "".join(part + part.replace("Run", "Total") for part in (_TIMES, _BYTES))
_RESOURCES = (
    "\tPartitionable Resources :    Usage  Request Allocated \n"
    "\t   Cpus                 :     0.98        1         1 \n"
    "\t   Disk (KB)            : {disk:8}   400000    400384 \n"
    "\t   Memory (MB)          : {memory:8}     2048      2048 \n"
)
_WORKER = "<10.1.{rack}.{node}:9618?addrs=10.1.{rack}.{node}-9618&alias=wn{rack}-{node}.pool.test>"
_SLOT = "slot1_{slot}@wn{rack}-{node}.pool.test"
_STARTED = [
    (0, "Job submitted from host: <10.0.0.3:9618?addrs=10.0.0.3-9618&alias=ap.pool.test>\n"),
    (40, f"Started transferring input files\n\tTransferring to host: {_WORKER}\n"),
    (40, "Finished transferring input files\n"),
    (1, f"Job executing on host: {_WORKER}\n\tSlotName: {_SLOT}\n\tCpus = 1\n\tMemory = 2048\n"),
    (6, "Image size of job updated: {disk}\n\t{memory}  -  MemoryUsage of job (MB)\n"),
]
_COMPLETED = [(5, f"Job terminated.\n\t(1) Normal termination (return value 0)\n{_TOTAL_USAGE}{_RESOURCES}")]
_HOLDS = {
    "Code 34 Subcode 102": f"Error from {_SLOT}: Job has gone over cgroup memory limit of 2048 megabytes. "
    "Last measured usage: {memory} megabytes.  Consider resubmitting with a higher request_memory.",
    "Code 12 Subcode 2": f"Transfer output files failure at execution point {_SLOT} while sending files to "
    "access point ap. Details: reading from file /scratch/dir_{disk}/{user}-{job}.root: "
    "(errno 2) No such file or directory",
}
_HELD = [
    [
        (21, f"Error from starter on {_SLOT}:\n\t{reason}\n\t{codes}\n"),
        (4, f"Job was evicted. {codes}\n\t(0) CPU times\n{_USAGE}\tReason: {reason}\n{_RESOURCES}"),
        (12, f"Job was held.\n\t{reason}\n\t{codes}\n"),
    ]
    for codes, reason in _HOLDS.items()
]
_ONE_CLAIM = f"""\
slot1_{{slot}}: New dSlot of type 1 allocated
slot1_{{slot}}: Request accepted.
slot1_{{slot}}: Remote owner is {{user}}@pool.test
slot1_{{slot}}: State change: claiming protocol successful
slot1_{{slot}}: Changing state: Unclaimed -> Claimed
slot1_{{slot}}: Got activate_claim request from shadow (10.0.0.3)
slot1_{{slot}}: Remote job ID is {{job}}.0
slot1_{{slot}}: Got universe "VANILLA" (5) from request classad
slot1_{{slot}}: State change: claim-activation protocol successful
slot1_{{slot}}: Changing activity: Idle -> Busy
Starter pid {{disk}} exited with status 0
slot1_{{slot}}: State change: starter exited
slot1_{{slot}}: Changing activity: Busy -> Idle
slot1_{{slot}}: State change: received RELEASE_CLAIM command
slot1_{{slot}}: Changing state and activity: Claimed/Idle -> Preempting/Vacating
Sent an update to the collector from {_WORKER}
"""


def event_log(runs: int, scale: float) -> Row:
    megabytes = EVENT_LOG_MEGABYTES * scale
    with tempfile.TemporaryDirectory() as directory:
        log = Path(directory, "EventLog")
        held = write_event_log(log, megabytes)
        diagnose, iterate = [*_DIAGNOSE, str(log)], [sys.executable, "-c", _ITERATE, str(log)]
        counted = sum(finding.count for finding in timed(diagnose, _ENVIRONMENT).report().findings)
        if counted != held:
            raise ProbeError(f"the benchmark's log has {held} held jobs, and diagnose counted {counted}")
        return _pair(f"diagnose, {megabytes:g} MB of events", diagnose, iterate, runs)


def without_stamps(runs: int, scale: float) -> Row:
    megabytes = DAEMON_LOG_MEGABYTES * scale
    with tempfile.TemporaryDirectory() as directory:
        stamped, bare = Path(directory, "stamped"), Path(directory, "bare")
        write_daemon_logs(stamped, bare, megabytes)
        commands = [[*_DIAGNOSE, str(log)] for log in (bare, stamped)]
        for report in (timed(command, _ENVIRONMENT).report() for command in commands):
            if [finding.count for finding in report.findings] != [1]:
                raise ProbeError(f"the benchmark's log has one failure, and diagnose said: {report.summary}")
        return _pair(f"diagnose, {megabytes:g} MB less its stamps", commands[0], commands[1], runs)


def write_event_log(path: Path, megabytes: float) -> int:
    """Write a log in which every fourth job is held, and return how many are."""
    rng = random.Random(0)
    jobs = 0
    with path.open("w") as file:
        while file.tell() < megabytes * 10**6:
            batch = [list(_events(job, rng)) for job in range(jobs + 1, jobs + _RUNNING + 1)]
            for step in range(max(map(len, batch))):
                file.writelines(events[step] for events in batch if step < len(events))
            jobs += _RUNNING
    return jobs // 4


def write_daemon_logs(stamped: Path, bare: Path, megabytes: float) -> None:
    """Write a StartLog whose last starter crashes, with time stamps and without."""
    rng = random.Random(0)
    job = 0
    with stamped.open("w") as with_stamps, bare.open("w") as without:
        while with_stamps.tell() < megabytes * 10**6:
            job += 1
            lines = _ONE_CLAIM.format_map(_values(job, rng))
            if with_stamps.tell() + 2 * len(lines) >= megabytes * 10**6:
                lines, megabytes = lines.replace("status 0", "status 1"), 0
            without.write(lines)
            with_stamps.write(re.sub(r"(?m)^(?=.)", _stamp("%m/%d/%y %H:%M:%S ", job), lines))


def _events(job: int, rng: random.Random) -> Iterator[str]:
    values = _values(job, rng)
    for step, (number, text) in enumerate(_STARTED + (_COMPLETED if job % 4 else rng.choice(_HELD))):
        stamp = _stamp("%Y-%m-%d %H:%M:%S", job + 60 * step)
        yield f"{number:03} ({job:03}.000.000) {stamp} {text.format_map(values)}...\n"


def _values(job: int, rng: random.Random) -> dict[str, object]:
    limits = {"rack": 10, "node": 40, "slot": 64, "minutes": 59, "memory": 4000, "disk": 400_000}
    numbers = {name: rng.randint(1, limit) for name, limit in limits.items()}
    sizes = {name: int(10 ** rng.uniform(2, 9)) for name in ("sent", "received")}
    return {**numbers, **sizes, "job": job, "user": rng.choice(_USERS)}


def _stamp(template: str, seconds: int) -> str:
    return time.strftime(template, time.gmtime(1_700_000_000 + seconds))


def _pair(work: str, ours: Command, baseline: Command, runs: int) -> Row:
    row = time_both(work, runs, ours, _ENVIRONMENT, partial(baseline_seconds, baseline, _ENVIRONMENT))
    return replace(row, load=None)  # no pool is asked
