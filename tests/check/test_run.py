"""`run_check` as a library call, on one private pool."""

import fcntl
import json
import os
import time

import msgspec
import pytest

from probe.check import run_check
from probe.config import Config
from probe.config.canary import Canary
from probe.config.request import Request

SECRET = "hunter2hunter2"


@pytest.fixture
def state(shared_pool, request):
    return shared_pool.folder / request.node.name


@pytest.fixture
def check(shared_pool, state, mocker):
    mocker.patch.dict(os.environ, shared_pool.environment)
    return lambda **asked: (
        run_check(Request(account=shared_pool.account, state_dir=str(state), **asked)).report
    )


def test_neither_the_report_nor_the_state_holds_a_secret(check, state):
    leak = f"cannot fetch https://mira:{SECRET}@data.example.org/x"
    leaking = Canary(name="leak", script=f"echo '{leak}' >&2; exit 1")
    stuck = Canary(name="stuck", script=f": '{leak}'; sleep 600")
    config = Config(canary=[leaking, stuck])
    report = check(config=config, canaries=["leak"], carry_over=600)
    assert "https://mira:[hidden]@" in str(report) and SECRET not in str(report)
    check(config=config, canaries=["stuck"], carry_over=20, timeout=12)
    stored = b"".join(path.read_bytes() for path in (*state.glob("checks/*"), *state.glob("memory*")))
    assert b"https://mira:[hidden]@" in stored and SECRET.encode() not in stored


def test_an_audit_without_canaries_reads_the_settings_too(check):
    report = check(no_canaries=True, read_settings=True)
    assert sorted(daemon.split()[0] for daemon in report.settings) == ["schedd", "startd"]


def test_a_crash_in_the_audit_costs_only_the_audit(check, mocker):
    mocker.patch("probe.check.auditing.run_audit", side_effect=IndexError("oops"))
    report = check(canaries=["control"])
    assert (report.status, report.canaries[0].outcome) == ("UNKNOWN", "passed")
    assert "IndexError: oops" in report.summary
    broken = Config(canary=[Canary(name="broken", script="exit 1")])
    assert check(config=broken, canaries=["broken"]).canaries[0].outcome == "failed"


def test_a_memory_that_stays_unusable_is_news_once(check, shared_pool, state):
    check(no_canaries=True)
    (state / "memory.sqlite").unlink()
    (state / "memory.sqlite").mkdir()
    request = Request(account=shared_pool.account, state_dir=str(state), no_canaries=True)
    runs = [run_check(request), run_check(request)]
    assert [run.news for run in runs] == [True, False]
    assert all(sum("could not be updated" in note for note in run.report.notes) == 1 for run in runs)


def test_a_verdict_from_the_future_is_never_replayed(check, state):
    check(no_canaries=True)
    (path,) = state.glob("checks/*.json")
    stored = json.loads(path.read_text())
    stored["report"].update(started=time.time() + 3600, summary="from the future")
    path.write_bytes(msgspec.json.encode(stored))
    with path.with_suffix(".lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # as the released version takes it
        assert check(no_canaries=True, timeout=2).status == "UNKNOWN"
    again = check(no_canaries=True)
    assert (again.status, again.verdict_time) == ("OK", None) and again.started < time.time()
