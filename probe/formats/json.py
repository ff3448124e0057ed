"""The whole report as JSON, in ASCII so that no locale or terminal can misread it."""

import json
import re

import msgspec

from probe.model import Report


def render(report: Report) -> str:
    return encode(report)


def encode(value: object) -> str:
    """Also for the commands that print something other than a report."""
    document = json.dumps(msgspec.to_builtins(value), ensure_ascii=False)
    # With an indent of its own, json.dumps takes five times as long.
    return msgspec.json.format(re.sub(r"[^\x00-\x7e]+", _escaped, document), indent=2) + "\n"


def _escaped(match: re.Match[str]) -> str:
    """File names that are not UTF-8 arrive as lone surrogates, which strict JSON readers refuse."""
    return json.dumps(match.group().encode(errors="replace").decode())[1:-1]
