import argparse
import importlib
import re
import shlex

import pytest

from tests.rules.samples import CATALOGUE
from tests.site.site import Site

FAR = CATALOGUE.at(pool="cm.example.net:9619", schedd="ap2.example.net")


def words(command):
    return shlex.split(command, comments=True)


def test_commands_carry_the_pool_and_the_schedd_that_saw_the_job():
    assert (
        FAR.finding("memory-exceeded", "", jobs=["81.0"])
        .commands[0]
        .startswith("condor_q -pool cm.example.net:9619 -name ap2.example.net 81.0 ")
    )
    assert "ap3" in words(FAR.finding("memory-exceeded", "", jobs=["81.0"], schedds=["ap3"]).commands[0])
    assert "-pool" not in CATALOGUE.finding("memory-exceeded", "", jobs=["81.0"]).commands[0]


@pytest.mark.parametrize("symptom", [each.id for each in CATALOGUE])
def test_no_command_asks_the_queue_about_a_job_that_has_left(symptom):
    commands = FAR.finding(symptom, "", jobs=["81.0"], nodes=["wn3"], job_left=True).commands
    assert commands
    assert [each for each in commands if each.startswith("condor_q") and "81.0" in each] == []


def test_every_command_says_where_to_run_it_and_none_stops_a_job():
    for command in (each for symptom in CATALOGUE for each in FAR.commands(symptom.id)):
        assert re.search(r"  # on [^'\"]+$", command)
        assert words(command)[0] not in ("condor_vacate", "condor_rm", "condor_hold", "condor_restart")
        assert "{" not in command


def test_a_command_that_lacks_a_value_is_left_out():
    commands = CATALOGUE.finding("starter-crashed", "", nodes=["wn3"]).commands
    assert words(commands[0]) == ["condor_fetchlog", "wn3", "STARTD"]


def test_a_pilots_startd_is_asked_by_its_own_name():
    finding = CATALOGUE.finding("starter-crashed", "", nodes=["wn3"], startd="glidein_7@wn3", slot="slot1_2")
    assert words(finding.commands[0]) == ["condor_fetchlog", "-startd", "glidein_7@wn3", "STARTER.slot1_2"]


def test_the_probe_accepts_every_command_of_its_own():
    commands = {each for symptom in CATALOGUE for each in FAR.commands(symptom.id, node="wn3")}
    own = [words(each)[1:] for each in commands if each.startswith("htcondor-probe")]
    assert own
    for name, *arguments in own:
        parser = argparse.ArgumentParser()
        importlib.import_module(f"probe.cli.{name}").add_arguments(parser)
        assert parser.parse_known_args(arguments)[1] == []


@pytest.mark.live
def test_every_command_works_as_printed():
    """From a host with no schedd, whose own configuration names no collector."""
    with Site(workers=1) as site:
        worker, manager, access_point = site.workers[0], site.manager, site.access_point
        site.start()
        finished = site.submit(arguments="0")
        site.wait_until(lambda: not site.queue(), "the job to finish")
        queued = site.submit(requirements="false")
        hosts = {"the worker": worker, "the node": worker, "the access point;": access_point}
        commands = {
            command
            for symptom in CATALOGUE
            for job, left in ((queued, False), (finished, True))
            for command in CATALOGUE.at(pool=manager.name, schedd=access_point.name)
            .finding(symptom.id, "", jobs=[f"{job}.0"], nodes=[worker.name], slot="slot1_1", job_left=left)
            .commands
            if not re.search("compute element|directory of the DAG|^htcondor-probe", command)
        }
        failed = {}
        for command in sorted(commands, key=lambda each: (each.startswith("condor_off"), each)):
            host = next((host for place, host in hosts.items() if f"# on {place}" in command), manager)
            env = {"_CONDOR_COLLECTOR_HOST": ""} if "# on any host" in command else {}
            user = "root" if "ADMINISTRATOR" in command or host is access_point else "nobody"
            answer = host.execute("sh", "-c", command, user=user, env=env)
            if answer.returncode or answer.stderr or ("condor_history" in command and not answer.stdout):
                failed[command] = answer.stdout[-200:] + answer.stderr
        assert not failed, "\n".join(f"{command}\n{text}" for command, text in failed.items())
