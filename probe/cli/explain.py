"""`explain`: show the symptom catalogue."""

import argparse

from msgspec.structs import replace

from probe.catalogue import manual
from probe.catalogue.loading import require_known
from probe.cli import output
from probe.config import load_config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "symptom", nargs="?", metavar="SYMPTOM", help="a symptom's id (default: list them all)"
    )
    output.add_format_argument(parser)


def run(args: argparse.Namespace) -> int:
    catalogue = load_config(args.config).catalogue()
    symptoms = {each.id: replace(each, severity=catalogue.severity(each.id)) for each in catalogue}
    wanted = args.symptom and args.symptom.strip().lower().replace("_", "-")
    if wanted:
        require_known(wanted, symptoms)
    if args.format == "json":
        return output.emit_json(symptoms[wanted] if wanted else [*symptoms.values()])
    width = output.terminal_width() or 100
    if wanted:
        text = manual.explanation(symptoms[wanted], catalogue, verbose=bool(args.verbose), width=width)
    else:
        text = manual.listing(catalogue, width)
    return output.emit_document(f"{text}\n")
