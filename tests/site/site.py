"""A pool of separate hosts: root daemons, user switching, shared port and IDTOKENS."""

import os
import sys
import time
from functools import partial
from pathlib import Path

from probe.demo.pool import WORKER
from probe.demo.releases import find_release
from tests.harness import PROJECT
from tests.site.host import Host
from tests.site.machine import DOMAIN, Network
from tests.site.probe import PROBE_USER, SiteProbe

USERS = ("alice", "bob", "carol")
COMMON = {
    "TRUST_DOMAIN": DOMAIN,
    "ENABLE_IPV6": "false",
    # The master is root, and the kernel is shared with the real machine.
    "ENABLE_KERNEL_TUNING": "false",
    "BASE_CGROUP": "",
    "DISCARD_SESSION_KEYRING_ON_STARTUP": "false",
    "MAIL": "/bin/true",
    "SENDMAIL": "/bin/true",
    "PREEN": "",
    "CONDOR_DEVELOPERS": "NONE",
    "CONDOR_DEVELOPERS_COLLECTOR": "NONE",
    # The others are Python scripts, which every starter would run to ask what they can do.
    "FILETRANSFER_PLUGINS": "$(LIBEXEC)/curl_plugin, $(LIBEXEC)/data_plugin",
}
# A tenth of each default keeps their proportions, so that a wait which is tuned to the tests shows.
TIMERS = {
    "default": {},
    "tenth": {
        "NEGOTIATOR_INTERVAL": "6",
        "NEGOTIATOR_CYCLE_DELAY": "2",
        "NEGOTIATOR_MIN_INTERVAL": "1",
        "NEGOTIATOR_UPDATE_INTERVAL": "30",
        "SCHEDD_INTERVAL": "30",
        "SCHEDD_MIN_INTERVAL": "1",
        "UPDATE_INTERVAL": "30",
        "MASTER_UPDATE_INTERVAL": "30",
        "COLLECTOR_UPDATE_INTERVAL": "90",
        "CLASSAD_LIFETIME": "90",
        "ALIVE_INTERVAL": "30",
        "CCB_RECONNECT_TIME": "6",
        "MASTER_BACKOFF_CONSTANT": "1",
        "MASTER_BACKOFF_CEILING": "360",
        "MASTER_RECOVER_FACTOR": "30",
        "PERIODIC_EXPR_INTERVAL": "6",
        "JOB_ROUTER_POLLING_PERIOD": "1",
    },
}
DEFAULT_TIMERS = os.environ.get("SITE_TIMERS", "tenth")
SCALE = 10 if DEFAULT_TIMERS == "default" else 1  # for a test's own limits, which suit the tenth
BEHIND_CCB = {"CCB_ADDRESS": "$(COLLECTOR_HOST)", "PRIVATE_NETWORK_NAME": "$(FULL_HOSTNAME)"}
ADS = {
    "central_manager": ("NEGOTIATOR", "Negotiator"),
    "submit": ("SCHEDD", "Scheduler"),
    "execute": ("STARTD", "Machine"),
}
SLEEPER = {
    "executable": "/bin/sleep",
    "arguments": "3600",
    "should_transfer_files": "YES",
    "transfer_executable": "false",
    "request_memory": "32MB",
    "request_disk": "1MB",
}


