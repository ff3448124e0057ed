"""Read one text of any kind, and add the failures in it to a sample."""

import json
import re
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from probe.catalogue import Catalogue
from probe.catalogue.catalogue import ECHO, HARMLESS, ROUTINE, UNEXPLAINED, Sign
from probe.catalogue.codes import kind_of
from probe.catalogue.messages import ERROR_STACK, FROM_A_STARTER
from probe.catalogue.phrases import Phrase
from probe.logs import ads, events
from probe.logs.ad_log import AdLog
from probe.logs.daemon_log import DaemonLog
from probe.logs.decoding import line_blocks, with_start
from probe.logs.landmarks import Mark, is_from_daemon, kind_by_name, landmark_index, log_kind, marks_in
from probe.logs.layout import Form, Layouts, cut, is_bare, tidy
from probe.logs.pasted.repair import Repair
from probe.logs.records import Record, records, skipped_record
from probe.logs.sample import Sample, is_excused
from probe.logs.signs import Signs
from probe.logs.tools import Terminal, is_from_tool, listed_reason, with_reason
from probe.logs.whole_events import WholeEvents, is_event_log
from probe.logs.wrappers import unwrapped
from probe.logs.wrapping import joined, statements
from probe.model import Evidence
from probe.privacy.arguments import HIDDEN, without_arguments

_EXCERPT_LINES = 60  # a longer text is a whole log
_LINES_OF_A_MESSAGE = 20
_ENOUGH_ECHOES = 5000  # echoes, such as closed sockets, are only quoted, so not all are needed
_MAX_PENDING_ERRORS = 200
_ROW_CODES = re.compile(r"(\d{1,4})/(-?\d{1,9})\s+")
_CODE = re.compile(r"\bcode=(\d{4})\b")
_SAYS_IT_FAILED = re.compile(
    r"(?:Last ?)?Hold ?[Rr]eason:|Job was held\. \S|Shadow exception!|" + FROM_A_STARTER.pattern
)
_OTHER_PROGRAMS_JSON = re.compile(r'[\[{\s]{0,8}"[a-z_]')  # HTCondor's own names start with a capital
_LONG_STRING = re.compile(r'(?<=:) ?"(?=[^"]{20})[^"\\]*(?:\\.[^"\\]*)*"')


