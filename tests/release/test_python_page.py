"""docs/python.md is true."""

import importlib
import re
import shutil
import sys

from tests.harness import PROJECT, run_probe
from tests.release.interface import supported_names

PAGE = (PROJECT / "docs/python.md").read_text()
CHECK, DIAGNOSE = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


def run_example(code, directory, env=None):
    return run_probe("-c", code, command=[sys.executable], cwd=directory, env=env)


def test_every_supported_name_exists():
    names = [each.split(":") for each in supported_names(PAGE)]
    assert names and [pair for pair in names if not hasattr(importlib.import_module(pair[0]), pair[1])] == []


def test_the_check_example_honours_its_config(pool, tmp_path):
    (tmp_path / "site.toml").write_text(
        f'pool = "{pool.address}"\nrun_as = "{pool.account.name}"\n'
        f'state_dir = "{pool.folder}/state"\nwarning = 0.001\n'
    )
    done = run_example(CHECK.replace("load_config()", 'load_config("site.toml")'), tmp_path, pool.environment)
    assert (done.returncode, done.stdout.split()[:2]) == (1, ["WARNING", "slow-turnaround:"]), done
    assert (tmp_path / "run.json").exists() and (pool.folder / "state").is_dir()


def test_the_diagnose_example(tmp_path):
    shutil.copy(
        PROJECT / "tests/samples/logs/proxy-delegation-23.9/StarterLog.slot1_1", tmp_path / "StarterLog"
    )
    assert run_example(DIAGNOSE, tmp_path).stdout.startswith("proxy-delegation-failed ")
