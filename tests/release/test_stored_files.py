"""What commit 3a20496 wrote still opens whole, and its canaries can still be collected."""

import json
import os
import shutil
import time
from pathlib import Path

import msgspec
import pytest

from probe.config import load_config
from probe.logs.saved_runs import load_run
from probe.state.store import read_state
from tests.harness import run_probe

SAMPLES = Path(__file__).with_name("3a20496")
(STATE_FILE,) = SAMPLES.glob("state/checks/*.json")


def holds(whole, part):
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


@pytest.mark.parametrize(("path", "read"), [(SAMPLES / "run.json", load_run), (STATE_FILE, read_state)])
def test_a_stored_file_opens_whole(path, read):
    assert holds(json.loads(msgspec.json.encode(read(path))), json.loads(path.read_text()))


def test_the_config_opens():
    assert load_config(str(SAMPLES / "config.toml")).canary


@pytest.mark.parametrize("command", [["diagnose"], ["compare", SAMPLES / "run.json"]])
def test_the_saved_run_is_still_of_use(command):
    assert "proxy" in run_probe(*command, SAMPLES / "run.json", "--format=text").stdout


@pytest.mark.core
def test_carried_over_canaries_are_collected(probe):
    check = ("--canary", "control", "--canary", "inputs", "--carry-over", "600", "--name", "sample")
    schedd = probe.check(*check).canaries[0]["schedd"]
    (state_file,) = probe.state.glob("checks/*.json")
    # Only what names the sample's own machine and day is changed.
    state = json.loads(STATE_FILE.read_text())
    batch = state["batch"]
    batch.update(created=time.time(), expires=time.time() + 600)
    for trial in batch["trials"]:
        trial["sandbox"] = str(probe.state / "work" / batch["id"] / Path(trial["sandbox"]).name)
        trial["result"]["schedd"] = schedd
    state_file.write_text(json.dumps(state))
    files = shutil.copytree(SAMPLES / "state/work" / batch["id"], probe.state / "work" / batch["id"])
    for path in (files, *files.rglob("*")):
        os.chown(path, probe.pool.account.uid, probe.pool.account.gid)
    result = probe.check(*check)
    assert (result.code, result.report["load"]["jobs"]) == (0, 0), result
    assert [c["job"] for c in result.canaries] == [trial["result"]["job"] for trial in batch["trials"]]
