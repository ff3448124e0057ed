"""The shipped files at work, with Debian's programs and a real pool."""

import json
import re
import shlex
import subprocess
import urllib.request

import jsonschema

from probe.demo.faults import FAULTS
from probe.demo.pool import free_port
from tests.deploy.site import listening
from tests.harness import PROJECT

NAGIOS_SETTINGS = """\
cfg_file={folder}/nagios.cfg
cfg_file={folder}/objects.cfg
log_file={folder}/nagios.log
status_file={folder}/status.dat
object_cache_file={folder}/objects.cache
lock_file={folder}/nagios.lock
temp_file={folder}/nagios.tmp
temp_path={folder}
check_result_path={folder}/textfiles
command_file={folder}/nagios.cmd
query_socket={folder}/nagios.qh
nagios_user={uid}
nagios_group={gid}
check_for_updates=0
check_external_commands=0
check_workers=1
service_check_timeout=240
enable_notifications=0
execute_host_checks=0
retain_state_information=0
use_syslog=0
interval_length=1
status_update_interval=2
service_inter_check_delay_method=n
"""
NAGIOS_OBJECTS = """\
define contact {
    contact_name nobody
    host_notification_commands check_htcondor
    service_notification_commands check_htcondor
}
define host {
    host_name localhost
    address 127.0.0.1
    max_check_attempts 1
}
define service {
    name generic-service
    register 0
}
"""


def test_nagios_records_ok_and_then_the_fault(site):
    def recorded(state):
        status = site.folder / "status.dat"
        service = (status.read_text() if status.exists() else "").partition("servicestatus {")[2]
        fields = dict(re.findall(r"\t(\w+)=(.*)", service))
        return (
            fields if (fields.get("has_been_checked"), fields.get("current_state")) == ("1", state) else None
        )

    site.install("nagios.cfg")
    site.write("objects.cfg", NAGIOS_OBJECTS)
    settings = NAGIOS_SETTINGS.format(folder=site.folder, uid=site.account.uid, gid=site.account.gid)
    with site.serving("/usr/sbin/nagios4", site.write("main.cfg", settings)) as nagios:
        healthy = site.wait_for(nagios, lambda: recorded("0"))
        FAULTS["execute-dir"].after_start(site.pool, site.pool.workers[0])
        broken = site.wait_for(nagios, lambda: recorded("2"))
    assert healthy["plugin_output"].startswith("HTCONDOR OK: ")
    assert re.match(r"turnaround=[0-9.]+s;;;0 passed=[1-9]", healthy["performance_data"])
    assert broken["plugin_output"].startswith("HTCONDOR CRITICAL: ")
    assert "execute-dir-unusable nodes: wn1.pool.test" in broken["long_plugin_output"]
    assert broken["performance_data"].split()[-1].startswith("duration=")


def run_cron_entry(site):
    entry = site.shipped("htcondor-probe.cron")
    variables = dict(re.findall(r"(?m)^(\w+)=(.*)", entry))
    return site.run("/bin/sh", "-c", entry.splitlines()[-1].split(None, 6)[6], **variables)


def ask_nrpe(site):
    """The replies to check_nrpe in its current protocol and in protocol 2."""
    port = free_port()
    settings = {
        "server_address": "127.0.0.1",
        "server_port": port,
        "command_timeout": 120,
        "allowed_hosts": "127.0.0.1",
        "pid_file": site.folder / "nrpe.pid",
        "log_file": site.folder / "nrpe.log",
        "include": site.install("nrpe.cfg"),
    }
    config = site.write("main.cfg", "".join(f"{key}={value}\n" for key, value in settings.items()))
    client = ["/usr/lib/nagios/plugins/check_nrpe", "-n", "-t", "120", "-H", "127.0.0.1", "-p", str(port)]
    with site.serving("/usr/sbin/nrpe", "-c", config, "-n", "-f") as nrpe:
        site.wait_for(nrpe, lambda: listening(port))
        return [site.run(*client, *protocol, "-c", "check_htcondor") for protocol in ([], ["-2"])]


def scrape_node_exporter(site):
    port = free_port()
    flags = [f"--web.listen-address=127.0.0.1:{port}", "--collector.disable-defaults", "--collector.textfile"]
    flags.append(f"--collector.textfile.directory={site.textfiles}")
    with site.serving("prometheus-node-exporter", *flags) as exporter:
        site.wait_for(exporter, lambda: listening(port))
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://127.0.0.1:{port}/metrics") as reply:
            return reply.read().decode()


def test_cron_feeds_nrpe_checkmk_and_node_exporter(site):
    assert [reply.returncode for reply in ask_nrpe(site)] == [3, 3]

    first, second = run_cron_entry(site), run_cron_entry(site)
    assert (first.returncode, first.stderr) == (0, ""), first.stdout
    assert (second.returncode, second.stdout, second.stderr) == (0, "", "")

    for reply in ask_nrpe(site):
        assert reply.returncode == 0
        assert re.match(r"HTCONDOR OK: .*\| ?turnaround=.* duration=", reply.stdout)

    # Checkmk's agent runs as root.
    local_check = subprocess.run(["sh", site.install("checkmk-local.sh")], capture_output=True, text=True)
    assert re.fullmatch(r'0 "HTCondor pool" turnaround=\S+ .+\n', local_check.stdout)

    metrics = scrape_node_exporter(site)
    assert "\nnode_textfile_scrape_error 0\n" in metrics
    assert '\nhtcondor_probe_status{check="pool"} 0\n' in metrics
    assert re.search(r'\nhtcondor_probe_canary_results{canary="control",[^}]*"passed"} 1\n', metrics)


def test_the_units_command_writes_metrics_beside_another_checks(site):
    unit = site.shipped("htcondor-probe.service")
    options = re.search(r'Environment="PROBE_OPTIONS=(.*)"', unit).group(1)
    command = shlex.split(re.search(r"ExecStart=(.*)", unit).group(1).replace("$PROBE_OPTIONS", options))
    done = site.run(*command, "--format", "json")
    assert done.returncode == 0, done.stdout
    jsonschema.validate(json.loads(done.stdout), json.loads((PROJECT / "docs/run.schema.json").read_text()))

    other = [*command[:-1], f"prometheus={site.textfiles}/audit.prom", "--name", "audit", "--no-canaries"]
    assert site.run(*other).returncode == 0
    metrics = scrape_node_exporter(site)
    assert "\nnode_textfile_scrape_error 0\n" in metrics
    assert metrics.count("\nhtcondor_probe_status{") == 2
