import json
import os
import time
from pathlib import Path

import msgspec
import pytest

from probe.canaries.planning.targets import Target, in_rotation_order
from probe.config.request import Request
from probe.errors import ProbeError
from probe.model import Report
from probe.state import history, store
from probe.state.model import State, Visit
from probe.system.account import Account

SAMPLE = Path(__file__).parent / "state-version-1.json"


def contains(whole, part):
    if isinstance(part, dict):
        return all(key in whole and contains(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) >= len(part) and all(map(contains, whole, part))
    return whole == part


def test_a_version_1_state_file_opens_whole():
    state = store.read_state(SAMPLE)
    assert state.batch.trials and state.verdict.canaries and state.visits and state.history
    assert contains(json.loads(msgspec.json.encode(state)), json.loads(SAMPLE.read_text()))


def test_a_check_keeps_its_file_name_from_release_to_release(tmp_path):
    identity = Request(pool="cm.example.org", each="node").identity()
    store.Store(str(tmp_path), Account.current(), {**identity, "a later key": ""}).save(State())
    assert [path.name for path in tmp_path.glob("checks/*.json")] == ["f780964df83bc8a10fb4.json"]


def test_a_newer_state_file_is_refused_and_left_alone(tmp_path):
    kept = store.Store(str(tmp_path), Account.current(), Request().identity())
    kept.save(State(version=2))
    with pytest.raises(ProbeError, match="needs a newer htcondor-probe"):
        kept.load()
    assert len(list(tmp_path.glob("checks/*.json"))) == 1


def test_the_folder_forgets_checks_that_nobody_runs(tmp_path):
    store.Store(str(tmp_path), Account.current(), Request(name="old").identity()).save(State())
    (old,) = tmp_path.glob("checks/*.json")
    os.utime(old, (0, time.time() - store.MAX_UNUSED_SECONDS - 1))
    first, second = (store.Store(str(tmp_path), Account.current(), Request().identity()) for _ in range(2))
    assert first.save(State()) and first.save(State())
    assert old.exists()  # it may be this one run's clock that is wrong
    second.save(State())
    assert [path.stem != old.stem for path in (tmp_path / "checks").iterdir()] == [True, True]


def announced(statuses, confirm):
    state, shown = State(), []
    for number, letter in enumerate(statuses, 1):
        status = {"O": "OK", "W": "WARNING", "C": "CRITICAL", "U": "UNKNOWN"}[letter]
        history.add_run(state, Report(status=status, summary="", started=number), confirm)
        shown.append(state.report)
    return shown, state


@pytest.mark.parametrize(
    ("seen", "confirm", "shown"),
    [
        ("OCOC", 1, "OCOC"),
        ("OCOCOCCO", 2, "OOOOOOCC"),
        ("OWCCOOO", 3, "OOOCCCO"),
        ("OUC", 3, "OUC"),
        ("CO", 3, "CC"),
    ],
)
def test_damping(seen, confirm, shown):
    assert "".join(report.status[0] for report in announced(seen, confirm)[0]) == shown


def test_failing_since_spans_a_run_with_no_verdict_and_history_is_bounded():
    assert [report.failing_since for report in announced("OWUCOC", 1)[0]] == [None, 2, 2, 2, None, 6]
    assert len(announced("O" * 300, 1)[1].history) == history.MAX_RUNS


def test_changed_and_new_nodes_go_before_the_least_recently_tried():
    targets = [
        Target(name, "", [], version="25.0.1", os="EL9") for name in ("recent", "old", "new", "changed")
    ]
    visits = {
        "recent": Visit("25.0.1/EL9", 9),
        "old": Visit("25.0.1/EL9", 1),
        "changed": Visit("24.0.1/EL9", 10),
    }
    assert [target.key for target in in_rotation_order(targets, visits)] == [
        "changed",
        "new",
        "old",
        "recent",
    ]
