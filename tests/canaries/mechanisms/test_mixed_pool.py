"""A pool with containers and GPUs on only some nodes is OK."""

import pytest

from probe.demo.pool import PrivatePool
from tests.canaries.mechanisms import apptainer, gpus
from tests.harness import Probe

CONTAINERS, GPU_WITH_TOOL, GPU_ALONE = (f"wn{number}.pool.test" for number in (1, 2, 3))


@pytest.fixture(scope="module")
def mixed_pool(new_release):
    with PrivatePool(new_release) as pool:
        worker = pool.add_worker()
        apptainer.runtime(worker)
        apptainer.accept_sif(worker)
        apptainer.sif(apptainer.image(pool.folder / "image"), pool.folder / "image.sif")
        gpus.add(pool.add_worker(), tool=gpus.LISTS_THE_DEVICES)
        gpus.add(pool.add_worker(), count=1)
        pool.start()
        yield pool


@pytest.fixture
def probe(mixed_pool):
    """Once the collector shows the GPUs free again after the test before."""
    taken = ("-constraint", "PartitionableSlot && GPUs < TotalGPUs", "-af", "Name")
    mixed_pool.wait_until(lambda: not mixed_pool.status(*taken), "the GPUs to be free")
    return Probe(mixed_pool)


def fates(result, name):
    return {c["node"]: (c["outcome"], c["reason"]) for c in result.canaries if c["name"] == name}


def test_standard_proves_each_feature_where_it_is(probe):
    config = probe.config(f'[canaries]\ncontainer_image = "{probe.pool.folder}/image.sif"')
    result = probe.check(config, "--each", "node")
    assert (result.code, result.report["findings"]) == (0, []), result
    assert fates(result, "container") == {
        CONTAINERS: ("passed", ""),
        GPU_WITH_TOOL: ("skipped", "the node has no container runtime"),
        GPU_ALONE: ("skipped", "the node has no container runtime"),
    }
    assert fates(result, "gpu") == {
        CONTAINERS: ("skipped", "the node has no GPU"),
        GPU_WITH_TOOL: ("passed", ""),
        GPU_ALONE: ("passed", "only the assignment was proved, as the job found no nvidia-smi or rocm-smi"),
    }
    assert probe.canaries_queued() == []


def test_the_canaries_find_their_nodes_through_a_remote_schedd(probe):
    config = probe.config(f"""
        [submit]
        transfer_container = false
        [canaries]
        container_image = "{probe.pool.folder}/image"
    """)
    result = probe.check(config, "--remote", "--canary=container", "--canary=gpu")
    assert (result.code, len(result.outcomes("passed"))) == (0, 2), result
    assert ("container", CONTAINERS) in result.outcomes("passed")


def test_a_sites_own_canaries_apply_only_where_they_can(probe):
    config = probe.config("""
        [[canary]]
        name = "with-where"
        where = "TARGET.TotalGPUs > 1"
        [[canary]]
        name = "without-where"
        submit = { request_gpus = 1 }
    """)
    names = [f"--canary={name}" for name in ("control", "with-where", "without-where")]
    result = probe.check(config, "--each", "node", *names)
    assert (result.code, result.report["findings"]) == (0, []), result
    assert result.outcomes("skipped") == {
        ("with-where", CONTAINERS),
        ("with-where", GPU_ALONE),
        ("without-where", CONTAINERS),
    }
    assert fates(result, "with-where")[CONTAINERS][1] == "no slot there satisfies TARGET.TotalGPUs > 1"
    assert len(result.outcomes("passed")) == 6


def test_a_gpu_that_a_user_has_is_not_waited_for(probe):
    pool = probe.pool
    cluster = pool.submit(request_gpus="1", requirements=f'Machine == "{GPU_ALONE}"')
    try:
        taken = ("-constraint", "PartitionableSlot && TotalGPUs > 0 && GPUs == 0", "-af", "Name")
        pool.wait_until(lambda: pool.status(*taken), "the user's job to take the GPU")
        result = probe.check("--node", GPU_ALONE, "--canary=control", "--canary=gpu")
    finally:
        pool.run("condor_rm", str(cluster))
    assert (result.code, result.report["findings"]) == (0, []), result
    assert fates(result, "gpu") == {GPU_ALONE: ("skipped", "no GPU is free")}
