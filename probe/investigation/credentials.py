"""Which of its own claims keeps the probe's token from being accepted."""

import re
import time
from collections.abc import Sequence
from typing import NamedTuple, Optional

from probe.bindings import fs_check
from probe.investigation.cause import Cause
from probe.system.tokens import Kind, Token
from probe.wording import some, span

_FAILED = re.compile(r"Failed to authenticate using (\w+)")
_DENIED = re.compile(r'"DENIED" from server for user (\S+) using method (\w+)')
# A token has failed, and the daemon has closed the connection on the anonymous method that came next.
_HUNG_UP = "SECMAN:2007"
_KINDS = {"IDTOKENS": "IDTOKEN", "TOKEN": "IDTOKEN", "SCITOKENS": "SciToken"}
_ANY_AUDIENCE = {"ANY", "https://wlcg.cern.ch/jwt/v1/any"}
_WLCG_WRITE = {"compute.create", "compute.modify", "compute.cancel"}
_NEW_AUDIENCE = "Ask the issuer for a token with an audience in the daemon's SCITOKENS_SERVER_AUDIENCE."
_WHERE_SCITOKENS_GO = (
    "Put one where SCITOKENS_FILE or $BEARER_TOKEN_FILE points, or in $BEARER_TOKEN, "
    "$XDG_RUNTIME_DIR/bt_uUID or /tmp/bt_uUID."
)
_COMMANDS = ["condor_token_list  # on this host, as the probe's account"]


class Refusal(NamedTuple):
    reply: str  # HTCondor's
    daemon: str  # such as "schedd ap.example.org"
    level: str  # the authorization that was wanted: READ or WRITE
    account: str
    tokens: Sequence[Token]
    directory: str  # where IDTOKENS are looked for
    now: float
    trust_domain: str = ""  # the daemon's, where known
    audiences: Sequence[str] = ()  # that it accepts, where known
    element: bool = False  # it is a compute element's, which takes SciTokens


def why_refused(refusal: Refusal) -> Optional[Cause]:
    if fs_check.REFUSAL in refusal.reply:
        summary = f"the probe's HTCondor bindings refuse FS authentication with the older {refusal.daemon}"
        return _cause("fs-check", summary, fs_check.FIX, "The bindings said so.")
    if denied := _DENIED.search(refusal.reply):
        return _not_authorized(refusal, denied[1], denied[2])
    tried = {_KINDS.get(method) for method in _FAILED.findall(refusal.reply)}
    if refusal.element and _HUNG_UP in refusal.reply:
        tried.add("SciToken")
    tokens = [token for token in refusal.tokens if token.kind in tried]
    if refusal.element and "SciToken" in tried:  # the account's IDTOKENS are for other pools
        tokens = [t for t in tokens if t.kind == "SciToken" or t.issuer == refusal.trust_domain]
        if not tokens:
            summary = f"the probe's account {refusal.account} has no SciToken, and {refusal.daemon} needs one"
            return _of_tokens("token-missing", summary, _WHERE_SCITOKENS_GO, "SciToken")
    if not tokens and "IDTOKEN" in tried:
        summary = f"the probe's account {refusal.account} has no token in {refusal.directory}, and "
        summary += f"{refusal.daemon} accepts none of its other methods"
        remedy = "Put a token there, from condor_token_fetch or condor_token_create."
        return _of_tokens("token-missing", summary, remedy, "IDTOKEN")
    if not tokens:
        return None
    # HTCondor offers the first IDTOKEN of the daemon's trust domain, even if it has expired.
    token = min(tokens, key=lambda each: (bool(each.flaw), _is_foreign(each, refusal)))
    subject = f"the probe's token {token.source}"
    if fault := _fault(token, refusal):
        kind, wording, remedy = fault
        return _of_tokens(kind, f"{subject} {wording}, so {refusal.daemon} refuses it", remedy, token.kind)
    return _rejected(token, subject, refusal)


