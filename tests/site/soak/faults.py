"""Every known fault, for the multi-host site. Each is a context manager that yields what must be said."""

import signal
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass

from probe.demo import debian
from tests.site.host import EXECUTE, LOG, SPOOL

DAMAGE = """find "$_CONDOR_SCRATCH_DIR" -type f -size +0 ! -perm -100 ! -name '.*' ! -name '_condor*' |
while read -r file; do printf XX | dd of="$file" conv=notrunc 2>/dev/null; done
exec "$@\""""
FAULTS, WORKER_FAULTS = {}, []


@dataclass
class Expected:
    symptom: str
    node: str = ""  # the worker to blame; without one, no worker may be
    mentions: str = ""  # in the summary
    asked_from: object = None  # a host, if not the usual access point

    def is_named_by(self, finding):
        on_the_node = not self.node or self.node in finding["nodes"]
        return finding["symptom"] == self.symptom and on_the_node and self.mentions in finding["summary"]


def fault(function):
    FAULTS[function.__name__.replace("_", "-")] = contextmanager(function)
    return function


@contextmanager
def retired_afterwards(host):
    try:
        yield host
    finally:
        host.firewall()
        host.signal("", signal.SIGCONT)
        if host.path(f"{LOG}/.filler").exists():  # its dead startd cannot withdraw its ads
            host.free(LOG)
            host.end_processes()
            host.boot()
        host.signal("master", signal.SIGQUIT)
        host.site.wait_until(lambda: not host.pids("startd"), f"the startd of {host} to withdraw its ads")
        host.power_off()


def worker_fault(symptom, *, booted=False, prepare=lambda _: None, **options):
    """The function breaks a further worker, before it boots or after. The admin goes on meanwhile."""

    def register(damage):
        name = damage.__name__.replace("_", "-")

        @contextmanager
        def broken(site, admin):
            with admin.turn:
                worker = site.add_worker(**options)
                prepare(worker)
                if not booted:
                    damage(worker)
                worker.boot()
            with retired_afterwards(worker):
                if booted:
                    damage(worker)
                yield Expected(symptom, worker.name)

        FAULTS[name] = broken
        WORKER_FAULTS.append(name)

    return register


@worker_fault("proxy-delegation-failed", release="old")
def proxy_delegation(worker):
    """Debian's 23.9.6 has this fault as it comes."""


@worker_fault("starter-crashed")
def starter_dies(worker):
    worker.settings["STARTER"] = worker.stand_in("condor_starter", "exit 1")


@worker_fault("missing-library")
def missing_library(worker):
    copy = "/usr/local/bin/condor_starter"
    worker.run("cp", "-L", "/usr/sbin/condor_starter", copy)
    patchelf = debian.patchelf_command(worker.release.prefix.parent)
    subprocess.run([*patchelf, "--add-needed", "libabsent.so.1", worker.path(copy)], check=True)
    worker.settings["STARTER"] = worker.stand_in("condor_starter", f'exec {copy} "$@"')


@worker_fault("data-corrupted")
def silent_corruption(worker):
    worker.settings["USER_JOB_WRAPPER"] = worker.add_script("wrapper.sh", DAMAGE)


@worker_fault("execute-dir-unusable", booted=True)
def execute_dir(worker):
    worker.run("mount", "--bind", "-o", "ro", EXECUTE, EXECUTE)  # root would ignore a chmod


@worker_fault("execute-dir-unusable", booted=True)
def execute_disk_full(worker):
    """After the boot, since a startd empties the directory and measures the disk as it starts."""
    worker.small_disk(EXECUTE)
    worker.fill(EXECUTE)


@worker_fault("transfer-plugin-failed")
def transfer_plugin(worker):
    worker.settings["FILETRANSFER_PLUGINS"] = worker.stand_in("curl_plugin", "exit 1")


@worker_fault("claim-activation-failed")
def claim_denied(worker):
    worker.settings["STARTD.DENY_DAEMON"] = f"*/{worker.site.access_point.address}"
    worker.settings["SEC_ENABLE_MATCH_PASSWORD_AUTHENTICATION"] = "false"


