"""Keep secrets out of every output, and on request mask what identifies a site or a person."""

from enum import Enum
from functools import lru_cache
from typing import Any, Callable, TypeVar

import msgspec

from probe.model import Node, Report
from probe.privacy.arguments import HIDDEN
from probe.privacy.secrets import scrub, shortened

__all__ = ["HIDDEN", "redact_report", "scrub", "scrub_report", "scrubbed", "shortened"]

Value = TypeVar("Value")
_NO_TEXT = frozenset({int, float, bool, type(None)})
# Cached, because one report is scrubbed three times: for the state file, the caller and the output.
_cached_scrub = lru_cache(maxsize=131_072)(scrub)


def scrubbed(value: Value) -> Value:
    """A copy with every string scrubbed, in any nest of structs, lists, tuples, sets and dicts."""
    return _rewrite(value, lambda text, _field: _cached_scrub(text), skip=_is_plain_node)


def _is_plain_node(value: object) -> bool:
    """Whether it is a node with no free text to scrub. Skipping those saves time in a large pool."""
    return isinstance(value, Node) and not value.unproved


def scrub_report(report: Report) -> Report:
    return scrubbed(report)


def redact_report(report: Report) -> Report:
    """The report with users, hosts, addresses and paths replaced by numbered stand-ins."""
    from probe.privacy.masking import Masks

    report = scrub_report(report)
    masks = Masks()
    _rewrite(report, masks.learn)
    return _rewrite(report, masks.apply)


def _rewrite(
    whole: Value, change: Callable[[str, str], str], skip: Callable[[object], bool] = lambda _: False
) -> Value:
    """A copy with `change(string, name of its field)` applied to every string."""

    def walk(value: Any, field: str) -> Any:
        if type(value) in _NO_TEXT:
            return value
        if isinstance(value, str):
            return change(value, field) if value and not isinstance(value, Enum) else value
        if isinstance(value, (list, tuple, set, frozenset)):
            return getattr(type(value), "_make", type(value))([walk(item, field) for item in value])
        if isinstance(value, dict):
            return {walk(key, "key"): walk(item, field) for key, item in value.items()}
        if isinstance(value, msgspec.Struct) and not skip(value):
            return type(value)(**{name: walk(getattr(value, name), name) for name in value.__struct_fields__})
        return value

    rewritten: Value = walk(whole, "")
    return rewritten
