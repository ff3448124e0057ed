"""A machine with HTCondor installed as Debian installs it, and run by root."""

import shutil
import signal
import time

from tests.site.machine import DOMAIN, Machine

RELEASE_DIR = "/opt/condor"
LOG, SPOOL, EXECUTE = "/var/log/condor", "/var/spool/condor", "/var/lib/condor/execute"
CONDOR_UID = 64000
INSTALL = f"""
ln -sf {RELEASE_DIR}/bin/condor_* /usr/bin/
ln -sf {RELEASE_DIR}/sbin/condor_* /usr/sbin/
condor_store_cred add -c -p pool-password
umask 077
condor_token_create -identity condor@{DOMAIN} > /etc/condor/tokens.d/condor
"""


class Host(Machine):
    def __init__(self, site, short_name, role, release, settings):
        super().__init__(site.network, short_name, site.exposed)
        self.site = site
        self.role = role
        self.settings = settings  # written at every `boot` and `reconfigure`; None leaves the default
        self.running = False
        self.booted_at = None  # by its own clock
        self.add_account("condor", CONDOR_UID)
        self._link_release(release)
        shutil.rmtree(self.path("/etc/condor"), ignore_errors=True)
        shutil.copytree(self.release.prefix.parent / "etc/condor", self.path("/etc/condor"))
        for directory in (LOG, SPOOL, EXECUTE, "/run/condor", "/run/lock/condor"):
            self.make_directory(directory, owner="condor")
        for directory in ("passwords.d", "tokens.d"):
            self.make_directory(f"/etc/condor/{directory}")
            self.path(f"/etc/condor/{directory}").chmod(0o700)
        self._write_settings()
        self.shell(INSTALL)

    def boot(self, wait=True):
        """Plug the host in and start its master."""
        self._write_settings()
        self.plug()
        self.booted_at = int(time.time()) + self.clock_offset
        self.shell("setsid condor_master -f > /var/log/master.out 2>&1 < /dev/null &")
        self.running = True
        if wait:
            self.site.wait_for_daemons([self])

    def shutdown(self, fast=False):
        """Stop HTCondor in good order, so that it withdraws its ads. The machine stays on the network."""
        self.signal("master", signal.SIGQUIT if fast else signal.SIGTERM)
        self.site.wait_until(lambda: not self.pids("master"), f"the master of {self} to exit")
        self.running = False

    def power_off(self):
        """No daemon says goodbye, and the machine is silent until `boot`. Its disk is kept."""
        self.unplug()
        self.end_processes()
        self.running = False

    def reconfigure(self, **settings):
        """Change settings and tell the daemons, which act on it a moment later."""
        self.settings.update(settings)
        self._write_settings()
        self.signal("master", signal.SIGHUP)

    def upgrade(self, release, wait=True):
        """Shut down, install the release "new" or "old", and boot."""
        self.shutdown(fast=True)
        self._link_release(release)
        self.boot(wait)

    def pids(self, daemon=""):
        """The ids, on this host, of one daemon such as "schedd", or of all of them."""
        wanted = f"condor_{daemon}"[:15]  # the kernel cuts names there
        matches = wanted.__eq__ if daemon else lambda name: name.startswith(wanted)
        return sorted(pid for pid, name in self.processes().items() if matches(name))

    def signal(self, daemon, signum):
        pids = self.pids(daemon)
        if pids:
            self.shell(f"kill -{int(signum)} {' '.join(map(str, pids))}", check=False)

    def fill_log(self):
        """Use up a `small_disk` under LOG, and give the startd something to write."""
        self.fill(LOG)
        self.shell(f"yes >> {LOG}/StartLog", check=False)  # the rest of the file's last block
        self.signal("startd", signal.SIGHUP)

    def stand_in(self, program, body):
        """A script to run in a program's place, which is "$real". It answers `-classad` as the real one."""
        real = f"{RELEASE_DIR}/{self.release.program(program).relative_to(self.release.prefix)}"
        passthrough = 'case " $* " in *" -classad "*) exec "$real" "$@";; esac'
        return self.add_script(f"{program}.sh", f"real={real}\n{passthrough}\n{body}")

    def log(self, name):
        """The text of a daemon's log, such as "StartLog"."""
        return self.read(f"{LOG}/{name}") if self.path(f"{LOG}/{name}").exists() else ""

    def copy_logs(self, destination):
        """Copy the daemons' logs to a directory, named for this host, under `destination`."""
        directory = destination / self.name
        directory.mkdir(parents=True, exist_ok=True)
        for path in self.path(LOG).glob("*Log*"):
            shutil.copy(path, directory)
        return directory

    def _link_release(self, release):
        self.release = self.site.releases[release] if isinstance(release, str) else release
        link = self.path("/opt") / "condor"
        link.unlink(missing_ok=True)
        link.symlink_to(self.release.prefix)

    def _write_settings(self):
        lines = [f"use role:get_htcondor_{self.role}", f"RELEASE_DIR = {RELEASE_DIR}"]
        for name, value in self.settings.items():
            if value is not None:
                lines.append(f"{name} @=end\n{value}\n@end" if "\n" in str(value) else f"{name} = {value}")
        self.write("/etc/condor/config.d/10-site", "\n".join(lines) + "\n")
