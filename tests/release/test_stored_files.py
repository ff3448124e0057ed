"""What released commits wrote still opens whole, and their canaries can still be collected."""

import json
import os
import re
import shutil
import time
from pathlib import Path

import msgspec
import pytest
from prometheus_client.parser import text_string_to_metric_families

from probe.cli.main import main
from probe.config import load_config
from probe.formats import render
from probe.logs.saved_runs import load_run
from probe.state.store import read_state
from probe.system.tomlfile import read_toml
from tests.harness import run_probe

FIRST, SECOND = RELEASES = [Path(__file__).with_name(commit) for commit in ("3a20496", "1e7b942")]
STATE_FILES = [path for release in RELEASES for path in sorted(release.glob("state/checks/*.json"))]
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def missing(whole, part, path=""):
    """The places at which `whole` does not hold what `part` does."""
    if isinstance(part, dict) and isinstance(whole, dict):
        pairs = {key: (whole.get(key, "(absent)"), value) for key, value in part.items()}
    elif isinstance(part, list) and isinstance(whole, list) and len(whole) == len(part):
        pairs = dict(enumerate(zip(whole, part)))
    else:
        return [] if whole == part else [f"{path}: {whole!r} instead of {part!r}"]
    return [place for key, pair in pairs.items() for place in missing(*pair, f"{path}/{key}")]


def plain(value):
    return json.loads(msgspec.json.encode(value))


@each_release
def test_a_saved_run_opens_whole(release):
    assert (
        missing(plain(load_run(release / "run.json")), json.loads((release / "run.json").read_text())) == []
    )


@pytest.mark.parametrize("path", STATE_FILES, ids=lambda path: path.stem)
def test_a_state_file_opens_whole(path):
    assert missing(plain(read_state(path)), json.loads(path.read_text())) == []


@each_release
def test_a_config_opens_whole(release):
    path = str(release / "config.toml")
    assert missing(plain(load_config(path)), read_toml(path)) == []


@pytest.mark.parametrize(("release", "word"), [(FIRST, "proxy"), (SECOND, "wn2.site.test")])
def test_a_saved_run_is_still_of_use(release, word):
    for command in (["diagnose"], ["compare", release / "run.json"]):
        assert word in run_probe(*command, release / "run.json", "--format=text").stdout


def test_the_metrics_keep_their_names_and_labels():
    def series(text):
        return {(s.name, *sorted(s.labels)) for f in text_string_to_metric_families(text) for s in f.samples}

    now = render("prometheus", load_run(SECOND / "run.json"))
    assert series((SECOND / "metrics.prom").read_text()) - series(now) == set()


def test_the_performance_data_keep_their_order():
    def labels(text):
        return re.findall(r"(\w+)=", text.splitlines()[0].partition("|")[2])

    released = labels((SECOND / "nagios.txt").read_text())
    assert labels(render("nagios", load_run(SECOND / "run.json")))[: len(released)] == released != []


@pytest.mark.parametrize("command", ["nodes", "history", "silence"])
def test_a_memory_gives_all_that_it_gave_then(command, tmp_path, mocker, capfd):
    state = shutil.copytree(SECOND / "state", tmp_path / "state")
    mocker.patch("time.time", return_value=json.loads((SECOND / "history.json").read_text())["until"])
    assert main([command, f"--state-dir={state}", "--format=json"]) == 0
    assert (
        missing(json.loads(capfd.readouterr().out), json.loads((SECOND / f"{command}.json").read_text()))
        == []
    )


@pytest.mark.core
@each_release
def test_carried_over_canaries_are_collected(release, probe):
    states = [json.loads(path.read_text()) for path in release.glob("state/checks/*.json")]
    (state,) = [state for state in states if state["batch"]]
    batch = state["batch"]
    check = [
        "--carry-over=600",
        "--name=sample",
        *(f"--canary={t['canary']['name']}" for t in batch["trials"]),
    ]
    schedd = probe.check(*check).canaries[0]["schedd"]
    (state_file,) = probe.state.glob("checks/*.json")
    # Only what names the sample's own machine and day is changed.
    batch.update(created=time.time(), expires=time.time() + 600)
    for trial in batch["trials"]:
        trial["sandbox"] = str(probe.state / "work" / batch["id"] / Path(trial["sandbox"]).name)
        trial["result"]["schedd"] = schedd
    state_file.write_text(json.dumps(state))
    files = shutil.copytree(release / "state/work" / batch["id"], probe.state / "work" / batch["id"])
    for path in (files, *files.rglob("*")):
        os.chown(path, probe.pool.account.uid, probe.pool.account.gid)
    result = probe.check(*check)
    collected = {(canary["job"], canary["outcome"]) for canary in result.canaries}
    assert result.code == 0, result
    assert {(trial["result"]["job"], "passed") for trial in batch["trials"]} <= collected
