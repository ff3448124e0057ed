"""Losses that once read as OK, on a site of separate hosts and with the flags of the shipped cron job."""

import json
import time

import pytest

from tests.site.host import LOG
from tests.site.probe import cron_arguments
from tests.site.site import SCALE, Site

pytestmark = pytest.mark.live
PILOT = {"STARTD_ATTRS": "$(STARTD_ATTRS) GLIDEIN_Site", "GLIDEIN_Site": '"elsewhere"'}


def cron(probe, *more):
    """One run as cron makes it. It prints only news, so the report is read back with `status`."""
    run = probe.run("check", *cron_arguments(), "--quiet", *more)
    result = probe.json("status", "--name", "pool", *(word for word in more if word.startswith("--config")))
    assert result.code == run.returncode, (run.stdout, run.stderr, result)
    result.mail = run.stdout
    return result


def ask(probe, *command):
    run = probe.run(*command, "--format", "json")
    assert run.returncode == 0, run.stdout
    return json.loads(run.stdout)


def shut_down(site, *workers):
    for worker in workers:
        worker.shutdown(fast=True)
    site.wait_until(lambda: not {w.name for w in workers} & set(site.status("-af", "Machine")), "ads to go")


@pytest.fixture(scope="module")
def four():
    with Site(workers=4) as site:
        yield site.start()


@pytest.fixture
def site(four, request):
    four.probe.use_state(request.node.name)
    four.start().wait_for_daemons(four.hosts)  # the test before may have emptied the collector
    return four


def test_three_of_four_workers_are_shut_down_and_return(site):
    probe, (_, *lost) = site.probe, site.workers
    names = [worker.name for worker in lost]
    first = cron(probe)
    assert (first.status, first.report["coverage"]["proved_in_last_day"]) == ("OK", 4), first

    shut_down(site, *lost)
    result = cron(probe)
    assert (result.status, result.symptoms, result.findings[0]["nodes"]) == (
        "CRITICAL",
        ["node-vanished"],
        names,
    ), result
    assert "3 of 4 nodes are gone" in result.mail
    renamed = probe.check("--no-canaries", "--pool", f"{site.manager.address}:9618")
    assert renamed.symptoms == ["node-vanished"], renamed
    assert [node["name"] for node in ask(probe, "nodes")["nodes"] if not node["present"]] == names

    ask(probe, "silence", "wn[2-4]", "--for", "2h", "--reason", "new rack")
    planned = probe.check("--no-canaries", "--vanish-grace", "0")
    assert (planned.status, [s["node"] for s in planned.report["silences"]]) == ("OK", names), planned
    assert ("node-vanished", "INFO") in [(f["symptom"], f["severity"]) for f in planned.report["findings"]]
    ask(probe, "silence", "--lift", *names)

    site.start()
    back = cron(probe)
    assert (back.status, back.report["pool"]["missing"], bool(back.mail)) == ("OK", [], True), back
    episodes = ask(probe, "history", "--node", "wn2")["episodes"]
    assert [(e["symptom"], bool(e["until"])) for e in episodes] == [("node-vanished", True)]


def test_a_rolling_reboot_and_pilots_raise_nothing(site):
    probe, (first, second, cloud, pilot) = site.probe, site.workers
    config = probe.config(f"[nodes]\ntransient = 'Machine == \"{cloud.name}\"'\n")
    shut_down(site, pilot)
    pilot.settings.update(PILOT)
    results = [cron(probe, config)]
    pilot.boot()
    results.append(cron(probe, config))
    shut_down(site, cloud, pilot)
    pilot.settings.update(dict.fromkeys(PILOT))
    for worker in (first, second):
        shut_down(site, worker)
        results.append(cron(probe, config))
        assert results[-1].report["pool"]["missing"] == [worker.name]
        worker.boot()
    results.append(cron(probe, config, "--vanish-grace", "0"))
    assert [(result.status, result.mail) for result in results[1:]] == [("OK", "")] * 4, results


