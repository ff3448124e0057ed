"""`check` closes a bad node, proves it and gives it back, on a full pool of separate hosts."""

import signal
import time

from probe.judge import Timers
from tests.quarantine.sites import MOUNTED, SITE_CANARY, configure, give_token, install, is_closed, quarantine
from tests.site.site import TIMERS


def test_it_closes_one_of_two_bad_nodes_and_gives_back_only_its_own(make_site):
    site = make_site(3)
    good, *bad = site.workers
    for worker in site.workers:
        install(worker, "90-canary-slot.conf")
    site.start().submit(10, request_cpus=8)
    site.wait_until(lambda: len(site.queue(constraint="JobStatus == 2")) == 3, "the pool to fill")
    give_token(site)
    site.probe.use_state("at-first")
    options = ["--canary=cvmfs", "--each=node"]
    for worker in bad:
        worker.path(MOUNTED).unlink()

    def closed():
        return [worker for worker in site.workers if is_closed(site, worker)]

    manual = site.probe.check(configure(site, SITE_CANARY), *options)
    assert (manual.blamed, closed()) == ({worker.name for worker in bad}, []), manual
    for command in manual.findings[0]["commands"]:
        site.run("sh", "-c", command)
    assert closed() == bad
    quarantine(site, configure(site), "wn*", "--lift")

    automatic = f"automatic = true\n{SITE_CANARY}"
    refused = site.probe.check(configure(site, automatic, token_dir="/home/probe/none"), *options)
    assert (refused.status, refused.blamed, closed()) == ("CRITICAL", manual.blamed, []), refused
    assert any(note.startswith("could not close") for note in refused.report["notes"])

    options.append(configure(site, automatic))
    memory = site.probe.use_state("state").state / "memory.sqlite"
    killed = site.probe.start(*options)
    while killed.poll() is None and not (memory.exists() and b"auto-" in memory.read_bytes()):
        time.sleep(0.02)
    site.access_point.signal_command(killed, signal.SIGKILL)
    killed.communicate()
    result = site.probe.check(*options)
    (own,) = closed()
    (other,) = set(bad) - {own}
    assert {f["symptom"]: f["nodes"] for f in result.findings}["quarantine-limit"] == [other.name], result
    assert [(q["node"], q["automatic"]) for q in result.report["quarantines"]] == [(own.name, True)]

    site.probe.use_state("a-colleagues")
    quarantine(site, options[-1], other.name, "--for=1h")
    site.probe.use_state("state")
    for worker in bad:
        worker.write(MOUNTED, "here\n")
    site.probe.check(*options)
    assert closed() == bad
    result = site.probe.check(*options)
    assert (result.status, closed()) == ("OK", [other]), result
    assert not is_closed(site, good)


def test_a_node_that_only_users_jobs_accused_fails_its_trial_and_stays_closed_for_longer(make_site):
    site = make_site(2)
    good, bad = site.workers
    for worker in site.workers:
        install(worker, "90-canary-slot.conf")
        worker.add_script("job", f"sleep 1; test -r {MOUNTED} && exec sleep 3600")
    bad.path(MOUNTED).unlink()
    give_token(site.start())
    config = configure(site, 'automatic = true\n[severity]\nblack-hole-node = "CRITICAL"')
    options = [config, "--canary=control"]
    where = f'Machine == (ProcId < 4 ? "{good.name}" : "{bad.name}")'
    site.submit(600, executable="/usr/local/bin/job", request_cpus=2, requirements=where)

    def check_until_closed():
        def closes():
            time.sleep(5)  # each check is costly
            return site.probe.check(*options).report["quarantines"]

        (closed,) = site.wait_until(closes, "users' jobs to accuse the node")
        assert (closed["node"], closed["reason"], is_closed(site, bad)) == (bad.name, "black-hole-node", True)

    def check_after(waits):
        """Date the quarantine back on the worker, whose word the probe takes."""
        file = bad.path("/var/spool/condor/.config.STARTD.quarantine")
        words = file.read_text().split()
        words[4] = str(int(time.time() - waits * Timers.from_settings(TIMERS[site.timers]).matching))
        file.with_name("draft").write_text(" ".join(words))
        file.with_name("draft").replace(file)
        site.wait_until(lambda: set(site.status(bad.name, "-af", "QuarantinedSince")) == {words[4]}, "the ad")
        return site.probe.check(*options)

    check_until_closed()
    result = check_after(1.1)
    assert not is_closed(site, bad), result
    assert any("this is a trial" in note for note in result.report["notes"])
    check_until_closed()
    result = check_after(1.1)
    assert (is_closed(site, bad), result.symptoms) == (True, ["black-hole-node"]), result
    result = check_after(4.1)
    assert (is_closed(site, bad), is_closed(site, good)) == (False, False), result


def test_one_run_with_a_wrong_clock_neither_forgets_a_black_hole_nor_opens_it(make_site):
    site = make_site(2, timers="default")  # by which the node's trial is minutes away
    good, bad = site.workers
    for worker in site.workers:
        install(worker, "90-canary-slot.conf")
        worker.add_script("job", f"sleep 1; test -r {MOUNTED} && exec sleep 3600")
    bad.path(MOUNTED).unlink()
    give_token(site.start())
    options = [configure(site, 'automatic = true\n[severity]\nblack-hole-node = "CRITICAL"'), "--no-canaries"]
    where = f'Machine == (ProcId < 4 ? "{good.name}" : "{bad.name}")'
    site.submit(40, executable="/usr/local/bin/job", request_cpus=2, requirements=where)

    def closes():
        time.sleep(5)  # each check is costly
        return site.probe.check(*options).report["quarantines"]

    site.wait_until(closes, "users' jobs to accuse the node", 600)
    for offset in (86400, 0, -86400, 0):
        site.access_point.clock_offset = offset
        result = site.probe.check(*options)
        site.access_point.clock_offset = 0
        assert (result.status, result.blamed, is_closed(site, bad)) == ("CRITICAL", {bad.name}, True), result
