"""Python's cycle collector, in the processes that are the probe's own."""

import gc


def collect_rarely() -> None:
    """Ads hold no cycles, and at the usual threshold a large answer sets off hundreds of collections."""
    gc.set_threshold(100_000)


def skip_last_collection() -> None:
    """The interpreter would look at every object once more as it ends."""
    gc.freeze()
