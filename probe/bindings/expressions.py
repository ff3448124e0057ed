"""Build and take apart ClassAd expressions as text."""

import re
from collections.abc import Iterable

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|\'(?:[^\'\\]|\\.)*\'|&&|\|\||=\?=|[?()\[\]{}]')


def quote(value: str) -> str:
    """A string literal. `$` is escaped too, so that no submit macro can see it."""
    return '"' + re.sub(r'["\\$\x00-\x1f\x7f]', lambda char: f"\\{ord(char[0]):03o}", value) + '"'


def one_of(attribute: str, values: Iterable[str]) -> str:
    return f"member({attribute}, {{{', '.join(map(quote, values))}}})"


def of_sandbox(path: str) -> str:
    """The jobs of one trial, even before its cluster is known."""
    return f"HTCondorProbeSandbox == {quote(path.rpartition('/')[2])}"


def all_of(*clauses: str) -> str:
    return " && ".join(f"({clause})" for clause in clauses if clause)


def unscoped(expression: str) -> str:
    """An expression on a slot without `TARGET.` or `MY.`, for a query in which the slot is the only ad."""
    return re.sub(r'("(?:[^"\\]|\\.)*")|\b(?i:target|my)\.', lambda found: found[1] or "", expression)


def conjuncts(expression: str) -> list[str]:
    """The clauses that must each be true, with nested `&&` flattened."""
    text = expression.strip()
    depth, cuts, first_close = 0, [], None
    for token in _TOKEN.finditer(text):
        if token[0] in ("(", "[", "{"):
            depth += 1
        elif token[0] in (")", "]", "}"):
            depth -= 1
            if depth == 0 and first_close is None:
                first_close = token.end()
        elif depth == 0 and token[0] in ("||", "?"):
            return [text]
        elif depth == 0 and token[0] == "&&":
            cuts.append(token.span())
    if cuts:
        starts, ends = [0, *(end for _, end in cuts)], [*(start for start, _ in cuts), len(text)]
        return [clause for start, end in zip(starts, ends) for clause in conjuncts(text[start:end])]
    if text.startswith("(") and first_close == len(text):
        return conjuncts(text[1:-1])
    return [text]


PARENT_SLOTS = "DynamicSlot isnt true"  # static and partitionable ones
IS_CANARY = "HTCondorProbe is true"
NOT_CANARY = "HTCondorProbe isnt true"
