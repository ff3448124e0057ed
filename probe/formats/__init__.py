"""The output formats. Each is a module with a pure `render(report) -> str`, and an entry in `TABLE`."""

import importlib
from collections.abc import Callable
from typing import NamedTuple, Optional

from msgspec.structs import replace

from probe.formats.wording import excuse_lines, printable
from probe.model import Report


class View(NamedTuple):
    """How to present a report. Most of it concerns only the text format."""

    colour: bool = False
    width: Optional[int] = None
    verbose: bool = False
    mail: bool = False  # a short message for cron to mail: what changed, and what to do
    check_name: str = ""
    pasteable: Callable[[str], str] = str  # completes a suggested command


Renderer = Callable[[Report, View], str]


class Format(NamedTuple):
    render: Renderer
    render_error: Optional[Renderer] = None  # for an error of the probe itself; None means `render`
    for_people: bool = False  # show progress, and print in the locale's encoding and not in UTF-8


# Modules are imported on use: rich, jinja2 and prometheus_client each cost as much as the rest of start-up.
def _module(name: str) -> Renderer:
    return lambda report, _: str(importlib.import_module(f"probe.formats.{name}").render(report))


def _text(report: Report, view: View) -> str:
    from probe.formats import mail, text

    if view.mail and not view.verbose:
        return mail.render(report, view.check_name, view.pasteable)
    return text.render(report, colour=view.colour, width=view.width, verbose=view.verbose)


def _nagios(report: Report, view: View) -> str:
    excused = [f"excused: {line}" for line in excuse_lines(report)] if view.verbose else []
    return _module("nagios")(replace(report, details=[*report.details, *excused]), view)


def _one_line(report: Report, _: View) -> str:
    return f"HTCONDOR {report.status}: {printable(report.summary).replace('|', '/')}\n"


def _text_error(report: Report, view: View) -> str:
    return _text(report, view) if view.width else _one_line(report, view)


TABLE = {
    "nagios": Format(_nagios, _one_line),
    "text": Format(_text, _text_error, for_people=True),
    "json": Format(_module("json")),
    "prometheus": Format(_module("prometheus")),
    "checkmk": Format(_module("checkmk")),
    "junit": Format(_module("junit")),
    "html": Format(_module("html")),
}
FORMATS = tuple(TABLE)


def render(name: str, report: Report, view: Optional[View] = None) -> str:
    """The report in the named format, ending in a newline."""
    return TABLE[name].render(report, view or View())
