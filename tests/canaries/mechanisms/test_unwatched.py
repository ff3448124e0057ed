"""With carry-over, the slow canaries must finish while no run is watching."""


def test_a_checkpoint_and_a_dag_are_collected_by_the_next_run(make_site):
    site = make_site()
    gate = site.workers[0].path("/srv/open")
    site.workers[0].settings.update(
        USER_JOB_WRAPPER=site.workers[0].add_script(
            "wrapper.sh", 'until [ -e /srv/open ]; do sleep 0.2; done\nexec "$@"'
        ),
    )
    probe = site.start().probe
    arguments = ("--canary=checkpoint", "--canary=dag", "--carry-over=900")

    def both_are_left_in_the_queue():
        result = probe.check(*arguments, "-t", 8)
        assert result.code != 2, result
        return set(probe.canaries_queued("HTCondorProbeCanary")) == {"checkpoint", "dag"}

    site.wait_until(both_are_left_in_the_queue, "a run to submit both")
    left = {f"{cluster}.0" for cluster in probe.canaries_queued("DAGManJobId ?: ClusterId")}
    gate.touch()
    site.wait_until(lambda: not probe.canaries_queued(), "the canaries to finish by themselves")
    result = probe.check(*arguments)
    assert (result.code, left <= {c["job"] for c in result.canaries if c["outcome"] == "passed"}) == (
        0,
        True,
    ), result
    assert result.outcomes("passed") == {(name, site.workers[0].name) for name in ("checkpoint", "dag")}
