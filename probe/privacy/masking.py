"""Stand-ins for users, hosts, addresses and paths. One value always gets the same stand-in."""

import ipaddress
import re

from probe.privacy.paths import rest_of_path

# Fields that hold the probe's own fixed words.
_FIXED = frozenset(
    {"status", "severity", "symptom", "outcome", "scope", "command", "kind", "remedy", "time", "each", "key"}
    | {
        "version",
        "versions",
        "probe_version",
        "job",
        "jobs",
        "canary",
        "canaries",
        "profile",
        "fault",
        "side",
    }
)
_HOST_FIELDS = frozenset({"node", "nodes", "schedd", "schedds"})
_LONGEST_NAME = 15  # counted in words and the separators between them
_NAME = r"[A-Za-z_][\w.-]{0,62}"
_USER_CLUES = re.compile(
    rf"""(?:/home/|/users?/|\\Users\\|\bby user |\bfor user |\bas user |\bUid for \""""
    r"""|\bOwner ?= ?"?|\bowner is """
    rf"""|\bnegotiating for |\bowner to "?|\buser_priv as "|\bOwnerCheck\(|> for """
    rf"""|^\d+\.\d+ (?=\S+ \d+/\d+ ))({_NAME})"""
    rf"""|(?<![\w.-])({_NAME})@|\bslot_([A-Za-z]+)_""",
    re.IGNORECASE,
)
_HOST_CLUES = re.compile(
    r"""(?:@|\balias=|\bPrivNet=|\baccess point |\bstarter on |\bmachine is \""""
    r"""|\bcollector on |\bresolve host: """
    r"""|\b(?:Machine|Host|Name|ClientMachine) ?= ?"|\bSchedd: |\bexecution point |\b[Hh]ost ?name (?:is )?"""
    r"""|\b(?:STARTER|SHADOW|SCHEDD|TOOL) at |(?<![\w.-])(?=[A-Za-z][\w-]{0,62}(?::9618\b|#\d+\.\d+#))"""
    # A word with a digit in it, where a place would stand.
    r"""|\b(?:on|to|from|at|[Hh]ost|[Nn]ode|[Mm]achine|startd|schedd|collector|server):? """
    r"""["']?(?=[a-z][a-z-]{0,40}\d)"""
    r"""|\bfrom host |\bunknown host |\baddress (?:of|for) \w+ |> : )(?=([A-Za-z][\w.-]{0,250}))"""
)
_NOT_PRIVATE = re.compile(
    r"(?:slot[\d_]*|vm\d+|root|condor|nobody|unauthenticated|unmapped|the|while|local|localhost|failed|for|and|is"
    r"|to|on|at|in|or|of|user|job|cannot|could|that|with|HOST|SLOT|JOB|SCHEDD|submit|schedd|startd|collector"
    r"|negotiator|master|execute|worker|node|pool|data|www"
    r"|(?:sha|ipv|utf-?|el|fd|x|v)[\d_.]+|(?:host|address|path)-\d+)\Z"
)
_FILE_ENDING = re.compile(
    r"\.(?:so|sh|py|cpp|log|out|err|txt|dat|gz|tar|tgz|zip|exe|sif|root|json|xml|old|ad|sub|dag|toml|bin|proxy|pem"
    r"|csv|hdf5?|h5|dll|bat|V6)\Z|\.so\.|^(?:TARGET|MY|htcondor2?|classad2?|\w*Log|STARTER)\.|^\w\.\w\Z"
)
# File names that say what failed, and nothing about whose it is.
_PUBLIC_FILE = re.compile(
    r"(?:_?condor_[a-z_.]+|lib[\w+-]+\.so[\d.]*|\w+\.cpp|(?:curl|stash|data|pelican)_plugin|transfer_history"
    r"|(?:Start|Starter|Shadow|Sched|Master|Collector|Negotiator|Event)Log(?:\.slot[\d_]+)?(?:\.old)?)\Z"
)
_PART = r"(?:DC|CN?|OU?|L|ST|UID|E|[Ee]mail(?:Address)?|serialNumber) ?="  # of a certificate's subject
_LAST_VALUE = r"""(?:\\,|'(?=\w)|[^"'|,;()\n])*"""
_PRIVATE = re.compile(
    r"""(?P<address><(?:\d{1,3}(?:\.\d{1,3}){3}|\[[0-9a-fA-F:]+\])[^\s<>]*>?)"""
    r"""|(?P<url>\b[a-z][a-z0-9+]{1,15}://[^\s"'|)]*)"""
    rf"""|(?P<subject>(?:/{_PART}[^"|;\n=]{{1,120}}?(?=/{_PART})){{0,20}}/{_PART}{_LAST_VALUE}"""
    rf"""|\b(?:{_PART}[^"|;\n=]{{1,120}}?[,+] ?(?={_PART})){{1,20}}{_PART}{_LAST_VALUE}"""
    rf"""|\bCN ?={_LAST_VALUE})"""
    r"""|(?P<path>(?<=["'])(?:[A-Za-z]:\\|/)[^"'\n]{1,600}(?=["'])"""
    r"""|(?:\b[A-Za-z]:\\|\\\\(?=\w)|(?<![\w/<])(?:~|\.\.?)?/(?=[\w.])|(?<![\w./-])[\w.-]{1,80}/(?=[\w.-]+[/.]\w))"""
    r"""[^\s"'|,;:()<>]*)"""
    r"""|(?P<ipv4>(?<![\d.])\d{1,3}(?:\.\d{1,3}){3}(?!\.?\d))"""
    r"""|(?P<ipv6>(?<![\w:])[0-9a-fA-F]{0,4}(?::[0-9a-fA-F]{0,4}){2,7}(?![\w:])"""
    r"""|(?<=\[)[0-9a-fA-F]{0,4}(?:-[0-9a-fA-F]{0,4}){2,7}(?=\]))"""
    r"""|(?P<word>\w(?:[\w.-]*\w)?)"""
)
_NO_PATH = re.compile(r"[\d/.]+|/dev/null")


