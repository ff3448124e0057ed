"""State must come back from the access point after an eviction."""

import pytest

from probe.demo.faults import add_transform
from tests.harness import Probe

# Acts only on a job that resumes, whose checkpoint has just arrived.
ON_RESUMING = 'if grep -q "^CheckpointNumber" "$_CONDOR_JOB_AD"; then {}; fi\nexec "$@"'


@pytest.mark.core
def test_it_evicts_only_itself_locally_and_through_a_remote_schedd(probe):
    pool = probe.pool
    user = pool.submit(checkpoint_exit_code="85")
    pool.wait_until(lambda: pool.queue("JobStatus", "NumShadowStarts") == ["2 1"], "the user's job", 300)
    pool.run("condor_qedit", str(user), "CheckpointNumber", "0")  # so that only the tag spares it
    for arguments in ([], ["--remote", "--canary=checkpoint"]):  # the user's job puts it in `standard`
        result = probe.check(*arguments)
        assert (result.code, result.report["findings"]) == (0, []), result
        assert ("checkpoint", "wn1.pool.test") in result.outcomes("passed")
    assert pool.queue("ClusterId", "JobStatus", "NumShadowStarts") == [f"{user} 2 1"]
    own = ("-constraint", 'HTCondorProbeCanary == "checkpoint"', "-af", "NumShadowStarts >= 2")
    assert pool.run("condor_history", *own).split() == ["true", "true"]


def test_a_checkpoint_that_a_node_loses_or_damages(make_pool):
    pool = make_pool(workers=3)
    healthy, loses, damages = pool.workers
    for worker, harm in ((loses, "rm -f state.dat"), (damages, "echo x >> state.dat")):
        worker.settings["USER_JOB_WRAPPER"] = str(worker.add_script("wrapper.sh", ON_RESUMING.format(harm)))
    pool.start()
    result = Probe(pool).check("--canary=control", "--canary=checkpoint", "--each", "node")
    assert (result.code, result.symptoms) == (2, ["checkpoint-lost"]), result
    assert result.blamed == {loses.name, damages.name}
    reasons = {c["node"]: c["reason"] for c in result.canaries if c["name"] == "checkpoint"}
    assert reasons == {
        healthy.name: "",
        loses.name: "the checkpoint did not come back after an eviction",
        damages.name: "the checkpoint came back after an eviction with a wrong checksum",
    }
    Probe(pool).wait_for_empty_queue()


def test_a_checkpoint_that_cannot_be_stored(make_pool):
    pool = make_pool()
    add_transform(
        pool.access_point,
        "misname",
        'REQUIREMENTS TransferCheckpoint isnt undefined\nSET TransferCheckpoint "absent"',
    )
    pool.start()
    result = Probe(pool).check("--canary=control", "--canary=checkpoint")
    assert (result.code, result.symptoms) == (2, ["checkpoint-lost"]), result
    Probe(pool).wait_for_empty_queue()
