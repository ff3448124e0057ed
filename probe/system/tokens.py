"""Read the claims in the account's tokens. The tokens themselves never leave this module."""

import math
import os
import re
import stat
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Optional

from probe.system.account import Account

Kind = Literal["IDTOKEN", "SciToken"]
# The settings that say where HTCondor's tools look.
TOKEN_SETTINGS = ["SEC_TOKEN_DIRECTORY", "SEC_TOKEN_SYSTEM_DIRECTORY", "SCITOKENS_FILE"]
NOTICE_SECONDS = 7 * 86400.0
MAX_FILES = 100
MAX_BYTES = 256 * 1024
# The default of LOCAL_CONFIG_DIR_EXCLUDE_REGEXP, which HTCondor applies to a directory of tokens too.
_IGNORED = re.compile(r"[.#].*|.*(~|\.(pl|py|sh|rpmsave|rpmnew|dpkg-old|dpkg-dist|cfsaved))")
_LAST_SECOND = 253402214400  # the end of the year 9999; later times cannot be formatted


@dataclass(frozen=True)
class Token:
    """The claims as written. Only the daemon can check the signature."""

    kind: Kind
    source: str  # a file, or "$BEARER_TOKEN"
    issuer: str = ""  # for an IDTOKEN, the TRUST_DOMAIN
    subject: str = ""
    key: str = ""  # the name of the signing key
    audience: tuple[str, ...] = ()
    scopes: tuple[str, ...] = ()  # such as "condor:/READ"; an IDTOKEN with none is not limited
    issued: Optional[float] = None
    not_before: Optional[float] = None
    expires: Optional[float] = None
    flaw: str = ""  # why HTCondor cannot use it; completes a sentence that begins with `source`

    def expired(self, now: float) -> bool:
        return self.seconds_left(now) <= 0

    def seconds_left(self, now: float) -> float:
        return math.inf if self.expires is None else self.expires - now

    @property
    def lifetime(self) -> float:
        """Infinite if it never expires, or does not say when it was issued."""
        return self.seconds_left(self.issued) if self.issued else math.inf


def expires_soon(kind: str, seconds_left: float, lifetime: float) -> bool:
    """Whether to warn: in the last tenth of its life, and at most a week ahead.

    An IDTOKEN is replaced by hand, so it gets at least an hour's warning.
    """
    return 0 < seconds_left < max(min(NOTICE_SECONDS, lifetime / 10), 3600 * (kind == "IDTOKEN"))


def find_tokens(
    account: Account, settings: Mapping[str, str], environment: Mapping[str, str] = os.environ
) -> list[Token]:
    """The IDTOKENS in the order in which HTCondor tries them, then the SciToken."""
    bearer = find_scitoken(account, settings, environment)
    return [*find_idtokens(account, settings), *([bearer] if bearer else [])]


def idtoken_directory(account: Account, settings: Mapping[str, str]) -> str:
    for_root = settings.get("SEC_TOKEN_SYSTEM_DIRECTORY") if account.uid == 0 else ""
    return settings.get("SEC_TOKEN_DIRECTORY") or for_root or os.path.join(account.home, ".condor/tokens.d")


def find_idtokens(account: Account, settings: Mapping[str, str]) -> list[Token]:
    directory = Path(idtoken_directory(account, settings))
    try:
        with account.files():
            paths = sorted(
                p for p in directory.iterdir() if not _IGNORED.fullmatch(p.name) and not p.is_dir()
            )
    except OSError:
        return []
    return [token for path in paths[:MAX_FILES] for token in _in_file("IDTOKEN", str(path), account)]


def find_scitoken(
    account: Account, settings: Mapping[str, str], environment: Mapping[str, str] = os.environ
) -> Optional[Token]:
    """In SCITOKENS_FILE, or else by WLCG's bearer token discovery."""
    named, name = settings.get("SCITOKENS_FILE"), f"bt_u{account.uid}"
    if not named and (text := environment.get("BEARER_TOKEN", "").strip()):
        return claims_of("SciToken", "$BEARER_TOKEN", text)
    runtime = environment.get("XDG_RUNTIME_DIR")
    places = [environment.get("BEARER_TOKEN_FILE"), runtime and f"{runtime}/{name}", f"/tmp/{name}"]
    found = (_in_file("SciToken", path, account) for path in ([named] if named else places) if path)
    return next((tokens[0] for tokens in found if tokens), None)


def claims_of(kind: Kind, source: str, text: str) -> Token:
    import jwt  # slow to import, and most runs need no token

    try:
        header, claims = (
            jwt.get_unverified_header(text),
            jwt.decode(text, options={"verify_signature": False}),
        )
    except (jwt.PyJWTError, ValueError):
        return Token(kind, source, flaw="does not hold a token")
    return Token(
        kind,
        source,
        issuer=str(claims.get("iss", "")),
        subject=str(claims.get("sub", "")),
        key=str(header.get("kid", "")),
        audience=_words(claims.get("aud")),
        scopes=_words(claims.get("scope") or claims.get("scp")),
        issued=_moment(claims.get("iat")),
        not_before=_moment(claims.get("nbf")),
        expires=_moment(claims.get("exp")),
    )


def _in_file(kind: Kind, path: str, account: Account) -> list[Token]:
    try:
        with account.files():
            descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)  # opening a FIFO would otherwise block
    except FileNotFoundError:
        return []
    except OSError as error:
        return [Token(kind, path, flaw=f"cannot be read ({error.strerror})")]
    info, data = os.fstat(descriptor), b""
    with suppress(OSError):
        data = os.read(descriptor, MAX_BYTES) if stat.S_ISREG(info.st_mode) else b""
    os.close(descriptor)
    if kind == "IDTOKEN" and info.st_uid != account.uid:
        return [Token(kind, path, flaw=f"is not owned by {account.name}, so HTCondor ignores it")]
    if kind == "IDTOKEN" and info.st_mode & 0o077:
        return [Token(kind, path, flaw="is open to other users, so HTCondor ignores it")]
    lines = (line.strip() for line in data.decode(errors="replace").split("\n"))
    texts = [line for line in lines if line and not line.startswith("#")][:MAX_FILES]
    return list(dict.fromkeys(claims_of(kind, path, text) for text in texts))


def _words(claim: Any) -> tuple[str, ...]:
    return tuple(map(str, claim)) if isinstance(claim, list) else tuple(str(claim or "").split())


def _moment(claim: Any) -> Optional[float]:
    return float(max(0, min(claim, _LAST_SECOND))) if isinstance(claim, (int, float)) else None
