"""The memory's file: pools' names, its format, its bounds, and what can happen to it."""

import gc
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import msgspec
import pytest

from probe.check.pool_state import Memory
from probe.config.request import Request
from probe.deadline import Deadline
from probe.errors import ProbeError
from probe.model import Node, Pool, Report, Silence
from probe.state.memory import aliases, database, losses, store
from probe.state.memory.database import FILE_NAME, Database
from probe.state.memory.episode_records import PastRun
from probe.state.memory.records import DAY
from probe.state.store import Store
from probe.system.account import Account
from tests.state.memory.pools import CATALOGUE, FOUR, survey
from tests.state.test_store import contains

SAMPLE = Path(__file__).with_name("memory-version-1.sql")


def look(folder, nodes, name="cm.example.org", last=None, seconds=60, **options):
    request = Request(pool=name)
    with closing(Store(str(folder), request.account, request.identity())) as state:
        memory = Memory(state, request, Deadline.after(seconds), last)
    memory.name_pool(name)
    memory.observe(survey(nodes, **options), time.time())
    return memory


def missing(memory):
    return losses.missing_nodes(memory.known)


def opened(folder):
    return Database(folder, Account.current())


def from_sample(folder):
    with closing(sqlite3.connect(folder / FILE_NAME)) as db:
        db.executescript(SAMPLE.read_text())
    return opened(folder)


@pytest.mark.parametrize(
    "name", ["CM.example.org.:9618", "cm", "192.0.2.1", "cm2, cm", "<192.0.2.1:9618?a=b>"]
)
def test_a_pool_is_the_same_however_it_is_named(tmp_path, name):
    look(tmp_path, FOUR)
    assert missing(look(tmp_path, FOUR[:3], name)) == ["wn4"]


def test_pools_that_share_a_state_directory_do_not_share_nodes(tmp_path):
    look(tmp_path, FOUR)
    assert missing(look(tmp_path, ["other1"], "cm.other.org", host="cm.other.org")) == []
    assert missing(look(tmp_path, FOUR)) == []
    assert aliases.named("[::1]:9619, cm:x") == ["::1:9619", "cm:x"]


def test_the_sample_of_version_1_opens_whole(tmp_path):
    def read(db):
        stored = {
            (kind, key): record for kind, key, record in db.execute("SELECT kind, key, record FROM facts")
        }
        known = store.load(db, store.find_pool(db, ["cm.example.org:9618"]))
        return (
            stored,
            known,
            store.runs_since(db, 1, 0),
            store.episodes_since(db, 1, 0),
            store.silences(db, 0),
        )

    stored, known, runs, ended, silences = from_sample(tmp_path).read(read, 1)
    assert {kind for kind, _ in stored} == {"nodes", "failures", "episodes", "starts"}
    for (kind, key), record in stored.items():
        then, now = (
            msgspec.json.decode(record),
            msgspec.json.decode(msgspec.json.encode(getattr(known, kind)[key])),
        )
        assert contains(now, then)
    assert (known.pool.name, len(runs), len(ended), len(silences)) == ("cm.example.org", 3, 1, 1)
    assert look(tmp_path, FOUR).notes == []


def test_a_later_version_is_refused_and_left_alone(tmp_path):
    from_sample(tmp_path).write(lambda db: db.execute("PRAGMA user_version = 2"), 1)
    before = (tmp_path / FILE_NAME).read_bytes()
    with pytest.raises(ProbeError, match="needs a newer htcondor-probe"):
        look(tmp_path, FOUR)
    assert (tmp_path / FILE_NAME).read_bytes() == before


