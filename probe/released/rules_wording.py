"""Of `probe.rules.wording`."""

from probe.catalogue import Catalogue
from probe.rules.classify import Reading
from probe.rules.wording import wording_of


def summary_of(reading: Reading, catalogue: Catalogue) -> str:
    return wording_of(reading, catalogue).summary


def likely_cause(reading: Reading, catalogue: Catalogue) -> str:
    return wording_of(reading, catalogue).likely
