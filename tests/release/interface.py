"""List what scripts and alert rules can depend on. Run it on a release, in its checkout, to freeze that:

python -m tests.release.interface > tests/release/interface-VERSION.json
"""

import json
import re
from pathlib import Path

import msgspec

import probe
from probe.catalogue import load_catalogue
from probe.cli.main import whole_parser
from probe.cli.silence import Outcome
from probe.config import Config
from probe.formats import FORMATS
from probe.model import EXIT_CODES, Report
from probe.state.memory.views import History, NodeList


def flags(parser):
    """Each flag, as `--flag`, `--flag VALUE`, or `--flag CHOICE` once for each choice."""
    return [
        f"{flag} {value}".strip()
        for action in parser._actions
        for flag in action.option_strings
        for value in action.choices or ["" if action.nargs == 0 else "VALUE"]
    ]


def fields(kind, path=""):
    """The path of each field, such as `findings.evidence.text`."""
    if isinstance(kind, msgspec.inspect.StructType):
        for field in kind.fields:
            yield f"{path}{field.encode_name}"
            yield from fields(field.type, f"{path}{field.encode_name}.")
    inner = [*getattr(kind, "types", ()), getattr(kind, "item_type", None), getattr(kind, "value_type", None)]
    for each in filter(None, inner):
        yield from fields(each, path)


def supported_names(page):
    """As `module:name`, from the table in docs/python.md."""
    rows = re.findall(r"^\| `(probe[\w.]*)` \| (.*?) \|", page, re.MULTILINE)
    return [f"{module}:{name}" for module, listed in rows for name in re.findall(r"`(\w+)`", listed)]


def interface():
    documents = {
        "report": Report,
        "nodes": NodeList,
        "history": History,
        "silence": Outcome,
        "config": Config,
    }
    page = Path(probe.__file__).parent.parent / "docs/python.md"
    return {
        **{f"flags of {name}": flags(parser) for name, parser in whole_parser().commands.items()},
        **{f"fields of {name}": [*fields(msgspec.inspect.type_info(k))] for name, k in documents.items()},
        "exit codes": [f"{status} {code}" for status, code in EXIT_CODES.items()],
        "formats": list(FORMATS),
        "symptoms": [symptom.id for symptom in load_catalogue()],
        "supported names": supported_names(page.read_text()),
    }


if __name__ == "__main__":
    lines = (f"{json.dumps(name)}: {json.dumps(values)}" for name, values in interface().items())
    print("{\n" + ",\n".join(lines) + "\n}")
