"""How large and how slow a year of five-minute runs leaves the state directory.

No pool runs, and the year is made up. Its last hour goes through the code of a real check, with made-up
ads and canary results. Before that, only each run's history is written, by the function that a check uses
and with its pruning, but a day to a transaction: the rest of the state describes the present, and does not
grow with time. Each run proves 14 nodes, every fourth ends a failure, and a rack of 100 is lost each week.
"""

import random
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from sqlite3 import Connection

from probe.bindings.records import Daemon, Slot
from probe.check.pool_state import Memory
from probe.config.request import Request
from probe.deadline import Deadline
from probe.demo.measure import PROBE, timed
from probe.errors import ProbeError
from probe.model import EXIT_CODES, CanaryResult, Node, Pool, Report
from probe.pool.survey import Survey
from probe.state import history
from probe.state.memory import aliases, proofs, store
from probe.state.memory.database import Database
from probe.state.memory.episode_records import Episode, PastRun
from probe.state.memory.records import DAY, MAX_SUMMARY
from probe.state.store import Store
from probe.system.account import Account

NODES = 5000
DAYS = 365
INTERVAL = 300
FULL_RUNS = 12
PROVED_PER_RUN = 14
RACK = 100
POOL = "cm.cluster.example.org"
PLUGINS = "box,data,dav,davs,file,ftp,gdrive,gs,http,https,onedrive,osdf,pelican,s3,stash"


def a_year_of_runs(runs: int, scale: float) -> Iterator[tuple[str, float]]:
    """What was timed, and its median in seconds."""
    names = [f"node{number:05}.cluster.example.org" for number in range(int(NODES * scale))]
    rng = random.Random(0)
    with tempfile.TemporaryDirectory(prefix="htcondor-probe-benchmark-") as folder:
        database, now = Database(Path(folder), Account.current()), time.time()
        for day in range(DAYS, 0, -1):
            database.write(partial(_add_day, start=now - day * DAY, names=names, rng=rng), 1)
        seconds = [_full_run(folder, names, rng) for _ in range(FULL_RUNS)]
        megabytes = sum(path.stat().st_size for path in Path(folder).rglob("*")) / 1e6
        yield f"keeping one run of {len(names):,} nodes", statistics.median(seconds)
        for command in ("status", "nodes", "history", "history --since=365d --format=html"):
            line = [*PROBE, *command.split(), f"--state-dir={folder}", "--config=/dev/null"]
            results = [timed(line, {}) for _ in range(runs)]
            if results[0].exit_code == EXIT_CODES["UNKNOWN"] or not results[0].output:
                raise ProbeError(f"the benchmark's {command} failed: {results[0].output.decode()}")
            work = "history page" if "html" in command else command
            yield f"{work}, a year in {megabytes:.0f} MB", statistics.median(r.seconds for r in results)


def _add_day(db: Connection, start: float, names: list[str], rng: random.Random) -> None:
    pool = store.enrol_pool(db, aliases.named(POOL))
    for number in range(int(DAY / INTERVAL)):
        now = start + number * INTERVAL
        failed = [("starter-crashed", rng.choice(names))] if number % 4 == 0 else []
        if number == 0 and int(start / DAY) % 7 == 0:
            first = rng.randrange(0, len(names), RACK)
            failed += [("node-vanished", name) for name in names[first : first + RACK]]
        ended = [
            Episode(
                symptom=symptom,
                node=node,
                severity="CRITICAL",
                summary="x" * MAX_SUMMARY,
                check="pool",
                since=now - 3 * INTERVAL,
                last=now - INTERVAL,
                until=now,
            )
            for symptom, node in failed
        ]
        passed = rng.sample(names, PROVED_PER_RUN)
        run = PastRun(time=now, check="pool", status="OK", turnaround=rng.uniform(3, 30), passed=passed)
        store.add_history(db, pool, [run], ended)
        store.prune(db, now)


def _full_run(folder: str, names: list[str], rng: random.Random) -> float:
    """The seconds that a check spends on its state and its memory."""
    request, now = Request(name="pool", pool=POOL), time.time()
    survey = _survey(names, now)
    results = [
        CanaryResult(name="control", node=name, outcome="passed")
        for name in rng.sample(names, PROVED_PER_RUN)
    ]
    nodes = [
        Node(
            name=name, version=m.version, os=m.os, cores=m.cores, memory=m.memory, capabilities=m.capabilities
        )
        for name, m in survey.machines.items()
    ]
    report = Report(
        status="OK",
        summary="",
        started=now,
        pool=Pool(name=POOL, nodes=len(nodes)),
        nodes=nodes,
        canaries=results,
    )
    began = time.perf_counter()
    with closing(Store(folder, request.account, request.identity())) as files:
        state, _ = files.take_turn(Deadline.after(60))
        memory = Memory(files, request, Deadline.after(60), state.report)
        memory.name_pool(POOL)
        memory.observe(survey, now)
        memory.update(lambda known: proofs.note_results(known, results, [], now))
        memory.note_run(report, [], results, saw_all=True)
        history.add_run(state, report, 1)
        if not files.save(state) or memory.notes:
            raise ProbeError(f"the benchmark could not keep its state: {[*files.notes, *memory.notes][0]}")
    return time.perf_counter() - began


def _survey(names: list[str], now: float) -> Survey:
    slots = [
        Slot(
            name=f"slot1@{name}",
            machine=name,
            condor_version="$CondorVersion: 25.0.3 $",
            op_sys_and_ver="AlmaLinux9",
            last_heard_from=now,
            daemon_start_time=1,
            total_cpus=64,
            total_memory=256_000,
            has_file_transfer=True,
            has_file_transfer_plugin_methods=PLUGINS,
        )
        for name in names
    ]
    return Survey(slots, [Daemon(my_type="Collector", machine=POOL, daemon_start_time=1)])
