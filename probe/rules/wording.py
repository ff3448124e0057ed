"""Put a reading into one line that stands by itself."""

import re

from probe.catalogue import Catalogue, messages
from probe.logs.layout import MAX_MESSAGE, tidy
from probe.model import Evidence
from probe.privacy import scrub
from probe.rules.classify import UNCLASSIFIED, Reading

_LONGEST_DETAIL = 220
_LONGEST_WORD = 90
# Pasted text brings along the command that printed it.
_PROMPT = re.compile(r"^.{0,200}?[$#%] (?:sudo )?(?:ht)?condor\w*\s.{0,300}?(?=\b(?:ERROR|Error|Failed)\b)")
_UNCLOSED_QUOTE = re.compile(r"""(?<=\s)(?:'(?=[^']*$)|"(?=[^"]*$))(?=\S)""")
_NEXT_PROMPT = re.compile(r" (?:\[?\w[\w.-]*@[\w.-]+[: ][^\s$#]*\]? ?[$#]|\$)(?: .*)?$")


def summary_of(reading: Reading, catalogue: Catalogue) -> str:
    if reading.signature and reading.signature.summary:
        return filled(reading.signature.summary, reading)
    text = scrub(tidy(reading.evidence.text[:MAX_MESSAGE]))
    if reading.evidence.symptom and reading.evidence.kind != "ad":
        return text or catalogue[reading.symptom].title
    title = catalogue[reading.symptom].title
    detail = _detail(
        text, transfer=reading.symptom != UNCLASSIFIED and catalogue[reading.symptom].area == "transfer"
    )
    if reading.symptom == UNCLASSIFIED and reading.is_unexplained and reading.evidence.kind.endswith("Log"):
        title = f"Unrecognised error in {reading.evidence.kind}"
    return f"{title}: {detail}" if detail else title


def words_of(evidence: Evidence) -> str:
    """What HTCondor said, without what wraps it."""
    return _detail(scrub(tidy(evidence.text[:MAX_MESSAGE])), transfer=False)


def filled(template: str, reading: Reading) -> str:
    """The template with what the signature's named groups captured, and {Daemon} for the log's writer."""
    writer = messages.WRITERS.get(reading.evidence.kind)
    values = {"Daemon": f"The {writer} daemon" if writer else "A daemon", **reading.captured}
    return scrub(re.sub(r"\{(\w+)\}", lambda name: _cut(scrub(values.get(name[1], name[0]))), template))


def likely_cause(reading: Reading, catalogue: Catalogue) -> str:
    signature = reading.signature
    if not signature or not signature.likely:
        cause = catalogue.cause(reading.symptom, [reading.evidence])
        return cause.circumstance.likely if cause else ""
    likely = filled(signature.likely, reading)
    if not signature.fixed_in:
        return likely
    *earlier, last = signature.fixed_in
    fixes, version = f"{', '.join(earlier)} and {last}" if earlier else last, reading.evidence.version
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
    # A series with no fix of its own has it only if it began after the last one.
    return ours >= next((fix for fix in fixes if fix[:2] == ours[:2]), fixes[-1])


def _detail(text: str, *, transfer: bool) -> str:
    bare = _NEXT_PROMPT.sub("", _PROMPT.sub("", text))
    for _ in range(3):
        bare = messages.PACKAGING.sub("", bare).strip()
    if transfer and (heart := messages.HEART_OF_TRANSFER_ERROR.search(bare)):
        bare = re.sub(r"^1 total failures: first failure: ", "", heart[0])
    if bare.count('"') % 2:
        bare = bare.removesuffix('"')
    bare = _UNCLOSED_QUOTE.sub("", bare).rstrip(":")
    return _cut((bare or text).replace("|", " "))


def _cut(text: str) -> str:
    detail = " ".join(map(_shortened, text.split()))
    return detail if len(detail) <= _LONGEST_DETAIL else detail[: _LONGEST_DETAIL - 3] + "..."


def _shortened(word: str) -> str:
    """A long path keeps its start and its file name."""
    return word if len(word) <= _LONGEST_WORD else f"{word[:20]}...{word[23 - _LONGEST_WORD :]}"
