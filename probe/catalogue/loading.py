"""Read the built-in catalogue, and check a site's additions to it."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from pathlib import Path
from types import MappingProxyType
from typing import Any, get_args

import msgspec

from probe.catalogue.catalogue import Catalogue, Common
from probe.catalogue.phrases import repeats_a_repeat
from probe.catalogue.symptom import Area, Signature, Symptom
from probe.errors import ProbeError
from probe.model import Severity
from probe.system.tomlfile import nearest, read_packaged


def load_catalogue(
    site_symptoms: Sequence[Symptom] = (), severities: Mapping[str, Severity] = MappingProxyType({})
) -> Catalogue:
    built_in = _built_in()
    if not site_symptoms and not severities:
        return built_in
    ids = [symptom.id for symptom in built_in]
    for symptom in site_symptoms:
        if symptom.id in ids:
            raise ProbeError(f"symptom {symptom.id!r} is already defined; give yours another id")
        ids.append(symptom.id)
    for symptom_id in severities:
        require_known(symptom_id, ids)
    for symptom in site_symptoms:
        for symptom_id in (*symptom.follows, *symptom.refined_by):
            require_known(symptom_id, ids)
        if symptom.topic:
            _check_signature(symptom.id, Signature(pattern=symptom.topic))
        for signature in symptom.signatures:
            _check_signature(symptom.id, signature)
    titled = [
        msgspec.structs.replace(each, title=each.title or each.id, traits=each.traits or ["of-a-job"])
        for each in site_symptoms
    ]
    return Catalogue(list(built_in), built_in.common, titled, severities)


def require_known(symptom_id: str, ids: Collection[str]) -> None:
    if symptom_id not in ids:
        hint = nearest(symptom_id, list(ids))
        raise ProbeError(f"unknown symptom {symptom_id!r}; {hint} (`htcondor-probe explain` lists them all)")


@cache
def _built_in() -> Catalogue:
    symptoms = [
        msgspec.convert({**table, "area": area}, Symptom)
        for area in get_args(Area)
        for table in _read(area)["symptom"]
    ]
    common = {**_read("common"), **_read("routine"), **_read("causes")}
    return Catalogue(symptoms, msgspec.convert(common, Common), (), {})


def _read(name: str) -> dict[str, Any]:
    return read_packaged(Path(__file__).with_name(f"{name}.toml"))


def _check_signature(symptom_id: str, signature: Signature) -> None:
    if not signature.patterns:
        raise ProbeError(f"symptom {symptom_id!r} has a signature with an empty pattern")
    for pattern in filter(None, (*signature.patterns, signature.unless)):
        problem = _problem_with(pattern)
        if problem:
            raise ProbeError(f"symptom {symptom_id!r}: bad regular expression {pattern!r}: {problem}")
    for example in signature.examples:
        if not any(re.search(pattern, example, re.IGNORECASE) for pattern in signature.patterns):
            raise ProbeError(f"symptom {symptom_id!r}: the pattern does not match its example {example!r}")


def _problem_with(pattern: str) -> str:
    try:
        regex = re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        return str(error)
    if repeats_a_repeat(pattern):
        return "it repeats a group that itself repeats, which can take for ever on a long line"
    return "it matches every message" if regex.search("") else ""
