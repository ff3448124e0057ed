"""A container runtime that does not work is that node's fault, however it fails."""

import pytest

from probe.demo.pool import PrivatePool
from tests.canaries.mechanisms import apptainer
from tests.harness import Probe

HEALTHY, BREAKS_LATER, FAILS_SELF_TEST, RUNS_OUTSIDE, OTHER_CPU = (f"wn{n}.pool.test" for n in range(1, 6))
REFUSES = """case " $* " in *" exec "* | *" test "*)
    echo "ERROR  : Failed to create user namespace" >&2; exit 255;; esac"""
# Drops the runtime's own arguments, and runs the payload as it is.
BYPASSES = """case " $* " in *" exec "*canary.sh*)
    cd "$APPTAINER_TMPDIR" && : > .condor_container_launched && exec ./canary.sh;; esac"""


@pytest.fixture(scope="module")
def faulty_pool(new_release):
    with PrivatePool(new_release) as pool:
        apptainer.image(pool.folder / "image")
        started = pool.folder / "started"
        for before in ("", f"if [ -e {started} ]; then {REFUSES}; fi", REFUSES, BYPASSES):
            apptainer.runtime(pool.add_worker(), before)
        # An image from this host would fail there, as a program for another CPU does.
        foreign = pool.add_worker(ARCH="s390x")
        apptainer.runtime(foreign, f"if [ -e {started} ]; then {REFUSES}; fi")
        pool.start()
        started.touch()
        yield pool


def check(pool, *arguments):
    probe = Probe(pool)
    config = f'[submit]\ntransfer_container = false\n[canaries]\ncontainer_image = "{pool.folder}/image"'
    return probe.check(probe.config(config), "--canary=control", "--canary=container", *arguments)


def test_each_broken_runtime_is_named(faulty_pool):
    result = check(faulty_pool, "--each", "node")
    assert (result.code, result.symptoms) == (2, ["container-failed"]), result
    assert result.blamed == {BREAKS_LATER, FAILS_SELF_TEST, RUNS_OUTSIDE}, result
    assert ("container", HEALTHY) in result.outcomes("passed")
    assert result.outcomes("skipped") == {("container", OTHER_CPU)}
    reasons = {c["node"]: c["reason"] for c in result.canaries if c["name"] == "container"}
    assert "user namespace" in reasons[BREAKS_LATER]
    assert "the startd's own test" in reasons[FAILS_SELF_TEST]
    assert reasons[RUNS_OUTSIDE] == "the job ran outside its container"
    Probe(faulty_pool).wait_for_empty_queue()


def test_a_failed_self_test_is_found_though_no_canary_can_land_there(faulty_pool):
    result = check(faulty_pool, "--each", "pool", "--name", "whole-pool")
    assert result.symptoms == ["container-failed"], result
    assert FAILS_SELF_TEST in result.blamed
    assert HEALTHY not in result.blamed
