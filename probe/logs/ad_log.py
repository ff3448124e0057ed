"""Follow a text's ClassAds attribute by attribute, and hand what each ad tells to a sample."""

from typing import Optional

from probe.logs import ads, events
from probe.logs.layout import Form
from probe.logs.sample import Attempt, Sample
from probe.logs.signs import Signs


class AdLog:
    def __init__(self, source: str, signs: Signs, event_log: events.EventLog, sample: Sample) -> None:
        self._source = source
        self._signs = signs
        self._events = event_log
        self._sample = sample
        self._ad = ads.Ad()
        self._others = 0  # records inside the open ad that are no attributes
        self._failed_transfer: Optional[Attempt] = None
        self.lines = 0  # of the open ad
        self.saw_htcondor = False

    def add(self, text: str, number: int) -> None:
        self.lines += 1
        for name, value in ads.attributes(text):
            if not name or name in self._ad.values:
                self._end_ad()
                self.lines = 1
            if name:
                self._ad.values[name], self._ad.lines[name] = value, number

    def interrupt(self, form: Form) -> None:
        self._others += 1
        double_spaced = form is Form.BLANK and self._others == self.lines
        if form is not Form.LOOSE and not double_spaced:
            self._end_ad()

    def close(self) -> None:
        self._end_ad()
        self._end_transfer()

    def _end_ad(self) -> None:
        ad, self._ad = self._ad, ads.Ad()
        self.lines = self._others = 0
        if not ad.is_htcondor:
            return
        self.saw_htcondor = True
        if "eventtypenumber" in ad.values:
            event = ads.as_event(ad, self._source)
            if event.event in events.FOLLOWED:
                self._events.add(event, self._signs.of(event.text, event.event))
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
            self._failed_transfer.add(evidence, self._signs.of(evidence.text, kind=evidence.kind))

    def _end_transfer(self) -> None:
        if self._failed_transfer:
            self._sample.add(self._failed_transfer)
        self._failed_transfer = None

    def _job_or_slot(self, ad: ads.Ad) -> None:
        attempt = Attempt(ad.job, ad.get("machine"))
        attempt.place(ad.get("lastremotehost", "remotehost"))
        if ad.get("jobstatus") in ads.AT_REST:
            attempt.ended = ad.get("enteredcurrentstatus")
        for reason in ads.reasons(ad, self._source):
            attempt.place(reason.text)
            attempt.add(reason, self._signs.of(reason.text, kind=reason.kind))
        for clue in ads.clues(ad, self._source):
            sign = None if clue.symptom else self._signs.of(clue.text, kind=clue.kind)
            if sign or clue.symptom:
                attempt.add(clue, sign)
        self._sample.add(attempt)
