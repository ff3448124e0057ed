"""What is wrong with the account's tokens. Having none is no problem unless a daemon refuses the probe."""

import shlex
from collections.abc import Iterator, Sequence

from probe.doctor.checklist import Item
from probe.system.tokens import Token, expires_soon
from probe.wording import span

_RENEW = "Issue a new one with condor_token_create, where the pool's signing key is, or delete this one."


def judge(tokens: Sequence[Token], directory: str, user: str, now: float) -> Iterator[Item]:
    if not tokens:
        yield Item("token", "OK", f"none in {directory}; a schedd on this machine needs none")
    for token in tokens:
        yield _item(token, user, now)


def _item(token: Token, user: str, now: float) -> Item:
    name = f"the {token.kind} in {token.source}"
    renew = _RENEW if token.kind == "IDTOKEN" else "Fetch a new one from its issuer."
    if token.flaw:
        fix = f"The file must hold the token alone, belong to {user} and have mode 600. As root:"
        commands = [shlex.join(["chown", user, token.source]), shlex.join(["chmod", "600", token.source])]
        if token.source.startswith("$"):
            fix, commands = "Set that variable to the token alone, or unset it.", []
        return Item("token", "WARNING", f"{token.source} {token.flaw}", fix, commands)
    life = "never expires"
    if token.expires is not None:
        if token.expired(now):
            return Item("token", "WARNING", f"{name} expired {span(now - token.expires)} ago", renew)
        life = f"expires in {span(token.expires - now)}"
        if expires_soon(token.kind, token.seconds_left(now), token.lifetime):
            return Item("token", "WARNING", f"{name} {life}", renew)
    scopes = ", ".join(scope.removeprefix("condor:/") for scope in token.scopes) or "any"
    return Item(
        "token", "OK", f"{name} is for {token.subject}, from {token.issuer}, with scope {scopes}, and {life}"
    )
