"""Record what the collector shows during restarts and reboots, for fast tests to replay.

Run `python -m tests.site.record NAME...` as root. Each takes up to 15 minutes, on HTCondor's default timers.
"""

import json
import re
import signal
import sys
import time
from pathlib import Path

from tests.site.host import LOG
from tests.site.site import Site

RECORDINGS = Path(__file__).parent.parent / "pool/recordings"
REBOOT_SECONDS = 180
KEPT = "^(Name|Machine|MyType|TotalCpus|LastHeardFrom|MonitorSelfAge)$|Time$|^Update|Drain"
# It runs on the access point, and prints each survey that the collector answers.
WATCH = """
import sys, time, msgspec
from probe.bindings.client import Bindings, CondorError
from probe.bindings.daemons import Collector
from probe.deadline import Deadline, OutOfTime
from probe.pool.survey import take_survey
from probe.system.account import Account
with Bindings(Account.current()) as bindings, open(sys.argv[1], "wb", 0) as out:
    while True:
        try:
            survey = take_survey(Collector(bindings, None), Deadline.after(5))
            ads = [*survey.daemons, *(slot for slot in survey.slots if not slot.dynamic_slot)]
            out.write(msgspec.json.encode([round(time.time()), ads]) + b"\\n")
        except (CondorError, OutOfTime):
            pass
        time.sleep(3)
"""


def manager_reboot(site, note):
    site.add_worker()
    site.add_worker(ccb=True)
    yield
    note("power off")
    site.manager.power_off()
    time.sleep(REBOOT_SECONDS)
    note("boot")
    site.manager.boot(wait=False)
    site.wait_until(lambda: site.workers[1].log("MasterLog").count("registered with CCB") > 1, "CCB")
    note("wn2 is registered with CCB")
    site.wait_until(
        lambda: len(set(site.status("-af", "Machine"))) == 2 and site.status("-schedd"), "the ads"
    )
    time.sleep(30)


def workers(site, note):
    killed, reset, full, stopped, restarted, mistyped = (site.add_worker() for _ in range(6))
    full.small_disk(LOG)
    yield
    note("wn1 startd killed, wn2 power off, wn3 LOG full, wn4 condor_off, wn5 condor_restart, wn6 bad config")
    killed.signal("startd", signal.SIGKILL)
    reset.power_off()
    full.fill_log()
    site.run("condor_off", "-fast", "-daemon", "startd", stopped.name)
    site.run("condor_restart", "-fast", restarted.name)
    mistyped.write("/etc/condor/config.d/99-typo", "STARTD.NUM_CPUS = auto\n")
    site.run("condor_restart", "-fast", "-daemon", "startd", mistyped.name)
    time.sleep(REBOOT_SECONDS)
    note("wn2 boot, wn1 drain")
    reset.boot(wait=False)
    site.run("condor_drain", "-fast", killed.name)
    time.sleep(60)
    note("wn1 drain cancelled")
    site.run("condor_drain", "-cancel", killed.name)
    time.sleep(120)


def record(scenario):
    events = []
    with Site(0, timers="default") as site:
        steps = scenario(site, lambda text: events.append([round(time.time()), text]))
        next(steps)
        site.start().fill(cores=8)
        site.access_point.popen(sys.executable, "-c", WATCH, "/tmp/surveys")
        time.sleep(45)
        next(steps, None)
        surveys = list(map(json.loads, site.access_point.read("/tmp/surveys").splitlines()))
    save(scenario.__name__, events, surveys)


def save(name, events, surveys):
    """A line for each event, and for each ad that came or changed. An ad that left has only its name."""
    lines, before = [[at, text] for at, text in events], {}
    for at, ads in surveys:
        now = {f"{ad.get('MyType', 'Slot')} {ad['Name']}": ad for ad in ads}
        for key in sorted({*before, *now}):
            if before.get(key) != now.get(key):
                lines.append([at, key, {k: v for k, v in now.get(key, {}).items() if re.search(KEPT, k)}])
        before = now
    lines.sort(key=lambda line: line[0])
    (RECORDINGS / f"{name}.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in lines))


if __name__ == "__main__":
    for name in sys.argv[1:]:
        record(globals()[name])
