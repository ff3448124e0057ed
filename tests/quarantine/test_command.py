"""The `quarantine` command and deploy/quarantine.conf, on separate hosts."""

import json
import time

import pytest

from probe.cli.main import main
from tests.quarantine.sites import closed_until, configure, give_token, install, is_closed, quarantine
from tests.site.site import Site

REASON = """Zoë's "disk" \\ $(START) $ENV(HOME) #1 100% a~b; rm -rf /"""


@pytest.fixture(scope="module")
def site(new_release):
    """wn1 has a policy of its own and a canary slot; wn2 is old; wn3 sets START after the file."""
    with Site(0) as site:
        install(site.add_worker(START='TARGET.Owner != "carol"'), "90-canary-slot.conf")
        install(site.add_worker("old", IS_OWNER="START =?= false"))
        install(site.add_worker())
        site.workers[2].write("/etc/condor/config.d/99-zz-late.conf", 'START = TARGET.Owner == "probe"\n')
        site.start()
        give_token(site)
        yield site


@pytest.fixture
def config(site, request):
    site.probe.use_state(request.node.originalname)
    yield configure(site)
    if any(is_closed(site, worker) for worker in site.workers):
        quarantine(site, configure(site), "wn*", "--lift")
    site.run("condor_rm", "-all", check=False)


def on(worker):
    return f'TARGET.Machine == "{worker.name}"'


def test_a_closed_node_keeps_its_jobs_takes_no_more_and_passes_canaries(site, config):
    first, old, _ = site.workers
    running = site.submit(requirements=on(first))
    refused = site.submit(user="carol", requirements=on(first))
    site.submit(200, "bob", arguments="2", request_cpus=8, requirements=on(old))
    site.wait_until(lambda: len(site.queue(constraint="JobStatus == 2")) == 2, "the jobs to start")

    code, said = quarantine(site, config, "WN1", "wn2.site.test", "--for=1h", f"--reason={REASON}")
    assert (code, said["closed"]) == (0, [first.name, old.name]), said
    assert {(q["by"], q["reason"], q["automatic"]) for q in said["quarantines"]} == {
        ("probe@ap.site.test", REASON, False)
    }
    waiting = site.submit(requirements=on(first))
    claims = ("-direct", old.name, "-constraint", 'State == "Claimed"', "-af", "Name")
    site.wait_until(lambda: not site.status(*claims), "the schedd to let go of the claim that it reused")
    left = len(site.queue(constraint='Owner == "bob"'))

    result = site.probe.check(config, "--canary=control", "--node=wn1", "--node=wn2")
    assert result.outcomes("passed") == {("control", first.name), ("control", old.name)}, result
    assert set(result.symptoms) <= {"version-skew"}, result
    assert [each["node"] for each in result.report["quarantines"]] == [first.name, old.name]
    assert len(site.queue(constraint='Owner == "bob" && JobStatus <= 2')) == left > 100
    jobs = site.queue("ClusterId", "JobStatus", "NumShadowStarts ?: 0", constraint='Owner == "alice"')
    assert jobs == [f"{running} 2 1", f"{waiting} 1 0"]

    site.run("condor_rm", "bob")
    assert quarantine(site, config, "wn1", "--lift")[1]["lifted"] == [first.name]
    site.wait_until(lambda: site.queue(constraint=f"ClusterId == {waiting} && JobStatus == 2"), "users' jobs")
    assert site.queue("JobStatus", constraint=f"ClusterId == {refused}") == ["1"]


def test_a_quarantine_outlasts_preen_and_a_restart_and_ends_by_itself(site, config):
    worker = site.workers[0]
    quarantine(site, config, "wn1", "--for=1h", f"--reason={REASON}")
    until = closed_until(site, worker)
    worker.run("condor_preen", "-r")
    worker.shutdown(fast=True)
    worker.boot()
    site.probe.use_state("elsewhere")

    def its_own():  # the old worker's ad can still show an earlier test's
        return [each for each in quarantine(site, config)[1]["quarantines"] if each["node"] == worker.name]

    (listed,) = site.wait_until(its_own, "the ad")
    assert (listed["node"], listed["until"], listed["reason"]) == (worker.name, until, REASON)

    quarantine(site, config, "wn1", "--for=10s")
    until, cluster = closed_until(site, worker), site.submit(requirements=on(worker))
    started = f"ClusterId == {cluster} && JobStatus == 2"
    (start,) = site.wait_until(lambda: site.queue("JobCurrentStartDate", constraint=started), "the end")
    assert int(start) >= until
    assert its_own() == []


