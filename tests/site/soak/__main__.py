"""Run the shipped cron line on full sites while users make mistakes and an admin works, and break others.

Exits 1 after a CRITICAL on a healthy site, a crash, a run past its deadline, a healthy node blamed or
closed, or a fault that is not named in ten minutes.
"""

import argparse
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from tests.harness import PROJECT
from tests.site.probe import PROBE_USER
from tests.site.site import TIMERS, Site
from tests.site.soak.admin import Admin
from tests.site.soak.checks import Checks
from tests.site.soak.faults import FAULTS, WORKER_FAULTS
from tests.site.soak.score import Score
from tests.site.soak.users import Users

AT_ONCE = 3  # broken workers: a check sends a canary to this many new nodes
STAGGER_SECONDS = 15


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.site.soak", description=__doc__)
    option = parser.add_argument
    option("--minutes", type=float, default=60, help="for which the healthy sites run (default: 60)")
    option("--sites", type=int, default=3, help="healthy ones; every second has two collectors (default: 3)")
    option("--checks", type=int, default=2, help="named checks that run side by side on each (default: 2)")
    option("--every", type=float, default=60, help="seconds between the starts of a check (default: 60)")
    option("--fault-sites", type=int, default=2, help="further sites, which share the faults (default: 2)")
    option("--faults", nargs="*", choices=FAULTS, default=list(FAULTS), metavar="NAME", help="default: all")
    actions = [name for name, _ in Admin.ACTIONS]
    option("--admin", nargs="+", choices=actions, default=actions, metavar="ACTION", help="default: all")
    option("--quarantine", action="store_true", help="let the checks close nodes by themselves")
    option("--seed", type=int, default=1, help="chooses the actions; timing still differs between runs")
    option("--release", choices=["new", "old"], default="new")
    option("--timers", choices=TIMERS, default="default")
    option("--admin-pause", type=float, default=40, help="mean seconds between the admin's actions")
    option("--user-pause", type=float, default=20, help="mean seconds between users' actions")
    option("--output", type=Path, help="directory for each report that is not OK, and for the hosts' logs")
    return parser.parse_args()


@contextmanager
def busy_site(name, number, actions, args, score):
    time.sleep(number * STAGGER_SECONDS)
    settings = {"MAX_DEFAULT_LOG": "100Mb"}  # keep the whole soak
    with Site(2, args.release, second_collector=number % 2, timers=args.timers, settings=settings) as site:
        site.add_worker(ccb=True)
        for worker in site.workers:
            worker.settings["NUM_CPUS"] = "4"
            worker.write("/etc/condor/config.d/20-memory", "use policy:hold_if_memory_exceeded\n")
        options = [allow_quarantine(site)] if args.quarantine else []
        site.start()
        seed = f"{args.seed} {name}"
        with (
            Users(site, seed, args.user_pause) as users,
            Admin(site, seed, args.admin_pause, actions) as admin,
        ):
            try:
                yield Checks(name, admin, users, options, score)
            finally:
                directory = score.output / name
                site.copy_logs(directory)
                for actor in (admin, users):
                    (directory / f"{type(actor).__name__}.txt").write_text("\n".join(actor.since(0)) + "\n")
                score.actions.update(admin.counts)


def allow_quarantine(site):
    policy = f"CANARY_OWNER = {PROBE_USER}\n{(PROJECT / 'deploy/quarantine.conf').read_text()}"
    site.worker_files["/etc/condor/config.d/99-quarantine.conf"] = policy
    for worker in site.workers:
        worker.write("/etc/condor/config.d/99-quarantine.conf", policy)
    tokens = site.access_point.make_directory(f"{site.probe.home}/quarantine", 0o700, PROBE_USER)
    token = site.token("quarantine", scopes=["READ", "CONFIG"])
    site.access_point.write(f"{tokens}/token", token, 0o600, PROBE_USER)
    return site.probe.config(f'[quarantine]\nautomatic = true\ntoken_dir = "{tokens}"\n')


def healthy_site(number, args, score):
    with busy_site(f"site{number + 1}", number, args.admin, args, score) as checks:
        checks.while_healthy(score.began + args.minutes * 60, args.checks, args.every)


def faulty_site(number, batches, args, score):
    actions = [name for name in args.admin if name in Admin.BRIEF_ACTIONS] or ["reconfigure"]
    with busy_site(f"faults{number + 1}", 2 * number, actions, args, score) as checks:
        with checks.admin.turn:
            checks.admin.workers.append(checks.site.add_worker(name="spare"))  # it has room for canaries
            checks.site.start()
        for batch in batches:
            checks.with_faults(batch)


def main():
    args = parse_arguments()
    score = Score(args.output or Path(tempfile.mkdtemp(prefix="htcondor-probe-soak-")))
    print(f"seed {args.seed}, {args.timers} timers; reports and logs go to {score.output}", flush=True)
    of_workers = [name for name in WORKER_FAULTS if name in args.faults]
    batches = [of_workers[first : first + AT_ONCE] for first in range(0, len(of_workers), AT_ONCE)]
    batches += [[name] for name in FAULTS if name in args.faults and name not in of_workers]
    shares = filter(None, (batches[number :: args.fault_sites] for number in range(args.fault_sites)))
    with ThreadPoolExecutor(args.sites + args.fault_sites) as threads:
        runs = [threads.submit(healthy_site, number, args, score) for number in range(args.sites)]
        runs += [threads.submit(faulty_site, *share, args, score) for share in enumerate(shares)]
        try:
            for run in runs:
                if error := run.exception():
                    score.site_failed(error)
        except KeyboardInterrupt:
            score.stopped.set()
    print(score.summary())
    return 1 if score.broken else 0


if __name__ == "__main__":
    sys.exit(main())
