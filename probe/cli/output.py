"""Where a report goes: standard output, `--save` and `--write`."""

import argparse
import contextlib
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, Optional, TextIO

from msgspec.structs import replace

from probe import formats
from probe.cli import display
from probe.config.invocation import Invocation
from probe.errors import ProbeError
from probe.formats import json, runfile
from probe.formats.wording import printable
from probe.model import EXIT_CODES, Report
from probe.privacy import scrub, scrub_report
from probe.wording import span

STORED_AFTER_SECONDS = 10


class Destination(NamedTuple):
    format: str
    path: Path


def add_output_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("output")
    group.add_argument(
        "--format",
        metavar="FORMAT",
        choices=formats.FORMATS,
        help=f"what to print: {', '.join(formats.FORMATS)} (default: text on a terminal, else nagios)",
    )
    group.add_argument("--save", metavar="FILE", type=_writable_file, help="also save the whole run as JSON")
    group.add_argument(
        "--write",
        metavar="FORMAT=FILE",
        type=_destination,
        action="append",
        default=[],
        help="also write this format to a file, atomically; may be repeated",
    )


def add_format_argument(parser: argparse.ArgumentParser, *further: str) -> None:
    """For a command that prints something other than a report."""
    choices = ("text", "json", *further)
    parser.add_argument("--format", choices=choices, default="text", help="what to print (default: text)")


def chosen_format(args: argparse.Namespace) -> str:
    name: Optional[str] = getattr(args, "format", None)
    return name or ("text" if _is_terminal(sys.stdout) else "nagios")


def emit(report: Report, args: argparse.Namespace, *, silent: bool = False) -> int:
    """Write the files, print the report and return the exit code.

    `silent` prints only if a file could not be written.
    """
    if not getattr(args, "redact", False):  # completing commands would reveal paths, user and pool
        report = _invocation(args).applied_to(report)
    report = scrub_report(report)
    notes = _age_notes(report)
    failures: list[str] = []
    baseline = getattr(args, "baseline", None)
    if save := getattr(args, "save", None):
        try:
            runfile.save_run(report, _path_to_write(save, runfile.why_keep(save, report, baseline), notes))
        except ProbeError as error:
            failures.append(str(error))
    destinations = []
    for name, path in getattr(args, "write", []):
        reason = "it is the baseline" if runfile.same_file(path, baseline) else ""
        destinations.append(Destination(name, _path_to_write(path, reason, notes)))
    report = replace(report, notes=report.notes + notes)
    late_failures = _write_files(_with_write_failures(report, failures), destinations)
    report = _with_write_failures(report, failures + late_failures)
    if late_failures:  # the files that could be written must agree with the exit code
        _write_files(report, destinations)
    if (failures or late_failures or not silent) and not _print(report, args):
        return EXIT_CODES[report.status] or EXIT_CODES["UNKNOWN"]
    return EXIT_CODES[report.status]


def emit_error(message: str, args: argparse.Namespace, *, silent: bool = False) -> int:
    """Report an error of the probe itself as UNKNOWN, also in `--write` files, so no old OK stays there."""
    report = scrub_report(
        Report(
            status="UNKNOWN",
            summary=" ".join(message.split()),
            command=getattr(args, "command", "check"),
            check=getattr(args, "name", None) or "",
            started=time.time(),
        )
    )
    saved_runs = [getattr(args, name, None) for name in ("save", "baseline")]
    destinations = [
        destination
        for destination in getattr(args, "write", [])
        if not any(runfile.same_file(destination.path, saved) for saved in saved_runs)
    ]
    if failures := _write_files(report, destinations):
        report = replace(report, summary="; ".join([report.summary, *failures]))
    if failures or not silent:
        _print(report, args, error=True)
    return EXIT_CODES["UNKNOWN"]


def emit_document(content: str) -> int:
    """Print something that is not a report, and return the exit code."""
    display.LINE.clear()
    return 0 if _send(sys.stdout, content) else EXIT_CODES["UNKNOWN"]


def emit_json(value: object) -> int:
    return emit_document(json.encode(value))


def emit_lines(lines: Iterable[str]) -> int:
    """Only a terminal's lines are wrapped, so that grep finds each one whole."""
    from probe.system.wrapping import hanging  # it imports rich, which a check need not wait for

    rows, width = [], terminal_width()
    for line in (printable(line).rstrip() for line in lines):
        text = line.lstrip(" ")
        rows += hanging(line.removesuffix(text), text, width) if width else [line]
    return emit_document("".join(f"{row}\n" for row in rows))


def progress(args: argparse.Namespace) -> Callable[[str], None]:
    """A function that shows progress on standard error: one live line on a terminal, else plain lines."""
    verbose = bool(getattr(args, "verbose", False))
    watched = formats.TABLE[chosen_format(args)].for_people and not getattr(args, "quiet", False)
    started = getattr(args, "started", time.monotonic())

    def show(message: str) -> None:
        if watched and not verbose and _is_capable_terminal(sys.stderr):
            display.LINE.show(printable(scrub(message)))
        elif watched or verbose:
            _send(sys.stderr, f"[{time.monotonic() - started:5.1f} s] {printable(scrub(message))}\n")

    return show


