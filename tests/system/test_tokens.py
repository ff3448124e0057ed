"""Finding an account's tokens, and reading their claims."""

import os
from dataclasses import replace

import jwt
import pytest

from probe.system.account import Account
from probe.system.tokens import find_idtokens, find_scitoken, find_tokens


def signed(**claims):
    return jwt.encode(claims, "k" * 32, headers={"kid": "POOL"})


@pytest.fixture
def account(tmp_path):
    return replace(Account.current(), home=str(tmp_path))


def put(path, text, mode=0o600):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)
    return str(path)


def test_claims_are_read_and_the_token_is_not_kept(account, tmp_path):
    text = signed(iss="example.org", sub="probe@example.org", exp=1000, scope="condor:/READ condor:/WRITE")
    path = put(tmp_path / ".condor/tokens.d/pool", f"# a comment\r\n{text}\r\n")
    put(tmp_path / ".condor/tokens.d/pool.rpmsave", text)
    (token,) = find_tokens(account, {"SCITOKENS_FILE": str(tmp_path / "none")}, {})
    assert (token.source, token.issuer, token.subject) == (path, "example.org", "probe@example.org")
    assert (token.key, token.scopes) == ("POOL", ("condor:/READ", "condor:/WRITE"))
    assert token.expired(1000) and not token.expired(999)
    assert not any(part in repr(token) for part in text.split("."))


def test_files_that_htcondor_cannot_use_say_why(account, tmp_path):
    put(tmp_path / "a", signed(sub="x"), 0o644)
    put(tmp_path / "b", "hunter2")
    os.mkfifo(tmp_path / "c", 0o600)
    found = find_idtokens(account, {"SEC_TOKEN_DIRECTORY": str(tmp_path)})
    assert [token.flaw for token in found] == [
        "is open to other users, so HTCondor ignores it",
        "does not hold a token",
    ]
    assert "hunter2" not in repr(found)


def test_a_scitoken_is_found_in_htcondors_order(account, tmp_path):
    settings = {"SCITOKENS_FILE": put(tmp_path / "named", signed(aud="1"))}
    put(tmp_path / f"bt_u{account.uid}", signed(aud=["4"], exp="soon"))
    environment = {
        "BEARER_TOKEN": signed(aud="2"),
        "BEARER_TOKEN_FILE": put(tmp_path / "file", signed(aud="3")),
        "XDG_RUNTIME_DIR": str(tmp_path),
    }
    seen = [find_scitoken(account, settings, environment).audience]
    for name in list(environment):
        seen.append(find_scitoken(account, {}, environment).audience)
        del environment[name]
    assert seen == [("1",), ("2",), ("3",), ("4",)]