class Site:
    """Leaving the `with` block, or dying inside it, ends every process and drops every file.

    The hosts exist at once, so change their files and `settings` first, and then call `start`.
    `settings` go to every host, and `expose` names further directories to show inside them.
    """

    def __init__(
        self,
        workers=1,
        release="new",
        *,
        second_collector=False,
        shared_uid_domain=False,
        timers=None,
        settings=None,
        expose=(),
    ):
        self.release = release
        self.releases = {name: find_release(name) for name in ("new", "old")}
        self.exposed = _directories_to_expose(self.releases.values(), expose)
        self.hosts, self.managers, self.access_points, self.workers = [], [], [], []
        self.worker_files = {}  # by path, the texts that each worker gets as it is added
        self._uids = {name: 61000 + n for n, name in enumerate((PROBE_USER, *USERS))}
        self._shared_uid_domain = shared_uid_domain
        managers = ["cm", "cm2"] if second_collector else ["cm"]
        self.timers = timers or DEFAULT_TIMERS
        self.wait_until = partial(self.wait_until, scale=10 if self.timers == "default" else 1)
        self._common = {
            **COMMON,
            "CONDOR_HOST": ", ".join(f"{name}.{DOMAIN}" for name in managers),
            **({"UID_DOMAIN": DOMAIN} if shared_uid_domain else {}),
            **TIMERS[self.timers],
            **(settings or {}),
        }
        self.network = Network()
        self.manager = self._add(self.managers, "cm", "central_manager", release, {})
        if second_collector:
            self._add(self.managers, "cm2", "central_manager", release, {"DAEMON_LIST": "MASTER COLLECTOR"})
        self.access_point = self.add_access_point("ap")
        for _ in range(workers):
            self.add_worker()
        self.probe = SiteProbe(self)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.network.close()

    def add_access_point(self, name, release=None, **settings):
        return self._add(self.access_points, name, "submit", release, settings)

    def add_worker(self, release=None, *, name=None, ccb=False, **settings):
        """A worker with one partitionable slot of 8 cores. With `ccb`, it accepts no connections."""
        settings = {**WORKER, **(BEHIND_CCB if ccb else {}), **settings}
        worker = self._add(self.workers, name or f"wn{len(self.workers) + 1}", "execute", release, settings)
        for path, text in self.worker_files.items():
            worker.write(path, text)
        if ccb:
            worker.firewall(input=["ct state new drop"])
        return worker

    def add_user(self, name):
        self._uids[name] = 61000 + len(self._uids)
        for host in filter(self._has_users, self.hosts):
            host.add_account(name, self._uids[name])

    def start(self):
        """Boot every host that is not running, and wait until the collectors list its daemons."""
        starting = [host for host in self.hosts if not host.running]
        # A daemon that finds no collector waits a whole update interval to try again, and two collectors
        # that start together wait 20 s for each other. So the one that has no negotiator goes first.
        for host in sorted(starting, key=lambda host: host not in self.managers[1:]):
            host.boot(wait=False)
            if host in self.managers:
                self.wait_until(lambda up=host: _answers(up), f"the collector of {host} to answer")
        self.wait_for_daemons(starting)
        return self

    def wait_for_daemons(self, hosts):
        """Wait until each running collector has ads from the daemons that these hosts run now."""
        for collector in (host for host in self.managers if host.running):
            self.wait_until(
                lambda asked=collector: _advertised(asked, hosts), f"{collector} to hear from {hosts}"
            )

    def run(self, *command, **options):
        """Run a command on the access point, by default as root, who administers the pool."""
        return self.access_point.run(*command, **options)

    def status(self, *arguments):
        return self.run("condor_status", *arguments, check=False).splitlines()

    def queue(self, *attributes, constraint="true", on=None):
        """One line for each job in an access point's queue."""
        query = ["-allusers", "-constraint", constraint, "-af", *(attributes or ["ClusterId"])]
        # A new schedd and its negotiator can block each other for as long as condor_q waits.
        host = on or self.access_point
        first = host.execute("condor_q", *query)
        return (host.run("condor_q", *query) if first.returncode else first.stdout).splitlines()

    def submit(self, count=1, user=USERS[0], on=None, **commands):
        """Queue a user's jobs, by default long sleepers, from that user's home. Returns the cluster."""
        text = "".join(f"{key} = {value}\n" for key, value in {**SLEEPER, **commands}.items())
        answer = (on or self.access_point).run(
            "condor_submit", "-terse", "-", user=user, stdin=f"{text}queue {count}\n"
        )
        return int(answer.split(".")[0])

    def fill(self, idle=100, cores=4, users=USERS[:2], **commands):
        """Leave no core free, and `idle` more jobs waiting. Returns the clusters, one for each user.

        The jobs sleep, and each takes several cores, so that a full pool costs few processes.
        """
        sizes = self.status("-constraint", "DynamicSlot isnt true", "-af", "int(TotalSlotCpus)")
        room = sum(int(size) // cores for size in sizes)
        each = -(-(room + idle) // len(users))
        clusters = [self.submit(each, user, request_cpus=cores, **commands) for user in users]
        unfilled = f'PartitionableSlot is true ? Cpus >= {cores} : Activity != "Busy"'
        self.wait_until(lambda: not self.status("-constraint", unfilled, "-af", "Name"), "the pool to fill")
        return clusters

    def token(self, identity, lifetime=None, scopes=()):
        """The text of a token that every host accepts, with scopes such as "READ"."""
        options = ["-identity", identity if "@" in identity else f"{identity}@{DOMAIN}"]
        options += ["-lifetime", lifetime] if lifetime else []
        options += [word for scope in scopes for word in ("-authz", scope)]
        return self.manager.run("condor_token_create", *options)

    def give_token(self, host, user, text, name="site"):
        directory = host.make_directory(f"{host.account(user)[2]}/.condor/tokens.d", 0o700, user)
        return host.write(f"{directory}/{name}", text, 0o600, user)

    def copy_logs(self, destination):
        return [host.copy_logs(Path(destination)) for host in self.hosts]

    @staticmethod
    def wait_until(condition, what, seconds=180, scale=SCALE):
        """Returns the condition's first true value."""
        give_up, pause = time.monotonic() + seconds * scale, 0.05
        while not (value := condition()):
            if time.monotonic() > give_up:
                raise TimeoutError(f"waited {seconds * scale:.0f} s in vain for {what}")
            time.sleep(pause)
            pause = min(pause * 1.3, 1.5)
        return value

    def _add(self, group, name, role, release, settings):
        host = Host(self, name, role, release or self.release, {**self._common, **settings})
        group.append(host)
        self.hosts.append(host)
        if self._has_users(host):
            for user, uid in self._uids.items():
                host.add_account(user, uid)
        return host

    def _has_users(self, host):
        return host.role == "submit" or (self._shared_uid_domain and host.role == "execute")


def _answers(collector):
    return collector.execute("condor_status", "-pool", collector.name, "-negotiator").returncode == 0


def _advertised(collector, hosts):
    attributes = ["Machine", "MyType", "DaemonStartTime ?: 0", 'regexp("CCBID", MyAddress)']
    answer = collector.run("condor_status", "-pool", collector.name, "-any", "-af", *attributes, check=False)
    ads = [line.split() for line in answer.splitlines()]
    for host in hosts:
        daemon, kind = ADS[host.role]
        if daemon in host.settings.get("DAEMON_LIST", daemon) and not any(
            ad[:2] == [host.name, kind]
            and int(ad[2]) >= host.booted_at
            and (ad[3] == "true" or not host.settings.get("CCB_ADDRESS"))
            for ad in ads
        ):
            return False
        # Tools find a worker through its master, and a further schedd without one looks like another pool's.
        needs_master = host.role == "execute" or host in host.site.access_points[1:]
        if needs_master and not any(ad[:2] == [host.name, "DaemonMaster"] for ad in ads):
            return False
    return True


def _directories_to_expose(releases, others):
    checkout = [path for path in PROJECT.iterdir() if path.is_dir() and not path.name.startswith(".")]
    python = [Path(prefix) for prefix in (sys.prefix, sys.base_prefix) if prefix != "/usr"]
    return sorted({*checkout, *python, *(release.prefix.parent for release in releases), *map(Path, others)})
