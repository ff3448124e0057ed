"""Which claim of the probe's token is wrong."""

from dataclasses import replace

import pytest

from probe.investigation.credentials import Refusal, why_refused
from probe.system.tokens import Token

NOW = 1_800_000_000
FAILED = "|".join(
    f"AUTHENTICATE:1004:Failed to authenticate using {m}" for m in ("SCITOKENS", "IDTOKENS", "FS")
)
DENIED = 'SECMAN:2010:Received "DENIED" from server for user probe@example.org using method {}.'
POOL = Token("IDTOKEN", "/t/pool", issuer="example.org", key="POOL", expires=NOW + 600)
OTHER = replace(POOL, source="/t/other", issuer="elsewhere.org", expires=NOW - 1)
BEARER = Token("SciToken", "/tmp/bt_u9", audience=("ce.example.org:9619",), scopes=("compute.read",))


def kind(reply, *tokens, **known):
    known = {"trust_domain": "example.org", **known}
    cause = why_refused(Refusal(reply, "schedd ce.example.org", "WRITE", "probe", tokens, "/t", NOW, **known))
    return cause and cause.kind


@pytest.mark.parametrize(
    ("tokens", "expected"),
    [
        ([], "token-missing"),
        ([replace(POOL, expires=NOW - 60)], "token-expired"),
        ([replace(POOL, expires=NOW - 60), POOL], "token-expired"),
        ([replace(POOL, issued=NOW + 7200)], "token-early"),
        ([Token("IDTOKEN", "/t/pool", flaw="is open to other users")], "token-file"),
        ([OTHER], "token-issuer"),
        ([POOL], "token-rejected"),
        ([OTHER, POOL], "token-rejected"),
        ([replace(BEARER, expires=NOW - 60)], "token-expired"),
    ],
)
def test_a_failed_authentication(tokens, expected):
    assert kind(FAILED, *tokens) == expected


def test_the_audience():
    assert kind(FAILED, BEARER, audiences=["ce2.example.org:9619"]) == "token-audience"
    assert kind(FAILED, replace(BEARER, audience=("ce2.example.org:9619",))) == "token-audience"
    assert kind(FAILED, BEARER) == kind(FAILED, BEARER, audiences=BEARER.audience) == "token-rejected"
    assert kind(FAILED, replace(BEARER, audience=("ANY",)), audiences=["other"]) == "token-rejected"


def test_tokens_are_left_out_of_a_failure_that_tried_none():
    assert kind("AUTHENTICATE:1004:Failed to authenticate using KERBEROS", OTHER) is None
    assert kind(DENIED.format("FS"), replace(POOL, scopes=("condor:/READ",))) == "not-authorized"


def test_the_scope():
    writing = ("compute.create", "compute.modify", "compute.cancel")
    assert kind(DENIED.format("IDTOKENS"), replace(POOL, scopes=("condor:/READ",))) == "token-scope"
    assert kind(DENIED.format("SCITOKENS"), BEARER) == "token-scope"
    assert kind(DENIED.format("SCITOKENS"), replace(BEARER, scopes=writing)) == "not-authorized"
    assert kind(DENIED.format("IDTOKENS"), POOL) == "not-authorized"


def test_a_compute_element_that_hangs_up_without_naming_a_method():
    reply, expired = "SECMAN:2007:Failed to received post-auth ClassAd", replace(BEARER, expires=NOW - 60)
    assert kind(reply, expired, element=True) == "token-expired"
    assert kind(reply, expired) is None
    assert kind(FAILED, OTHER, element=True) == "token-missing"
