"""Complete a suggested `htcondor-probe` command, so that it works when pasted, as root too."""

import os
import re
import shlex
import sys
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from probe.model import Report

PROGRAM = "htcondor-probe"
_WITH_STATE = ("check", "validate", "doctor", "status", "nodes", "history", "silence", "quarantine")
_COMMAND = re.compile(rf"{PROGRAM} ([a-z]+)(.*?)(  # .*)?")
_QUOTED = re.compile(rf"`({PROGRAM} [a-z]+ [^`]+)`")  # without arguments, a sentence only names a command


class Invocation(NamedTuple):
    """The options of a run that a suggested command needs too."""

    run_as: str = ""
    state_dir: str = ""
    config: str = ""
    pool: str = ""
    condor_config: str = ""

    @classmethod
    def of_check(cls, identity: dict[str, str], user: str, state_dir: str) -> "Invocation":
        where = (identity.get(key, "") for key in ("config", "pool", "condor_config"))
        return cls(user, state_dir, *where)

    def command(self, text: str) -> str:
        """Add the program's path and these options. Another program's command is returned unchanged."""
        match = _COMMAND.fullmatch(text)
        if not match:
            return text
        name, arguments, comment = match.groups("")
        flags = {"--config": self.config}
        if name in (*_WITH_STATE, "diagnose"):
            flags.update({"--pool": self.pool, "--run-as": self.run_as})
        if name in _WITH_STATE:
            flags["--state-dir"] = self.state_dir
        given = {word.partition("=")[0] for word in arguments.split()}
        added = [
            word for flag, value in flags.items() if value and flag not in given for word in (flag, value)
        ]
        setting = f"CONDOR_CONFIG={shlex.quote(self.condor_config)} " if self.condor_config else ""
        return f"{setting}{shlex.join([*_program(), name, *added])}{arguments}{comment}"

    def applied_to(self, report: Report) -> Report:
        def prose(text: str) -> str:
            return _QUOTED.sub(lambda match: f"`{self.command(match[1])}`", text)

        findings = [
            replace(finding, commands=list(map(self.command, finding.commands)), remedy=prose(finding.remedy))
            for finding in report.findings
        ]
        return replace(report, findings=findings, notes=list(map(prose, report.notes)))


def _program() -> list[str]:
    """The probe's command by its full path, as neither cron nor root has a virtual environment in PATH."""
    for running in (sys.argv[0], sys.executable):
        path = Path(os.path.abspath(running)).with_name(PROGRAM)
        if os.path.isfile(path) and os.access(path, os.X_OK):
            return [str(path)]
    return [sys.executable, "-m", "probe"]
