"""Read a saved run back."""

import json
import re
from typing import Optional, Union

import msgspec

from probe.errors import ProbeError
from probe.model import SCHEMA_VERSION, Report
from probe.system.atomic import AnyPath

MAX_RUN_BYTES = 256 * 2**20
_OPENING = re.compile(
    rb'(?:\xef\xbf\xbd)*(?:(?:```|//|[$#] |\[?\w+@)[^\n]*\n|\s)*(?P<brace>\{)\s*"(?P<key>\w+)"\s*:'
)


class _Version(msgspec.Struct):
    """Read first, so that a file in a newer format is not called a damaged one."""

    schema: int


def run_begins_at(start: bytes) -> Optional[int]:
    """Where a saved run begins in a file's start, if it is one. A prompt or a code fence may come first."""
    opening = _OPENING.match(start[:4096])
    if not opening or opening["key"].decode() not in Report.__struct_fields__:
        return None
    is_run = opening["key"] in (b"schema", b"canaries") or b'"probe_version"' in start
    return opening.start("brace") if is_run else None


def load_run(path: AnyPath) -> Report:
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_RUN_BYTES + 1)
    except OSError as error:
        raise ProbeError(f"cannot read {path}: {error.strerror or error}") from error
    return parse_run(data, str(path))


def parse_run(data: Union[bytes, str], source: str) -> Report:
    """Decode a saved run. `source` names it in the ProbeError that anything else raises."""
    if len(data) > MAX_RUN_BYTES:
        raise ProbeError(f"{source} is larger than {MAX_RUN_BYTES // 2**20} MiB, the limit for a saved run")
    document = _document(data, source)
    _check_version(document, source)
    try:
        return msgspec.convert(document, Report)
    except msgspec.ValidationError as error:
        raise ProbeError(f"{source} is damaged or not a saved run: {error}") from error


def _document(data: Union[bytes, str], source: str) -> object:
    try:
        return json.loads(data.removeprefix("\ufeff") if isinstance(data, str) else data)
    except json.JSONDecodeError as error:
        if not error.doc.strip():
            raise ProbeError(f"{source} is empty, not a saved run") from None
        if error.doc.lstrip().startswith("{"):
            raise ProbeError(f"{source} is truncated or damaged: {error}") from error
    except UnicodeDecodeError as error:
        if error.object.lstrip().startswith(b"{"):
            raise ProbeError(f"{source} is damaged: byte {error.start} is not {error.encoding}") from error
    except (ValueError, RecursionError):
        pass
    return None


def _check_version(document: object, source: str) -> None:
    foreign = f"{source} is not a run saved by htcondor-probe (--save writes one)"
    try:
        version = msgspec.convert(document, _Version).schema
    except msgspec.ValidationError as error:
        raise ProbeError(foreign) from error
    if version > SCHEMA_VERSION:
        raise ProbeError(
            f"{source} is in the newer format {version}, and this htcondor-probe reads format "
            f"{SCHEMA_VERSION}: upgrade it"
        )
    if version < 1:
        raise ProbeError(foreign)
