"""Read one text of any kind, and hand its telling parts to a sample."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Optional

from probe.catalogue import Catalogue
from probe.catalogue.catalogue import ECHO, HARMLESS, Sign
from probe.catalogue.phrases import Phrase
from probe.logs import ads, events
from probe.logs.daemon_log import DaemonLog
from probe.logs.decoding import line_blocks
from probe.logs.landmarks import Mark, landmark_index, log_kind, marks_in
from probe.logs.layout import MAX_MESSAGE, Form, Layouts, tidy
from probe.logs.pasted.repair import Repair
from probe.logs.records import Record, records
from probe.logs.sample import Attempt, Sample, job_id
from probe.logs.wrapping import joined, statements
from probe.model import Evidence

_ENOUGH_ECHOES = 5000  # they are only ever quoted, never counted
_ROW_CODES = re.compile(r"(\d{1,4})/(-?\d{1,9})\s+")
_SAYS_IT_FAILED = re.compile(r"(?:Last ?)?Hold ?[Rr]eason:|Job was held\. \S|Shadow exception!")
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
    ) -> None:
        """`verbatim` text is known to be as HTCondor wrote it. Any other may have been pasted."""
        self._repair = None if verbatim else Repair(catalogue)
        self._nested = nested
        self._source = source
        self._catalogue = catalogue
        self._sample = sample
        self._layouts = Layouts(catalogue.index, verbatim=verbatim)
        self._logs: dict[str, DaemonLog] = {}  # by the file name that grep put before the line
        self._events = events.EventLog(sample)
        self._ad = ads.Ad()
        self._ad_lines = self._ad_blanks = 0
        self._failed_transfer: Optional[Attempt] = None
        self._recognised = False
        self._echoes = 0

    @property
    def saw_htcondor(self) -> bool:
        return self._recognised or self._layouts.saw_htcondor

    def read(self, blocks: Iterable[bytes], first_line: int = 1) -> None:
        if self._repair:
            blocks = self._repair.blocks(blocks)
        try:
            for record in records(blocks, self._layouts, first_line):
                if record.layout.stamped and not record.rest and not self._ad_lines:
                    self._single(record)  # nearly all of a large log
                else:
                    self._take(record)
        finally:  # what came before a damaged end still counts
            self._end_ad()
            self._end_transfer()
            self._events.close()
            for log in self._logs.values():
                log.close()

    def _take(self, record: Record) -> None:
        form = record.layout.form
        if form is Form.ATTRIBUTE:
            self._attribute(record)
            return
        if self._ad_lines:
            self._ad_blanks += 1
            double_spaced = form is Form.BLANK and self._ad_blanks == self._ad_lines
            if form is not Form.LOOSE and not double_spaced:
                self._end_ad()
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
            signs, landmarks = self._catalogue.index.candidates(whole), landmark_index().candidates(whole)
            regexes = [phrase.regex for phrase in signs] + [phrase.regex for phrase in landmarks]
            for number, text in statements(pieces, whole, starts, regexes):
                self._message(record, number, text, signs, marks_in(text, landmarks))
        else:
            self._single(record)

    def _single(self, record: Record) -> None:
        layout = record.layout
        text = record.head[layout.start : layout.start + MAX_MESSAGE]
        if layout.untidy:
            text = " ".join(text.split())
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
        kind = layout.kind or (self._layouts.main_kind if layout.stamped else log_kind(text) or "text")
        unescaped = tidy(text) if "\\" in text else text
        for phrase in signs:
            sign = phrase.meaning
            if phrase.regex.search(unescaped) and sign.symptom != HARMLESS and not sign.rules_out(text):
                if sign.symptom != ECHO:
                    self._recognised = True
                else:
                    self._echoes += 1
                    if self._echoes % _ENOUGH_ECHOES == 0:
                        self._layouts.retire_echoes()
                evidence = Evidence(text=text, source=self._source, line=number, kind=kind, time=time)
                log.telling(evidence, sign, job, pid)
                break
        for mark in marks:
            log.landmark(mark, text, kind, job, pid, time)

    def _log(self, origin: str) -> DaemonLog:
        if len(self._logs) >= 100:  # grep prints one file after another
            self._logs.pop(next(iter(self._logs))).close()
        return self._logs.setdefault(origin, DaemonLog(self._sample))

    def _whole(self, record: Record) -> str:
        return self._joined(record)[0]

    def _joined(self, record: Record) -> tuple[str, list[int]]:
        return self._repair.joined(record.pieces) if self._repair else joined(record.pieces)

    def _sign(self, text: str, event: Optional[int] = None) -> Optional[Sign]:
        if event in (events.SUBMITTED, events.EXECUTING):
            return None
        sign, _ = next(self._catalogue.matches(text, is_reason=event in events.WITH_REASON), (None, None))
        return sign if sign and sign.symptom not in (ECHO, HARMLESS) else None

    def _event(self, record: Record) -> None:
        self._recognised = True
        layout, head = record.layout, record.head
        number = int(head[layout.margin : layout.margin + 3])
        if number not in events.FOLLOWED:
            return
        text = events.without_usage(self._whole(record))[:MAX_MESSAGE]
        event = Evidence(
            text=text,
            source=self._source,
            line=record.number,
            kind="event",
            time=head[layout.time],
            job=job_id(head[layout.job]),
            event=number,
        )
        events.read_codes(event)
        self._events.add(event, self._sign(text, number))

    def _reason(self, record: Record) -> None:
        layout = record.layout
        text = events.without_usage(self._whole(record))[:MAX_MESSAGE]
        evidence = Evidence(text=text, source=self._source, line=record.number, time=record.head[layout.time])
        events.read_codes(evidence)
        if layout.form is Form.HELD_ROW and (codes := _ROW_CODES.match(text)):
            evidence.text, evidence.code, evidence.subcode = text[codes.end() :], int(codes[1]), int(codes[2])
        sign = self._sign(text)
        is_reason = layout.form is Form.HELD_ROW or evidence.code or _SAYS_IT_FAILED.match(text)
        if sign or is_reason:
            self._recognised = True
            evidence.kind = "hold-reason" if is_reason else "text"
            self._log("").telling(evidence, sign, record.head[layout.job], "")
        elif text.startswith("Run analysis summary"):
            self._log("").dismiss_analysis(record.head[layout.job])

    def _attribute(self, record: Record) -> None:
        self._ad_lines += 1
        text = self._whole(record) if record.rest else record.head[record.layout.start :]
        if _OTHER_PROGRAMS_JSON.match(text) and not self._nested and not ads.identifies(text):
            self._embedded(text, record.number)
            return
        for name, value in ads.attributes(text):
            if not name or name in self._ad.values:
                self._end_ad()
                self._ad_lines = 1
            if name:
                self._ad.values[name], self._ad.lines[name] = value, record.number

    def _embedded(self, text: str, number: int) -> None:
        """Read HTCondor's output where another program has put it into JSON strings."""
        for string in _LONG_STRING.findall(text):
            try:
                content = json.loads(string, strict=False).encode(errors="replace")
            except ValueError:
                continue
            if self._catalogue.index.candidates(content.decode()):
                reader = Reader(self._source, self._catalogue, self._sample, nested=True)
                reader.read(line_blocks([content], self._source), number)
                self._recognised = self._recognised or reader.saw_htcondor

    def _end_ad(self) -> None:
        ad, self._ad = self._ad, ads.Ad()
        self._ad_lines = self._ad_blanks = 0
        if not ad.is_htcondor:
            return
        self._recognised = True
        if "eventtypenumber" in ad.values:
            event = ads.as_event(ad, self._source)
            if event.event in events.FOLLOWED:
                self._events.add(event, self._sign(event.text, event.event))
        elif "transfersuccess" in ad.values:
            self._transfer(ad)
        else:
            self._job_or_slot(ad)

    def _transfer(self, ad: ads.Ad) -> None:
        failed = ad.get("transfersuccess").lower() == "false"
        if not failed or (self._failed_transfer and self._failed_transfer.job != ad.job):
            self._end_transfer()
        if failed:
            evidence = ads.as_failed_transfer(ad, self._source)
            self._failed_transfer = self._failed_transfer or Attempt(ad.job)
            self._failed_transfer.add(evidence, self._sign(evidence.text))

    def _end_transfer(self) -> None:
        if self._failed_transfer:
            self._sample.add(self._failed_transfer)
        self._failed_transfer = None

    def _job_or_slot(self, ad: ads.Ad) -> None:
        attempt = Attempt(ad.job, ad.get("machine"))
        attempt.place(ad.get("lastremotehost", "remotehost"))
        for reason in ads.reasons(ad, self._source):
            attempt.place(reason.text)
            attempt.add(reason, self._sign(reason.text))
        for clue in ads.clues(ad, self._source):
            if sign := self._sign(clue.text):
                attempt.add(clue, sign)
        self._sample.add(attempt)
