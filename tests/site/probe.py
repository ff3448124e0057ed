"""The probe from this checkout, run on a site's host by an ordinary account."""

import compileall
import re
import shlex
from functools import cache

from tests.harness import COMMAND, PROJECT, Probe

PROBE_USER = "probe"

# A tenth of the default deadline, and time for a daemon that is blocked, which no setting shortens.
TENTH_DEADLINE = 40


def cron_arguments():
    """The options that the shipped cron line gives to `check`, except where and how it reports."""
    line = (PROJECT / "deploy/htcondor-probe.cron").read_text().strip().splitlines()[-1]
    return re.sub(r"--quiet|--(format|state-dir) \S+|\$\w+", "", line.partition(" check ")[2]).split()


@cache
def _compile_checkout():
    """The hosts see the checkout read-only, so each run would compile it anew."""
    compileall.compile_dir(PROJECT / "probe", quiet=2)


class SiteProbe(Probe):
    def __init__(self, site, host=None, user=PROBE_USER, env=None):
        _compile_checkout()
        self.pool = site
        self.host = host or site.access_point
        self.user = user
        self.env = env or {}
        self.home = self.host.account(user)[2]
        self.use_state("state")
        self.host.add_script("htcondor-probe", f'exec {shlex.join(COMMAND)} "$@"')

    def use_state(self, name):
        """Switch to another state directory, so that cases which share a site do not share a memory."""
        self.state = self.host.path(f"{self.home}/{name}")
        self.options = ["--state-dir", f"{self.home}/{name}"]
        return self

    def run(self, command, *arguments):
        return self.host.execute(*COMMAND, command, *self.options, *arguments, user=self.user, env=self.env)

    def cron(self, *arguments):
        """One run of the shipped cron line, with a deadline that suits the site's timers."""
        deadline = ["-t", TENTH_DEADLINE] if self.pool.timers == "tenth" else []
        return self.check(*cron_arguments(), *deadline, *arguments)

    def start(self, *arguments):
        command = [*COMMAND, "check", *self.options, "--format", "json", *arguments]
        return self.host.popen(*command, user=self.user, env=self.env)

    def config(self, text):
        return f"--config={self.host.write(f'{self.home}/probe.toml', text, owner=self.user)}"
