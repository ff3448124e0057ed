"""A central manager, access points and workers, all on loopback."""

import os
import random
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Callable, Optional

from probe.demo.host import DOMAIN, Host
from probe.demo.releases import Release
from probe.errors import ProbeError
from probe.system.account import Account

# Below Linux's ephemeral ports, which another process could take before the collector binds one.
PORTS = range(10_000, 32_768)
FAST_TIMERS = {
    "NEGOTIATOR_INTERVAL": "2",
    "NEGOTIATOR_CYCLE_DELAY": "1",
    "NEGOTIATOR_MIN_INTERVAL": "1",
    "SCHEDD_MIN_INTERVAL": "1",
    "UPDATE_INTERVAL": "5",
    "NEGOTIATOR_UPDATE_INTERVAL": "5",
    "SCHEDD_INTERVAL": "5",
    "PERIODIC_EXPR_INTERVAL": "2",
    "JOB_ROUTER_POLLING_PERIOD": "1",
}
WORKER = {
    "DAEMON_LIST": "MASTER STARTD",
    "NUM_CPUS": "8",
    "MEMORY": "8192",
    "NUM_SLOTS_TYPE_1": "1",
    "SLOT_TYPE_1": "100%",
    "SLOT_TYPE_1_PARTITIONABLE": "true",
    "RUNBENCHMARKS": "false",
    "SINGULARITY": "/bin/false",
    "DOCKER": "",
    "JAVA": "",
}