@worker_fault("daemon-unreachable", booted=True)
def frozen_startd(worker):
    worker.signal("startd", signal.SIGSTOP)


@worker_fault("network-blocked")
def firewall(worker):
    worker.firewall(output=[f"ip daddr {worker.site.access_point.address} ct state new reject"])


@worker_fault("daemon-crashed", booted=True, prepare=lambda worker: worker.small_disk(LOG))
def log_full(worker):
    worker.fill_log()


@worker_fault("job-stalled")
def wrapper_hangs(worker):
    worker.settings["USER_JOB_WRAPPER"] = worker.add_script("wrapper.sh", "exec sleep 86400")


@worker_fault("clock-skew")
def clock_skew(worker):
    worker.clock_offset = 7200


@worker_fault("stuck-claim", booted=True)
def stuck_claim(worker):
    site = worker.site
    forgetful = site.add_access_point("forgetful")
    forgetful.boot()
    site.submit(on=forgetful, requirements=f'Machine == "{worker.name}"')
    claimed = f'Machine == "{worker.name}" && regexp("^{forgetful.name}", GlobalJobId)'
    site.wait_until(lambda: site.status("-constraint", claimed, "-af", "Name"), "the job to start")
    forgetful.power_off()
    forgetful.path(f"{SPOOL}/job_queue.log").unlink()
    forgetful.boot()


@fault
def stream_setup(site, admin):
    rule = 'REQUIREMENTS StreamOut =?= true\nSET Out "/absent/out"'
    site.access_point.reconfigure(JOB_TRANSFORM_NAMES="misdirect", JOB_TRANSFORM_misdirect=rule)
    try:
        yield Expected("stream-setup-failed")
    finally:
        site.access_point.reconfigure(JOB_TRANSFORM_NAMES=None)


@fault
def slot_constraint(site, admin):
    site.manager.reconfigure(NEGOTIATOR_SLOT_CONSTRAINT='OpSsy == "LINUX"')
    try:
        yield Expected("matching-stalled")
    finally:
        site.manager.reconfigure(NEGOTIATOR_SLOT_CONSTRAINT=None)


@fault
def spool_full(site, admin):
    with admin.turn:
        cramped = site.add_access_point("cramped")
        cramped.small_disk(SPOOL)
        cramped.boot()
    with retired_afterwards(cramped):
        cramped.fill(SPOOL)
        yield Expected("disk-full", asked_from=cramped)
        cramped.free(SPOOL)


@contextmanager
def frozen(admin, hosts, daemon):
    with admin.turn:  # who would notice, and stop working
        for host in hosts:
            host.signal(daemon, signal.SIGSTOP)
        try:
            yield Expected("daemon-unreachable", mentions=daemon)
        finally:
            for host in hosts:
                host.signal(daemon, signal.SIGCONT)


@fault
def frozen_schedd(site, admin):
    with frozen(admin, [site.access_point], "schedd") as expected:
        yield expected


@fault
def frozen_negotiator(site, admin):
    with frozen(admin, [site.manager], "negotiator") as expected:
        yield expected


@fault
def frozen_collector(site, admin):
    with frozen(admin, site.managers, "collector") as expected:
        yield expected


@fault
def no_negotiator(site, admin):
    with admin.turn:
        site.manager.run("condor_off", "-daemon", "negotiator")
        site.wait_until(lambda: not site.manager.pids("negotiator"), "the negotiator to exit")
        try:
            yield Expected("daemon-unreachable", mentions="negotiator")
        finally:
            site.manager.run("condor_on", "-daemon", "negotiator")
            site.wait_for_daemons([site.manager])


@fault
def stopped_pool(site, admin):
    """Last, since the site stays down."""
    with admin.turn:
        admin.dismiss()
        for host in site.hosts:
            host.end_processes()
        yield Expected("daemon-unreachable")