def _rejected(token: Token, subject: str, refusal: Refusal) -> Cause:
    """Nothing that can be checked here is wrong with it."""
    host = refusal.daemon.rpartition(" ")[2].rpartition("@")[2].partition(":")[0].lower()
    named = any(host in each.lower() or each in _ANY_AUDIENCE for each in token.audience)
    if token.kind == "SciToken" and not refusal.audiences and not named:
        audience, likely = some(token.audience) or "(none)", f"The audience, since it does not name {host}."
        summary = f"{subject} has the audience {audience}, and {refusal.daemon} refuses it"
        return _cause("token-audience", summary, _NEW_AUDIENCE, likely=likely)
    if token.kind == "SciToken":
        doubt = f"it does not map {token.issuer},{token.subject}, or this host does not trust its certificate"
        remedy = "Read the daemon's log, and check its map file and both hosts' certificate authorities."
    else:
        doubt = f"its signing key {token.key} was changed or removed there, or the token was revoked"
        remedy = (
            "Replace it with a new token. If that fails too, see SEC_TOKEN_REVOCATION_EXPR and the clocks."
        )
    summary = f"{refusal.daemon} rejects {subject}, which has not expired: likely {doubt}"
    return _cause("token-rejected", summary, remedy, likely=f"{doubt[0].upper()}{doubt[1:]}.")


def _is_foreign(token: Token, refusal: Refusal) -> bool:
    return token.kind == "IDTOKEN" and refusal.trust_domain not in ("", token.issuer)


def _fault(token: Token, refusal: Refusal) -> Optional[tuple[str, str, str]]:
    """Its kind, its wording and its remedy."""
    if token.flaw:
        remedy = f"The file must hold a token, belong to {refusal.account} and have mode 600."
        return "token-file", token.flaw, remedy
    if _is_foreign(token, refusal):
        text = f"has the issuer {token.issuer}, and not the trust domain {refusal.trust_domain}"
        return "token-issuer", text, "Replace it with a token that this pool issued."
    if token.expires is not None and token.expired(refusal.now):
        when = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(token.expires))
        text = f"expired {span(refusal.now - token.expires)} ago, at {when}"
        remedy = "Replace it with a new token, and check whatever should have renewed it."
        return "token-expired", text, remedy
    if (early := max(token.not_before or 0, token.issued or 0) - refusal.now) > 0:
        text = f"is not valid for another {span(early)}"
        return "token-early", text, "Check the clocks of this host and of the one that issued it."
    accepted = {*refusal.audiences, *_ANY_AUDIENCE}
    if token.kind == "SciToken" and refusal.audiences and not accepted & set(token.audience):
        text = f"has the audience {some(token.audience) or '(none)'}, and not {some(refusal.audiences)}"
        return "token-audience", text, _NEW_AUDIENCE
    return None


def _not_authorized(refusal: Refusal, identity: str, method: str) -> Cause:
    usable = (each for each in refusal.tokens if not each.flaw and not _is_foreign(each, refusal))
    token, level = next((each for each in usable if each.kind == _KINDS.get(method)), None), refusal.level
    if token and _lacks_scope(token, level):
        summary = f"the probe's token {token.source} has the scope {' '.join(token.scopes)}, and "
        summary += f"{refusal.daemon} needs condor:/{level}"
        remedy = "Replace it with a token whose scope has condor:/READ and condor:/WRITE"
        remedy += ", or compute.read, .create, .modify and .cancel." if token.kind == "SciToken" else "."
        return _of_tokens("token-scope", summary, remedy, token.kind)
    summary = f"{refusal.daemon} knows the probe as {identity} (by {method}), and denies it {level}"
    remedy = f"Allow {identity} in that daemon's ALLOW_{level}, and see its DENY_{level}."
    return _cause("not-authorized", summary, remedy, "Authentication worked, and authorization did not.")


def _lacks_scope(token: Token, level: str) -> bool:
    scopes = set(token.scopes)
    levels = {scope.removeprefix("condor:/") for scope in scopes if scope.startswith("condor:/")}
    levels |= {"READ"} if "compute.read" in scopes else set()
    levels |= {"WRITE"} if scopes >= _WLCG_WRITE else set()
    limited = bool(levels) or any(scope.startswith("compute.") for scope in scopes)
    return limited and not levels & {level, "WRITE", "ADMINISTRATOR", "DAEMON"}


def _cause(kind: str, summary: str, remedy: str, proved: str = "", likely: str = "") -> Cause:
    return Cause(kind, "authentication-failed", summary, proved, likely, remedy)


def _of_tokens(kind: str, summary: str, remedy: str, token: Kind) -> Cause:
    cause = _cause(kind, summary, remedy, "The probe read its own tokens on this host.")
    return cause._replace(commands=_COMMANDS) if token == "IDTOKEN" else cause
