"""Put a reading into one line that stands by itself."""

import re

from probe.catalogue import Catalogue
from probe.logs.layout import MAX_MESSAGE, tidy
from probe.privacy import scrub
from probe.rules.classify import UNCLASSIFIED, Reading

_LONGEST_DETAIL = 220
_LONGEST_WORD = 90
# The part of a long transfer error that names the file and what went wrong.
_HEART = re.compile(
    r"(?:non-zero exit|exit by signal|file transfer plugin \S+ |plugin for type).*"
    r"|(?:(?:error )?(?:reading from|writing to|sending|receiving) (?:file )?"
    r"|failed to (?:write to|receive) file "
    r"|failed to create (?:output )?directory )(?=[/.(]|[A-Z]:\\|\S+: )"
    r".*?(?=; (?:STARTER|SHADOW|SCHEDD|TOOL) |\Z)"
    r"|(?<=Details: ).*",
    re.IGNORECASE,
)
_PACKAGING = re.compile(
    r"^(?:Job was (?:held|evicted)\.|Shadow exception!|Hold ?[Rr]eason:|ERROR:? (?=[\"A-Z])|slot\w+:) ?"
    r"|Job \S+ going into Hold state \([^)]*\): |Error from (?:starter on )?\S+: "
    r"|\" at line \d+ in file \S+| ?Code -?\d+ Subcode -?\d+|\?[^\s<>]{1,1000}(?=>)|^\"| ?\( URL file = +\)"
)


def summary_of(reading: Reading, catalogue: Catalogue) -> str:
    if reading.signature and reading.signature.summary:
        return filled(reading.signature.summary, reading)
    text = scrub(tidy(reading.evidence.text[:MAX_MESSAGE]))
    if reading.evidence.symptom:
        return text or catalogue[reading.symptom].title
    title = catalogue[reading.symptom].title
    detail = _detail(
        text, transfer=reading.symptom != UNCLASSIFIED and catalogue[reading.symptom].area == "transfer"
    )
    return f"{title}: {detail}" if detail else title


def filled(template: str, reading: Reading) -> str:
    """The template with what the signature's named groups captured."""
    return scrub(
        re.sub(r"\{(\w+)\}", lambda name: _shortened(reading.captured.get(name[1], name[0])), template)
    )


def likely_cause(reading: Reading, catalogue: Catalogue) -> str:
    signature = reading.signature
    if not signature or not signature.likely:
        return catalogue.likely(reading.symptom, reading.evidence)
    likely = filled(signature.likely, reading)
    if not signature.fixed_in:
        return likely
    fixes, version = " and ".join(signature.fixed_in), reading.evidence.version
    if not version:
        return f"{likely} That bug is fixed in {fixes}."
    if _has_fix(version, signature.fixed_in):
        return (
            f"{likely} That bug is fixed in {fixes}, so not in this {version}: check the other end's version."
        )
    return f"{likely} {version} has that bug; it is fixed in {fixes}."


def _has_fix(version: str, fixed_in: tuple[str, ...]) -> bool:
    def numbers(text: str) -> list[int]:
        return [int(number) for number in re.findall(r"\d{1,6}", text)[:3]]

    ours, fixes = numbers(version), sorted(map(numbers, fixed_in))
    return ours >= next((fix for fix in fixes if fix[:2] == ours[:2]), fixes[-1])


def _detail(text: str, *, transfer: bool) -> str:
    bare = text
    for _ in range(3):
        bare = _PACKAGING.sub("", bare).strip()
    if transfer and (heart := _HEART.search(bare)):
        bare = re.sub(r"^1 total failures: first failure: ", "", heart[0])
    detail = " ".join(map(_shortened, (bare or text).replace("|", " ").split()))
    return detail if len(detail) <= _LONGEST_DETAIL else detail[: _LONGEST_DETAIL - 3] + "..."


def _shortened(word: str) -> str:
    """A long path keeps its start and its file name."""
    return word if len(word) <= _LONGEST_WORD else f"{word[:20]}...{word[23 - _LONGEST_WORD :]}"
