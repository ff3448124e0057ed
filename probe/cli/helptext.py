"""What `--help` and the man page say besides the flags."""

import argparse
import re
import textwrap
from typing import Optional

EXAMPLES = {
    "doctor": [("is this machine set up to probe the pool?", "doctor -H cm.example.org")],
    "check": [
        ("check the pool that HTCondor's configuration names", "check"),
        ("run every canary on one node", "check --profile full --node wn7.example.org"),
        ("from cron: print only when there is news", "check --quiet --format text --carry-over 3600"),
    ],
    "diagnose": [
        ("name the cause in a log directory", "diagnose /var/log/condor"),
        ("find out what is wrong with a job", "diagnose --job 1234.0"),
    ],
    "validate": [
        ("before an upgrade", "validate --save before.json"),
        ("after it: go or no-go", "validate --baseline before.json"),
    ],
    "compare": [("what broke between two saved runs?", "compare before.json after.json")],
    "status": [("the last verdict of the check named pool", "status --name pool")],
    "nodes": [("what is missing, and what has not been proved?", "nodes")],
    "history": [("since when has this node been failing?", "history --node wn7.example.org")],
    "silence": [("planned work", "silence wn7.example.org --for 2d --reason 'new disk'")],
    "quarantine": [
        ("keep users' jobs off a node", "quarantine wn7.example.org --for 4h --reason 'new disk'")
    ],
    "explain": [("a symptom's causes and remedy", "explain starter-crashed")],
    "demo": [("see a failure on a private pool", "demo --fault starter-dies")],
    "benchmark": [("time the probe on this machine", "benchmark")],
    "completion": [("for bash", "completion bash >> ~/.bash_completion")],
    "manual": [("read it", "manual | man -l -")],
}
PLUGIN_EXAMPLES = [("warn when a canary takes over five minutes", "-H cm.example.org -w 300")]
EXIT_CODES = """\
  0  OK        everything that was tested works
  1  WARNING   something needs attention
  2  CRITICAL  something is broken
  3  UNKNOWN   nothing was proved, or the probe itself could not run"""


class Formatter(argparse.HelpFormatter):
    """Keeps an epilog's lines, and breaks no flag or name at its hyphen."""

    def _split_lines(self, text: str, width: int) -> list[str]:
        return _wrapped(" ".join(text.split()), width)

    def _fill_text(self, text: str, width: int, indent: str) -> str:
        rows = []
        for line in text.splitlines():
            last_column = re.match(r".*  ", line)
            rows += _wrapped(indent + line, width, last_column.end() if last_column else 0) or [""]
        return "\n".join(rows)


def sections(parser: argparse.ArgumentParser, command: Optional[str]) -> dict[str, str]:
    """Titled blocks of preformatted lines, for one command or for the whole program."""
    program = parser.prog.split()[0]
    if program == "check_htcondor":
        examples = PLUGIN_EXAMPLES
    elif command:
        examples = EXAMPLES.get(command, [])
    else:
        examples = [EXAMPLES[name][0] for name in ("doctor", "check", "diagnose", "validate", "demo")]
    flags = {flag for action in parser._actions for flag in action.option_strings}
    blocks = {
        "examples": "\n".join(f"  # {purpose}\n  {program} {words}" for purpose, words in examples),
        "canaries": _canaries() if not command or "--canary" in flags else "",
        "exit codes": EXIT_CODES if not command or "--save" in flags else "",
    }
    return {title: block for title, block in blocks.items() if block}


def _canaries() -> str:
    from probe.canaries.planning.library import all_canaries
    from probe.config import Config

    return "\n".join(f"  {canary.name:15}  {canary.description}" for canary in all_canaries(Config()))


def _wrapped(text: str, width: int, hanging: int = 0) -> list[str]:
    return textwrap.wrap(
        text, width, subsequent_indent=" " * hanging, break_on_hyphens=False, break_long_words=False
    )
