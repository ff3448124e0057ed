"""The released names of `probe.bindings.condor` that the probe no longer uses."""

from collections.abc import Mapping
from typing import Any, Optional

from probe.bindings.operations.matching import fits
from probe.bindings.records import Match


def matches(
    schedd: dict[str, Any], constraint: str, pool: Optional[str], slot_constraint: str
) -> Mapping[int, Match]:
    """Match idle jobs against slots, by cluster."""
    return fits(schedd, constraint, pool, [(slot_constraint, [])], []).by_cluster
