"""`manual`: the man page, made from the parser."""

import argparse

from argparse_manpage.manpage import Manpage  # type: ignore[import-untyped, unused-ignore]

from probe import __version__
from probe.cli import helptext, output
from probe.cli.main import whole_parser


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The command takes no arguments."""


def run(args: argparse.Namespace) -> int:
    parser = whole_parser()
    for command in parser.commands.values():
        operands = [action for action in command._actions if not action.option_strings]
        usage = helptext.Formatter(f"{command.prog} [options]", width=1000)
        usage.add_usage(None, operands, [], prefix="")
        command.usage = usage.format_help().strip()
    page = Manpage(parser)
    page.source, page.manual = f"htcondor-probe {__version__}", "User Commands"
    page.description = "a health probe for HTCondor pools"
    page.synopsis = [parser.prog, "COMMAND", "[options]"]
    sections = helptext.sections(parser, None)
    examples = (helptext.sections(command, name).get("examples") for name, command in parser.commands.items())
    sections["examples"] = "\n\n".join(filter(None, examples))
    for title, block in sections.items():
        lines = helptext.Formatter(parser.prog)._fill_text(block, 71, "")
        literal = lines.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")
        page.add_section(title, "=", f".nf\n{literal}\n.fi")
    title, _, body = str(page).partition("\n")
    return output.emit_document(f"{title}\n.nh\n.ad l\n{body}")  # .nh stops man from hyphenating flags
