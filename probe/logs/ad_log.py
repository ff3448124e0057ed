"""Collect the ClassAds in a text attribute by attribute, and add each ad's failures to the sample."""

from typing import Optional

from probe.logs import ads, events
from probe.logs.layout import Form
from probe.logs.sample import LoggedAttempt, Sample
from probe.logs.signs import Signs
from probe.model import Evidence

_TRANSFERS_KEPT, _FAILED_KEPT = 1000, 100  # per ad; past the first limit only failed transfers are kept
_LAST_EVENTS = {"3": events.ABORTED, "4": events.TERMINATED}  # by JobStatus


class AdLog:
    def __init__(self, source: str, signs: Signs, event_log: events.EventLog, sample: Sample) -> None:
        self._source = source
        self._signs = signs
        self._events = event_log
        self._sample = sample
        self._ad = ads.Ad()
        self._transfers = [ads.Ad()]  # the file transfers listed in the current ad
        self._in_list = False  # inside a multi-line list of transfers, whose brackets do not end the ad
        self._others = 0  # how many records inside the current ad were not attributes
        self._failed_transfer: Optional[LoggedAttempt] = None
        self.lines = 0  # how many lines of the current ad have been read
        self.saw_htcondor = False

    def add(self, text: str, number: int) -> None:
        self.lines += 1
        self._in_list = self._in_list or ads.opens_transfers(text)
        for name, value in ads.attributes(text):
            if name == ads.END_OF_ITEM or name in ads.TRANSFER_ATTRIBUTES:
                self._add_to_transfer(name, value, number)
                continue
            if name == ads.END_OF_AD or name in self._ad.values:
                self._end_ad()
                self.lines = 1
            if name:
                self._in_list = False
                self._ad.values[name], self._ad.lines[name] = value, number

    def _add_to_transfer(self, name: str, value: str, number: int) -> None:
        if name == ads.END_OF_ITEM or name in self._transfers[-1].values:
            if len(self._transfers) >= _TRANSFERS_KEPT:
                self._transfers = list(filter(ads.transfer_failed, self._transfers))[:_FAILED_KEPT]
            self._transfers.append(ads.Ad())
        if name != ads.END_OF_ITEM:
            self._transfers[-1].values[name], self._transfers[-1].lines[name] = value, number

    def interrupt(self, form: Form) -> None:
        self._others += 1
        double_spaced = form is Form.BLANK and self._others == self.lines
        if self._in_list and form is Form.SEPARATOR:
            self._add_to_transfer(ads.END_OF_ITEM, "", 0)
        elif form is not Form.LOOSE and not double_spaced:
            self._end_ad()

    def close(self) -> None:
        self._end_ad()
        self._end_transfer()

    def _end_ad(self) -> None:
        ad, self._ad = self._ad, ads.Ad()
        transfers, self._transfers = self._transfers, [ads.Ad()]
        self.lines, self._others, self._in_list = 0, 0, False
        if not any(each.is_htcondor for each in (ad, *transfers)):
            return
        self.saw_htcondor = True
        if "eventtypenumber" in ad.values:
            event = ads.as_event(ad, self._source)
            if event.event in events.FOLLOWED:
                self._events.add(event, self._signs.of(event.text, event.event))
        else:
            self._job_or_slot(ad, transfers)

    def _add_history_record(self, job: str, evidence: Optional[Evidence]) -> None:
        """A transfer history has a record for each file. Consecutive failures of one job count as one."""
        if not evidence or (self._failed_transfer and self._failed_transfer.job != job):
            self._end_transfer()
        if evidence:
            self._failed_transfer = self._failed_transfer or LoggedAttempt(job)
            self._failed_transfer.add(evidence, self._signs.of(evidence.text, kind=evidence.kind))

    def _end_transfer(self) -> None:
        if self._failed_transfer:
            self._sample.add(self._failed_transfer)
        self._failed_transfer = None

    def _job_or_slot(self, ad: ads.Ad, transfers: list[ads.Ad]) -> None:
        attempt = LoggedAttempt(ad.job, ad.get("machine"))
        attempt.place(ad.get("lastremotehost", "remotehost"))
        if ad.get("jobstatus") in ads.STOPPED_STATUSES:
            attempt.ended = ad.get("enteredcurrentstatus")
        for reason in ads.reasons(ad, self._source):
            attempt.place(reason.text)
            attempt.add(reason, self._signs.of(reason.text, kind=reason.kind))
        for clue in ads.clues(ad, self._source):
            sign = None if clue.symptom else self._signs.of(clue.text, kind=clue.kind)
            if sign or clue.symptom:
                attempt.add(clue, sign)
        # A plugin's result for a file is more specific than the starter's summary of that plugin.
        of_files = [each for each in transfers if "result" not in each.values]
        for transfer in of_files if any(map(ads.transfer_failed, of_files)) else transfers:
            failed = ads.transfer_failed(transfer)
            evidence = ads.as_failed_transfer(transfer, self._source) if failed else None
            if evidence and evidence.kind != "transfer_history":
                attempt.add(evidence, self._signs.of(evidence.text, kind=evidence.kind))
            elif failed is not None:
                self._add_history_record(ad.job, evidence)
        if attempt.lines and (event := _LAST_EVENTS.get(status := ad.get("jobstatus"))):
            line = ad.lines["jobstatus"]
            left = Evidence(
                text=f"JobStatus = {status}", source=self._source, line=line, kind="ad", event=event
            )
            attempt.add(left, None)  # so that the remedy says to resubmit the job, not to release it
        self._sample.add(attempt)
