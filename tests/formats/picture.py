"""Run a command on an 80-column terminal. `python -m tests.formats.picture` remakes docs/terminal.svg."""

import contextlib
import io
import os
import pty
import re
import subprocess

from rich.console import Console
from rich.text import Text

from tests.harness import COMMAND, PROJECT

DEMO = ["demo", "--worker", "new", "--worker", "old", "--profile", "full", "--each", "node"]


def on_a_terminal(command, stderr=None, **environment):
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", "COLUMNS": "80", **environment}
    chunks = []
    with subprocess.Popen(command, stdout=theirs, stderr=stderr or theirs, env=environment):
        os.close(theirs)
        with contextlib.suppress(OSError):  # which is how a terminal ends
            while chunk := os.read(ours, 65536):
                chunks.append(chunk)
    os.close(ours)
    return b"".join(chunks).decode()


def picture(command_line, shown):
    console = Console(file=io.StringIO(), width=80, record=True)
    console.print(Text(f"$ {command_line}", style="bold"))
    for line in shown.splitlines():
        console.print(Text.from_ansi(line))
    return re.sub(r"@font-face \{.*?\}", "", console.export_svg(title=""), flags=re.S)  # nothing to fetch


if __name__ == "__main__":
    report = on_a_terminal([*COMMAND, *DEMO], stderr=subprocess.DEVNULL)
    top = "\n\n".join(report.replace("\r", "").split("\n\n")[:3])  # the verdict, table and first finding
    svg = picture(" ".join(["htcondor-probe", *DEMO]), f"{top}\n...")
    (PROJECT / "docs/terminal.svg").write_text(svg, encoding="utf-8")
