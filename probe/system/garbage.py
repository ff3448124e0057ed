"""Tune Python's garbage collector for speed. Only the probe's own processes may do this."""

import gc


def collect_rarely() -> None:
    """Raise the threshold: ads have no cycles, and a large query would trigger hundreds of collections."""
    gc.set_threshold(100_000)


def skip_last_collection() -> None:
    """Skip the collection at exit, which would scan every object."""
    gc.freeze()
