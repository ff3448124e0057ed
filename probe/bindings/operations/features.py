"""Which features the jobs in a queue use."""

from typing import Any

import classad2

from probe.bindings.condor import _schedd

SAMPLE = 100


def used(schedd: dict[str, Any], signs: list[str], among: str) -> tuple[list[str], bool]:
    """Which of the expressions `signs` some job satisfies, and whether all matching jobs were seen."""
    trees = {sign: classad2.ExprTree(f"({sign}) is true") for sign in signs}
    names = {name for tree in trees.values() for name in classad2.ClassAd().externalRefs(tree)}
    wanted = " || ".join(map(repr, trees.values()))
    jobs = _schedd(schedd).query(f"({among}) && ({wanted})", sorted(names), limit=SAMPLE)
    found = [sign for sign, tree in trees.items() if any(tree.eval(job) is True for job in jobs)]
    return found, len(jobs) < SAMPLE
