"""Every name of a release keeps working: in Python with the calls that it took, and in scripts."""

import importlib
import json
import re
from functools import reduce
from pathlib import Path
from unittest import mock

import pytest

from probe.system.tomlfile import read_toml
from tests.harness import PROJECT
from tests.release.interface import interface
from tests.release.surface import parameters

HERE = Path(__file__).parent
RELEASED = [
    pytest.param(module_name, names, id=f"{path.stem}-{module_name}")
    for path in sorted(HERE.glob("names-*.json"))
    for module_name, names in json.loads(path.read_text()).items()
]


def takes_the_same_calls(old, new):
    def positional(names):
        return [name.rstrip("=") for name in names if not name.startswith("*")]

    def required(names):
        return {name.lstrip("*") for name in names if not name.endswith("=")}

    return (
        positional(new)[: len(positional(old))] == positional(old)
        and {name.strip("*=") for name in old} <= {name.strip("*=") for name in new}
        and required(new) <= required(old)
    )


@pytest.mark.parametrize(("module_name", "names"), RELEASED)
def test_a_released_module_keeps_its_names_and_parameters(module_name, names):
    module = importlib.import_module(module_name)
    for name, old in names.items():
        value = reduce(getattr, name.split("."), module)
        assert old is None or takes_the_same_calls(old, parameters(value)), (name, old, parameters(value))


def test_the_released_flags_fields_codes_and_symptoms_are_all_there():
    released, now = json.loads((HERE / "interface-1e7b942.json").read_text()), interface()
    lost = {kind: set(names) - set(now.get(kind, ())) for kind, names in released.items()}
    assert {kind: names for kind, names in lost.items() if names} == {}


@pytest.mark.parametrize("new", [["b", "a"], ["a"], ["a", "b", "c"], ["a", "*b="], ["a", "b"]])
def test_a_changed_signature_is_noticed(new):
    assert not takes_the_same_calls(["a", "b="], new)


def test_the_source_uses_no_old_path():
    from probe.released import MOVED

    paths = {name: PROJECT / name.replace(".", "/") for name in MOVED}
    gone = [name for name, path in paths.items() if not (path.is_dir() or path.with_suffix(".py").exists())]
    old_import = re.compile(rf"^\s*(from|import) ({'|'.join(map(re.escape, gone))})\s", re.MULTILINE)
    sources = (PROJECT / "probe").rglob("*.py")
    assert gone and [path for path in sources if old_import.search(path.read_text())] == []


def test_a_name_that_is_patched_at_its_old_path_changes_where_it_now_is():
    from probe.logs import saved_runs

    limit = saved_runs.MAX_RUN_BYTES
    with mock.patch("probe.runfile.MAX_RUN_BYTES", 7):
        assert saved_runs.MAX_RUN_BYTES == 7
    assert limit == saved_runs.MAX_RUN_BYTES
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(importlib.import_module("probe.runfile"), "MAX_RUN_BYTES", 7)
    assert limit == saved_runs.MAX_RUN_BYTES


def test_every_package_goes_into_the_wheel():
    listed = read_toml(str(PROJECT / "pyproject.toml"))["tool"]["setuptools"]["packages"]
    found = {
        ".".join(path.parent.relative_to(PROJECT).parts) for path in PROJECT.glob("probe/**/__init__.py")
    }
    assert set(listed) == {*found, "probe.jobs"}
