"""Nodes, versions and settings that differ between two runs."""

import re
from collections import defaultdict
from typing import Optional

from probe.model import Change, Report
from probe.upgrade.runs import Group, Run
from probe.wording import natural_order, some

UNSET = "(not set)"
_ADDRESS = r"(\d{1,3}(\.\d{1,3}){3}|([0-9a-f]{0,4}:){2,7}[0-9a-f]{1,4})(?!/\d)"


def node_changes(before: Run, after: Run) -> list[Change]:
    """Vanished nodes first. A run that could not list the nodes says nothing about them."""
    moves: dict[tuple[Optional[Group], Optional[Group]], list[str]] = defaultdict(list)
    if before.nodes and after.nodes:
        for name in sorted({*before.nodes, *after.nodes}, key=natural_order):
            if before.nodes.get(name) != after.nodes.get(name):
                moves[before.nodes.get(name), after.nodes.get(name)].append(name)
    changes = [_move(names, old, new) for (old, new), names in moves.items()]
    changes.sort(key=lambda change: bool(change.after))
    return changes + _schedd_changes(before.report, after.report)


def dropped_schedds(before: Run, after: Run) -> list[Change]:
    return [
        Change(summary=f"the baseline sent canaries from {schedd}; this run did not", schedd=schedd)
        for schedd in sorted(before.schedds - after.schedds)
        if before.schedds & after.schedds
    ]


def setting_changes(before: Report, after: Report) -> list[Change]:
    daemons: dict[tuple[str, str, str, str], list[str]] = defaultdict(list)
    usual = _common_settings(before)
    earlier_nodes = {(n.name, n.version, n.os) for n in before.nodes}
    as_before = {f"startd {n.name}" for n in after.nodes if (n.name, n.version, n.os) in earlier_nodes}
    for daemon, settings in after.settings.items():
        kind, _, name = daemon.partition(" ")
        # Empty settings were not read, which is not the same as not set.
        if settings and (earlier := before.settings.get(daemon)):
            pairs = {
                knob: (earlier.get(knob, UNSET), settings.get(knob, UNSET)) for knob in {*earlier, *settings}
            }
        elif daemon in as_before:  # the baseline did not read its settings, so they may not have changed
            continue
        else:
            pairs = {
                k: (usual[kind][k], _with_host_macros(settings[k], name))
                for k in usual[kind].keys() & settings.keys()
            }
        for knob, (old, new) in sorted(pairs.items()):
            if old != new:
                daemons[kind, knob, old, new].append(name)
    return [
        Change(
            summary=f"{knob} on {kind} {some(names)}: {old or '(empty)'} -> {new or '(empty)'}",
            schedd=names[0] if kind == "schedd" and len(names) == 1 else "",
            nodes=names if kind == "startd" else [],
            before=old,
            after=new,
        )
        for (kind, knob, old, new), names in daemons.items()
    ]


def _common_settings(report: Report) -> dict[str, dict[str, str]]:
    """By kind of daemon, the settings that all had in common. A new daemon is compared with these."""
    agreed: dict[str, dict[str, str]] = {}
    for daemon, settings in report.settings.items():
        if settings:
            kind, _, name = daemon.partition(" ")
            settings = {knob: _with_host_macros(value, name) for knob, value in settings.items()}
            so_far = agreed.get(kind, settings)
            agreed[kind] = {knob: value for knob, value in so_far.items() if settings.get(knob) == value}
    return defaultdict(dict, agreed)


def _with_host_macros(value: str, daemon_name: str) -> str:
    """Replace the host's name and address by HTCondor's macros, so that hosts can be compared."""
    host = daemon_name.rpartition("@")[2]
    short = host.split(".")[0]
    for pattern, macro in (
        (re.escape(host), "$(FULL_HOSTNAME)"),
        (re.escape(short), "$(HOSTNAME)"),
        (_ADDRESS, "$(IP_ADDRESS)"),
    ):
        value = re.sub(rf"(?<![\w.-]){pattern}(?![\w-])", macro, value, flags=re.IGNORECASE)
    return value


def _move(names: list[str], old: Optional[Group], new: Optional[Group]) -> Change:
    if new is None:
        what = f"vanished (was {old})"
    else:
        what = f"joined with {new}" if old is None else f"went from {old} to {new}"
    return Change(
        summary=f"{some(names)} {what}",
        nodes=names,
        versions=list(dict.fromkeys(group.version for group in (old, new) if group and group.version)),
        before=str(old or ""),
        after=str(new or ""),
    )


def _schedd_changes(before: Report, after: Report) -> list[Change]:
    versions = {schedd.name: schedd.version for schedd in before.pool.schedds}
    return [
        Change(
            summary=f"schedd {schedd.name} went from {old} to {schedd.version}",
            schedd=schedd.name,
            versions=[old, schedd.version],
            before=old,
            after=schedd.version,
        )
        for schedd in after.pool.schedds
        if (old := versions.get(schedd.name)) and schedd.version and old != schedd.version
    ]