@pytest.mark.parametrize("damage", ["header", "cut", "record", "table"])
def test_a_damaged_memory_is_set_aside_and_the_last_report_restores_its_nodes(tmp_path, damage, request):
    gc.disable()  # or it might happen to close what holds the file's lock
    request.addfinalizer(gc.enable)
    look(tmp_path, FOUR)
    path = tmp_path / FILE_NAME
    if damage in ("header", "cut"):
        path.write_bytes(b"x" * 9000 if damage == "header" else path.read_bytes()[:5000])
    else:
        statement = "UPDATE facts SET record = x'7bff'" if damage == "record" else "DROP TABLE facts"
        opened(tmp_path).write(lambda db: db.execute(statement), 1)
    last = Report(
        status="OK",
        summary="",
        started=time.time() - 300,
        nodes=[Node(name=name, cores=8, memory=16000) for name in FOUR],
        pool=Pool(missing=["wn5"]),
        silences=[Silence(node="wn5", until=time.time() + 999)],
    )
    memory = look(tmp_path, FOUR[:3], last=last)
    assert "set aside" in memory.notes[0] and path.with_suffix(".damaged").exists()
    again = look(tmp_path, FOUR[:3])
    assert (missing(again), again.silenced, again.notes) == (["wn4", "wn5"], {"wn5"}, [])


def test_on_a_full_disk_a_loss_is_still_found(tmp_path, mocker):
    look(tmp_path, FOUR)
    connect = sqlite3.connect

    def without_room(*arguments, **options):
        db = connect(*arguments, **options)
        db.execute("PRAGMA max_page_count = 1")  # no more than it has
        return db

    mocker.patch.object(database.sqlite3, "connect", without_room)
    mocker.patch("time.time", return_value=time.time() + 1000)
    memory = look(tmp_path, [*FOUR[:3], *(f"new{number}" for number in range(200))])
    assert "disk is full" in memory.notes[0] and not (tmp_path / "memory.damaged").exists()
    assert [finding.nodes for finding in losses.vanished(memory.known, CATALOGUE, 900, ())] == [["wn4"]]


def test_a_writer_that_is_killed_leaves_the_memory_as_it_was(tmp_path):
    look(tmp_path, [f"wn{number}" for number in range(2000)])
    script = (
        "import sqlite3, sys; db = sqlite3.connect(sys.argv[1]); db.execute('PRAGMA cache_size = 1');"
        "db.execute('DELETE FROM facts'); print(flush=True); sys.stdin.read()"
    )
    command = [sys.executable, "-c", script, tmp_path / FILE_NAME]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        assert "locked" in look(tmp_path, FOUR, seconds=0.2).notes[0]
        writer.kill()
    memory = look(tmp_path, FOUR)
    assert (memory.notes, len(memory.known.nodes)) == ([], 2000)


def test_overlapping_runs_lose_nothing_and_an_older_survey_does_not_overwrite_a_newer(tmp_path):
    def run(number):
        memory = look(tmp_path, FOUR, seconds=600)
        memory.note_run(Report(status="OK", summary="", started=time.time()), [], [], saw_all=True)
        return memory

    with ThreadPoolExecutor(4) as threads:
        memories = list(threads.map(run, range(12)))
    assert [memory.notes for memory in memories] == [[]] * 12
    assert len(opened(tmp_path).read(lambda db: store.runs_since(db, 1, 0), 1)) == 12
    memories[0].observe(survey([]), began=time.time() - 600)
    assert missing(memories[0]) == []


def test_history_is_bounded_by_age_and_by_size(tmp_path, mocker):
    def fill(db):
        pool = store.enrol_pool(db, ["cm:9618"])
        for day in range(500):
            run = PastRun(time=day * DAY, check="c", status="OK", passed=["n" * 2000])
            store.add_history(db, pool, [run], [])
            store.prune(db, day * DAY)
        return [run.time / DAY for run in store.runs_since(db, pool, 0)]

    assert opened(tmp_path).write(fill, 1) == list(range(100, 500))
    (tmp_path / FILE_NAME).unlink()
    mocker.patch.object(store, "MAX_BYTES", 300_000)
    days = opened(tmp_path).write(fill, 1)
    assert days[-1] == 499 and 20 < len(days) < 150 and (tmp_path / FILE_NAME).stat().st_size < 330_000


def test_the_number_of_pools_is_bounded(tmp_path):
    for number in range(store.MAX_POOLS + 3):
        look(tmp_path, FOUR, f"cm{number}", host=f"cm{number}")
    pools = opened(tmp_path).read(store.pools, 1)
    assert {record.name for record in pools.values()} == {f"cm{n + 3}" for n in range(store.MAX_POOLS)}
