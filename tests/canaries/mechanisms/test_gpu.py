"""A GPU that is advertised must be handed over, and must answer."""

import subprocess

import pytest

from probe.canaries.mechanisms import gpu
from tests.canaries.mechanisms import gpus
from tests.harness import Probe

OURS = 'echo "GPU 1: Simulated (UUID: GPU-aaaa1111-2222)"'
ANOTHER = 'echo "GPU 0: Simulated (UUID: GPU-bbbb1111-2222)"'
LOST = 'echo "Unable to determine the device handle for gpu 0000:3B:00.0: Unknown Error"; exit 15'


def test_a_device_that_does_not_answer_is_a_fault_and_a_reserved_one_is_not(make_pool):
    pool = make_pool(workers=0)
    gpus.add(pool.add_worker(), tool=gpus.LISTS_THE_DEVICES)
    broken = gpus.add(pool.add_worker(), tool=gpus.NO_DRIVER)
    reserved = gpus.add(pool.add_worker(START='(TARGET.RequestGPUs ?: 0) == 0 || TARGET.Owner == "ml"'))
    pool.start()
    result = Probe(pool).check("--canary=control", "--canary=gpu", "--each", "node")
    assert (result.code, result.symptoms, result.blamed) == (2, ["gpu-unusable"], {broken.name}), result
    assert "version mismatch" in result.findings[0]["summary"]
    assert result.outcomes("failed") == {("gpu", broken.name)}
    assert result.outcomes("skipped") == {("gpu", reserved.name)}

    for worker in pool.workers[:2]:
        pool.remove_worker(worker)
    result = Probe(pool).check("--canary=control", "--canary=gpu", "--state-dir", pool.folder / "alone")
    assert (result.status, result.findings, len(result.outcomes("skipped"))) == ("OK", [], 1), result


@pytest.mark.parametrize(
    ("environment", "tools", "answer"),
    [
        ({}, {"nvidia-smi": OURS}, "yes"),
        ({}, {"nvidia-smi": f"{OURS}; {LOST}"}, "yes"),
        ({}, {"nvidia-smi": f"{ANOTHER}; {LOST}"}, "GPU-aaaa1111 does not answer nvidia-smi"),
        ({}, {"nvidia-smi": "exit 0"}, "GPU-aaaa1111 does not answer nvidia-smi: no output"),
        ({}, {"nvidia-smi": gpus.NO_DRIVER, "rocm-smi": 'echo "GPU[0] : Unique ID: 0xaa"'}, "yes"),
        ({}, {"rocm-smi": 'echo "Driver not initialized"'}, "GPU-aaaa1111 does not answer rocm-smi"),
        ({"_CONDOR_AssignedGPUs": "CUDA1", "CUDA_VISIBLE_DEVICES": "1"}, {"nvidia-smi": OURS}, "yes"),
        ({"_CONDOR_AssignedGPUs": ""}, {"nvidia-smi": OURS}, "no GPU was assigned"),
        (
            {"CUDA_VISIBLE_DEVICES": "10000"},
            {},
            "GPU-aaaa1111 is assigned, but CUDA_VISIBLE_DEVICES hides it",
        ),
    ],
)
def test_what_the_job_reports(tmp_path, environment, tools, answer):
    for name, body in tools.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    assigned = {"_CONDOR_AssignedGPUs": "GPU-aaaa1111", "PATH": f"{tmp_path}:/usr/bin:/bin"}
    script = f'say() {{ echo "$*"; }}\n{gpu._REPORT}'
    said = subprocess.check_output(["sh", "-c", script], env={**assigned, **environment}, text=True)
    assert said.splitlines()[-1].startswith(f"gpu {answer}")
