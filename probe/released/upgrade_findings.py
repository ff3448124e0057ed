"""Released names of `probe.upgrade.findings`."""

from probe.catalogue import load_catalogue

CIRCUMSTANCES = {symptom.id for symptom in load_catalogue() if symptom.context}
