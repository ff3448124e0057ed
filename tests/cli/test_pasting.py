import shlex

import pytest

from probe.cli.main import whole_parser
from probe.cli.memory_options import resolve
from probe.config.invocation import Invocation
from tests.state.memory.pools import CATALOGUE

CHECK = Invocation("probe", "/var/lib/my state", "/etc/p.toml", "cm:9618")


def parsed(command):
    words = shlex.split(CHECK.command(command), comments=True)
    assert words[0].startswith("/")
    return whole_parser().parse_args(words[words.index(command.split()[1]) :])


@pytest.mark.parametrize("command", ["check --node wn1  # on ap", "silence wn1 --for 1h", "nodes", "doctor"])
def test_a_suggested_command_gets_the_checks_account_state_config_and_pool(command):
    args = parsed(f"htcondor-probe {command}")
    assert (args.run_as, args.state_dir, args.config, args.pool) == CHECK[:4]


def test_a_flag_that_is_given_stays_and_other_programs_are_left_alone():
    assert parsed("htcondor-probe check --pool other").pool == "other"
    assert CHECK.command("condor_q htcondor-probe check") == "condor_q htcondor-probe check"


def test_each_command_of_the_catalogue_is_accepted():
    commands = [
        each for symptom in CATALOGUE for each in CATALOGUE.next_steps(symptom.id, node="wn1", job="1.0")
    ]
    own = [command for command in commands if command.startswith("htcondor-probe ")]
    assert own and all(parsed(command).config == CHECK.config for command in own)


@pytest.mark.parametrize("name", ["x@wn1", "WN1", "wn1.", "wn*", "wn1"])
def test_a_nodes_exact_name_means_that_node_alone(name):
    assert resolve([name], {name, "wn1", "wn2"}) == [name]
    assert resolve(["slot1@WN2."], {name, "wn1", "wn2"}) == ["wn2"]