def test_a_pilot_that_ran_beside_a_nodes_own_startd_takes_no_cores_away(make_site):
    site = make_site().start()
    worker = site.workers[0]
    (standing,) = worker.pids("startd")
    settings = {
        **PILOT,
        "STARTD_ATTRS": "GLIDEIN_Site",
        "STARTD_NAME": "pilot",
        "STARTD_LOG": f"{LOG}/PilotLog",
        "STARTD_ADDRESS_FILE": f"{LOG}/.pilot_address",
        "EXECUTE": worker.make_directory("/var/lib/pilot", owner="condor"),
        "USE_PROCD": "false",
    }
    environment = " ".join(f"_condor_{name}='{value}'" for name, value in settings.items())
    worker.shell(f"{environment} setsid condor_startd -f > /dev/null 2>&1 < /dev/null &")
    site.wait_until(lambda: "elsewhere" in site.status("-af", "GLIDEIN_Site"), "the pilot's slot")
    assert site.status("-af", "Machine") == [worker.name] * 2
    with_pilot = site.probe.check("--no-canaries")
    (pilot,) = set(worker.pids("startd")) - {standing}
    worker.shell(f"kill -QUIT {pilot}")
    site.wait_until(lambda: "elsewhere" not in site.status("-af", "GLIDEIN_Site"), "the pilot to end")
    for result in (with_pilot, site.probe.check("--no-canaries")):
        assert (result.status, result.report["pool"]["cores"]) == ("OK", 8), result


def test_restarts_are_no_loss(site):
    probe, manager = site.probe, site.manager
    assert probe.check("--no-canaries").status == "OK"
    for worker in site.workers[1:]:
        site.run("condor_restart", "-fast", "-startd", "-name", worker.name)
    site.run("condor_restart", "-fast", "-negotiator", "-name", manager.name)
    restarted = probe.check("--no-canaries")
    assert (restarted.status, restarted.blamed) == ("OK", set()), restarted


def test_a_rebooted_manager_is_named_and_no_node_is_blamed(site):
    probe, manager = site.probe, site.manager
    assert probe.check("--no-canaries").status == "OK"
    for worker in site.workers:  # or they might report before the check
        worker.unplug()
    manager.power_off()
    manager.boot()
    result = probe.check("--no-canaries", "--vanish-grace", "0", "-t", 12 * SCALE)
    for worker in site.workers:
        worker.plug()
    assert (result.status, result.blamed) == ("WARNING", set()), result
    assert "the collector restarted" in result.report["summary"]
    assert [(excuse["kind"], excuse["count"]) for excuse in result.report["excuses"]] == [("restart", 4)]


def test_a_startd_that_dies_gets_no_grace_and_one_that_is_turned_off_does(make_site):
    site = make_site(workers=3)
    full, mistyped, off = site.workers
    full.small_disk(LOG)
    site.start().fill(idle=2, cores=8, users=["alice"])
    assert site.probe.check("--no-canaries").status == "OK"
    full.fill_log()
    mistyped.write("/etc/condor/config.d/99-typo", "STARTD.NUM_CPUS = auto\n")
    site.run("condor_restart", "-fast", "-daemon", "startd", mistyped.name)
    site.run("condor_off", "-fast", "-daemon", "startd", off.name)
    site.add_worker(name="big", NUM_CPUS="64", START="false").boot()  # so that half of the cores are left

    def dead():
        time.sleep(5 * SCALE)
        result = site.probe.check("--no-canaries")
        return result if len(result.blamed) > 1 else None

    result = site.wait_until(dead, "both to be named", 90)
    assert (result.symptoms, result.blamed) == (["daemon-crashed"], {full.name, mistyped.name}), result
    assert "a full disk under LOG" in result.findings[0]["likely"]


