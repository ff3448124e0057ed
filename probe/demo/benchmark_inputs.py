"""Synthetic slot ads, job histories and logs of a large pool."""

import random
import re
import string
import time
from collections.abc import Sequence
from pathlib import Path

ON_A_SLOT = {
    "MY.RemoteHost": '"slot1_1@node$(ProcId).pool.test"',
    "MY.JobCurrentStartDate": "1700000000",
    "MY.JobCurrentStartExecutingDate": "1700000001",
}


def slot_ads(
    jobs: Sequence[str], per_node: int, address: str, started: str, static: bool = False
) -> list[str]:
    """A slot for each GlobalJobId. Unless they are static, each node's first is partitionable instead.

    They have a real startd's address and start time: a check asks a worker for its timers, and would take
    a startd that is older than the collector for a sign of its restart.
    """
    ads, now = [], int(time.time())
    for number, job in enumerate(jobs):
        node, index = divmod(number, per_node)
        machine, schedd = f"node{node}.pool.test", job.partition("#")[0]
        name = f"slot{index + 1}" if static or not index else f"slot1_{index}"
        busy = (
            f'State = "Claimed"\nActivity = "Busy"\nCpus = 1\nTotalSlotCpus = 1\nGlobalJobId = "{job}"\n'
            f'RemoteScheddName = "{schedd}"\nClientMachine = "{schedd.rpartition("@")[2]}"\n'
            f'RemoteUser = "user{number % 90}@pool.test"' + ("" if static else "\nDynamicSlot = true")
        )
        free = (
            'PartitionableSlot = true\nState = "Unclaimed"\nActivity = "Idle"\nCpus = 15\nTotalSlotCpus = 64'
        )
        ads.append(
            f'MyType = "Machine"\nName = "{name}@{machine}"\nMachine = "{machine}"\n'
            f'MyAddress = "{address}"\nStartdIpAddr = "{address}"\n'
            f'CondorVersion = "$CondorVersion: 24.0.{node % 3} 2025-01-01 $"\n'
            f'OpSys = "LINUX"\nOpSysAndVer = "AlmaLinux9"\n'
            f'FileSystemDomain = "{machine}"\nUidDomain = "pool.test"\n'
            f"EnteredCurrentActivity = {now - 5000}\nDaemonStartTime = {started}\nMyCurrentTime = {now}\n"
            f"RecentDaemonCoreDutyCycle = 0.01\n{busy if static or index else free}\n"
        )
    return ads


def add_history(path: Path, real_ad: str, numbers: range, nodes: int, start: float, seconds: float) -> None:
    """Copies of a real job that end within so many seconds of `start`.

    Of their 200 programs, a third run for seconds and a quarter are single jobs. One job in ten fails.
    """
    rng = random.Random(numbers[0])
    real = dict(line.split(" = ", 1) for line in real_ad.splitlines() if line)
    with path.open("a" if numbers[0] else "w") as file:
        for position, number in enumerate(numbers):
            program, failed = rng.randrange(200), rng.random() < 0.1
            cluster, proc, single = (1000 + number, 0, True) if program % 4 == 0 else (program, number, False)
            ended = int(start + seconds * position / len(numbers))
            began = ended - (
                1 if failed else rng.randint(2, 20) if program % 3 == 0 else rng.randint(99, 3000)
            )
            ad = {
                **real,
                "ClusterId": cluster,
                "ProcId": proc,
                "GlobalJobId": f'"ap.pool.test#{cluster}.{proc}#{began - 100}"',
                "Owner": f'"user{program % 90}"',
                "Cmd": f'"/home/user{program % 90}/program{program}"',
                "TotalSubmitProcs": 1 if single else 1000,
                "TransferInput": f'"setup.sh,https://data.example.org/run{number}.root"',
                "LastRemoteHost": f'"slot1_1@node{rng.randrange(nodes)}.pool.test"',
                "ExitCode": int(failed),
                **dict.fromkeys(("JobCurrentStartDate", "JobCurrentStartExecutingDate"), began),
                **dict.fromkeys(("CompletionDate", "EnteredCurrentStatus"), ended),
            }
            file.writelines(f"{name} = {value}\n" for name, value in ad.items())
            file.write(
                f"*** ClusterId = {cluster} ProcId = {proc} Owner = {ad['Owner']} CompletionDate = {ended}\n"
            )


def log_copy(log: bytes, copy: int) -> bytes:
    """One copy of the log, with its own pids, job ids and directory names, as in a long real log."""
    word = "".join(random.Random(copy).choices(string.ascii_lowercase, k=8)).encode()
    numbered = re.sub(rb"(pid[:= ]+|dir_|Job |ID: )(?=\d)", rb"\g<1>%d" % (copy + 1), log)
    return numbered.replace(b"canary.", word + b".").replace(b"/state/", b"/%s/" % word)
