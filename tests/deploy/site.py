"""The shipped files, with their paths and account swapped for a test's, and the servers that read them."""

import re
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

from probe.demo import processes
from tests.harness import PROJECT

DEPLOY = PROJECT / "deploy"
BARE_PATH = "/usr/bin:/bin"


class Site:
    def __init__(self, pool, bin_folder):
        self.pool = pool
        self.account = pool.account
        self.folder = pool.folder / "site"
        self.state = self.folder / "state"
        self.textfiles = self.folder / "textfiles"
        with self.account.files():
            self.textfiles.mkdir(parents=True)
        self.environment = {**pool.environment, "PATH": BARE_PATH, "HOME": "/nonexistent"}
        self.swaps = {
            "/opt/htcondor-probe/bin": bin_folder,
            "/var/lib/htcondor-probe": self.state,
            "/var/lib/prometheus/node-exporter": self.textfiles,
            "--run-as htcondor-probe": f"--run-as {self.account.name}",
        }

    def shipped(self, name):
        """A shipped file's text, with its Prometheus option uncommented."""
        text = re.sub(r"(?m)^#(?=.*PROBE_OPTIONS=)", "", (DEPLOY / name).read_text())
        for usual, ours in self.swaps.items():
            text = text.replace(usual, str(ours))
        return text

    def install(self, name):
        return self.write(name, self.shipped(name))

    def write(self, name, text):
        path = self.folder / name
        with self.account.files():
            path.write_text(text)
        return path

    def run(self, *command, **variables):
        """Run a program as the site's account, in an environment as bare as cron's."""
        return subprocess.run(
            command, capture_output=True, text=True, timeout=240, **self._options(variables)
        )

    @contextmanager
    def serving(self, *command):
        with (self.folder / "servers.log").open("a") as log:
            server = subprocess.Popen(command, stdout=log, stderr=log, **self._options({}))
        try:
            yield server
        finally:
            with suppress(ProcessLookupError):
                processes.kill_family(server.pid)
            server.wait()

    def wait_for(self, server, condition):
        give_up = time.monotonic() + 300
        while not (found := condition()):
            log = (self.folder / "servers.log").read_text()
            assert server.poll() is None and time.monotonic() < give_up, log
            time.sleep(0.1)
        return found

    def _options(self, variables):
        return {
            "env": {**self.environment, **variables},
            "cwd": "/",
            "stdin": subprocess.DEVNULL,
            "preexec_fn": self.account.become,
            "start_new_session": True,
        }


def listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0
