"""Each node whose version or system has changed must pass every canary that applies to it."""

from collections import defaultdict

from probe.model import Change
from probe.upgrade.canaries import Difference, place
from probe.upgrade.runs import Run
from probe.wording import natural_order, some


def unproved(after: Run, differences: list[Difference]) -> list[Change]:
    """The canaries that changed nodes have not yet passed, with one entry for each reason.

    Canaries that failed are left out: they are reported as failures, or the site has rated them INFO.
    """
    silenced = {silence.node for silence in after.report.silences}
    failed = [each.trial for each in differences if each.after == "failed"]
    failed += [trial for trial in after.tolerated if trial.node not in silenced]
    judged = {(trial.node, trial.result.name) for trial in failed}
    alike = defaultdict(list)
    for node in sorted(after.report.nodes, key=lambda node: natural_order(node.name)):
        left = {name: why for name, why in node.unproved.items() if (node.name, name) not in judged}
        for why in dict.fromkeys(left.values()):
            alike[tuple(name for name in left if left[name] == why), why, node.version].append(node.name)
    return [
        Change(
            summary=f"{some(names)} {'is' if len(names) == 1 else 'are'} unproved on "
            f"{place(nodes, [version])}: {why}",
            canary=names[0] if len(names) == 1 else "",
            nodes=nodes,
            versions=[version],
            after="unproved",
        )
        for (names, why, version), nodes in alike.items()
    ]


def not_settled(before: Run, after: Run, differences: list[Difference]) -> list[Difference]:
    """Drop or downgrade the canaries without a result, in a run that tests each changed node.

    `unproved` reports those of the changed nodes. One that only waits for a slot on another node does not
    prevent a GO.
    """
    gated = {node.name: {*node.proved, *node.unproved} for node in after.report.nodes}
    settled = {
        (at, name) for node, names in gated.items() for at in (node, after.nodes[node]) for name in names
    }
    same = {each.name for each in after.report.pool.schedds if each in before.report.pool.schedds}
    kept = []
    for each in differences:
        trial, name = each.trial, each.trial.result.name
        open_ended = each.kind == "unproved" or (each.kind == "untested" and each.after != "passed")
        if not (settled and open_ended and (trial.result.schedd in same or after.anywhere(trial).passed)):
            kept.append(each)
        elif (trial.node or trial.group, name) not in settled:
            kept.append(each._replace(kind="untested"))
    return kept
