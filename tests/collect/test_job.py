"""`diagnose --job` on a job that failed on one node and now runs on another."""

from probe.demo.faults import start_with_fault
from tests.harness import Result, run_probe


def test_each_reason_stays_with_the_node_where_it_arose(make_pool):
    pool = make_pool(workers=2)
    start_with_fault(pool, "execute-dir")
    healthy, faulty = (worker.name for worker in pool.workers)
    pool.submit(requirements=f'Machine == ((NumShadowStarts ?: 0) < 3 ? "{faulty}" : "{healthy}")')
    pool.wait_until(lambda: healthy in "".join(pool.queue("RemoteHost")), "the job to move", 180)
    result = Result(run_probe("diagnose", "--format=json", "--job", "1.0", env=pool.environment))
    assert (result.symptoms[0], result.blamed) == ("execute-dir-unusable", {faulty}), result
    assert "job 1.0" in {item["source"] for item in result.findings[0]["evidence"]}
