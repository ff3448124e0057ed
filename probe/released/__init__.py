"""The names of earlier releases. They serve other people's programs; nothing else here uses them.

A name that has only moved is in the table below. One that needs an adapter is in a module of this package
that is named for its old module: `audit_jobs.py` has those of `probe.audit.jobs`.
"""

import importlib
import os
import sys
from collections.abc import Sequence
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import CodeType, ModuleType
from typing import Any, Optional

# An old module, and the modules that now have its names. One that still exists keeps the rest.
_NEW_HOMES = {
    "account": ["system.account"],
    "atomic": ["system.atomic"],
    "audit.jobs": ["pool.attempts"],
    "canaries.attribution": ["canaries.judging.attribution"],
    "canaries.batch": ["state.batch"],
    "canaries.campaign": ["canaries.running.campaign"],
    "canaries.cleanup": ["canaries.running.cleanup"],
    "canaries.daemon_logs": ["collect.daemon_logs"],
    "canaries.definition": ["config.canary"],
    "canaries.description": ["canaries.running.description", "bindings.expressions"],
    "canaries.events": ["canaries.judging.events", "pool.attempts"],
    "canaries.evidence": ["canaries.running.gatherer", "collect.evidence"],
    "canaries.follow_up": ["canaries.running.follow_up", "canaries.judging.second_tries"],
    "canaries.judge": ["canaries.running.judge"],
    "canaries.library": ["canaries.planning.library"],
    "canaries.negotiator": ["canaries.running.negotiator"],
    "canaries.obstacles": ["canaries.running.obstacles"],
    "canaries.plan": ["canaries.planning.plan", "canaries.planning.placement"],
    "canaries.preemption": ["canaries.judging.preemption", "canaries.running.second_look"],
    "canaries.proxy": ["system.x509"],
    "canaries.runner": ["canaries.running.runner"],
    "canaries.sandbox": [
        "canaries.mechanisms.sandbox",
        "canaries.running.sandbox",
        "canaries.mechanisms.append",
        "canaries.mechanisms.url",
    ],
    "canaries.submission": ["canaries.running.submission"],
    "canaries.targets": ["canaries.planning.targets", "pool.availability"],
    "canaries.untrusted": ["system.untrusted"],
    "canaries.verify": ["canaries.judging.verify"],
    "canaries.waiting": ["canaries.running.waiting", "canaries.judging.waits"],
    "canaries.workspace": ["canaries.running.workspace"],
    "check": ["check.run"],
    "config": ["config.schema"],
    "expressions": ["bindings.expressions"],
    "job_evidence": ["collect.job"],
    "linux": ["system.linux"],
    "logs.masking": ["privacy.masking"],
    "logs.wrapping": ["logs.pasted.unwrapping"],
    "request": ["config.request"],
    "runfile": ["formats.runfile", "logs.saved_runs"],
    "session": ["pool.session", "bindings.lanes"],
    "settings": ["pool.daemon_settings"],
    "survey": ["pool.survey"],
    "tomlfile": ["system.tomlfile"],
    "verdict": ["check.verdict"],
}
for _file in os.listdir(__path__[0]):
    if _file.endswith(".py") and not _file.startswith("_"):
        _old = _file[:-3] if _file[:-3] in _NEW_HOMES else _file[:-3].replace("_", ".", 1)
        _NEW_HOMES[_old] = [*_NEW_HOMES.get(_old, ()), f"released.{_file[:-3]}"]
MOVED = {f"probe.{old}": [f"probe.{new}" for new in homes] for old, homes in _NEW_HOMES.items()}


_OVERRIDDEN: dict[tuple[str, str], Any] = {}  # the values that were there before


@cache
def _home_of(old: str, name: str) -> Optional[ModuleType]:
    homes = () if name.startswith("__") else map(importlib.import_module, MOVED[old])
    return next((home for home in homes if hasattr(home, name)), None)


class _OldModule(ModuleType):
    """Reads and writes each name where it now is, so that setting a limit still has its effect."""

    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            homes = [self, *map(importlib.import_module, MOVED[self.__name__])]
            return [each for home in homes for each in vars(home) if not each.startswith("_")]
        # The import system asks a package for a submodule before it loads it.
        submodule = any(home.startswith(f"{self.__name__}.{name}") for home in MOVED[self.__name__])
        if not submodule and (home := _home_of(self.__name__, name)):
            return getattr(home, name)
        raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")

    def __setattr__(self, name: str, value: Any) -> None:
        home = None if isinstance(value, ModuleType) else _home_of(self.__name__, name)
        if home:
            _OVERRIDDEN.setdefault((self.__name__, name), getattr(home, name))
            setattr(home, name, value)
        if not home or name in vars(self):
            super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        if name in vars(self):
            super().__delattr__(name)
        elif (self.__name__, name) in _OVERRIDDEN:  # how mock and pytest undo a patch
            setattr(_home_of(self.__name__, name), name, _OVERRIDDEN.pop((self.__name__, name)))
        else:
            raise AttributeError(name)


class _Loader(SourceFileLoader):
    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _OldModule(spec.name)

    def get_code(self, fullname: str) -> Optional[CodeType]:
        if self.path:
            return super().get_code(fullname)
        as_program = f"import runpy; runpy.run_module({MOVED[fullname][0]!r}, run_name='__main__')"
        return compile(f"if __name__ == '__main__': {as_program}", fullname, "exec")


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Optional[Sequence[str]], target: object = None) -> Optional[ModuleSpec]:
        if name not in MOVED:
            return None
        spec = PathFinder.find_spec(name, path) or ModuleSpec(name, None)
        spec.loader = _Loader(name, spec.origin or "")
        return spec


def install() -> None:
    sys.meta_path.insert(0, _Finder)
