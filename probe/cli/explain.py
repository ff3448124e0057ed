"""`explain`: show the symptom catalogue."""

import argparse
import contextlib

import msgspec

from probe.catalogue import manual
from probe.catalogue.loading import require_known
from probe.cli.output import terminal_width
from probe.config import load_config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "symptom", nargs="?", metavar="SYMPTOM", help="a symptom's id (default: list them all)"
    )
    parser.add_argument(
        "--format", choices=("text", "json"), default="text", help="what to print (default: text)"
    )


def run(args: argparse.Namespace) -> int:
    catalogue = load_config(args.config).catalogue()
    symptoms = {
        each.id: msgspec.structs.replace(each, severity=catalogue.severity(each.id)) for each in catalogue
    }
    wanted = args.symptom and args.symptom.strip().lower().replace("_", "-")
    if wanted:
        require_known(wanted, symptoms)
    width = terminal_width() or 100
    if args.format == "json":
        text = msgspec.json.format(
            msgspec.json.encode(symptoms[wanted] if wanted else [*symptoms.values()])
        ).decode()
    elif wanted:
        text = manual.explanation(symptoms[wanted], catalogue, verbose=bool(args.verbose), width=width)
    else:
        text = manual.listing(catalogue, width)
    with contextlib.suppress(BrokenPipeError):
        print(text, flush=True)
    return 0
