"""Hide a job's arguments and environment wherever HTCondor quotes them.

Quoting differs between releases and messages, so the arguments are never parsed. They run from the words
that introduce them to the last words that can end them, or to the end of the line if a message was cut.
"""

import errno
import os
import re

HIDDEN = "[hidden]"

_GAP = r"(?:\s[\s>]{0,12})"  # a space, or what wrapping and quoting make of one
_PROGRAM = r"\S{1,1000}"
_ERROR = "|".join(
    [r"\(errno\b", "invalid interpreter", *(re.escape(os.strerror(code)) for code in errno.errorcode)]
).replace(r"\ ", " ")
_ATTRIBUTE = r"(?<![\w-])(?:(?:[A-Z][a-z]+|VM){0,3}Arg(?:ument)?s|(?i:arg(?:ument)?s|env(?:ironment)?))"
# What introduces the arguments, and what follows them if they do not run to the end of the line.
_QUOTATIONS = (
    (r"with arg(?:ument)?s ", rf": (?:{_ERROR})"),
    (r"Create_Process\([^,()]{1,1000},(?!, \.\.\.\)| \.\.\.\)|\.\.\.\))", r", \.\.\.\)"),
    (rf"(?:About to exec(?: \w+ script:)?|wrapper \S+ to exec) (?!\w+ script:){_PROGRAM} ", ""),
    (rf"(?:Attempting to run:|Runn+ing:|submitting:|submit command was:) {_PROGRAM} ", ""),
    (rf"singularity test (?:of|job:|for job {_PROGRAM} cmd is) {_PROGRAM} ", ""),
    (r"(?:docker|singularity|apptainer)(?: -\w+)? (?:create|run|exec) (?=-)", r"' (?:failed|did not)"),
    (
        r"(?:arguments you specified were|quote starting here|trailing characters|unescaped double-quote): ",
        "",
    ),
    (rf'<a n="{_ATTRIBUTE}">\s*<s>', "</s>"),
    (rf"""{_ATTRIBUTE}(?:\\?["'] ?:| ?=(?![=?!]))\s?""", ""),
    (r"\b(?:Args|Arguments): ", ""),
)
# A report is scrubbed again after the probe's own words have been put around a message.
_NOT_YET_HIDDEN = rf"(?!{re.escape(HIDDEN)}(?:[:;,.)'\"<]| \(|\s*$))(?=\S)"
_PATTERNS = [
    rf"(?m)({start.replace(' ', _GAP).replace(_GAP + '?', ' ?')}){_NOT_YET_HIDDEN}"
    + (rf"(?:(?s:.+)(?={end.replace(' ', _GAP)})|.+)" if end else ".+")
    for start, end in _QUOTATIONS
]
_HINTS = ("arg", "env", "exec", "create", "run", "submit", "singularity", "quote")


def without_arguments(text: str) -> str:
    if any(map(text.lower().__contains__, _HINTS)):
        for pattern in _PATTERNS:
            text = re.sub(pattern, rf"\1{HIDDEN}", text)
    return text
