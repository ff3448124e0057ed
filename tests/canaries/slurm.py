"""HTCondor's own gridmanager and blahp, in front of a stand-in for Slurm's commands."""

import shutil

ROUTE = 'UNIVERSE GRID\nGridResource = "batch slurm"'
# While the file `closed` exists, jobs stay pending.
COMMANDS = {
    "sbatch": """cp "$1" $jobs/$$.sh
        {
            while [ -e $jobs/closed ] && [ ! -e $jobs/$$.state ]; do sleep 1; done
            [ -e $jobs/$$.state ] && exit
            cd $jobs && echo RUNNING > $$.state && env -i PATH=/usr/bin:/bin bash $$.sh
            echo COMPLETED > $$.state
        } > /dev/null 2>&1 < /dev/null &
        echo "Submitted batch job $$" """,
    "scontrol": 'echo "JobState=$(cat $jobs/$3.state 2> /dev/null || echo PENDING)"',
    "scancel": "echo CANCELLED > $jobs/$1.state",
    "squeue": "",
}


def put_behind(element):
    """Call before the element starts. Returns the directory of the batch system's jobs."""
    host = element.host
    blahp, jobs = host.folder / "blahp", host.folder / "slurm"
    with element.pool.account.files():
        for directory in (blahp / "etc", blahp / "bin", jobs):
            directory.mkdir(parents=True)
        scripts = host.release.prefix / "libexec/blahp"
        shutil.copytree(scripts, blahp / "libexec/blahp", ignore=shutil.ignore_patterns("*.py", "*local*"))
        shipped = (host.release.prefix.parent / "etc/blah.config").read_text()
        # Every long-term release runs a job in a scratch directory of its own.
        own = f"blah_run_in_workdir=no\nslurm_binpath={host.folder}\n"
        (blahp / "etc/blah.config").write_text(shipped + own)
    for name, body in COMMANDS.items():
        host.add_script(name, f"jobs={jobs}\n{body}")
    prefix = host.release.prefix  # only its condor_* programs have been pointed at their libraries
    loader = next(prefix.glob("lib/*-linux-gnu*/ld-linux*.so*"))
    libraries = f"{loader.parent}:{prefix}/lib:{prefix}/lib/condor"
    blahpd = host.add_script("blahpd", f'exec {loader} --library-path {libraries} {prefix}/bin/blahpd "$@"')
    for knob in ("NAME", "POOL", "SPOOL"):
        del host.settings[f"JOB_ROUTER_SCHEDD2_{knob}"]
    host.settings.update(
        JOB_ROUTER_ROUTE_batch=ROUTE,
        BATCH_GAHP=str(blahpd),
        BLAHPD_LOCATION=str(blahp),
        GRIDMANAGER_JOB_PROBE_INTERVAL="2",
        GRIDMANAGER_CONTACT_SCHEDD_DELAY="1",
    )
    return jobs
