"""Quarantine on workers that are set up in less usual ways."""

from tests.quarantine.sites import configure, give_token, install, quarantine

SECOND_STARTD = {
    "DAEMON_LIST": "MASTER STARTD SECOND",
    "DC_DAEMON_LIST": "+SECOND",
    "SECOND": "$(STARTD)",
    "SECOND_ARGS": "-local-name SECOND",
    "SECOND.STARTD_NAME": "second",
    "SECOND.STARTD_LOG": "$(LOG)/SecondStartLog",
    "SECOND.STARTD_ADDRESS_FILE": "$(LOG)/.second_address",
    "SECOND.EXECUTE": "/srv/execute",
}
OTHER_SETTING = {".config.STARTD": "RUNTIME_CONFIG_ADMIN = rack\n", ".config.STARTD.rack": "RACK = 7"}


def test_behind_ccb_and_with_two_startds_that_share_their_spool_or_do_not(make_site):
    site = make_site(0)
    brokered = site.add_worker(ccb=True, PERSISTENT_CONFIG_DIR="/srv/settings")
    for name, text in OTHER_SETTING.items():
        brokered.write(f"/srv/settings/{name}", text)
    site.add_worker(**SECOND_STARTD)
    site.add_worker(**SECOND_STARTD, **{"SECOND.SPOOL": "/srv/spool"})
    for worker in site.workers:
        install(worker)
        for directory in ("/srv/execute", "/srv/spool"):
            worker.make_directory(directory, owner="condor")
    site.start()
    give_token(site)
    config, names = configure(site), [worker.name for worker in site.workers]

    def slots(constraint):
        return len(site.status("-constraint", f"PartitionableSlot && {constraint}", "-af", "Name"))

    site.wait_until(lambda: slots("QuarantinedUntil == 0") == 5, "every startd")
    code, said = quarantine(site, config, "wn*", "--for=1h")
    assert (code, said["closed"]) == (0, names), said
    site.wait_until(lambda: slots("QuarantinedUntil > time()") == 5, "every startd to say that it is closed")
    site.submit(5, request_cpus=8)
    result = site.probe.check(config, "--canary=control", "--each=node")
    assert (result.status, {node for _, node in result.outcomes("passed")}) == ("OK", set(names)), result
    assert site.queue("JobStatus", constraint='Owner == "alice"') == ["1"] * 5

    code, said = quarantine(site, config, "wn*", "--lift")
    assert (code, said["lifted"], said["quarantines"]) == (0, names, []), said
    site.wait_until(lambda: len(site.queue(constraint="JobStatus == 2")) == 5, "a job on every startd")
    assert site.run("condor_config_val", "-name", brokered.name, "-startd", "RACK").strip() == "7"
    assert site.workers[2].path("/srv/spool/.config.STARTD.quarantine").exists()
