"""Each program's own checker accepts what is shipped for it."""

import grp
import json
import re
import subprocess
from pathlib import Path

import pytest
from msgspec.structs import replace

from probe.formats import render
from probe.model import Report
from tests.deploy.site import DEPLOY
from tests.formats.reports import HOSTILE, STARTED, mixed


def promtool(*arguments, **options):
    done = subprocess.run(["promtool", *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.mark.parametrize(
    "report",
    [replace(mixed(), check=HOSTILE, failing_since=STARTED), Report(status="UNKNOWN", summary="no")],
    ids=["full", "error"],
)
def test_promtool_has_no_remark_on_the_metrics(report):
    assert promtool("check", "metrics", input=render("prometheus", report)) == ""


def test_the_alert_rules_pass_their_unit_tests():
    unit_tests = Path(__file__).with_name("prometheus-rules.test.yml")
    assert "SUCCESS" in promtool("test", "rules", unit_tests)
    for alert in re.findall(r"alert: (\w+)", (DEPLOY / "prometheus-rules.yml").read_text()):
        assert f"alertname: {alert}\n" in unit_tests.read_text()


def test_the_alert_rules_use_metrics_that_exist():
    used = set(re.findall(r"htcondor_probe_\w+", (DEPLOY / "prometheus-rules.yml").read_text()))
    assert used < set(re.findall(r"htcondor_probe_\w+", render("prometheus", mixed())))


def test_systemd_accepts_the_units(site_without_daemons):
    units = [site_without_daemons.install(f"htcondor-probe.{kind}") for kind in ("service", "timer")]
    done = subprocess.run(["systemd-analyze", "verify", *units], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "htcondor-probe" not in done.stderr  # an unknown key is only a warning


def test_cron_accepts_the_entry():
    done = subprocess.run(["crontab", "-n", DEPLOY / "htcondor-probe.cron"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_icinga_accepts_the_definitions_and_the_plugin_their_flags(site_without_daemons):
    site = site_without_daemons
    host = 'object Host "ap" { check_command = "dummy"; vars.htcondor_probe = true }'
    config = site.write("main.conf", f'include <itl>\ninclude "{site.install("icinga2.conf")}"\n{host}\n')
    folders = ("DataDir", "CacheDir", "LogDir", "SpoolDir", "InitRunDir", "ConfigDir", "ZonesDir")
    constants = [f"-D{name}={site.folder}" for name in folders]
    constants += [
        f"-DRunAsUser={site.account.name}",
        f"-DRunAsGroup={grp.getgrgid(site.account.gid).gr_name}",
    ]
    done = site.run("/usr/sbin/icinga2", "daemon", "-C", "-c", config, "-DNodeName=ap", *constants)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Instantiated 1 Service." in done.stdout

    [plugin] = json.loads(re.search(r"command = (\[.*\])", site.shipped("icinga2.conf")).group(1))
    accepted = set(re.findall(r"-[-\w]+", site.run(plugin, "--help").stdout))
    assert set(re.findall(r'"(-[-\w]+)" =', site.shipped("icinga2.conf"))) < accepted
