"""`check` closes a bad node, proves it and gives it back, on a full pool of separate hosts."""

import signal
import time

from tests.quarantine.sites import MOUNTED, SITE_CANARY, configure, give_token, install, is_closed, quarantine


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
