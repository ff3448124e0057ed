"""Entry points. A command is a module here with `add_arguments(parser)` and `run(args) -> int`."""

import argparse
import importlib
import sys
import time
import traceback
from collections.abc import Collection, Sequence
from typing import Any, NoReturn, Optional

from probe import __version__
from probe.cli import display, helptext, output
from probe.cli.launch import launch_time
from probe.errors import ProbeError
from probe.model import EXIT_CODES
from probe.system import garbage

COMMANDS = {
    "doctor": "check that this machine and account are set up to probe the pool",
    "check": "run canaries, audit the pool's ads and give one verdict",
    "diagnose": "name the cause in logs, pasted text, saved runs or a job",
    "validate": "after an upgrade: prove each version and each changed node",
    "compare": "compare two saved runs",
    "status": "print the last stored verdict without touching the pool",
    "nodes": "list every known node: present or gone, last proved, findings",
    "history": "show what failed, where, and from when to when",
    "silence": "make a node's findings INFO during planned work",
    "quarantine": "close nodes to users' new jobs, and keep them open to canaries",
    "explain": "show the symptom catalogue",
    "demo": "start a private pool, probe it and stop it",
    "benchmark": "time the probe against HTCondor's own tools on a private pool",
    "completion": "print a completion script for a shell",
    "manual": "print the man page",
}
PLUGIN_DEFAULTS = {"timeout": 50.0, "carry_over": 3600.0}


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # An abbreviation that works today would break when a later release adds a flag.
        super().__init__(allow_abbrev=False, **options)
        self.command: Optional[str] = None
        self.commands: dict[str, Parser] = {}

    def format_help(self) -> str:
        """Add the examples, canaries and exit codes only when help is wanted, as loading canaries is slow."""
        self.formatter_class = helptext.Formatter
        blocks = [f"{title}:\n{block}" for title, block in helptext.sections(self, self.command).items()]
        closing = self._get_formatter()
        closing.add_text("\n\n".join(blocks))
        return f"{super().format_help()}\n{closing.format_help()}"

    def error(self, message: str) -> NoReturn:
        raise ProbeError(f"{message} (see {self.prog} --help)")


def main(argv: Optional[Sequence[str]] = None) -> int:
    """Run `htcondor-probe` and return its exit code."""
    return _run_command(argv, plugin=False)


def plugin_main(argv: Optional[Sequence[str]] = None) -> int:
    """Run `check_htcondor`: `check` with a monitoring plugin's defaults."""
    return _run_command(argv, plugin=True)


def _run_command(given: Optional[Sequence[str]], *, plugin: bool) -> int:
    argv = list(sys.argv[1:] if given is None else given)
    args = argparse.Namespace(started=launch_time() if given is None else time.monotonic())
    if given is None:  # run as a command, so changing the garbage collector affects no caller
        garbage.collect_rarely()
    try:
        parser = _plugin_parser() if plugin else _main_parser(argv[:1])
        vars(args).update(vars(parser.parse_args(argv)))
        return int(args.run(args))
    except SystemExit as stop:  # --help and --version
        return EXIT_CODES["UNKNOWN"] if plugin or stop.code else 0
    except ProbeError as error:
        message = str(error)
    except KeyboardInterrupt:
        message = "interrupted"
    except Exception as error:
        if getattr(args, "verbose", 0):
            traceback.print_exc()
        message = f"bug in the probe: {type(error).__name__}: {error} (-v shows where)"
    finally:
        display.LINE.clear()
        if given is None:
            garbage.skip_last_collection()
    if not hasattr(args, "command"):
        args = output.output_arguments_only(argv)
    return output.emit_error(message, args)


def whole_parser() -> Parser:
    """The parser with every command's flags."""
    return _main_parser(COMMANDS)


def _main_parser(wanted: Collection[str]) -> Parser:
    parser = Parser(prog="htcondor-probe", description="A health probe for HTCondor pools.")
    _add_version(parser)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, purpose in COMMANDS.items():
        subparser = parser.commands[name] = commands.add_parser(name, help=purpose, description=purpose)
        if name in wanted:  # importing only this command keeps `status` quick
            _add_command(subparser, name)
    return parser


def _plugin_parser() -> Parser:
    parser = Parser(prog="check_htcondor", description=COMMANDS["check"])
    parser.set_defaults(command="check", format="nagios", fallbacks=PLUGIN_DEFAULTS)
    _add_command(parser, "check")
    return parser


def _add_command(parser: Parser, name: str) -> None:
    parser.command = name
    module = importlib.import_module(f"probe.cli.{name}")
    module.add_arguments(parser)
    parser.add_argument("--config", metavar="FILE", help="TOML configuration file")
    parser.add_argument("-v", "--verbose", action="count", default=0, help="show more detail")
    _add_version(parser)
    parser.set_defaults(run=module.run)


def _add_version(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-V", "--version", action="version", version=f"htcondor-probe {__version__}")
