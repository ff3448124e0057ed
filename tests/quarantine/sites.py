"""A site that is set up as docs/quarantine.md says."""

import json
import time

from tests.harness import PROJECT

TOKEN_DIR = "/home/probe/quarantine-tokens"
MOUNTED = "/srv/software/README"
SITE_CANARY = f'[[canary]]\nname = "cvmfs"\ndescription = "the mount"\nscript = "test -r {MOUNTED}"\n'


def install(worker, *names):
    """Install files of deploy/, such as "90-canary-slot.conf", for the site's probe account."""
    for name in (*names, "99-quarantine.conf"):
        text = (PROJECT / "deploy" / name.partition("-")[2]).read_text()
        worker.write(f"/etc/condor/config.d/{name}", text.replace("= htcondor-probe", "= probe"))
    worker.write(MOUNTED, "here\n")


def give_token(site, directory=TOKEN_DIR, identity="quarantine", scopes=("READ", "CONFIG")):
    site.access_point.write(f"{directory}/token", site.token(identity, scopes=scopes), 0o600, "probe")
    return directory


def configure(site, text="", token_dir=TOKEN_DIR):
    """`text` continues the table [quarantine]."""
    return site.probe.config(f'[quarantine]\ntoken_dir = "{token_dir}"\n{text}')


def quarantine(site, *arguments):
    done = site.probe.run("quarantine", "--format=json", *arguments)
    return done.returncode, json.loads(done.stdout)


def closed_until(site, worker):
    """What the startd itself says."""
    return int(site.status("-direct", worker.name, "-af", "QuarantinedUntil")[0])


def is_closed(site, worker):
    return closed_until(site, worker) > time.time()
