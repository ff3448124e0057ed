"""Keep secrets out of every output, and on request mask what identifies a site or a person."""

import re
from enum import Enum
from typing import Any, Callable, TypeVar

import msgspec

from probe.model import Report

HIDDEN = "[hidden]"
Value = TypeVar("Value")

# What a wrapped line leaves inside a secret: the break itself, e-mail quoting, a backslash.
_BREAK = r"(?:\\[nr]|[\s>\\]){1,12}"
_ANY_BREAK = rf"(?:{_BREAK})?"
_MORE_HEX = rf"(?:{_BREAK}[0-9a-f]+(?!\w|[/:.-]\d))*"
# The next word belongs to a wrapped token if no sentence would have it: long, or in mixed case.
_MORE_BASE64 = (
    rf"(?:{_BREAK}(?!\d+[/:-]\d)(?=[\w.-]{{20}}|[\w.-]{{0,19}}(?:[a-z][A-Z]|[A-Za-z]\d|\d[A-Za-z]))[\w.-]+)*"
)
_SECRET_NAME = (
    r"(?:access_?token|refresh_?token|id_?token|auth_?token|bearer_token|authz|password|passwd|secret"
    r"|secret_?(?:access_?)?key|api_?key|session_?key|transfer_?key|x-amz-(?:signature|credential|security-token))"
)
_SECRETS = (
    (r"-----BEGIN [A-Z ]{0,30}PRIVATE\s+KEY-----(?s:.*?)(?:-----END [A-Z\s]{0,30}KEY-----|\Z)", HIDDEN),
    # A claim id is <address>#start time#sequence#[session policy]secret.
    (
        rf"(#(?:{_ANY_BREAK}\d){{1,12}}{_ANY_BREAK}#(?:{_ANY_BREAK}\d){{1,10}}{_ANY_BREAK}#)"
        rf"(?:{_ANY_BREAK}\[[^\]]{{0,1000}}\]{_ANY_BREAK}\w+|\w+|{_BREAK}[0-9a-f]{{8,}}){_MORE_HEX}",
        r"\1...",
    ),
    (rf"(;\]){_ANY_BREAK}[0-9a-f]{{8,}}{_MORE_HEX}", r"\1..."),
    (
        rf"(?<![\w-])e{_ANY_BREAK}y{_ANY_BREAK}J(?=[\w-]{{8}}|[\w-]{{0,7}}{_BREAK}[\w.-]{{20}})[\w.-]*{_MORE_BASE64}",
        HIDDEN,
    ),
    (
        rf"((?i:\bBearer)(?:\s+|%20))(?=[\w.~+/=-]{{16}}|[a-z]*[\dA-Z])[\w.~+/=-]{{8,}}{_MORE_BASE64}",
        rf"\1{HIDDEN}",
    ),
    (
        rf"""((?i:{_SECRET_NAME}|\bClaimId|\bCapability)\\?["']?\s{{0,3}}[=:]\s{{0,3}}\\?["'])(?!<)[^"'\\]{{1,4000}}""",
        rf"\1{HIDDEN}",
    ),
    (
        rf"""((?i:{_SECRET_NAME}|[?&]token|[?&]sig|[?&]signature|\btranskey|\bkey)=)[^\s&"'|)\\]+""",
        rf"\1{HIDDEN}",
    ),
    (r"""((?i:_password|_secret|_access_key|\bpassword|\bTransferKey) = )[^\s"'\\]+""", rf"\1{HIDDEN}"),
    (rf"((?i:\bkey)\b[ :=\]\d\[]{{1,12}}?)[0-9a-fA-F]{{32,}}{_MORE_HEX}", rf"\1{HIDDEN}"),
    (r"(://[^\s/:@]{1,200}:)[^\s/@]{1,500}@", rf"\1{HIDDEN}@"),
)
# Every secret above holds one of these, in lower case; most text holds none.
_HINTS = (
    "#", ";]", "eyj", "key", "bearer", "token", "authz", "passw", "secret", "x-amz", "://", "sig=",
    "signature=", "claimid", "capability", "ey ", "ey\n", "ey\\", "ey\r", "yj",
)  # fmt: skip


def scrub(text: str) -> str:
    """The text without claim secrets, tokens, passwords and keys."""
    if _may_hold_secret(text):
        for pattern, replacement in _SECRETS:
            text = re.sub(pattern, replacement, text)
    return text


def scrubbed(value: Value) -> Value:
    """A copy with every string scrubbed, in any nest of structs, lists, tuples, sets and dicts."""
    done: dict[str, str] = {}

    def scrub_once(text: str, _field: str) -> str:
        if text not in done:
            done[text] = scrub(text)
        return done[text]

    return _rewrite(value, scrub_once)


def scrub_report(report: Report) -> Report:
    return scrubbed(report)


def redact_report(report: Report) -> Report:
    """The report with users, hosts, addresses and paths replaced by numbered stand-ins."""
    from probe.privacy.masking import Masks

    report = scrub_report(report)
    masks = Masks()
    _rewrite(report, masks.learn)
    return _rewrite(report, masks.apply)


def _may_hold_secret(text: str) -> bool:
    return any(map(text.lower().__contains__, _HINTS))


def _rewrite(whole: Value, change: Callable[[str, str], str]) -> Value:
    """A copy with `change(string, name of its field)` applied to every string."""

    def walk(value: Any, field: str) -> Any:
        if isinstance(value, str):
            return change(value, field) if value and not isinstance(value, Enum) else value
        if isinstance(value, (list, tuple, set, frozenset)):
            return getattr(type(value), "_make", type(value))([walk(item, field) for item in value])
        if isinstance(value, dict):
            return {walk(key, "key"): walk(item, field) for key, item in value.items()}
        if isinstance(value, msgspec.Struct):
            return type(value)(**{name: walk(getattr(value, name), name) for name in value.__struct_fields__})
        return value

    rewritten: Value = walk(whole, "")
    return rewritten
