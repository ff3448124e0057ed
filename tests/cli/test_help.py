"""Help, completion and the man page all follow the parser."""

import re
import shlex
import subprocess

import pytest

from probe.canaries.planning.library import all_canaries
from probe.cli import helptext
from probe.cli.main import COMMANDS, main, plugin_main, whole_parser
from probe.config import Config


@pytest.fixture
def printed(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")

    def run(*argv):
        assert main(argv) == 0
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_fits_80_columns(printed, command):
    assert max(map(len, printed(*command.split(), "--help").splitlines())) <= 80


@pytest.mark.parametrize("command", [name for name in COMMANDS if name in helptext.EXAMPLES])
def test_each_example_is_shown_whole_and_parses(printed, command):
    for _, example in helptext.EXAMPLES[command]:
        assert f"  htcondor-probe {example}\n" in printed(command, "--help")
        assert whole_parser().parse_args(shlex.split(re.split("[|>]", example)[0])).command == command


@pytest.mark.parametrize(("entry", "argv"), [(main, []), (main, ["check"]), (plugin_main, [])])
def test_help_has_examples_exit_codes_and_canaries(entry, argv, capsys):
    entry([*argv, "--help"])
    shown = capsys.readouterr().out
    assert "\nexamples:\n" in shown
    assert "2  CRITICAL" in shown
    assert all(f"\n  {canary.name} " in shown for canary in all_canaries(Config()))


def test_the_man_page_has_every_flag(printed):
    page = printed("manual").replace("\\-", "-")
    assert page.startswith(".TH HTCONDOR-PROBE")
    assert ".SH EXIT CODES" in page
    for name, command in whole_parser().commands.items():
        assert f"htcondor-probe {name}" in page
        assert all(flag in page for action in command._actions[1:] for flag in action.option_strings)


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("vali", "validate"), ("check --carry", "--carry-over"), ("check --each v", "version")],
)
def test_bash_completes(printed, typed, offered):
    script = printed("completion", "bash")
    function = re.search(r"^complete .*-F (\S+)", script, re.M).group(1)
    script += f"COMP_WORDS=(htcondor-probe {typed}); COMP_CWORD={len(typed.split())}\n"
    script += f'{function}; echo "${{COMPREPLY[@]}}"'
    assert subprocess.run(["bash"], input=script, capture_output=True, text=True).stdout.split() == [offered]


@pytest.mark.parametrize(
    ("command", "defaults"),
    [
        ("check", ["0", "standard", "pool", "180", "900", "900"]),
        ("validate", ["full", "version", "600", "900", "900"]),
        ("demo", ["full", "node", "40", "0", "900"]),
        ("", ["3600", "standard", "pool", "50", "900", "900"]),
    ],
)
def test_help_gives_the_commands_own_defaults(command, defaults, capsys):
    main([command, "--help"]) if command else plugin_main(["--help"])
    assert re.findall(r"\(default:\s+(\w+)\)", capsys.readouterr().out) == defaults
