"""One module per output format, each with a pure `render(report) -> str`."""

import importlib

from probe.model import Report

FORMATS = ("nagios", "text", "json", "prometheus", "checkmk", "junit", "html")


def render(name: str, report: Report) -> str:
    """The report in the named format, ending in a newline."""
    # Imported on use: rich, jinja2 and prometheus_client each cost as much as the rest of start-up.
    return str(importlib.import_module(f"probe.formats.{name}").render(report))
