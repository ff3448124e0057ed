"""One machine of the private pool: a condor_master with its own configuration and folders."""

import signal
import subprocess
from pathlib import Path
from typing import Optional

from probe.bindings.fs_check import KNOB, binds_fs
from probe.demo import processes
from probe.demo.releases import Release
from probe.system import linux
from probe.system.account import Account

DOMAIN = "pool.test"
FOLDERS = ("log", "spool", "execute", "run", "lock")


def _line(knob: str, value: str) -> str:
    return f"{knob} @=end\n{value}\n@end\n" if "\n" in value else f"{knob} = {value}\n"


class Host:
    def __init__(self, folder: Path, release: Release, account: Account, settings: dict[str, str]) -> None:
        self.folder = folder
        self.release = release
        self.name = f"{folder.name}.{DOMAIN}"
        self.config = folder / "condor_config"
        self.log = folder / "log"
        self.settings = settings  # read at every start
        self._account = account
        self._master: Optional[subprocess.Popen[bytes]] = None
        with account.files():
            for name in FOLDERS:
                (folder / name).mkdir(parents=True)

    @property
    def running(self) -> bool:
        return self._master is not None

    def add_script(self, name: str, body: str) -> Path:
        script = self.folder / name
        with self._account.files():
            script.write_text(f"#!/bin/sh\n{body}\n")
            script.chmod(0o755)
        return script

    def write_config(self) -> None:
        own = {
            "RELEASE_DIR": self.release.prefix,
            "LIBEXEC": self.release.libexec,
            "LOCAL_DIR": self.folder,
            "NETWORK_HOSTNAME": self.name,
            **{name.upper(): self.folder / name for name in FOLDERS},
        }
        if binds_fs(self.release.version):  # otherwise it would refuse FS authentication with older hosts
            own[KNOB] = "false"
        with self._account.files():
            self.config.write_text("".join(_line(k, str(v)) for k, v in {**own, **self.settings}.items()))

    def start(self) -> None:
        self.write_config()
        with self._account.files():
            output = (self.folder / "master.out").open("ab")
        linux.adopt_orphans()
        with output:
            self._master = subprocess.Popen(
                [self.release.program("condor_master"), "-f"],
                env={"CONDOR_CONFIG": str(self.config), "PATH": "/usr/bin:/bin", "HOME": str(self.folder)},
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                preexec_fn=self._prepare_master,
            )

    def _prepare_master(self) -> None:
        self._account.become()
        linux.die_with_parent(signal.SIGQUIT)  # a fast shutdown, should the owner be killed

    def kill(self) -> None:
        """End every process of this host at once, as a power cut would."""
        if self._master is not None:
            processes.kill_family(self._master.pid)
            self._master.wait()
            self._master = None

    def pids(self, daemon: str = "") -> list[int]:
        """The processes of one daemon, such as "schedd", or all of them."""
        family = processes.family(self._master.pid) if self._master else {}
        wanted = f"condor_{daemon}"[:15]  # the kernel cuts names there
        return sorted(pid for pid, name in family.items() if not daemon or name == wanted)

    def signal(self, daemon: str, signum: int) -> None:
        processes.signal_all(self.pids(daemon), signum)
