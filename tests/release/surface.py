"""List the installed package's public names. Run it on a release to freeze them:

python tests/release/surface.py > tests/release/names-VERSION.json
"""

import ast
import enum
import importlib
import inspect
import json
import pkgutil
from functools import cached_property
from pathlib import Path


def parameters(function):
    """Each parameter as `name`, `name=` with a default, or `*name` when it is keyword-only."""
    try:
        found = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [
        "*" * (each.kind == each.KEYWORD_ONLY) + each.name + "=" * (each.default is not each.empty)
        for each in found
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    ]


def defined_names(module):
    names = list(getattr(module, "__all__", ()))
    for node in ast.parse(Path(module.__file__).read_text(encoding="utf-8")).body:
        if isinstance(node, (ast.FunctionDef, ast.ClassDef)):
            names.append(node.name)
        elif isinstance(node, (ast.Assign, ast.AnnAssign)):
            stored = (n for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
            names += [each.id for each in stored]
    return [name for name in names if not name.startswith("_") and hasattr(module, name)]


def surface(module):
    """By name: its parameters, or None for a constant or a property."""
    found = {}
    for name in defined_names(module):
        value = getattr(module, name)
        own = callable(value) and getattr(value, "__module__", "").startswith("probe")
        # An enumeration's call is Python's own, and differs between its versions.
        found[name] = parameters(value) if own and not isinstance(value, enum.EnumMeta) else None
        for member, raw in vars(value).items() if own and inspect.isclass(value) else ():
            if member.startswith("_"):
                continue
            if inspect.isfunction(raw) or isinstance(raw, (classmethod, staticmethod)):
                found[f"{name}.{member}"] = parameters(getattr(value, member))
            elif isinstance(raw, (property, cached_property)):
                found[f"{name}.{member}"] = None
    return found


if __name__ == "__main__":
    import probe

    modules = ["probe", *(each.name for each in pkgutil.walk_packages(probe.__path__, "probe."))]
    lines = []
    for name in sorted(set(modules) - {"probe.__main__"}):
        module = importlib.import_module(name)
        names = surface(module)
        lines.append(f"{json.dumps(name)}: {json.dumps(names)}")
    print("{\n" + ",\n".join(lines) + "\n}")