class Reader:
    def __init__(
        self,
        source: str,
        catalogue: Catalogue,
        sample: Sample,
        *,
        nested: bool = False,
        verbatim: bool = False,
        whole: bool = False,
    ) -> None:
        """`verbatim` text is as HTCondor wrote it. A `whole` one is no excerpt, however short."""
        self._repair = None if verbatim else Repair(catalogue)
        self._nested = nested
        self._source = source
        self._catalogue = catalogue
        self._sample = sample
        self._signs = Signs(catalogue)
        self._layouts = Layouts(catalogue.index, verbatim=verbatim)
        self._layouts.whole = whole or verbatim
        self._layouts.main_kind = kind_by_name(source) or "log"
        self._logs: dict[str, DaemonLog] = {}  # by the file name that grep put before the line
        self._events = events.EventLog(sample)
        self._ads = AdLog(source, self._signs, self._events, sample)
        self._errors: list[tuple[Evidence, Sign]] = []  # kept until the text turns out to be HTCondor's
        self._terminal = Terminal()
        self._recognised = False
        self._echoes = 0

    @property
    def saw_htcondor(self) -> bool:
        return self._recognised or self._layouts.saw_htcondor or self._ads.saw_htcondor

    def read(self, blocks: Iterable[bytes], first_line: int = 1) -> None:
        blocks = self._sample.watch_dates(blocks, self._source)
        start, blocks = with_start(self._repair.blocks(unwrapped(blocks)) if self._repair else blocks)
        self._layouts.whole |= start.count(b"\n") >= _EXCERPT_LINES
        try:
            if is_event_log(start):
                self._recognised = True
                WholeEvents(
                    self._source, self._events, self._signs, lambda text, line: self._lines([text], line)
                ).read(blocks, first_line)
            else:
                self._layouts.bare = not (self._repair and self._repair.wrapped) and is_bare(start)
                self._lines(blocks, first_line)
        finally:  # what came before a damaged end still counts
            self._ads.close()
            self._events.close()
            for evidence, sign in self._errors if self.saw_htcondor else ():
                self._log("").add_failure(evidence, sign, "", "")
            for log in self._logs.values():
                log.close()

    def _lines(self, blocks: Iterable[bytes], first_line: int) -> None:
        for record in records(blocks, self._layouts, first_line):
            if record.layout.stamped and not record.rest and not self._ads.lines:
                self._single(record)  # nearly all of a large log
            else:
                self._take(record)

    def _take(self, record: Record) -> None:
        form = record.layout.form
        if form is Form.ATTRIBUTE:
            self._attribute(record)
            return
        if self._ads.lines:
            self._ads.interrupt(form)
        if form is Form.LOG or form is Form.LOOSE:
            self._messages(record)
        elif form is Form.EVENT:
            self._event(record)
        elif form is Form.HELD_ROW or form is Form.REASON:
            self._reason(record)

    def _messages(self, record: Record) -> None:
        if record.rest:
            pieces = record.pieces
            whole, starts = self._joined(record)
            if (row := listed_reason(pieces)) and not self._signs.of(whole, kind="text"):
                self._recognised = True
                reason = Evidence(
                    text=cut(row.text), source=self._source, line=row.number, kind="hold-reason"
                )
                self._log("").add_failure(reason, None, "", "")
            signs = self._layouts.applicable(self._catalogue.index.candidates(whole))
            if record.layout.stamped and len(pieces) <= _LINES_OF_A_MESSAGE:
                # The words that make a message harmless may have been wrapped onto a later line.
                signs = [phrase for phrase in signs if not phrase.meaning.rules_out(whole)]
            landmarks = landmark_index().candidates(whole)
            regexes = [phrase.regex for phrase in signs] + [phrase.regex for phrase in landmarks]
            refusal = ""
            parts = statements(pieces, whole, starts, regexes)
            hidden = without_arguments(whole) if record.layout.stamped else whole
            if hidden.rpartition(HIDDEN)[2] not in ("", whole):
                # Hide a job's arguments before splitting, because a fragment would not be recognised.
                parts = iter([(record.number, cut(hidden))])
            for number, text in parts:
                if text in refusal and ERROR_STACK.match(text):
                    continue
                if any(each.meaning.signature.reason_follows and each.regex.search(text) for each in signs):
                    text = refusal = max(text, cut(with_reason(pieces, number)), key=len)
                self._terminal.see(pieces, number)
                self._message(record, number, text, signs, marks_in(text, landmarks))
            self._terminal.see(pieces, pieces[-1].number)
        else:
            self._terminal.see(record.pieces, record.number)
            self._single(record)

    def _single(self, record: Record) -> None:
        layout = record.layout
        text = record.head[layout.start :]
        if layout.untidy:  # or too long
            text = " ".join(cut(text).split())
        marks = [*layout.marks, *marks_in(text, layout.landmarks)] if layout.landmarks else layout.marks
        self._message(record, record.number, text, layout.signs, marks)

    def _message(
        self,
        record: Record,
        number: int,
        text: str,
        signs: Sequence[Phrase[Sign]],
        marks: Sequence[Mark],
    ) -> None:
        layout, head = record.layout, record.head
        origin = head[layout.origin]
        log = self._logs.get(origin) or self._log(origin)
        job, pid, time = head[layout.job], head[layout.pid], head[layout.time]
        kind = layout.kind or (
            self._layouts.main_kind if layout.stamped else self._unstamped_kind(text, number)
        )
        unescaped = tidy(text) if "\\" in text else text
        for phrase in signs:
            sign = phrase.meaning
            fits = sign.signature.applies_in(kind) and phrase.regex.search(unescaped)
            if not fits or sign.rules_out(text):
                continue
            evidence = Evidence(text=text, source=self._source, line=number, kind=kind, time=time)
            if sign.symptom == ROUTINE:
                log.add_routine(evidence, sign, pid)
            elif self._is_evidence(evidence, sign):
                if sign.signature.wants_last_words and record.before:
                    self._keep_previous_line(record, evidence)
                log.add_failure(evidence, sign, job, pid)
            break
        for mark in marks:
            log.landmark(mark, text, kind, job, pid, time, number)

    def _unstamped_kind(self, text: str, number: int) -> str:
        """The kind of a line that has no time stamp."""
        return log_kind(text) or self._terminal.tool_at(number) or "text"

    def _keep_previous_line(self, record: Record, end: Evidence) -> None:
        """Keep the line before an exit or crash, which may give the reason, if the same process wrote it."""
        before = skipped_record(record.before, record.number - 1, self._layouts)
        layout, head = before.layout, before.head
        same_process = head[layout.pid] == record.head[record.layout.pid]
        if (
            layout.stamped
            and same_process
            and not any(each.regex.search(head[layout.start :]) for each in layout.signs)
        ):
            text = " ".join(cut(head[layout.start :]).split())
            self._sample.add_context(replace(end, text=text, line=before.number, time=head[layout.time]))

    def _is_evidence(self, evidence: Evidence, sign: Sign) -> bool:
        """Whether to keep a line that matched. This also notes if it shows the text to be HTCondor's."""
        if sign.symptom == ECHO:
            self._echoes += 1
            if self._echoes % _ENOUGH_ECHOES == 0:
                self._layouts.retire_echoes()
        elif sign.symptom == UNEXPLAINED and is_from_tool(evidence):
            if is_excused(sign, "bulk") and not self._terminal.is_output(evidence.line or 0):
                return False
            self._recognised = True
        elif sign.symptom == UNEXPLAINED or not sign.signature.applies_in("text"):
            # Another program could have printed this, so it counts only in HTCondor's output.
            if sign.symptom == UNEXPLAINED and _is_no_error(evidence, sign):
                return False
            self._recognised |= bool(self._terminal.tool_at(evidence.line or 0))
            if not self.saw_htcondor and len(self._errors) < _MAX_PENDING_ERRORS:
                self._errors.append((evidence, sign))
            return self.saw_htcondor
        elif sign.symptom == HARMLESS:
            return False
        else:
            self._recognised = True
        return True

    def _log(self, origin: str) -> DaemonLog:
        if len(self._logs) >= 100:  # grep prints one file after another
            self._logs.pop(next(iter(self._logs))).close()
        return self._logs.setdefault(origin, DaemonLog(self._sample, self._source))

    def _joined(self, record: Record) -> tuple[str, list[int]]:
        return self._repair.joined(record.pieces) if self._repair else joined(record.pieces)

    def _event(self, record: Record) -> None:
        self._recognised = True
        layout, head = record.layout, record.head
        number = int(head[layout.margin : layout.margin + 3])
        if number in events.FOLLOWED:
            job, time = head[layout.job], head[layout.time]
            event = events.evidence_of(
                number, job, time, self._joined(record)[0], self._source, record.number
            )
            self._events.add(event, self._signs.of(event.text, number))

    def _reason(self, record: Record) -> None:
        layout = record.layout
        text = cut(events.without_usage(self._joined(record)[0]))
        evidence = Evidence(text=text, source=self._source, line=record.number, time=record.head[layout.time])
        events.read_codes(evidence)
        if layout.form is Form.HELD_ROW and (codes := _ROW_CODES.match(text)):
            evidence.text, evidence.code, evidence.subcode = text[codes.end() :], int(codes[1]), int(codes[2])
        sign = self._signs.of(text, kind="text")
        is_reason = layout.form is Form.HELD_ROW or evidence.code or _SAYS_IT_FAILED.match(text)
        if sign or is_reason:
            self._recognised = True
            evidence.kind = "hold-reason" if is_reason else "text"
            self._log("").add_failure(evidence, sign, record.head[layout.job], "")
        elif text.startswith("Run analysis summary"):
            self._log("").dismiss_analysis(record.head[layout.job])

    def _attribute(self, record: Record) -> None:
        text = self._joined(record)[0] if record.rest else record.head[record.layout.start :]
        if _OTHER_PROGRAMS_JSON.match(text) and not self._nested and not ads.identifies(text):
            self._embedded(text, record.number)
        else:
            self._ads.add(text, record.number)

    def _embedded(self, text: str, number: int) -> None:
        """Read HTCondor's output where another program has put it into JSON strings."""
        for string in _LONG_STRING.findall(text):
            try:
                content = json.loads(string, strict=False).encode(errors="replace")
            except ValueError:
                continue
            if b"\n" in content or self._catalogue.index.candidates(content.decode()):
                reader = Reader(self._source, self._catalogue, self._sample, nested=True)
                reader.read(line_blocks([content], self._source), number)
                self._recognised = self._recognised or reader.saw_htcondor


def _is_no_error(line: Evidence, sign: Sign) -> bool:
    """Whether a line that only sounds like an error is prose, or gives a harmless code."""
    code = _CODE.search(line.text)
    is_prose = is_excused(sign, "bulk") and not is_from_daemon(line)
    return is_prose or bool(code and kind_of(int(code[1])) == "harmless")
