"""Installed copies, outside the checkout."""

import os
import signal
import subprocess
import sys
from pathlib import Path

from probe.demo import debian
from probe.system.account import Account
from tests.harness import COMMAND, PROJECT, Probe, Result, run_probe


def processes_in(folder):
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            if os.fsencode(folder) in (entry / "environ").read_bytes():
                found.append(entry.name)
        except OSError:
            continue
    return found


def test_an_ordinary_user_runs_the_demo_from_a_wheel(public_install, public_folder, new_release):
    user = Account.named("nobody" if os.geteuid() == 0 else None)
    scratch = public_folder / "demo"
    scratch.mkdir()
    os.chown(scratch, user.uid, user.gid)
    env = {"HOME": str(scratch), "TMPDIR": str(scratch), "HTCONDOR_PROBE_CACHE": str(debian.cache_folder())}
    command = [public_install / "htcondor-probe", "demo", "--release=new", "--format=json"]
    result = Result(run_probe(command=command, env=env, cwd=scratch, preexec_fn=user.become))
    assert (result.code, len(result.outcomes("passed"))) == (0, 11), result
    assert (list(scratch.iterdir()), processes_in(scratch)) == ([], [])


def test_an_interrupted_demo_leaves_no_process(public_folder, new_release):
    scratch = public_folder / "interrupted"
    scratch.mkdir()
    command = [*COMMAND, "demo", "--fault=full-pool", "--format=text", "--release", new_release.prefix]
    with subprocess.Popen(
        command,
        env={**os.environ, "TMPDIR": str(scratch)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as demo:
        assert any("submitted" in line for line in demo.stderr)
        demo.send_signal(signal.SIGINT)
        assert demo.wait() == 3
    assert (list(scratch.iterdir()), processes_in(scratch)) == ([], [])


def test_an_install_from_a_git_url(tmp_path, pool):
    target = tmp_path / "site"
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", target]
    subprocess.run([*pip, f"git+{PROJECT.as_uri()}"], check=True)
    installed = {path.name for path in target.iterdir() if not path.name.endswith("-info")}
    assert installed == {"bin", "probe", "share"}
    assert (target / "share/htcondor-probe/htcondor-probe.cron").is_file()
    env = {**pool.environment, "PYTHONPATH": str(target)}
    where = run_probe(
        "-c", "import probe.jobs as j; print(j.__file__)", command=[sys.executable], env=env, cwd="/"
    )
    assert where.stdout.startswith(str(target))
    check = run_probe(
        "check", *Probe(pool).options, command=[target / "bin/htcondor-probe"], env=env, cwd="/"
    )
    assert check.returncode == 0, check.stdout
