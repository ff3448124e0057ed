"""Work out what sort of line a line is, and where its parts are.

A line's shape is the line with every digit replaced by 0. A large log has few shapes, which is what makes
reading it fast: the patterns here run once for each shape, not for each line.
"""

import re
from collections import Counter
from collections.abc import Sequence
from enum import Enum, auto
from typing import Optional

from msgspec import Struct

from probe.catalogue.catalogue import ECHO, Sign
from probe.catalogue.phrases import Phrase, PhraseIndex
from probe.logs.landmarks import Mark, landmark_index, log_kind, marks_in, sounds_like_htcondor, span_of
from probe.logs.times import ZONE
from probe.privacy import shortened

ZERO_DIGITS = bytes.maketrans(b"123456789", b"000000000")
MAX_MESSAGE = 4000  # characters of a message that are matched and quoted
_CACHE_BYTES = 16 << 20
_LAYOUT_BYTES = 400
_BANNER_WEIGHT = 20  # in guessing which daemon wrote a log, a banner counts as this many lines
_BARE_LINES = 200
_EMPTY = slice(0, 0)

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}"
_DATE = (
    rf"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{{0,6}},? )?(?:\d{{1,4}}[/.-]\d\d?(?:[/.-]\d{{1,4}})?|\d{{8}}"
    rf"|{_MONTH} {{1,2}}\d\d?(?:,? \d{{4}})?|\d\d?[ /-]{_MONTH}[ /-]\d{{2,4}})"
)
_CLOCK = (
    r"\d\d?:\d\d(?::\d\d)?(?:[.,]\d{1,9})?(?: ?[AP]M)?"
    rf"(?:{ZONE})?(?: \d{{4}}(?= |$))?"
)
_TIME = (
    rf"{_DATE}(?:,? {{1,3}}|[T_:-]){_CLOCK}"
    rf"|\d\d:\d\d:\d\d(?:[.,]\d{{1,9}})?|\d{{8}}[T_-]?\d{{6}}|\d{{10}}(?:\.\d{{1,6}})?"
)
# What stands before a pasted line: quoting, indentation, and the file name or number that grep adds.
_QUOTING = r"(?:[\s>#|`]|[*+-] |//|</?(?:pre|code|tt|p|br|div) ?/?>){0,200}"
_GREP_PREFIX = (
    r"(?P<origin>[\w./~\\:-]{0,200}?(?:Log|\.log|\.txt|\.out|history)[\w.]{0,40})[:-](?:\d{1,9}[:-])?"
    r"(?! \S|:)"
    r"|\d{1,9}(?:[:-](?!\d\d[:-]\d)|\t)"
)
_MARGIN = re.compile(rf"{_QUOTING}(?:(?:{_GREP_PREFIX}){_QUOTING})?")
_BARE_MARGIN = re.compile(_QUOTING)
_ANY_PREFIX = re.compile(
    rf"{_QUOTING}(?:(?P<origin>\S{{1,200}}?)(?:[:-]\d{{1,9}})?[:-]|\d{{1,9}} )"
    rf"\s{{0,8}}(?=\d{{1,4}}[/-]\d\d[/ -]|\d{{3}} \()"
)
_INDENT = re.compile(r"\s*")
_LOG_HEADER = re.compile(
    rf"(?:[\[(]?(?P<time>{_TIME})[\])]?:?(?:\s+|$)(?:\S+ \w*condor\w*\[\d+\]: (?:(?:{_TIME}) )?)?)?"
    r"(?:\((?:fd:\d+|pid:(?P<pid>\d+)|[tc]id:\d+|D_[\w:|]+)\)\s*){0,6}"
    r"(?:\((?:(?P<job>\d+\.\d+)|\?\.\?)\) \((?P<shadow>\d+)(?:>\d+)?\):\s*)?"
    # A recent shadow copies the end of a failed starter's log into its own.
    rf"(?P<copied>\[diagnostic log\] >>> (?:(?:{_TIME}) )?(?:\(pid:\d+\) )?)?"
)
EVENT_HEADER = re.compile(rf"\d{{3}} \((?P<job>\d+\.\d+)\.\d+\)\s*(?:(?P<time>{_TIME})\s*)?")
_SEPARATOR = re.compile(r"(?:\.\.\.|\*\*\*(?!\* \w).{0,300}|--|[\[\]{},\s]+|</?c>|</?classads>)\s*\Z")
_ATTRIBUTE = re.compile(
    r"""[\[{\s]{0,8}(?:[A-Za-z_+][\w.]{0,80} {0,40}= |[A-Z]\w{0,80}=|["'][A-Za-z_]\w{0,80}["'] ?:)"""
    r"""|(?:<\w+>)*\s*<a n="|<\?xml"""
)
# HTCondor's own stamp, today's and the yearless one, or a header that only it writes.
_OWN_HEADER = re.compile(r"(?<![\w/])00?/00?(?:/00)? 00:00:00(?:\.000)? |\((?:pid:0+|D_[A-Z][\w:|]+)\)")
# A time stamp, quoting, a grep prefix or a part of an ad.
_STRUCTURE = re.compile(rb"[\d>#|{<\"\[]|\w+ ?=|[\w./-]+:\d|\w{3} [ \d]\d \d")
_HELD_ROW = re.compile(
    r"(?P<job>\d+\.\d+)\s+\S+\s+(?P<time>\d\d?/\d\d?\s+\d\d?:\d\d)\s+(?!\s|\d+\+\d\d:|\d\d?/\d\d?\s+\d\d?:\d\d)"
)
_REASON = re.compile(
    r"(?:(?P<job>\d+\.\d+):?\s+)?"
    r"(?=Error from \w|Transfer (?:in|out)put files failure|(?:Last ?)?Hold ?[Rr]eason:|Job was held"
    r"|Shadow exception!|(?<=\s)Run analysis summary)"
)


