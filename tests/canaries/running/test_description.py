"""What a canary asks of the pool."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from probe.canaries.mechanisms.sandbox import MIB, Sandbox
from probe.canaries.running.description import describe
from probe.config import CanarySettings, Config
from probe.demo.faults import add_transform
from probe.judge import Timers
from probe.state.batch import Batch, Manifest
from tests.canaries.trials import trial
from tests.harness import Probe


def commands(config=None, timers=None, size=0, **fields):
    sandbox = Sandbox(Path("/canary"), Manifest(nonce="n"), size=size)
    batch = Batch(id="b", created=0, expires=0)
    return describe(trial(**fields), sandbox, batch, "home", config or Config(), timers)


@pytest.mark.parametrize(
    ("config", "alive", "spooled", "lease"),
    [
        (Config(), 300, False, "900"),
        (Config(), 600, False, "1800"),
        (Config(), 300, True, "2400"),
        (Config(canaries=CanarySettings(lease=30)), 300, False, "900"),
        (Config(canaries=CanarySettings(lease=5000)), 300, False, "5000"),
        (Config(submit={"Job_Lease_Duration": 60}), 300, False, "900"),
        (Config(submit={"job_lease_duration": "2 * 60"}), 300, False, "max({2 * 60, 900})"),
        (Config(submit={"job_lease_duration": 0}), 300, False, "0"),
    ],
)
def test_no_lease_is_short_enough_to_hurry_the_schedd(config, alive, spooled, lease):
    assert commands(config, Timers(alive_interval=alive), spooled=spooled)["job_lease_duration"] == lease


def test_nor_is_one_that_is_given_as_an_attribute():
    assert commands(Config(submit={"+JobLeaseDuration": 30}))["MY.JobLeaseDuration"] == "900"


def test_a_failed_canary_leaves_its_slot_long_before_its_lease_ends(make_pool, old_release):
    """A 23.9.6 starter whose output transfer has failed waits for its shadow to come back."""
    pool = make_pool(workers=0)
    worker = pool.add_worker(old_release)
    add_transform(pool.access_point, "lose", 'SET TransferOutput "absent.dat"')
    pool.start()
    assert "output-transfer-failed" in Probe(pool).check("--canary=control").symptoms
    assert any("waiting for job lease" in log.read_text() for log in worker.log.glob("StarterLog.*"))
    pool.wait_until(lambda: pool.status("-af", "State") == ["Unclaimed"], "the slot to be free")


@pytest.mark.parametrize("megabytes", [0, 16, 128, 450, 2048])
def test_the_files_fit_a_volume_of_the_requested_size(tmp_path, megabytes):
    """With LVM, the starter makes such a file system, and holds a job that fills 98% of it."""
    volume = tmp_path / "volume"
    volume.touch()
    os.truncate(volume, int(commands(size=megabytes * MIB)["request_disk"].rstrip("K")) * 1024)
    subprocess.run(["/sbin/mke2fs", "-qF", "-t", "ext4", "-m", "0", "-O", "^has_journal", volume], check=True)
    summary = subprocess.check_output(["/sbin/dumpe2fs", "-h", volume], text=True, stderr=subprocess.DEVNULL)
    free, block = (int(re.search(rf"{key}: +(\d+)", summary)[1]) for key in ("Free blocks", "Block size"))
    assert 0.98 * free * block > (megabytes + 8) * MIB