def test_only_the_token_sets_it_and_a_value_that_is_no_time_opens_the_node(site, config):
    worker = site.workers[0]

    def accepted(setting, user, **env):
        command = ["condor_config_val", "-name", worker.name, "-startd", "-set", setting]
        return site.access_point.execute(*command, user=user, env=env).returncode == 0

    token = {"_CONDOR_SEC_TOKEN_DIRECTORY": give_token(site)}
    site.give_token(site.access_point, "alice", site.token("alice"))
    assert not accepted(f"QUARANTINE = {int(time.time()) + 600}", "alice")
    assert not accepted("START = false", "probe", **token)
    quarantine(site, config, "wn1", "--for=1h")
    assert accepted("QUARANTINE = soon", "probe", **token)
    site.wait_until(lambda: closed_until(site, worker) == 0, "the node to open")
    startd = worker.pids("startd")
    worker.reconfigure()
    assert quarantine(site, config, "wn1", "--for=1h")[0] == 0
    worker.path("/var/spool/condor/.config.STARTD.quarantine").write_text("")
    worker.reconfigure()
    site.wait_until(lambda: closed_until(site, worker) == 0, "an emptied file to open the node")
    assert worker.pids("startd") == startd


@pytest.mark.parametrize("number", [0, 1], ids=["new", "old"])
def test_whatever_else_the_token_stores_has_no_effect(site, config, number):
    """HTCondor accepts further lines, and names the file as the sender spells the setting."""
    worker, token = site.workers[number], {"_CONDOR_SEC_TOKEN_DIRECTORY": give_token(site)}
    asking = ["condor_config_val", "-name", worker.name, "-startd"]

    def value(name):
        return site.run(*asking, name, check=False).strip()

    def store_more():
        for options in ([], ["-mixedcase"]):
            site.run(*asking, *options, "-set", "QUARANTINE = 0\nFURTHER = yes", user="probe", env=token)

    def reconfigure(mark):
        worker.reconfigure(MARK=mark)
        site.wait_until(lambda: value("MARK") == mark, "the reconfig")

    startd = worker.pids("startd")
    store_more()
    reconfigure("first")
    assert value("FURTHER").startswith("Not defined")
    assert quarantine(site, config, worker.name, "--for=1h", f"--reason={REASON}")[0] == 0
    reconfigure("second")
    assert value("QUARANTINE").startswith(str(closed_until(site, worker)))
    assert worker.pids("startd") == startd

    store_more()
    worker.shutdown(fast=True)
    worker.boot()
    assert value("FURTHER").startswith("Not defined")


def test_the_command_and_doctor_say_what_is_missing(site, config):
    def failure(config, node):
        code, said = quarantine(site, config, node, "--for=1h")
        assert (code, said["quarantines"]) == (3, []), said
        return said["failed"][f"{node}.site.test"]

    def doctor(config):
        done = site.probe.run("doctor", config, "--no-canaries", "--format=json")
        return [item["summary"] for item in json.loads(done.stdout)["items"] if item["topic"] == "quarantine"]

    ignored = "the START of slot1@wn3.site.test ignores"
    assert failure(config, "wn3").startswith(ignored)
    assert doctor(config) == [f"{ignored} a quarantine"]
    assert "holds no token" in failure(configure(site, token_dir="/home/probe/none"), "wn1")
    stranger = configure(site, token_dir=give_token(site, "/home/probe/other", "stranger", scopes=()))
    assert "refused the token of stranger@site.test" in failure(stranger, "wn1")
    _, scopes, identity = doctor(stranger)
    assert "more scopes" in scopes and "does not accept" in identity


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["wn1"], "needs an end"),
        (["--lift"], "name at least one HOST"),
        (["wn1", "--for=0"], "not a duration"),
        (["wn1", "--for=2000d"], "not a duration"),
        (["wn1", "--lift", "--reason=x"], "--reason goes with --for"),
        (["wn1", "--for=1h", "--reason", "x" * 201], "at most 200"),
    ],
)
def test_bad_arguments_are_refused_before_the_pool_is_asked(arguments, message, capfd):
    assert main(["quarantine", *arguments]) == 3
    assert message in "".join(capfd.readouterr())