class Form(Enum):
    BLANK = auto()
    SEPARATOR = auto()  # ends an event or an ad
    LOG = auto()  # a daemon's log line
    EVENT = auto()  # the first line of a job event
    ATTRIBUTE = auto()
    HELD_ROW = auto()  # of `condor_q -hold`
    REASON = auto()  # starts a hold reason or a match analysis
    LOOSE = auto()  # anything else: the rest of a wrapped line, a tool's error, prose


class Layout(Struct, gc=False):
    form: Form
    start: int = 0  # of the message, after quoting and headers
    margin: int = 0  # the quoting alone
    time: slice = _EMPTY
    job: slice = _EMPTY
    pid: slice = _EMPTY
    origin: slice = _EMPTY  # the file that grep named
    kind: str = ""
    copied: bool = False  # from another daemon's log
    stamped: bool = False  # the same as Form.LOG, and quicker to ask
    untidy: bool = False  # the message has extra white space, or is too long
    signs: Sequence[Phrase[Sign]] = ()
    landmarks: Sequence[Phrase[str]] = ()  # these depend on the digits, so are tried on each line
    marks: Sequence[Mark] = ()  # landmarks that match every line of this shape
    wants_last_words: bool = False


class Layouts(dict[bytes, Optional[Layout]]):
    """Layouts by shape, found on first use. None stands for a log line of no interest."""

    def __init__(self, signs: PhraseIndex[Sign], *, verbatim: bool = False) -> None:
        super().__init__()
        self.verbatim = verbatim  # the lines are as HTCondor wrote them, with nothing before them
        self.whole = verbatim  # a log, not a few lines that somebody picked from one
        self.bare = False  # a log without time stamps, in which each line is a message
        self._signs = signs
        self._size = 0
        self._kinds: Counter[str] = Counter()
        self.main_kind = "log"
        self.saw_htcondor = False

    def __missing__(self, shape: bytes) -> Optional[Layout]:
        self._size += len(shape) + _LAYOUT_BYTES
        if self._size > _CACHE_BYTES:
            self.clear()
            self._size = 0
        layout = self.of(shape.decode(errors="replace"))
        is_irrelevant = layout.stamped and not (layout.signs or layout.landmarks or layout.marks)
        kept = self[shape] = None if is_irrelevant else layout
        return kept

    def retire_echoes(self) -> None:
        """Skip from now on the known shapes that match only echoes, such as a closed socket."""
        for shape, layout in self.items():
            if not layout or not layout.stamped or layout.landmarks or layout.marks:
                continue
            if all(phrase.meaning.symptom == ECHO for phrase in layout.signs):
                self[shape] = None

    def of(self, shape: str) -> Layout:
        layout = _parts(shape[:MAX_MESSAGE], self.verbatim)
        stamped = layout.form is Form.LOG
        # A line that begins with a tab may belong to an event, and dots or stars may end an event or an ad.
        if self.bare and shape[:1] != "\t" and (layout.form is Form.LOOSE or shape.startswith("*****")):
            layout.form = Form.LOG
        if layout.form in (Form.LOG, Form.LOOSE, Form.REASON):
            message = " ".join(shape[layout.start : layout.start + MAX_MESSAGE].split())
            layout.signs = self.applicable(
                self._signs.for_shape(tidy(message) if "\\" in message else message)
            )
            layout.wants_last_words = any(each.meaning.signature.wants_last_words for each in layout.signs)
            if not layout.copied:
                landmarks = landmark_index().candidates(message)
                layout.landmarks = [each for each in landmarks if each.tells_digits_apart]
                layout.marks = marks_in(message, (each for each in landmarks if not each.tells_digits_apart))
            layout.untidy = message != shape[layout.start :]
            layout.stamped = layout.form is Form.LOG
            if layout.stamped:
                layout.kind = layout.kind or log_kind(message)
            if layout.kind and layout.kind != "ShadowLog":  # a shadow's lines are known by their own header
                self._kinds[layout.kind] += _BANNER_WEIGHT if "STARTING UP" in message else 1
                self.main_kind = max(self._kinds, key=self._kinds.__getitem__)
            if not self.saw_htcondor:
                is_from_daemon = (
                    layout.kind or self.main_kind != "log" or _OWN_HEADER.search(shape[: layout.start])
                )
                self.saw_htcondor = bool(stamped and is_from_daemon) or sounds_like_htcondor(
                    message, stamped=stamped
                )
        return layout

    def applicable(self, signs: list[Phrase[Sign]]) -> list[Phrase[Sign]]:
        """The signs that apply here. A whole log drops the `bulk` ones, which healthy daemons print too."""
        return [each for each in signs if not (self.whole and "bulk" in each.meaning.signature.excused_by)]


