"""The symptom catalogue: one TOML file per area, shared by live runs, `diagnose` and `explain`."""

from probe.catalogue.catalogue import Catalogue
from probe.catalogue.loading import load_catalogue
from probe.catalogue.symptom import Signature, Symptom

__all__ = ["Catalogue", "Signature", "Symptom", "load_catalogue"]
