"""A DAG passes only if DAGMan ran both nodes, and leaves no job behind."""

import os
import signal

import pytest

from probe.demo.faults import stand_in
from tests.harness import Probe


@pytest.mark.core
def test_the_config_puts_it_in_standard(probe):
    result = probe.check(
        probe.config('[submit]\n"+Note" = \'"$(Cluster) $5"\'\n[canaries]\nfeatures = ["dag"]')
    )
    assert (result.code, result.report["findings"]) == (0, []), result
    assert ("dag", "wn1.pool.test") in result.outcomes("passed")
    assert probe.pool.queue() == []
    own = ("-constraint", 'HTCondorProbeCanary == "dag"', "-af", "DAGNodeName", "Note")
    probe.pool.wait_until(
        lambda: len(probe.pool.run("condor_history", *own).splitlines()) == 3, "the history"
    )
    assert set(probe.pool.run("condor_history", *own).splitlines()) == {
        f"{node} $(Cluster) $5" for node in ("first", "second", "undefined")
    }


def test_a_nodes_trouble_is_its_workers(make_pool):
    pool = make_pool(workers=4)
    healthy, dies, damages, closed = pool.workers
    dies.settings["STARTER"] = stand_in(dies, "condor_starter", "exit 1")
    damage = '[ ! -e handed.dat ] || echo x >> handed.dat\nexec "$@"'
    damages.settings["USER_JOB_WRAPPER"] = str(damages.add_script("wrapper.sh", damage))
    closed.settings["START"] = 'TARGET.Owner == "somebody"'
    pool.start()
    result = Probe(pool).check("--canary=dag", "--each", "node")
    found = {finding["symptom"]: finding["nodes"] for finding in result.findings}
    assert found == {"starter-crashed": [dies.name], "data-corrupted": [damages.name]}, result
    assert result.outcomes("passed") == {("dag", healthy.name)}
    assert result.outcomes("skipped") == {("dag", closed.name)}
    Probe(pool).wait_for_empty_queue()


def test_dagman_that_cannot_submit_blames_no_worker(make_pool):
    pool = make_pool()
    pool.access_point.settings.update(
        SUBMIT_REQUIREMENT_NAMES="NoNodes", SUBMIT_REQUIREMENT_NoNodes="DAGManJobId is undefined"
    )
    pool.start()
    result = Probe(pool).check("--canary=control", "--canary=dag")
    assert (result.code, result.symptoms, result.blamed) == (2, ["dag-failed"], set()), result
    assert "NoNodes" in result.findings[0]["summary"]
    Probe(pool).wait_for_empty_queue()


def test_the_next_run_sweeps_a_killed_runs_dag_and_its_node(make_pool):
    pool = make_pool()
    pool.workers[0].settings["USER_JOB_WRAPPER"] = str(
        pool.workers[0].add_script("wrapper.sh", '[ ! -e seed.dat ] || exec sleep 3600\nexec "$@"')
    )
    pool.start()
    probe = Probe(pool)
    running = probe.start("--canary=dag")
    pool.wait_until(lambda: probe.canaries_queued("JobStatus") == ["2", "2"], "the first node to run")
    os.killpg(running.pid, signal.SIGKILL)
    running.communicate()
    assert all("time() >" in line for line in probe.canaries_queued("unparse(PeriodicRemove)"))
    assert probe.check("--canary=control").code == 0
    probe.wait_for_empty_queue()
