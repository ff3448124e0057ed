"""The probe's own trouble is one clear line and exit 3."""

import os
import sys
from argparse import Namespace
from pathlib import Path

import pytest

from probe.check import run_check
from probe.cli.launch import launch_time
from probe.cli.supervision import watchdog
from probe.config.request import Request
from probe.demo.pool import free_port
from probe.errors import ProbeError
from probe.system.account import Account
from tests.harness import run_probe

PLUGIN = [Path(sys.executable).with_name("check_htcondor")]


@pytest.fixture
def check(tmp_path):
    def run(*arguments, condor=None, config=""):
        (tmp_path / "condor").write_text(condor or f"COLLECTOR_HOST = 127.0.0.1:{free_port()}\n")
        (tmp_path / "probe.toml").write_text(config)
        own = ["--state-dir", tmp_path / "state", "--config", tmp_path / "probe.toml"]
        own += ["--run-as", "nobody"] if os.geteuid() == 0 else []
        return run_probe("check", *own, *arguments, env={"CONDOR_CONFIG": str(tmp_path / "condor")})

    return run


def assert_one_line(run, cause):
    assert (run.returncode, run.stderr, run.stdout.count("\n")) == (3, "", 1), run.stdout + run.stderr
    assert run.stdout.startswith("HTCONDOR UNKNOWN: ") and cause in run.stdout and "bug" not in run.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--frobnicate"], "--frobnicate"),
        (["-t", "soon"], "'soon' is not a number of seconds"),
        (["-t", "0"], "'0' is not a number of seconds"),
        (["-w", "10:5"], "-w: '10:5' is not a Nagios range"),
        (["-c", "nan"], "-c: 'nan' is not a Nagios range"),
        (["--canary", "prox"], "did you mean 'proxy'?"),
        (["--canary", "proxy", "--no-canaries"], "not allowed with"),
        (["--run-as", "no-such-user"], "there is no user 'no-such-user'"),
        (["--node", "a\nb"], "is not a host or daemon name"),
        (["--config", "/no/such.toml"], "/no/such.toml: No such file"),
        (["--state-dir", "/dev/null/x"], "the state directory /dev/null/x cannot be used"),
    ],
)
def test_a_bad_flag(check, arguments, cause):
    assert_one_line(check(*arguments), cause)


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (
            "[submit]\nrequirements = 'true) || (true'",
            "submit.requirements: 'true) || (true' is not a ClassAd",
        ),
        ("[submit]\n'+Project' = 'two words'", "is not a ClassAd expression"),
        ('[submit]\naccounting_group = "a\\nb"', "cannot hold a line break"),
        ('[severity]\npool-bussy = "INFO"', "pool-bussy"),
        ('[canaries]\nurl = "https://example.org/a,b"', "canaries.url"),
    ],
)
def test_a_bad_config_file(check, config, cause):
    assert_one_line(check(config=config), cause.replace("|", "/"))


@pytest.mark.parametrize(
    ("condor", "cause"),
    [("not a setting\n", "configuration failed"), ("A = 1\n", "no COLLECTOR_HOST")],
)
def test_a_bad_htcondor_configuration(check, condor, cause):
    assert_one_line(check(condor=condor), cause)


def test_root_is_told_to_name_a_user():
    with pytest.raises(ProbeError, match="--run-as USER"):
        run_check(Request(account=Account("root", 0, 0, "/")))


def test_the_deadline_holds_even_if_the_probe_itself_hangs(check, tmp_path):
    os.mkfifo(tmp_path / "hung")
    assert_one_line(check("--config", tmp_path / "hung", "-t", "4"), "stuck at its 4 s deadline")


def test_the_watchdog_is_due_just_before_the_deadline_counted_from_the_launch(mocker):
    mocker.patch("probe.cli.supervision.time").monotonic.return_value = 1001.0
    timer = mocker.patch("probe.cli.supervision.threading.Timer")
    with watchdog(Namespace(started=1000.0), 4):
        assert timer.call_args.args[0] == pytest.approx(2.7)


@pytest.mark.parametrize("flag", ["--help", "--version"])
def test_help_is_unknown_only_for_the_plugin(flag):
    runs = [run_probe(flag), run_probe(flag, command=PLUGIN)]
    assert [(run.returncode, "htcondor" in run.stdout) for run in runs] == [(0, True), (3, True)]


@pytest.mark.parametrize(("uptime", "counted"), [(0.5, 0.5), (3, 3), (600, 0)])
def test_a_slow_start_counts_towards_the_deadline_but_a_wrappers_life_does_not(mocker, uptime, counted):
    began = int(Path("/proc/self/stat").read_text().rpartition(")")[2].split()[19]) / os.sysconf("SC_CLK_TCK")
    mocker.patch("probe.system.linux.time").clock_gettime.return_value = began + uptime
    mocker.patch("probe.cli.launch.time").monotonic.return_value = 1000.0
    assert launch_time() == pytest.approx(1000 - counted)
