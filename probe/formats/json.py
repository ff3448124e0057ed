"""The whole report as JSON, in ASCII so that no locale or terminal can misread it."""

import json

import msgspec

from probe.model import Report


def render(report: Report) -> str:
    # File names that are not UTF-8 arrive as lone surrogates, which strict JSON readers refuse.
    valid = json.dumps(msgspec.to_builtins(report), ensure_ascii=False).encode(errors="replace")
    return msgspec.json.format(json.dumps(json.loads(valid)), indent=2) + "\n"