class Masks:
    """Masks in two passes: `learn` collects names from every string, and `apply` replaces them anywhere."""

    def __init__(self) -> None:
        self._kinds: dict[str, str] = {}
        self._full_names: dict[str, str] = {}  # of hosts, by their short names
        self._stand_ins: dict[str, dict[str, str]] = {}

    def learn(self, text: str, field: str) -> str:
        if field in _HOST_FIELDS:
            self._note_host(text.rpartition("@")[2])
        if field not in _FIXED:
            for match in _HOST_CLUES.finditer(text):
                self._note_host(match[1])
            for match in _PRIVATE.finditer(text):
                if match["word"] and _is_domain_name(match["word"]):
                    self._note_host(match["word"])
            for match in _USER_CLUES.finditer(text):
                self._note(match[match.lastindex or 0], "user")
        return text

    def apply(self, text: str, field: str) -> str:
        if field in _FIXED and not (field == "key" and " " in text):  # settings are keyed "startd NAME"
            return text
        if field in ("source", "what") and re.search(r"[/\\]", text):
            return self._path(text)
        masked = []
        position = 0
        while match := _PRIVATE.search(text, position):
            end = match.end()
            if match["path"] and not _NO_PATH.fullmatch(match["path"]):
                end += len(rest_of_path(text, end)) if field != "commands" else 0
                masked += [text[position : match.start()], self._path(text[match.start() : end])]
            else:
                masked += [text[position : match.start()], self._mask(match)]
            position = end
        return "".join(masked) + text[position:]

    def _note_host(self, host: str) -> None:
        self._note(host, "host")
        if not host[:1].isdigit():
            short, _, domain = host.rstrip(".-").lower().partition(".")
            self._note(short, "host")
            if domain:
                self._full_names.setdefault(short, f"{short}.{domain}")

    def _note(self, name: str, kind: str) -> None:
        name = name.rstrip(".-")
        if name and not _NOT_PRIVATE.match(name):
            self._kinds.setdefault(name.lower(), kind)

    def _mask(self, match: "re.Match[str]") -> str:
        text, kind = match[0], match.lastgroup or ""
        if kind == "word":
            return self._word(text)
        if kind == "path":
            return text
        if kind == "url":
            return f"{text.partition(':')[0]}://{self._stand_in(text, 'url')}"
        if kind == "address":
            return f"<{self._stand_in(re.split(r':[0-9]+(?:[?>]|$)', text[1:])[0], 'address')}>"
        if kind == "ipv6" and not _is_ipv6(text.replace("-", ":")):
            return text
        return self._stand_in(text, "subject" if kind == "subject" else "address")

    def _word(self, word: str) -> str:
        if word.lower() in self._kinds or _is_domain_name(word):
            return self._name(word.lower())
        # A name may be part of a longer word, as in wn-03.log, and may itself have several parts.
        parts = re.split(r"([\W_]+)", word)
        masked, first = "", 0
        while first < len(parts):
            ends = range(min(len(parts), first + _LONGEST_NAME), first, -1)
            end = next((end for end in ends if "".join(parts[first:end]).lower() in self._kinds), 0)
            masked += self._name("".join(parts[first:end]).lower()) if end else parts[first]
            first = end or first + 1
        return masked

    def _name(self, name: str) -> str:
        kind = self._kinds.get(name, "host")
        return self._stand_in(self._full_names.get(name, name) if kind == "host" else name, kind)

    def _path(self, path: str) -> str:
        name = re.split(r"[/\\]", path.rstrip("."))[-1]
        if _PUBLIC_FILE.match(name):
            return f"/{self._stand_in(path.rpartition(name)[0], 'path')}/{name}"
        return f"/{self._stand_in(path, 'path')}"

    def _stand_in(self, value: str, kind: str) -> str:
        known = self._stand_ins.setdefault(kind, {})
        return known.setdefault(value, f"{kind}-{len(known) + 1}")


def _is_domain_name(word: str) -> bool:
    return bool(re.search(r"\w\.[A-Za-z]{2,}\Z", word)) and not _FILE_ENDING.search(word)


def _is_ipv6(text: str) -> bool:
    try:
        ipaddress.IPv6Address(text)
    except ValueError:
        return False
    return text != "::"