def is_bare(start: bytes) -> bool:
    """Whether a text begins like a long log without time stamps: many lines, and few with any structure."""
    lines = [line for line in start.split(b"\n") if line]
    if len(lines) < _BARE_LINES or b"analysis summary" in start or b"\n...\n" in start:
        return False
    return sum(bool(_STRUCTURE.match(line.lstrip())) for line in lines) * 3 < len(lines)


def cut(text: str) -> str:
    """The text, shortened to MAX_MESSAGE characters without leaving part of a secret."""
    return text if len(text) <= MAX_MESSAGE else shortened(text, MAX_MESSAGE)


def tidy(text: str) -> str:
    """The text on one line with single spaces, and without the escapes of a quoted string."""
    if "\\" in text:
        text = re.sub(r"""\\n(?=[^a-z]|$)|(?<=[\s\\n.])\\t(?=[A-Z\d(])""", " ", text)
        text = re.sub(r"""\\(?=["'/])""", "", text)
    return " ".join(text.split())


def _parts(line: str, verbatim: bool) -> Layout:
    bare = (_INDENT if verbatim else _BARE_MARGIN).match(line)
    assert bare  # every part of these patterns is optional
    layout = _with_header(line, bare)
    if layout:
        return layout
    margin = bare if verbatim else _MARGIN.match(line)
    assert margin
    for prefix in () if verbatim else (margin, _ANY_PREFIX.match(line)):
        if prefix and prefix.end() > bare.end() and (layout := _with_header(line, prefix)):
            return layout
    start = margin.end()
    if start == len(line):
        return Layout(Form.BLANK)
    if _SEPARATOR.match(line, start):
        return Layout(Form.SEPARATOR, start, start)
    if _ATTRIBUTE.match(line, start):
        return Layout(Form.ATTRIBUTE, start, start)
    if row := _HELD_ROW.match(line, start):
        return Layout(Form.HELD_ROW, row.end(), start, span_of(row, "time"), span_of(row, "job"))
    if reason := _REASON.match(line, start):
        return Layout(Form.REASON, reason.end(), start, job=span_of(reason, "job"))
    return Layout(Form.LOOSE, start, start)


def _with_header(line: str, prefix: "re.Match[str]") -> Optional[Layout]:
    start = prefix.end()
    origin = span_of(prefix, "origin")
    if event := EVENT_HEADER.match(line, start):
        return Layout(
            Form.EVENT, event.end(), start, span_of(event, "time"), span_of(event, "job"), origin=origin
        )
    header = _LOG_HEADER.match(line, start)
    if not header or header.end() == start:
        return None
    shadow = header["shadow"]
    pid = span_of(header, "shadow" if shadow else "pid")
    kind = "ShadowLog" if shadow else ""
    time, job = span_of(header, "time"), span_of(header, "job")
    return Layout(Form.LOG, header.end(), start, time, job, pid, origin, kind, bool(header["copied"]))
