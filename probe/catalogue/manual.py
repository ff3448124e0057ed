"""The catalogue as prose: `explain` for a terminal, and docs/symptoms.md."""

from functools import partial

from probe.catalogue.catalogue import Catalogue
from probe.catalogue.loading import load_catalogue
from probe.catalogue.symptom import Area, Symptom
from probe.system.wrapping import hanging

AREAS: dict[Area, str] = {
    "daemons": "Daemons",
    "crashes": "Crashes and configuration",
    "hosts": "Hosts and the network",
    "security": "Security",
    "credentials": "Accounts and credentials",
    "submit": "Submit and match",
    "waits": "Canaries that wait or fail",
    "claim": "Claim",
    "transfer": "Transfer",
    "stream": "Stream",
    "run": "Run",
    "workflow": "Routing and workflows",
    "other": "Other",
}
_WHOSE = {"pool": "the pool's", "user": "the user's", "unknown": "not known"}
_WHERE = {"worker": "the worker", "access-point": "the access point", "pool": "the pool as a whole", None: ""}
_WIDTH = 100
_EXAMPLES_SHOWN = 4


def listing(catalogue: Catalogue, width: int = _WIDTH) -> str:
    longest = max(len(symptom.id) for symptom in catalogue)
    lines = []
    for area, heading in AREAS.items():
        lines.append(heading)
        for symptom in (each for each in catalogue if each.area == area):
            lead = f"  {symptom.id:{longest}}  {catalogue.severity(symptom.id):8}  "
            lines += hanging(lead, symptom.title, width)
    return "\n".join([*lines, "", "`htcondor-probe explain SYMPTOM` tells more."])


def explanation(symptom: Symptom, catalogue: Catalogue, *, verbose: bool = False, width: int = _WIDTH) -> str:
    fitted = partial(_wrapped, width=width)
    examples = (
        [each for signature in symptom.signatures for each in signature.examples]
        if verbose
        else _examples(symptom)
    )
    sections = {
        "Likely causes": [fitted(cause, "  - ") for cause in symptom.causes],
        "What to do": [fitted(symptom.remedy, "  ")],
        "Run": [f"  {command}" for command in catalogue.commands(symptom.id)],
        **{label: [fitted(text, "  ")] for label, text in _facts(symptom)},
        "Looks like": [fitted(example, "  - ") for example in examples],
    }
    parts = [
        fitted(f"{symptom.id} ({catalogue.severity(symptom.id)}): {symptom.title}"),
        fitted(symptom.explanation),
    ]
    parts += ["\n".join([label, *lines]) for label, lines in sections.items() if any(lines)]
    return "\n\n".join(filter(None, parts))


def markdown(catalogue: Catalogue) -> str:
    rows = [
        f"| [`{each.id}`](#{each.id}) | {each.severity} | {each.fault} | {each.title} |" for each in catalogue
    ]
    parts = [
        "# Symptoms",
        "<!-- Generated from probe/catalogue by: python -m probe.catalogue.manual > docs/symptoms.md -->",
        "Every finding names one of these symptoms. `htcondor-probe explain SYMPTOM` prints the same text,\n"
        "and [Diagnosing failures](diagnose.md#your-own-symptoms) shows how to add one or change a severity.",
        _wrapped(
            "The usual fault says who must mend it. A finding's own `fault` can differ, because it goes by "
            "the report: a transfer that fails on a missing file is the user's, and one that fails on a full "
            "disk is the pool's. In a finding, the commands have the real job, host, pool and schedd in "
            "place of the words in capitals, and they use condor_history for a job that has left the queue. "
            "The comment after each says where to run it and which authorization it needs."
        ),
        "\n".join(["| Symptom | Severity | Usual fault | Meaning |", "|---|---|---|---|", *rows]),
    ]
    for area, heading in AREAS.items():
        parts.append(f"## {heading}")
        parts += [
            part for symptom in catalogue if symptom.area == area for part in _section(symptom, catalogue)
        ]
    return "\n\n".join(parts) + "\n"


def _section(symptom: Symptom, catalogue: Catalogue) -> list[str]:
    def prose(text: str, lead: str = "") -> str:
        return _wrapped(text.replace("*", r"\*"), lead)

    parts = [
        f"### {symptom.id}",
        prose(symptom.explanation),
        "Likely causes:",
        "\n".join(prose(cause, "- ") for cause in symptom.causes),
        prose(symptom.remedy),
        "\n".join(["```sh", *catalogue.commands(symptom.id), "```"]),
        *(prose(f"{label}: {text}") for label, text in _facts(symptom)),
    ]
    if symptom.signatures:
        parts += ["It looks like:", "\n".join(["```text", *_examples(symptom), "```"])]
    return parts


def _facts(symptom: Symptom) -> list[tuple[str, str]]:
    codes = [
        *map(str, sorted(symptom.codes + symptom.vague_codes)),
        *(f"{a}/{b}" for a, b in symptom.subcodes),
    ]
    in_logs = any(signature.excused_by for signature in symptom.signatures)
    facts = [
        ("Usual fault", _WHOSE[symptom.fault]),
        ("Arises on", _WHERE[symptom.side]),
        (
            "Can be excused by",
            ", ".join(symptom.caused_by) or ("only other log lines" if in_logs else "nothing"),
        ),
        ("Versions", symptom.affected),
        ("Fixed in", symptom.fixed),
        ("Hold and vacate codes", ", ".join(codes)),
    ]
    return [(label, text) for label, text in facts if text]


def _examples(symptom: Symptom) -> list[str]:
    """The first example of each signature, and then the second."""
    turns = [(turn, each) for signature in symptom.signatures for turn, each in enumerate(signature.examples)]
    return [example for _, example in sorted(turns, key=lambda pair: pair[0])[:_EXAMPLES_SHOWN]]


def _wrapped(text: str, lead: str = "", width: int = _WIDTH) -> str:
    return "\n".join(hanging(lead, " ".join(text.split()), width))


if __name__ == "__main__":
    print(markdown(load_catalogue()), end="")
