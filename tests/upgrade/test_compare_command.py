import pytest

from probe.formats.runfile import save_run
from probe.logs.saved_runs import load_run
from probe.model import Report
from tests.formats.reports import healthy, mixed
from tests.harness import run_probe


@pytest.fixture(autouse=True)
def saved_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_run(healthy(), "healthy.json")
    save_run(mixed(), "mixed.json")
    save_run(Report(status="OK", summary="clean", command="diagnose"), "logs.json")
    (tmp_path / "cut.json").write_bytes((tmp_path / "mixed.json").read_bytes()[:500])


@pytest.mark.parametrize(
    ("before", "after", "code", "last_line"),
    [
        ("healthy", "mixed", 2, "NO-GO: regression: proxy-delegation-failed on wn2 (23.9.6), canary proxy"),
        ("mixed", "healthy", 0, "GO: no regression; fixed: proxy-delegation-failed; 1 node vanished"),
        ("mixed", "mixed", 1, "GO: no regression; still failing: proxy-delegation-failed"),
        ("healthy", "healthy", 0, "GO: no regression"),
        ("cut", "healthy", 3, "HTCONDOR UNKNOWN: cut.json is truncated or damaged"),
        ("healthy", "absent", 3, "HTCONDOR UNKNOWN: cannot read absent.json: No such file or directory"),
        ("logs", "healthy", 3, "HTCONDOR UNKNOWN: logs.json is a diagnosis of logs"),
    ],
)
def test_compare_ends_with_its_decision(before, after, code, last_line):
    done = run_probe("compare", f"{before}.json", f"{after}.json", "--format", "text")
    assert (done.returncode, done.stderr) == (code, "")
    assert done.stdout.splitlines()[-1].startswith(last_line)


def test_saving_a_regression_over_the_baseline_keeps_the_baseline():
    assert run_probe("compare", "healthy.json", "mixed.json", "--save", "healthy.json").returncode == 2
    assert load_run("healthy.json") == healthy()
    assert load_run("healthy.rejected.json").comparison.go is False
