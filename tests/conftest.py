"""Fixtures for running the probe as a user would, against real daemons."""

import fcntl
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import settings

from probe.demo.pool import PrivatePool
from probe.demo.releases import find_release
from tests.harness import PROJECT, Probe

PUBLIC_FOLDER = "HTCONDOR_PROBE_TEST_FOLDER"
pytest_plugins = ["tests.site.fixtures"]

os.environ.pop("COLUMNS", None)  # pytest's workers inherit one, and the probe would wrap its lines to it
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    if not hasattr(config, "workerinput"):  # the workers inherit it
        folder = tempfile.TemporaryDirectory(prefix="htcondor-probe-test-")
        config.add_cleanup(folder.cleanup)
        os.chmod(folder.name, 0o755)
        os.environ[PUBLIC_FOLDER] = folder.name


def pytest_itemcollected(item):
    if {"new_release", "old_release", "public_install"} & set(item.fixturenames):
        item.add_marker(pytest.mark.live)


@pytest.fixture(scope="session")
def new_release():
    return find_release("new")


@pytest.fixture(scope="session")
def old_release():
    return find_release("old")


@pytest.fixture
def make_pool(new_release):
    """Build pools, not yet started, that end with the test."""
    with ExitStack() as stack:

        def make(workers=1, release=new_release, **options):
            pool = stack.enter_context(PrivatePool(release, **options))
            for _ in range(workers):
                pool.add_worker()
            return pool

        yield make


@pytest.fixture
def pool(make_pool):
    """A running, healthy pool with one worker."""
    pool = make_pool()
    pool.start()
    return pool


@pytest.fixture(scope="module")
def shared_pool(new_release):
    """Like `pool`, for all the tests of a module that leave it as it was."""
    with PrivatePool(new_release) as pool:
        pool.add_worker()
        pool.start()
        yield pool


@pytest.fixture
def probe(pool):
    return Probe(pool)


@pytest.fixture(scope="session")
def public_folder():
    """A scratch folder that every user can enter, which pytest's own are not. All workers share it."""
    return Path(os.environ[PUBLIC_FOLDER])


@pytest.fixture(scope="session")
def public_install(public_folder):
    """The bin folder of a built wheel's install, outside the checkout, that any user can run."""
    source, wheels, venv = (public_folder / name for name in ("source", "wheels", "venv"))
    with (public_folder / "install.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not source.exists():
            shutil.copytree(
                PROJECT, source, ignore=shutil.ignore_patterns(".*", "tests", "build", "*.egg-info")
            )
            pip = [sys.executable, "-m", "pip", "-q"]
            subprocess.run([*pip, "wheel", "--no-deps", "-w", wheels, source], check=True)
            subprocess.run(["/usr/bin/python3", "-m", "venv", "--without-pip", venv], check=True)
            subprocess.run([*pip, "--python", venv / "bin/python", "install", *wheels.iterdir()], check=True)
    return venv / "bin"
