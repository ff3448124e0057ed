"""Of `probe.verdict`."""

from probe.catalogue import Catalogue, load_catalogue
from probe.check.verdict import decide
from probe.model import Report

CONTEXT = tuple(symptom.id for symptom in load_catalogue() if symptom.context)


def conclude(report: Report, catalogue: Catalogue, *, wanted_canaries: bool, audited: bool) -> None:
    """`decide`, in place."""
    decided = decide(report, catalogue, wanted_canaries=wanted_canaries, audited=audited)
    for name in report.__struct_fields__:
        setattr(report, name, getattr(decided, name))
