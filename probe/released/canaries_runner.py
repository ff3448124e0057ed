"""Of `probe.canaries.runner`."""

SECOND_TRY_SECONDS = 75.0
