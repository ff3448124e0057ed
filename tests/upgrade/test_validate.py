"""An upgrade, before and after."""

import pytest

from tests.harness import Probe, Result, run_probe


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
