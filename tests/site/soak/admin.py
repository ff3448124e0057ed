"""An administrator at work on a healthy site. Every action ends with the site as it was."""

import math
import time

from tests.site.site import USERS
from tests.site.soak.noise import Noise

REBOOT_SECONDS = 180


class Admin(Noise):
    ACTIONS = (
        ("drain", 4),
        ("vacate", 3),
        ("reconfigure", 3),
        ("restart_startd", 3),
        ("restart_schedd", 1),
        ("restart_collector", 1),
        ("restart_negotiator", 1),
        ("reboot", 2),
        ("power_cycle", 1),
        ("reboot_manager", 1),
        ("close_node", 2),
        ("turn_off_peacefully", 1),
        ("limit_jobs", 1),
        ("hold_a_user", 1),
        ("change_priority", 1),
        ("run_a_pilot", 1),
    )
    BRIEF_ACTIONS = ("drain", "vacate", "reconfigure", "restart_startd", "close_node", "change_priority")

    def __init__(self, site, seed, interval, actions):
        super().__init__(site, seed, interval)
        self.ACTIONS = [(name, weight) for name, weight in self.ACTIONS if name in actions]
        self.workers = list(site.workers)  # not those that are added to be broken
        self.pilots = []
        self.manager_down_until = 0

    def drain(self):
        worker = self._worker()
        self._run("condor_drain", self.random.choice(["-graceful", "-quick", "-fast"]), worker.name)
        self.linger(20, 150)
        self._run("condor_drain", "-cancel", worker.name)

    def vacate(self):
        self._run("condor_vacate", self.random.choice(["-graceful", "-fast"]), self._worker().name)

    def reconfigure(self):
        self._run("condor_reconfig", "-all")

    def restart_startd(self):
        self._restart(self._worker(), "startd")

    def restart_schedd(self):
        self._restart(self.site.access_point, "schedd")

    def restart_collector(self):
        host = self.random.choice(self.site.managers)
        self._restart(
            host, "collector", *self.random.choice([["-pool", host.name, "-name", host.name], []])
        )  # one, or both

    def restart_negotiator(self):
        self._restart(self.site.manager, "negotiator")

    def reboot(self):
        worker = self._worker()
        self.note(f"shut down {worker}")
        worker.shutdown(fast=self.random.random() < 0.5)
        self._cycle(worker)

    def power_cycle(self):
        self._cycle(self._worker())

    def reboot_manager(self):
        self.note("shut down the manager")
        self.manager_down_until = math.inf
        try:
            self.site.manager.shutdown(fast=True)
            self._cycle(self.site.manager)
        finally:
            self.manager_down_until = time.time()
        self.site.wait_for_daemons([self.site.access_point, *self.workers])
        self.note("the manager lists every host")

    def close_node(self):
        self._set_for_a_while(self._worker(), START="false")

    def turn_off_peacefully(self):
        worker = self._worker()
        self._run("condor_off", "-peaceful", "-startd", "-name", worker.name)
        self.linger(30, 120)
        self._run("condor_off", "-fast", "-startd", "-name", worker.name)
        self.site.wait_until(lambda: not worker.pids("startd"), f"the startd of {worker} to exit")
        worker.run("condor_on", "-startd")
        self.note(f"condor_on on {worker}")
        self.site.wait_for_daemons([worker])

    def limit_jobs(self):
        knob = self.random.choice(["MAX_JOBS_RUNNING", "MAX_JOBS_SUBMITTED", "MAX_JOBS_PER_OWNER"])
        self._set_for_a_while(self.site.access_point, **{knob: "3"})

    def hold_a_user(self):
        user = self.random.choice(USERS)
        self._run("condor_hold", user, "-reason", "please talk to the admins", check=False)
        self.linger(20, 60)
        self._run("condor_release", user, check=False)

    def change_priority(self):
        submitter = f"{self.random.choice(USERS)}@{self.site.access_point.name}"
        self._run("condor_userprio", "-setfactor", submitter, self.random.choice(["10", "1000", "100000"]))

    def run_a_pilot(self):
        pilot = self.site.add_worker(
            name=f"pilot{len(self.pilots) + 1}",
            IS_GLIDEIN="true",
            GLIDEIN_Site='"elsewhere"',
            STARTD_ATTRS="IS_GLIDEIN GLIDEIN_Site",
        )
        self.pilots.append(pilot)
        self.note(f"{pilot} starts")
        pilot.boot()
        self.linger(60, 180)
        self.note(f"{pilot} ends")
        pilot.shutdown(fast=True)
        pilot.power_off()

    def _worker(self):
        return self.random.choice(self.workers)

    def _run(self, *command, **options):
        self.note(" ".join(command))
        self.site.run(*command, timeout=90, **options)

    def _restart(self, host, daemon, *options):
        before, began = set(host.pids(daemon)), int(time.time())
        manner = self.random.choice(["-graceful", "-fast"])
        self.note(" ".join(["condor_restart", manner, f"-{daemon}", *options, "on", host.name]))
        host.run("condor_restart", manner, "-daemon", daemon, *options, timeout=90)
        self.site.wait_until(lambda: not before & set(host.pids(daemon)), f"the {daemon} of {host} to exit")
        self.site.wait_until(lambda: host.pids(daemon), f"a new {daemon} on {host}")
        self.site.wait_for_daemons(self.workers if daemon == "collector" else [host])
        self.note(f"the {daemon} of {host} is back after {time.time() - began:.0f} s")

    def _cycle(self, host):
        self.note(f"power off {host}")
        host.power_off()
        self.linger(REBOOT_SECONDS, REBOOT_SECONDS)
        self.note(f"boot {host}")
        host.boot()

    def _set_for_a_while(self, host, **settings):
        self.note(f"set {settings} on {host}")
        host.reconfigure(**settings)
        self.linger(30, 150)
        self.note(f"unset {settings} on {host}")
        host.reconfigure(**dict.fromkeys(settings))
