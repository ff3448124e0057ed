"""Fill in a symptom's shell commands, so that they work as printed."""

import re
import shlex
from collections.abc import Mapping, Sequence

# What stands in a command for a value that is not known.
PLACEHOLDERS = {"job": "JOB", "node": "HOST", "slot": "SLOT", "schedd": "SCHEDD", "subsystem": "DAEMON"}
_FIELD = re.compile(
    r" ?\{(?:-pool|-name|-probe)\}|\{(?:job|node|slot|schedd|subsystem|startd|daemon|job-query)\}"
)
_QUEUE_ONLY = re.compile(r"condor_q .*\{job\}")
_HISTORY_ONLY = re.compile(r"condor_history .*\{job\}.*\| condor_q")


def filled_in(
    templates: Sequence[str], values: Mapping[str, str], *, job_left: bool = False, complete: bool = False
) -> list[str]:
    """With `complete`, a command that lacks a value is left out, unless every one does."""
    known = {name: value for name, value in values.items() if _is_one_argument(value)}
    unfit = _QUEUE_ONLY if job_left else _HISTORY_ONLY
    commands = [_fill(each, known, job_left) for each in templates if not unfit.match(each)]
    whole = [command for command, is_whole in commands if is_whole]
    return whole if complete and whole else [command for command, _ in commands]


def _is_one_argument(value: str) -> bool:
    return bool(value) and value.isprintable() and not value.startswith("-")


def _fill(template: str, known: Mapping[str, str], job_left: bool) -> tuple[str, bool]:
    lacking = []

    def value(name: str) -> str:
        if name not in known:
            lacking.append(name)
        return shlex.quote(known[name]) if name in known else PLACEHOLDERS[name]

    def option(flag: str, name: str) -> str:
        return f" {flag} {value(name)}" if name in known else ""

    def field(match: "re.Match[str]") -> str:
        name = match[0].strip(" {}")
        # A pilot, or one of several startds on a host, is not found under the host's name.
        has_own_name = "@" in known.get("startd", "")
        # The tools refuse a pool without a name, and without either they ask the local schedd.
        at_schedd = option("-pool", "pool") + option("-name", "schedd") if "schedd" in known else ""
        if name == "-pool":
            return option("-pool", "pool")
        if name == "-name":
            return at_schedd
        if name == "-probe":
            return option("--pool", "pool") + option("--schedd", "schedd")
        if name == "job-query":
            tool = f"condor_history{at_schedd} -limit 1" if job_left else f"condor_q{at_schedd}"
            return f"{tool} {value('job')}"
        if name == "startd":
            return value("startd" if has_own_name else "node")
        if name == "daemon":
            return f"-startd {value('startd')}" if has_own_name else value("node")
        return value(name)

    return _FIELD.sub(field, template), not lacking