class PrivatePool:
    """Real daemons in a folder of their own. Leaving the `with` block ends every process.

    Inside the block, add workers and change any host's `settings`, then call `start`.
    Root's pool runs as `nobody`, since root cannot own jobs.
    """

    def __init__(self, release: Release, *, fast_timers: bool = True, keep: Optional[Path] = None) -> None:
        self.release = release
        self.account = Account.named("nobody" if os.geteuid() == 0 else None)
        self.folder = self._make_folder(keep)
        self.address = f"127.0.0.1:{free_port()}"
        self.hosts: list[Host] = []
        self.workers: list[Host] = []
        self._keep = keep is not None
        self._common = {**self._common_settings(), **(FAST_TIMERS if fast_timers else {})}
        self.manager = self.add_host("cm", {"DAEMON_LIST": "MASTER COLLECTOR NEGOTIATOR"})
        self.access_point = self.add_access_point("ap")

    def __enter__(self) -> "PrivatePool":
        return self

    def __exit__(self, *_: object) -> None:
        for host in self.hosts:
            host.kill()
        if not self._keep:
            for host in self.hosts:
                (host.folder / "execute").chmod(0o755)
            shutil.rmtree(self.folder, ignore_errors=True)

    @property
    def environment(self) -> dict[str, str]:
        """The environment that points HTCondor's tools at the access point."""
        return {"CONDOR_CONFIG": str(self.access_point.config)}

    def add_host(self, name: str, settings: Mapping[str, str], release: Optional[Release] = None) -> Host:
        settings = {**self._common, **settings}
        self.hosts.append(Host(self.folder / name, release or self.release, self.account, settings))
        return self.hosts[-1]

    def add_access_point(self, name: str, release: Optional[Release] = None, **settings: str) -> Host:
        return self.add_host(name, {"DAEMON_LIST": "MASTER SCHEDD", **settings}, release)

    def add_worker(self, release: Optional[Release] = None, **settings: str) -> Host:
        name = f"wn{len(self.workers) + 1}"
        self.workers.append(self.add_host(name, {**WORKER, **settings}, release))
        return self.workers[-1]

    def start(self) -> None:
        """Start every host that is not running, and wait until the collector lists its daemons."""
        starting = [host for host in self.hosts if not host.running]
        if self.manager in starting:
            self.manager.start()
            # A daemon that finds no collector waits a whole update interval to try again.
            self.wait_until(self._collector_listens, "the collector to listen")
        for host in starting:
            if host is not self.manager:
                host.start()
        self.wait_until(lambda: self._advertised(starting), "the daemons to advertise themselves")

    def remove_worker(self, worker: Host) -> None:
        """Retire a worker in good order, so that the collector forgets it."""
        worker.signal("master", signal.SIGQUIT)
        self.wait_until(lambda: not worker.pids("startd"), "the worker's startd to exit")
        worker.kill()

        def forgotten() -> bool:
            # Any ad that a daemon did not withdraw would stay for 15 minutes.
            for command, kind in (("STARTD", "Machine"), ("MASTER", "DaemonMaster"), ("STARTD", "StartD")):
                query = f'MyType = "Query"\nTargetType = "{kind}"\nRequirements = Machine == "{worker.name}"'
                self.run("condor_advertise", f"INVALIDATE_{command}_ADS", stdin=query)
            return worker.name not in self.status("-any", "-af", "Machine")

        self.wait_until(forgotten, "the collector to forget the worker")

    def run(self, tool: str, *arguments: str, stdin: str = "", check: bool = True) -> str:
        """Run an HTCondor tool on the access point, as the pool's user."""
        result = subprocess.run(
            [self.access_point.release.program(tool), *arguments],
            env={**self.environment, "PATH": "/usr/bin:/bin", "HOME": str(self.folder)},
            cwd=self.folder,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=600,
            **self._identity(),
        )
        if check and result.returncode:
            raise ProbeError(f"{tool} failed in the private pool: {result.stderr or result.stdout}".strip())
        return str(result.stdout)

    def status(self, *arguments: str) -> list[str]:
        return self.run("condor_status", *arguments, check=False).splitlines()

    def queue(self, *attributes: str, constraint: str = "true") -> list[str]:
        """One line per job in the access point's queue."""
        query = ["-allusers", "-constraint", constraint, "-af", *(attributes or ["ClusterId"])]
        return self.run("condor_q", *query).splitlines()

    def submit(self, count: int = 1, **commands: str) -> int:
        """Queue an ordinary user's jobs, by default long sleepers. Returns the cluster."""
        sleeper = {
            "executable": "/bin/sleep",
            "arguments": "3600",
            "should_transfer_files": "YES",
            "transfer_executable": "false",
            "request_memory": "32",
            "request_disk": "1024",
        }
        text = "".join(f"{key} = {value}\n" for key, value in {**sleeper, **commands}.items())
        return int(self.run("condor_submit", "-terse", "-", stdin=f"{text}queue {count}\n").split(".")[0])

    def wait_until(self, condition: Callable[[], object], what: str, seconds: float = 90) -> None:
        give_up = time.monotonic() + seconds
        while not condition():
            if time.monotonic() > give_up:
                raise ProbeError(f"the private pool waited {seconds:.0f} s in vain for {what}")
            time.sleep(0.1)

    def _identity(self) -> dict[str, Any]:
        account = self.account
        if not account.is_other:
            return {}
        groups = os.getgrouplist(account.name, account.gid)
        return {"user": account.uid, "group": account.gid, "extra_groups": groups}

    def _make_folder(self, keep: Optional[Path]) -> Path:
        try:
            if keep is None:
                folder = Path(tempfile.mkdtemp(prefix="htcondor-probe-pool-"))
            else:
                folder = keep.resolve()
                folder.mkdir(parents=True, exist_ok=True)
                if any(folder.iterdir()):
                    raise ProbeError(f"{folder} is not empty")
            folder.chmod(0o755)
            os.chown(folder, self.account.uid, self.account.gid)
            with self.account.files():
                (folder / "auth").mkdir()
        except OSError as error:
            raise ProbeError(f"user {self.account.name} cannot use the pool's directory: {error}") from None
        return folder

    def _common_settings(self) -> dict[str, str]:
        trusted = f"{self.account.name}@*, condor@*"
        return {
            "LOCAL_CONFIG_FILE": "",
            "LOCAL_CONFIG_DIR": "",
            "USER_CONFIG_FILE": "",
            "NETWORK_INTERFACE": "127.0.0.1",
            "BIND_ALL_INTERFACES": "false",
            "ENABLE_IPV6": "false",
            "USE_SHARED_PORT": "false",
            "CONDOR_HOST": "127.0.0.1",
            "COLLECTOR_HOST": self.address,
            "CONDOR_DEVELOPERS": "NONE",
            "CONDOR_DEVELOPERS_COLLECTOR": "NONE",
            "MAIL": "/bin/true",
            "SENDMAIL": "/bin/true",
            "PREEN": "",
            "UID_DOMAIN": DOMAIN,
            "FILESYSTEM_DOMAIN": DOMAIN,
            "TRUST_UID_DOMAIN": "true",
            "BASE_CGROUP": "",
            "CREATE_CGROUP_WITHOUT_ROOT": "false",
            "SEC_DEFAULT_AUTHENTICATION": "REQUIRED",
            "SEC_DEFAULT_AUTHENTICATION_METHODS": "FS",
            "SEC_CLIENT_AUTHENTICATION_METHODS": "FS",
            "SEC_USE_FAMILY_SESSION": "false",  # or 23.9 workers never reach the collector
            # If a schedd authenticates its reschedule request just as the negotiator begins a cycle, the two
            # deadlock for 20 s. The negotiator accepts no other command at the DAEMON level.
            **{
                f"{side}_{feature}": "OPTIONAL"
                for side in ("SCHEDD.SEC_CLIENT", "NEGOTIATOR.SEC_DAEMON")
                for feature in ("AUTHENTICATION", "ENCRYPTION", "INTEGRITY")
            },
            "NEGOTIATOR.ALLOW_DAEMON": "127.0.0.1",
            "ALLOW_READ": "*",
            **{f"ALLOW_{level}": trusted for level in ("WRITE", "DAEMON", "NEGOTIATOR", "ADMINISTRATOR")},
            # Each of these would otherwise be a folder outside the pool's own.
            "FS_LOCAL_DIR": str(self.folder / "auth"),
            "LOCAL_DISK_LOCK_DIR": "$(LOCK)",
            "SEC_PASSWORD_DIRECTORY": "$(LOCAL_DIR)/passwords.d",
            "SEC_TOKEN_SYSTEM_DIRECTORY": "$(LOCAL_DIR)/tokens.d",
            "TRUST_DOMAIN_CAFILE": "$(LOCAL_DIR)/ca.pem",
            "TRUST_DOMAIN_CAKEY": "$(LOCAL_DIR)/ca.key",
        }

    def _collector_listens(self) -> bool:
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", int(self.address.split(":")[1]))) == 0

    def _advertised(self, hosts: Sequence[Host]) -> bool:
        types = {
            "STARTD": "Machine",
            "SCHEDD": "Scheduler",
            "NEGOTIATOR": "Negotiator",
            "JOB_ROUTER": "Job_Router",
        }
        wanted = defaultdict(set)
        for host in hosts:
            for daemon in types.keys() & set(host.settings["DAEMON_LIST"].replace(",", " ").split()):
                wanted[host.settings["COLLECTOR_HOST"]].add(f"{types[daemon]} {host.name}")
            # Until its master is listed, some seconds later, a further schedd looks like another pool's.
            if host is not self.access_point and f"Scheduler {host.name}" in wanted.get(self.address, ()):
                wanted[self.address].add(f"DaemonMaster {host.name}")
        listing = ("-any", "-af", "MyType", "Machine")
        return all(ads.issubset(self.status("-pool", pool, *listing)) for pool, ads in wanted.items())


def free_port() -> int:
    for port in random.SystemRandom().sample(PORTS, min(100, len(PORTS))):
        with socket.socket() as listener, suppress(OSError):
            listener.bind(("127.0.0.1", port))
            return port
    raise ProbeError(f"the private pool found no free port from {PORTS[0]} to {PORTS[-1]}")
