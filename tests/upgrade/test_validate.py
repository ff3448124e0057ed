"""An upgrade, before and after."""

import pytest

from tests.harness import Probe, Result, run_probe
from tests.quarantine.sites import MOUNTED, SITE_CANARY, configure, give_token, install, quarantine


@pytest.mark.core
def test_an_older_worker_is_a_regression_and_its_removal_a_fix(make_pool, old_release):
    pool = make_pool()
    pool.start()
    probe, good, bad = Probe(pool), pool.folder / "good.json", pool.folder / "bad.json"
    baseline = probe.json("validate", "--save", good)
    assert (baseline.code, len(baseline.outcomes("passed"))) == (0, 13), baseline
    assert baseline.report["settings"]["startd wn1.pool.test"]["SEC_DEFAULT_AUTHENTICATION"] == "REQUIRED"
    assert run_probe("compare", good, good).returncode == 0

    old = pool.add_worker(old_release, MAX_TRANSFER_INPUT_MB="500")
    pool.start()
    after = probe.json("validate", "--baseline", good, "--save", bad)
    change = after.report["comparison"]["regressions"][0]
    assert after.code == 2, after
    assert (change["symptom"], change["nodes"], change["versions"]) == (
        "proxy-delegation-failed",
        [old.name],
        ["23.9.6"],
    )
    assert any("MAX_TRANSFER_INPUT_MB" in c["summary"] for c in after.report["comparison"]["setting_changes"])
    assert run_probe("compare", bad, bad).returncode == 1

    pool.remove_worker(old)
    mended = probe.json("validate", "--baseline", bad)
    for result in (mended, Result(run_probe("compare", "--format=json", bad, good))):
        assert result.code == 0, result
        assert "proxy" in {change["canary"] for change in result.report["comparison"]["fixes"]}


def test_the_table_of_schedd_version_against_worker_version(make_pool, old_release, new_release):
    pool = make_pool()
    pool.add_worker(old_release)
    pool.add_access_point("ap2", old_release)
    pool.start()
    run = Probe(pool).run("validate", "--format=text", "--schedd=ap", "--schedd=ap2", "--canary=proxy")
    rows = [line for line in run.stdout.splitlines() if line.startswith(("23.9.6", new_release.version))]
    assert run.returncode == 2, run.stdout
    assert len(rows) == 2 and all("proxy" in row for row in rows), run.stdout
    assert "submitted" in run.stderr


def test_a_batch_is_gated_on_a_full_pool_where_others_run_its_version_already(make_site):
    site = make_site(1)
    batch = site.add_worker("old")
    for worker in site.workers:
        install(worker)
    site.start()
    give_token(site)
    config = configure(site, SITE_CANARY)
    options = [config, "--canary=control", "--canary=cvmfs"]
    quarantine(site, config, batch.name, "--for=1h")
    assert len(site.probe.json("validate", *options, "--save=before.json").outcomes("passed")) == 4
    site.submit(5, request_cpus=8)
    site.wait_until(lambda: site.queue(constraint="JobStatus == 2"), "the other node to fill")

    batch.path(MOUNTED).unlink()
    batch.upgrade("new")
    broken = site.probe.json("validate", *options, "--baseline=before.json")
    assert (broken.code, broken.report["comparison"]["go"], broken.blamed) == (2, False, {batch.name}), broken

    batch.write(MOUNTED, "here\n")
    mended = site.probe.json("validate", *options, "--baseline=before.json")
    assert mended.report["comparison"]["go"], mended
    assert len(site.queue(constraint='JobStatus == 2 && Owner == "alice"')) == 1
