"""Ad records for one purpose each. A query names its record by the class's name."""

import importlib
import pkgutil

from probe.bindings.records import Ad


def load() -> dict[str, type[Ad]]:
    modules = (importlib.import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__))
    values = (value for module in modules for value in vars(module).values())
    return {value.__name__: value for value in values if isinstance(value, type) and issubclass(value, Ad)}
