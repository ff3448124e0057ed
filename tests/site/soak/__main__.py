"""Check a healthy site while users make mistakes and an admin works; then break it in each known way.

Exits 1 after a CRITICAL on the healthy site, a crash, a healthy node blamed, or a fault not named.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from tests.site.site import Site
from tests.site.soak.admin import Admin
from tests.site.soak.checks import BROKEN_PROMISES, Checks
from tests.site.soak.faults import FAULTS
from tests.site.soak.users import Users

SETTINGS = {
    "MachineMaxVacateTime": "20",
    "SHUTDOWN_GRACEFUL_TIMEOUT": "25",  # a schedd would wait 30 minutes for a shadow whose worker is gone
    "MAX_DEFAULT_LOG": "100Mb",  # keep the whole soak
    "STARTER_UPDATE_INTERVAL": "10",
}


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.site.soak", description=__doc__)
    option = parser.add_argument
    option("--seed", type=int, default=1, help="chooses the actions; timing still differs between runs")
    option("--checks", type=int, default=300, help="on the healthy site (default: 300)")
    option("--faults", nargs="*", choices=FAULTS, default=list(FAULTS), metavar="NAME", help="default: all")
    actions = [name for name, _ in Admin.ACTIONS]
    option("--admin", nargs="+", choices=actions, default=actions, metavar="ACTION", help="default: all")
    option("--release", choices=["new", "old"], default="new")
    option("--timeout", type=int, default=60, help="each check's -t (default: 60)")
    option("--admin-pause", type=float, default=6, help="mean seconds between the admin's actions")
    option("--user-pause", type=float, default=3, help="mean seconds between users' actions")
    option("--output", type=Path, help="directory for each report that is not OK, and for the hosts' logs")
    return parser.parse_args()


def build(site):
    site.add_worker(ccb=True)
    for worker in site.workers:
        worker.write("/etc/condor/config.d/20-memory", "use policy:hold_if_memory_exceeded\n")
    site.start()


def keep_logs(site, admin, users, directory):
    site.copy_logs(directory)
    for name, actor in (("admin", admin), ("users", users)):
        (directory.parent / f"{name}.txt").write_text("\n".join(actor.since(0)) + "\n")


def main():
    args = parse_arguments()
    output = args.output or Path(tempfile.mkdtemp(prefix="htcondor-probe-soak-"))
    output.mkdir(parents=True, exist_ok=True)
    print(f"seed {args.seed}; reports and logs go to {output}", flush=True)
    with Site(3, args.release, second_collector=True, settings=SETTINGS) as site:
        build(site)
        with (
            Users(site, args.seed, args.user_pause) as users,
            Admin(site, args.seed, args.admin_pause, args.admin) as admin,
        ):
            checks = Checks(site, admin, users, output, args.timeout)
            try:
                checks.on_a_healthy_site(args.checks)
            finally:
                keep_logs(site, admin, users, output / "healthy-logs")
            print(f"{checks.score()}; symptoms: {dict(checks.symptoms)}", flush=True)
            try:
                for name in (name for name in FAULTS if name in args.faults):
                    checks.with_fault(name)
            finally:
                if args.faults:
                    keep_logs(site, admin, users, output / "all-logs")
    print(f"admin: {dict(admin.counts)}\nusers: {dict(users.counts)}")
    print(", ".join(f"{name}: {checks.broken[name]}" for name in BROKEN_PROMISES))
    return 1 if checks.broken else 0


if __name__ == "__main__":
    sys.exit(main())
