"""Read TOML into typed settings, with errors that name the key and the fix."""

import difflib
import re
import sys
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from probe.errors import ProbeError
from probe.wording import some

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

MAX_BYTES = 1024 * 1024
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_ANY_CHAOS = 100.0  # charset_normalizer would otherwise reject regular expressions as not text
T = TypeVar("T")


def read_toml(path: str) -> dict[str, Any]:
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ProbeError(f"cannot read config file {path}: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise ProbeError(f"{path}: a config file may be at most 1 MiB")
    try:
        return tomllib.loads(re.sub(r"\r\n?", "\n", _text(data, path)))
    except (ValueError, RecursionError) as error:
        raise ProbeError(f"{path}: not valid TOML: {error}") from None


def read_packaged(path: Path) -> dict[str, Any]:
    """Read a file that ships with the probe. It is UTF-8, so the slow detection of encodings is skipped."""
    return tomllib.loads(path.read_text(encoding="utf-8"))


def _text(data: bytes, path: str) -> str:
    from charset_normalizer import from_bytes

    text = from_bytes(data, cp_isolation=_ENCODINGS, threshold=_ANY_CHAOS, preemptive_behaviour=False).best()
    if text is None:
        raise ProbeError(f"{path}: not valid TOML: it is not text in UTF-8, UTF-16 or Windows-1252")
    return str(text)


def convert(table: dict[str, Any], kind: type[T], source: str) -> T:
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        raise ProbeError(f"{source}: {_explain(str(error), kind)}") from None


def nearest(word: str, valid: list[str]) -> str:
    """A hint for a misspelt word."""
    spellings = {name.lower(): name for name in valid}
    close = difflib.get_close_matches(word.lower(), spellings, n=1, cutoff=0.5)
    return f"did you mean {spellings[close[0]]!r}?" if close else f"choose from {some(valid, 20)}"


def _explain(message: str, kind: type) -> str:
    from msgspec import inspect

    def at(info: Any, steps: list[str]) -> Any:
        """The type that a path of keys leads to, inside any lists, tables and optionals."""
        for wrapped in ("item_type", "value_type"):
            if hasattr(info, wrapped):
                return at(getattr(info, wrapped), steps)
        if isinstance(info, inspect.UnionType):
            return at(max(info.types, key=lambda member: isinstance(member, inspect.LiteralType)), steps)
        if steps and isinstance(info, inspect.StructType):
            return at(next(f.type for f in info.fields if f.encode_name == steps[0]), steps[1:])
        return info

    problem, _, path = message.partition(" - at `$.")
    path = path.rstrip("`").replace("[...]", "")
    root = inspect.type_info(kind)
    expected = at(root, re.findall(r"[a-z_][a-z0-9_]*", path))
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", problem, re.DOTALL):
        key = unknown[1]
        hint = nearest(key, [f.encode_name for f in expected.fields])
        for section in at(root, []).fields:
            if isinstance(section.type, inspect.StructType) and key in section.type.cls.__struct_fields__:
                hint = f"it belongs under [{section.name}]"
        if path and key in at(root, []).cls.__struct_fields__:
            hint = "it belongs above the first table"
        return f"unknown key {(f'{path}.{key}' if path else key)!r}; {hint}"
    if invalid := re.fullmatch(r"Invalid enum value '(.*)'", problem, re.DOTALL):
        problem = f"{invalid[1]!r} is not allowed; {nearest(invalid[1], [str(v) for v in expected.values])}"
    problem = problem.replace(" | null", "").replace("`", "")
    return f"{path}: {problem[0].lower()}{problem[1:]}" if path else problem
