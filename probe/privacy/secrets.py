"""Find claim secrets, tokens, passwords and keys in a text, by their form or by their name."""

import re

from probe.privacy.arguments import HIDDEN, without_arguments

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
# The endings of options and variables that hold a secret. One such as TOKEN_FILE holds only its location.
_NAME_ENDING = (
    r"(?i:(?:token|passw(?:or)?d|passphrase|secret)\d{0,3}"
    r"(?:[_-](?!file|dir|path|url|stdin|name|type|lifetime|issuer|pool_|system_|req)[a-z\d]{1,20}\b"
    r"|[_-]key[_-]\w{1,20})?"
    r"|(?:api|access|secret|private|licen[cs]e|account|auth|app)[_-]?key(?:[_-]id)?"
    r"|(?<![a-z])(?:pass|auth|credentials?|jwt)|(?<=[_-])(?:pwd?|pat)|(?<=_)key)"
)
# One word or quoted string, without the punctuation that HTCondor puts after it.
_VALUE = (
    r"""(?!\[hidden\])(?:'(?:[^'\n]|''){1,1000}'|(?:\\?"){1,2}[^"\s][^"\n]{0,1000}"{1,2}"""
    r"""|(?:\\ |[^\s"']|['"](?=\w))*[^\s"':,;\\])"""
)
_BY_NAME = (
    (rf"([?&][\w.-]{{0,60}}?{_NAME_ENDING}=)[^\s&\"'|)\\]+", rf"\1{HIDDEN}"),
    (rf"({_NAME_ENDING}=)(?!=){_VALUE}", rf"\1{HIDDEN}"),
    (rf"((?<![\w-])--[\w-]{{0,40}}?{_NAME_ENDING}[ ,]{{1,3}})(?![-\s]){_VALUE}", rf"\1{HIDDEN}"),
    (
        r"((?i:\bAuthorization:\\? ?(?:Basic|Token)\\? |\b(?:X-[\w-]{0,30}|Private-)(?:Token|Key):\\? ?))"
        r"[\w.~+/=-]{6,}",
        rf"\1{HIDDEN}",
    ),
    (
        r"(?<![\w/-])(?:gh[pousr]_|github_pat_|glpat-|hf_|xox[abp]-|hv[sb]\.)(?=[a-z_-]*[A-Z\d])[\w-]{20,}",
        HIDDEN,
    ),
)
_IN_URLS = (
    (r"(://[^\s/:@]{0,200}:)(?!\d+(?:[/?]|\s))[^\s\"'|]{1,500}@(?!sha\d+:)", rf"\1{HIDDEN}@"),
    (r"(://)[^\s/:@\"']{1,500}@(?!sha\d+:)", rf"\1{HIDDEN}@"),  # a token in the place of a user's name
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
    *_IN_URLS,
    *_BY_NAME,
    (
        rf"""((?i:{_SECRET_NAME}|[?&]token|[?&]sig|[?&]signature|\btranskey|\bkey)=)[^\s&"'|)\\]+""",
        rf"\1{HIDDEN}",
    ),
    (
        r"""((?i:_password|_secret|_token|_access_key|\bpassword|\bTransferKey) = )[^\s"'\\]+""",
        rf"\1{HIDDEN}",
    ),
    (rf"((?i:\bkey)\b[ :=/\]\d\[]{{1,12}}?)[0-9a-fA-F]{{32,}}{_MORE_HEX}", rf"\1{HIDDEN}"),
)
_QUERY = re.compile(r"(://[^\s?]{1,1000}\?)([^\s\"'|)]+)")
_RANDOM_VALUE = re.compile(
    r"(?<![^=&])(?=[\w%+~-]{0,200}\d)(?=[\w%+~-]{0,200}[A-Za-z])[\w%+~-]{16,}=*(?=&|[:,.;]?\Z)"
)
# Every secret above holds one of these, in lower case; most text holds none.
_HINTS = (
    "#", ";]", "eyj", "key", "bearer", "token", "auth", "pass", "secret", "x-amz", "://", "sig=",
    "signature=", "claimid", "capability", "ey ", "ey\n", "ey\\", "ey\r", "yj", "credential", "jwt", "_p",
    "-p", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "glpat-", "hf_", "xox", "hvs.", "hvb.",
)  # fmt: skip


def scrub(text: str) -> str:
    """The text without jobs' arguments, claim secrets, tokens, passwords and keys."""
    text = without_arguments(text)
    if any(map(text.lower().__contains__, _HINTS)):
        for pattern, replacement in _SECRETS:
            text = re.sub(pattern, replacement, text)
        text = _QUERY.sub(lambda url: url[1] + _RANDOM_VALUE.sub(HIDDEN, url[2]), text)
    return text


def shortened(text: str, length: int) -> str:
    """The start of the text. It is scrubbed before it is cut, as half a secret would not be recognised."""
    return scrub(without_arguments(text)[: 2 * length])[:length]
