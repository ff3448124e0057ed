"""An admin's fast drain or vacate ends starting jobs with the same reason as a starter that dies."""

import pytest

pytestmark = pytest.mark.live

AUDIT = ("--no-canaries", "-t", "150")


@pytest.mark.parametrize(
    "command", ["condor_drain -fast -resume-on-completion", "condor_vacate -fast"], ids=["drain", "vacate"]
)
def test_jobs_that_an_admin_ends_as_they_start_make_no_black_hole(make_site, command):
    site = make_site(workers=1)
    worker = site.workers[0]
    stall = "touch /tmp/starting.$$\nexec sleep 3600"
    worker.settings.update(STARTER=worker.stand_in("condor_starter", stall))
    site.start()
    site.submit(5, "alice")
    site.wait_until(lambda: worker.shell("ls /tmp").count("starting.") == 5, "five starters")
    site.access_point.run("condor_qedit", "alice", "Requirements", "false", user="alice")
    site.run(*command.split(), worker.name)
    site.wait_until(lambda: site.queue("JobStatus") == ["1"] * 5, "the jobs to be idle again")
    site.wait_until(lambda: site.status("-af", "State", "Draining") == ["Unclaimed undefined"], "a free node")
    result = site.probe.check(*AUDIT)
    found = [(f["symptom"], f["severity"], f["count"]) for f in result.report["findings"]]
    assert (result.code, found) == (0, []), result
