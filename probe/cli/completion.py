"""`completion SHELL`: a completion script, made from the parser."""

import argparse

import shtab

from probe.cli import output
from probe.cli.main import whole_parser

_PATHS = {
    **dict.fromkeys(("FILE", "PATH", "BEFORE", "AFTER"), shtab.FILE),
    **dict.fromkeys(("DIR", "RELEASE"), shtab.DIRECTORY),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "tcsh"), help="the shell to write it for")


def run(args: argparse.Namespace) -> int:
    parser = whole_parser()
    for command in parser.commands.values():
        for action in command._actions:
            if action.metavar in _PATHS:
                vars(action)["complete"] = _PATHS[str(action.metavar)]
    return output.emit_document(shtab.complete(parser, args.shell) + "\n")
