"""Look at a host from the inside: the script that does it, and what its output says."""

import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import resources
from typing import NamedTuple, Optional

from probe.collect.daemon_logs import Log
from probe.collect.programs import run_as
from probe.deadline import Deadline
from probe.system.account import Account

END = "inspected"
_DIRECTORY = re.compile(r"directory (\w+)" + r" (\d{1,20})" * 5 + r" (\S*)")
_OWNER = re.compile(r"owner (\w+) (?:(\S+) ([0-7]{1,4})|absent)")
_HAS_ACCOUNT = {"0": True, "2": False}  # by exit status, like the next
_CONNECTS = {"0": True, "1": False, "124": False}


class Questions(NamedTuple):
    directories: Mapping[str, str]  # paths, by the setting that names them
    logs: Mapping[str, str]  # paths, by the log's usual name
    account: str = ""
    peer: Optional[tuple[str, int]] = None  # an address and port to connect to
    files: Mapping[str, str] = {}  # paths, by the setting that names them, whose owner and mode are wanted
    program: str = ""  # whose libraries are looked for


class Directory(NamedTuple):
    setting: str
    path: str
    size: int  # of its file system, in bytes
    free: int
    inodes: int  # 0 where the file system does not count them
    free_inodes: int
    options: tuple[str, ...] = ()  # of its mount


@dataclass
class Inspection:
    """None, or a missing key, stands for what could not be seen."""

    directories: dict[str, Directory] = field(default_factory=dict)
    logs: dict[str, Log] = field(default_factory=dict)  # their ends
    has_account: Optional[bool] = None
    reaches_peer: Optional[bool] = None
    files: dict[str, str] = field(default_factory=dict)  # such as "/x belongs to root, with mode 600"
    missing_libraries: list[str] = field(default_factory=list)

    def about(self, setting: str, before: str) -> str:
        return f"{before}{self.files[setting]}" if setting in self.files else ""


def script_for(questions: Questions) -> str:
    calls = [["directory", *pair] for pair in questions.directories.items() if pair[1]]
    calls += [["account", questions.account]] if questions.account else []
    calls += [["connect", *map(str, questions.peer)]] if questions.peer else []
    calls += [["owner", *pair] for pair in questions.files.items() if pair[1]]
    calls += [["libraries", questions.program]] if questions.program else []
    calls += [["log", *pair] for pair in questions.logs.items() if pair[1]]
    functions = resources.files("probe.collect").joinpath("inspection.sh").read_text(encoding="utf-8")
    return "\n".join([functions, *map(shlex.join, calls), f"echo {END}", ""])


def read_answers(output: str, questions: Questions) -> Inspection:
    found, log = Inspection(), Log([], 1)
    for line in output.split("\n"):
        word, _, rest = line.partition(" ")
        if line.startswith("|"):
            log.lines.append(line[1:])
        elif word == "log" and rest in questions.logs:
            log = found.logs[rest] = Log([], 1)
        elif word == "account":
            found.has_account = _HAS_ACCOUNT.get(rest)
        elif word == "library":
            found.missing_libraries.append(rest)
        elif (match := _OWNER.fullmatch(line)) and match[1] in questions.files:
            state = f"belongs to {match[2]}, with mode {match[3]}" if match[2] else "does not exist"
            found.files[match[1]] = f"{questions.files[match[1]]} {state}"
        elif word == "connect":
            found.reaches_peer = _CONNECTS.get(rest)
        elif (match := _DIRECTORY.fullmatch(line)) and match[1] in questions.directories:
            unit, blocks, free, inodes, free_inodes = map(int, match.groups()[1:6])
            path, options = questions.directories[match[1]], tuple(match[7].split(","))
            found.directories[match[1]] = Directory(
                match[1], path, unit * blocks, unit * free, inodes, free_inodes, options
            )
    if not found.directories:  # a container's accounts and network are not the host's
        found.has_account = found.reaches_peer = None
    return found


def inspect_here(questions: Questions, account: Account, deadline: Deadline) -> Inspection:
    """In a process of its own, since a mount can hang for ever."""
    with suppress(OSError, ValueError):
        return read_answers(
            run_as(account, ["/bin/sh", "-c", script_for(questions)], deadline).text, questions
        )
    return Inspection()
