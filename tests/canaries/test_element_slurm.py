"""An element in front of a batch system that takes no directories, and has no starter."""

import pytest

from probe.demo.ce_host import Element
from probe.demo.pool import PrivatePool
from tests.canaries import slurm
from tests.canaries.test_element import Outsider

pytestmark = pytest.mark.live


def test_canaries_pass_and_a_missing_route_is_told_from_a_full_one(new_release):
    with PrivatePool(new_release) as pool:
        element = Element(pool)
        jobs = slurm.put_behind(element)
        # One job of the route is two in the element's queue, which must not count as a full route.
        element.host.settings["JOB_ROUTER_ROUTE_NAMES"] = "narrow batch"
        element.host.settings["JOB_ROUTER_ROUTE_batch"] += "\nREQUIREMENTS Narrow is undefined"
        element.host.settings["JOB_ROUTER_ROUTE_narrow"] = f"{slurm.ROUTE}\nMaxJobs = 2\nREQUIREMENTS Narrow"
        pool.start()
        probe = Outsider(element, "state")

        result = probe.check("--profile=full", "-t", 170)
        assert (result.status, result.report["findings"]) == ("OK", []), result
        remarks = {c["name"]: c["reason"] for c in result.canaries if c["outcome"] == "passed"}
        assert set(remarks) == {"control", "inputs", "outputs", "large-file", "spool", "proxy"}, result
        assert {name for name in remarks if "directories" in remarks[name]} == {"inputs", "outputs"}
        probe.wait_for_empty_queue()

        (jobs / "closed").touch()
        config = probe.config("""[submit]\n'+Narrow' = 'HTCondorProbeCanary == "control"'""")
        result = probe.check(config, "--canary=control", "--canary=inputs", "-t", 50)
        assert {tuple(f["canaries"]): f["symptom"] for f in result.findings} == {
            ("control",): "pool-busy",
            ("inputs",): "job-not-routed",
        }, result
