"""A failure that is in doubt, in a run that carries nothing over."""

from probe.demo.faults import add_transform
from tests.harness import Probe, Result


def test_a_late_stream_whose_second_try_gets_no_slot_blames_no_node(make_pool):
    pool = make_pool()
    worker = pool.workers[0]
    buffering = worker.add_script("wrapper", 'out=$("$@"); printf "%s\\n" "$out"')
    worker.settings.update(USER_JOB_WRAPPER=str(buffering), CLAIM_WORKLIFE="0")
    pool.manager.settings["GATE_LIMIT"] = "0"
    add_transform(pool.access_point, "gate", 'REQUIREMENTS ClusterId > 1\nSET ConcurrencyLimits "gate"')
    pool.start()
    probe = Probe(pool)
    running = probe.start("--canary=stream-output", "-t", 300)
    pool.wait_until(lambda: "limit" in str(probe.canaries_queued("LastRejMatchReason")), "the second try")
    pool.run("condor_rm", "2")
    result = Result.of(running)
    assert [canary["attempts"] for canary in result.canaries] == [2], result
    assert (result.outcomes("failed"), result.blamed) == (set(), set()) and result.code != 0, result