def output_arguments_only(argv: Sequence[str]) -> argparse.Namespace:
    """The output options of an invalid command line, so that the error goes where a report would."""
    lenient = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for flag in ("--format", "--name", "--save", "--baseline"):
        lenient.add_argument(flag, nargs="?")
    lenient.add_argument("--write", nargs="?", const="", action="append", default=[])
    args, _ = lenient.parse_known_args(argv)
    args.format = args.format if args.format in formats.TABLE else None
    values, args.write = args.write, []
    for value in values:
        with contextlib.suppress(argparse.ArgumentTypeError):
            args.write.append(_destination(value))
    return args


def _writable_file(value: str) -> Path:
    path = Path(os.path.abspath(os.path.expanduser(value)))
    if not value or value.endswith("/") or os.path.isdir(path):
        problem = "it is a directory" if value else "the name is empty"
    elif value == "-":
        problem = "--format chooses what goes to standard output"
    elif os.path.islink(path) or (os.path.exists(path) and not os.path.isfile(path)):
        problem = "it is a link or a special file, which an atomic write would replace"
    elif not os.path.isdir(path.parent):
        problem = f"there is no directory {path.parent}"
    elif not os.access(path.parent, os.W_OK | os.X_OK):
        problem = f"no permission to create files in {path.parent}"
    else:
        return path
    raise argparse.ArgumentTypeError(f"cannot write '{value}': {problem}")


def _destination(value: str) -> Destination:
    name, separator, file = value.partition("=")
    if not separator or name not in formats.FORMATS:
        raise argparse.ArgumentTypeError(
            f"'{value}' is not FORMAT=FILE with one of the formats {', '.join(formats.FORMATS)}"
        )
    return Destination(name, _writable_file(file))


def _invocation(args: argparse.Namespace) -> Invocation:
    """The options to add to suggested commands: those of the check that ran, else this command's."""
    flags = {name: getattr(args, name, None) or "" for name in ("run_as", "config", "pool")}
    return getattr(args, "invocation", Invocation(**flags))


def _age_notes(report: Report) -> list[str]:
    """A note of a stored verdict's age. The formats cannot add it, as they do not read the clock."""
    age = time.time() - report.ended
    return [f"this run ended {span(age)} ago"] if report.verdict_time and age >= STORED_AFTER_SECONDS else []


def _path_to_write(path: Path, reason: str, notes: list[str]) -> Path:
    """Where to write: `path`, or a file beside it if there is a `reason` not to overwrite it."""
    if not reason:
        return path
    notes.append(f"kept {path} because {reason}; wrote {runfile.beside(path)} instead")
    return runfile.beside(path)


def _write_files(report: Report, destinations: list[Destination]) -> list[str]:
    failures = []
    for name, path in destinations:
        try:
            runfile.write_report(report, name, path)
        except ProbeError as error:
            failures.append(str(error))
    return failures


def _with_write_failures(report: Report, failures: list[str]) -> Report:
    if not failures:
        return report
    report = replace(report, notes=report.notes + failures)
    if report.status == "OK":
        return replace(report, status="UNKNOWN", summary=f"{failures[0]}; otherwise OK: {report.summary}")
    return replace(report, summary=f"{report.summary}; {failures[0]}")


def _print(report: Report, args: argparse.Namespace, *, error: bool = False) -> bool:
    chosen = formats.TABLE[chosen_format(args)]
    render = (chosen.render_error if error else None) or chosen.render
    view = formats.View(
        colour=_is_capable_terminal(sys.stdout) and not os.environ.get("NO_COLOR"),
        width=terminal_width(),
        verbose=bool(getattr(args, "verbose", 0)),
        mail=bool(getattr(args, "quiet", False)),
        check_name=getattr(args, "check_name", ""),
        pasteable=_invocation(args).command,
    )
    display.LINE.clear()
    return _send(sys.stdout, render(report, view), None if chosen.for_people else "utf-8")


def terminal_width() -> Optional[int]:
    """The number of columns to fill, or None if the output is not a terminal."""
    return min(shutil.get_terminal_size((0, 0)).columns, 160) or None


def _is_capable_terminal(stream: Optional[TextIO]) -> bool:
    return _is_terminal(stream) and os.environ.get("TERM") != "dumb"


def _is_terminal(stream: Optional[TextIO]) -> bool:
    return stream is not None and stream.isatty()


def _send(stream: Optional[TextIO], content: str, encoding: Optional[str] = None) -> bool:
    """Write in `encoding`, else the stream's own. Returns False on any error but a closed pipe."""
    if stream is None:
        return True
    try:
        if hasattr(stream, "buffer"):
            stream.flush()
            stream.buffer.write(content.encode(encoding or stream.encoding, errors="backslashreplace"))
        else:
            stream.write(content)
        stream.flush()
    except OSError as error:
        # Otherwise Python fails again as it flushes at exit, and exits 120.
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
        if isinstance(error, BrokenPipeError):
            return True
        if stream is not sys.stderr:
            _send(sys.stderr, f"htcondor-probe: cannot write to standard output: {error.strerror}\n")
        return False
    return True
