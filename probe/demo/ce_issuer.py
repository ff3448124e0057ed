"""A SciTokens issuer that needs no server: its key is put in the element's cache beforehand."""

import json
import secrets
import sqlite3
import tempfile
import time
from collections.abc import Sequence
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import jwt
from jwt.algorithms import RSAAlgorithm

from probe.system.x509 import new_key, self_signed

URL = "https://localhost:1"  # never contacted, as the cached key outlasts the element
SUBJECT, KEY_ID = "probe", "demo"
SCOPE = "compute.read compute.create compute.modify compute.cancel"
_VALID = timedelta(days=30)


class Issuer:
    def __init__(self, audience: str) -> None:
        self._audience = audience
        self._key = new_key()

    def token(self, lifetime: int = 86400, audience: str = "", scope: str = SCOPE) -> str:
        """A negative lifetime gives one that expired so many seconds ago."""
        expires = int(time.time()) + lifetime
        issued = min(int(time.time()), expires) - 600
        claims = {
            "iss": URL,
            "sub": SUBJECT,
            "aud": audience or self._audience,
            "scope": scope,
            "iat": issued,
            "nbf": issued,
            "exp": expires,
            "jti": secrets.token_hex(8),
            "wlcg.ver": "1.0",
        }
        return jwt.encode(claims, self._key, "RS256", {"kid": KEY_ID})

    def server_files(self, host_names: Sequence[str], user: str) -> dict[str, bytes]:
        """By relative path, what an element needs in order to take this issuer's tokens for `user`."""
        certificate, key = self_signed(host_names[0], _VALID, host_names)
        return {
            "host.pem": certificate,
            "host.key": key,
            "mapfile": f'SCITOKENS "{URL},{SUBJECT}" {user}\n'.encode(),
            "scitokens/scitokens_cpp.sqllite": self._key_cache(),  # the library's own spelling
        }

    def _key_cache(self) -> bytes:
        key = {**json.loads(RSAAlgorithm.to_jwk(self._key.public_key())), "kid": KEY_ID, "alg": "RS256"}
        until = int(time.time() + _VALID.total_seconds())
        entry = json.dumps({"jwks": {"keys": [key]}, "next_update": until, "expires": until})
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory) / "cache"
            with closing(sqlite3.connect(path)) as cache, cache:
                cache.execute("CREATE TABLE keycache (issuer TEXT UNIQUE PRIMARY KEY NOT NULL, keys TEXT)")
                cache.execute("INSERT INTO keycache VALUES (?, ?)", (URL, entry))
            return path.read_bytes()