def test_an_upgrade_loses_one_worker_and_diminishes_another(site):
    probe, (*_, dead, small) = site.probe, site.workers
    baseline = f"{probe.home}/before.json"
    assert probe.json("validate", "--canary", "control", "--save", baseline).status == "OK"
    shut_down(site, dead, small)
    usual = dict(small.settings)
    small.settings.update(NUM_CPUS="4", FILETRANSFER_PLUGINS="$(LIBEXEC)/data_plugin")
    small.boot()

    after = probe.json("validate", "--canary", "control", "--baseline", baseline)
    comparison = after.report["comparison"]
    assert (after.status, comparison["go"]) == ("CRITICAL", False), after
    assert {change["symptom"]: change["nodes"] for change in comparison["regressions"]} == {
        "node-vanished": [dead.name],
        "capability-lost": [small.name],
    }
    assert [c["summary"].split()[0] for c in comparison["setting_changes"]] == ["FILETRANSFER_PLUGINS"]

    routine = cron(probe, "--vanish-grace", "0")
    assert (routine.status, routine.symptoms) == ("WARNING", ["node-vanished", "capability-lost"]), routine
    assert (
        "4 of 8 cores" in routine.findings[1]["summary"] and "plugin:https" in routine.findings[1]["summary"]
    )
    ask(probe, "silence", "--forget", dead.name, small.name)
    assert probe.check("--no-canaries", "--vanish-grace", "0").status == "OK"
    shut_down(site, small)
    small.settings = usual


def test_a_clock_that_steps_back_does_not_replay_an_ok(site):
    assert cron(site.probe).status == "OK"
    site.manager.shutdown(fast=True)
    site.access_point.clock_offset = -3600
    try:
        result = cron(site.probe, "-t", "30")
    finally:
        site.access_point.clock_offset = 0
    assert (result.status, result.symptoms[:1]) == ("CRITICAL", ["daemon-unreachable"]), result


def test_broken_workers_among_eight_are_found_and_followed_until_they_pass(make_site):
    site = make_site(workers=8)
    probe, (*_, excluding, starterless, broken) = site.probe, site.workers
    excluding.settings["START"] = 'Owner != "probe"'
    # Nothing but a canary pinned to it lands on the worker that the negotiator likes least.
    site.manager.settings["NEGOTIATOR_PRE_JOB_RANK"] = f'Machine != "{broken.name}"'
    broken.settings["STARTER"] = broken.stand_in(
        "condor_starter", '[ -e /etc/broken ] && exit 1; exec "$real" "$@"'
    )
    starterless.settings["STARTER"] = starterless.add_script("no-starter", "exit 127")
    broken.write("/etc/broken", "")
    site.start()

    blamed = set()
    for _ in range(3):
        result = cron(probe)
        blamed |= result.blamed
        if broken.name in blamed and starterless.name in blamed:
            break
    assert (result.status, blamed) == ("CRITICAL", {broken.name, starterless.name}), result

    ask(probe, "silence", starterless.name, "--for", "1h")
    again = cron(probe)
    assert again.blamed == {broken.name}, again
    assert {each["outcome"] for each in again.canaries if each["target"] == "pool"} == {"passed"}, again
    broken.path("/etc/broken").unlink()
    mended = cron(probe)
    assert (mended.status, mended.report["coverage"]["proved_in_last_day"]) == ("OK", 6), mended
    assert ("control", broken.name) in mended.outcomes("passed")


def test_a_canary_that_failed_is_sent_again_when_users_no_longer_need_it(make_site):
    site = make_site(workers=1)
    probe, (worker,) = site.probe, site.workers
    site.start()
    config = probe.config(
        '[[canary]]\nname = "needs-file"\nfeature = "stream-input"\nscript = "test -e /etc/mended"\n'
    )
    site.submit(input="/etc/hosts", stream_input="true", hold="true")
    assert cron(probe, config).outcomes("failed") == {("needs-file", worker.name)}
    site.run("condor_rm", "-all")
    site.wait_until(lambda: not site.queue(), "an empty queue")
    still = cron(probe, config)
    assert (still.outcomes("failed"), still.blamed) == ({("needs-file", worker.name)}, {worker.name}), still
    worker.write("/etc/mended", "")
    assert ("needs-file", worker.name) in cron(probe, config).outcomes("passed")
    assert ask(probe, "nodes")["nodes"][0]["findings"] == []
